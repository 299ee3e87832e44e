"""Undoing whatever a user's code gathers while it is being measured."""

import hashlib
import pickle
import random
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from types import CellType, FunctionType, MethodType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from jlt_nb.errors import UserError
from jlt_nb.methods.base import Method
from jlt_nb.models.adapters import checksum
from jlt_nb.state.kinds import Context, is_stored_by_attributes
from jlt_nb.state.owners import state_of
from jlt_nb.usercode.fingerprint import Variable


class Rollback:
    """A method's state and globals as they are now. `undo` puts them back, in place.

    Weights are too large to copy, and some objects cannot be. Those are checked instead.
    """

    def __init__(self, method: Method, variables: Sequence[Variable]) -> None:
        state = state_of(method, Context.of(method))
        state.add_attributes("globals", {variable.name: variable.value for variable in variables})
        self._steps = [_undoing(value) for value in (vars(method), *state.objects)]
        counted = [value for value in state.counted if isinstance(value, Tensor)]
        self._weights = [tensor for tensor in counted if isinstance(tensor, nn.Parameter)]
        for tensor in counted:
            if not isinstance(tensor, nn.Parameter):
                self._steps.append(partial(_reset, tensor, tensor.data, tensor.detach().clone()))
        for name, value, namespace in variables:
            if namespace is not None:
                self._steps.append(partial(namespace.__setitem__, name, value))
        self._unstorable = state.unstorable
        self._digests = self._current_digests()

    def undo(self) -> None:
        """Raises `UserError` if something has changed that cannot be put back."""
        for step in self._steps:
            step()
        for name, digest in self._current_digests().items():
            if digest != self._digests[name]:
                raise UserError(
                    f"Measuring the model changed {name}, so test rows could affect the training. "
                    "Let a hook or a layer change it only in training mode."
                )

    def _current_digests(self) -> dict[str, Any]:
        digests: dict[str, Any] = {name: pickled_digest(value) for name, value in self._unstorable}
        return digests | {"a weight": [checksum(weight) for weight in self._weights]}


def pickled_digest(value: Any) -> str | None:
    """A hash of any object's state, or None if it will not give it. Nothing is ever unpickled."""
    try:
        return hashlib.sha256(pickle.dumps(value)).hexdigest()
    except Exception:  # an object may refuse in any way that it likes
        return None


def _undoing(value: Any) -> Callable[[], object]:
    """A function that gives an object its present contents again. Its items are not copied."""
    if isinstance(value, dict | set):
        return partial(_refill, value, value.update, value.copy())
    if isinstance(value, list | deque):
        return partial(_refill, value, value.extend, list(value))
    if isinstance(value, CellType) and value != CellType():
        return partial(setattr, value, "cell_contents", value.cell_contents)
    if isinstance(value, random.Random):
        return partial(value.setstate, value.getstate())
    if isinstance(value, np.random.Generator):
        return partial(setattr, value.bit_generator, "state", value.bit_generator.state)
    if isinstance(value, np.random.RandomState):
        return partial(value.set_state, value.get_state())
    if isinstance(value, torch.Generator):
        return partial(value.set_state, value.get_state())
    if isinstance(value, FunctionType | MethodType) or not is_stored_by_attributes(type(value)):
        return lambda: None
    return partial(_reset_object, value, type(value), dict(vars(value)))


def _refill(container: Any, add: Callable[[Iterable], None], contents: Iterable) -> None:
    container.clear()
    add(contents)


def _reset_object(owner: Any, kind: type, attributes: dict[str, Any]) -> None:
    if type(owner) is not kind:  # a lazy layer changes its class in its first pass
        owner.__class__ = kind
    _refill(vars(owner), vars(owner).update, attributes)


def _reset(tensor: Tensor, data: Tensor, values: Tensor) -> None:
    if tensor.data_ptr() != data.data_ptr():
        tensor.data = data
    if not torch.equal(data, values):
        data.copy_(values)
