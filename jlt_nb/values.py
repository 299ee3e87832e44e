"""A user's own values, such as a method's options, as they are stored."""

import math
from typing import Any

import numpy as np


def as_json(value: Any) -> Any:
    """A value with numbers that JSON can hold. Infinity and NaN become words."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):
        return {as_json(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
