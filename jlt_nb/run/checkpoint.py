"""A run's live state as one safetensors file, and the size of what a method keeps.

An object's public attributes become a JSON tree whose leaves may name tensors. Nothing is pickled.
"""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from jlt_nb.errors import UserError
from jlt_nb.measures.anchored import Statistics
from jlt_nb.methods.base import Method
from jlt_nb.models.forms import Row
from jlt_nb.models.model import Model
from jlt_nb.run import tensor_file
from jlt_nb.store import Score

RECORDS: dict[str, Any] = {kind.__name__: kind for kind in (Row, Score, Statistics)}
COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}
REBUILT = ("pretrained", "settings", "options", "rng")  # from the settings, so never stored


def state_of(owner: object) -> dict[str, Any]:
    return {k: v for k, v in vars(owner).items() if k[0] != "_" and k not in REBUILT}


def kept(method: Method) -> dict[str, int]:
    """The rows and bytes that a method holds between tasks, beyond its model and optimizer."""
    rows: list[Row] = []
    tensors: dict[int, int] = {}

    def visit(value: Any) -> None:
        if isinstance(value, Row):
            rows.append(value)
        elif isinstance(value, Tensor | np.ndarray):
            tensors[value.data_ptr() if isinstance(value, Tensor) else id(value)] = value.nbytes
        elif isinstance(value, nn.Module):
            visit(value.state_dict())
        elif isinstance(value, dict | list | tuple | set):
            for item in value.values() if isinstance(value, dict) else value:
                visit(item)

    visit({name: value for name, value in state_of(method).items() if name != "model"})
    text = sum(len(row.text.encode()) for row in rows)
    return {"rows": len(rows), "bytes": text + sum(tensors.values())}


def save(path: Path, state: dict[str, Any]) -> None:
    """Raises `TypeError` if the state holds something that has no stored form."""
    tensors: dict[str, Tensor] = {}
    names: dict[tuple, str] = {}

    def flat(value: Any) -> Any:
        if isinstance(value, Tensor):
            key = (value.device, value.data_ptr(), value.shape, value.stride())  # tied weights
            if key not in names:
                names[key] = str(len(names))
                view = value.untyped_storage().nbytes() != value.nbytes
                tensors[names[key]] = value.detach().to("cpu", copy=view).contiguous()
            return {"tensor": [names[key], value.device.type]}
        if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
            return {"array": flat(torch.from_numpy(value.copy()))}
        if isinstance(value, torch.optim.Optimizer):
            return {"optimizer": flat(value.state_dict()["state"])}
        if isinstance(value, nn.Module):
            return {
                "model" if isinstance(value, Model) else "module": flat(dict(value.state_dict()))
            }
        if type(value) is dict:
            return {"dict": [[flat(key), flat(item)] for key, item in value.items()]}
        if type(value) in (*RECORDS.values(), *COLLECTIONS.values()):
            return {type(value).__name__: [flat(item) for item in value]}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        raise TypeError(f"a {type(value).__name__} cannot be stored")

    tree = flat(state)
    tensor_file.write(path, tree, tensors)


class Checkpoint:
    """A saved state. `restore` pours its parts into freshly built objects."""

    def __init__(self, path: Path) -> None:
        tree, self.file = tensor_file.read(path)
        self.parts = dict(tree["dict"])

    def value(self, part: str) -> Any:
        return self._build(self.parts[part], None, None)

    def restore(self, part: str, owner: Any, model: Model) -> None:
        for name, node in self.parts[part]["dict"]:
            setattr(owner, name, self._build(node, getattr(owner, name, None), model))

    def _build(self, node: Any, current: Any, model: Model | None) -> Any:
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        if kind == "tensor":
            tensor = self.file.get_tensor(content[0]).clone()
            tensor = tensor if content[1] == "cpu" or model is None else tensor.to(model.device)
            if isinstance(current, nn.Parameter):
                current.data.copy_(tensor)
                return current
            return tensor
        if kind == "array":
            return self._build(content, None, None).numpy()
        if kind == "dict":
            current = current if isinstance(current, dict) else {}
            pairs = [(self._build(key, None, model), item) for key, item in content]
            return {key: self._build(item, current.get(key), model) for key, item in pairs}
        if kind in RECORDS or kind in COLLECTIONS:
            olds = dict(enumerate(current)) if isinstance(current, list | tuple) else {}
            items = [self._build(item, olds.get(i), model) for i, item in enumerate(content)]
            return RECORDS[kind](*items) if kind in RECORDS else COLLECTIONS[kind](items)
        if current is None and kind == "model" and model is not None:
            current = model.frozen_copy()
        if current is None:
            raise UserError(
                f"The checkpoint holds a {kind} that the method's `setup` did not make."
            )
        state = self._build(content, None, None)
        if kind != "optimizer":
            current.load_state_dict(state)
            return current
        # Not load_state_dict, which would cast the indices of used embedding rows to floats.
        weights = [weight for group in current.param_groups for weight in group["params"]]
        for index, moments in state.items():
            weight = weights[index]
            current.state[weight] = {key: item.to(weight.device) for key, item in moments.items()}
        return current
