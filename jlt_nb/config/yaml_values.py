"""A user's own values: as they write them in YAML, and as they are stored."""

import io
import math
import re
from typing import Any

import numpy as np
from ruamel.yaml import YAML, MappingNode, Node, SafeConstructor, SequenceNode, YAMLError

from jlt_nb.errors import UserError

MOST_BYTES, MOST_DEPTH, MOST_VALUES = 500_000, 30, 100_000  # the last with aliases written out
TYPES = ("map", "seq", "str", "int", "float", "bool", "null", "merge", "timestamp", "value")


class _Constructor(SafeConstructor):
    """A date or a lone `=` is text."""


for _tag in ("timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    return yaml


def parse_yaml(text: str | bytes, source: str) -> Any:
    """YAML 1.2, in which `1e-5` is a number, `no` is text and `010` is ten."""
    try:
        if len(text) > MOST_BYTES:
            raise ValueError(f"it is longer than {MOST_BYTES:,} bytes")
        separators = sum(str(text).count(mark) for mark in (",", ":", "- "))
        if separators > MOST_VALUES:  # parsing would take long to find that out
            raise ValueError(f"it has over {MOST_VALUES:,} values")
        yaml = _yaml()
        root = yaml.compose(text)
        if root is None:
            return None
        _check(root)
        return yaml.constructor.construct_document(root)
    except RecursionError:
        raise UserError(f"{source} is nested over {MOST_DEPTH} deep.") from None
    except (YAMLError, ValueError, TypeError, LookupError) as error:
        reason = str(error).partition("\n\nTo suppress")[0][:600]
        raise UserError(f"{source} is not valid YAML: {reason}") from None


def _check(root: Node) -> None:
    """Aliases can make a few lines stand for billions of values, or for an endless nest."""
    waiting = [(root, 1)]
    count = 0
    while waiting:
        node, depth = waiting.pop()
        count += 1
        line = f"line {node.start_mark.line + 1}"
        if depth > MOST_DEPTH or count > MOST_VALUES:
            raise ValueError(
                f"with its aliases written out, it has over {MOST_VALUES:,} values or is nested "
                f"over {MOST_DEPTH} deep ({line})"
            )
        kind = str(node.tag).removeprefix("tag:yaml.org,2002:")
        if kind not in TYPES:
            raise ValueError(f"{line} has a value of type {kind}, which a setting cannot take")
        if isinstance(node, MappingNode):
            waiting += [(part, depth + 1) for pair in node.value for part in pair]
        elif isinstance(node, SequenceNode):
            waiting += [(item, depth + 1) for item in node.value]


def as_list(text: str) -> Any:
    """A list that was given as text, which is all that `papermill -p` can pass.

    It may be YAML, such as `[a, b]`, or just `a,b`.
    """
    if text.lstrip().startswith(("[", "{")):
        return parse_yaml(text, text)
    items = re.findall(r"(?:\([^)]*\)|[^,])+", text)  # a comma within brackets separates nothing
    return [item.strip() for item in items if item.strip()]


def as_yaml(value: Any) -> str:
    """Text that `parse_yaml` turns back into this very value."""
    yaml = _yaml()
    yaml.default_flow_style = True
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    text = io.StringIO()
    yaml.dump(value, text)
    return text.getvalue().strip()


def as_json(value: Any) -> Any:
    """A value with numbers that JSON can hold. Infinity and NaN become words."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, dict):
        return {as_json(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value
