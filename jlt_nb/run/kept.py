"""What a method carries from one task to the next."""

from typing import Any

import numpy as np
from torch import Tensor, nn

from jlt_nb.methods.base import Method
from jlt_nb.models.forms import Row
from jlt_nb.models.model import Model
from jlt_nb.run.checkpoint.state_tree import state_of
from jlt_nb.usercode.state import within


def kept(method: Method) -> dict[str, int]:
    """The rows and bytes that it has added to the model it was given, wherever they hang.

    Optimizers' state and a frozen backbone's cached features are not counted.
    """
    rows: list[Row] = []
    sizes: dict[int, int] = {}
    free = [
        (module._parameters | module._buffers).get(name)
        for module, names in method.pretrained.handed_out.items()
        for name in names
    ]
    for value in within(state_of(method).values(), method.settings.method):
        rows += [value] if isinstance(value, Row) else []
        if isinstance(value, Model):
            free += (value.feature_cache or {}).values()
            free += (own for name, own in value.named_buffers() if name.endswith("_mask"))
        for own in value.state_dict().values() if isinstance(value, nn.Module) else [value]:
            if isinstance(own, Tensor | np.ndarray):
                sizes[_address(own)] = max(own.nbytes, sizes.get(_address(own), 0))
    for own in free:
        sizes.pop(_address(own), None)
    text = sum(len(row.text.encode()) for row in rows)
    return {"rows": len(rows), "bytes": text + sum(sizes.values())}


def tuned_bytes(method: Method) -> int:
    """The size of the weights that the latest task trained, of those that `kept` leaves out."""
    given = {
        id(weight): weight.nbytes
        for module, names in method.pretrained.handed_out.items()
        for name, weight in module.named_parameters(recurse=False)
        if name in names
    }
    return sum(given[key] for key in given.keys() & method._trained.keys())


def _address(array: Any) -> int:
    return array.data_ptr() if isinstance(array, Tensor) else id(array)
