"""A state as a JSON tree, whose leaves may name tensors.

A node is a plain value, or a dict of one entry: `{kind: content}`. No code is stored. A function
is only named, beside the values that it has captured, and a resumed run must have made it again.
"""

import random
from collections import defaultdict, deque
from collections.abc import Iterable
from enum import Enum
from functools import partial
from pathlib import Path, PurePath
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.hooks import RemovableHandle

from jlt_nb.methods.base import Method
from jlt_nb.methods.weights import is_trainable
from jlt_nb.models.adapters import Shared
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row
from jlt_nb.origin import is_user_module
from jlt_nb.state import attributes, kinds, tensor_file
from jlt_nb.state.kinds import LOADERS, Context, class_name, description, package_of
from jlt_nb.state.tensors import TensorTable

# A larger integer may be an id() or a hash(), which means nothing in another process.
LARGEST_INTEGER = 2**40


class Place(NamedTuple):
    """Where a value is in the state."""

    name: str  # for a message
    is_counted: bool = (
        True  # toward what is kept. An optimizer's state and a module's sizes are not
    )
    is_loaders: bool = False  # loading makes the value again, so it need not have a stored form

    def item(self, key: Any) -> "Place":
        return self._replace(name=kinds.item_name(self.name, key))


class Writer:
    """Turns a state into a tree. Its attributes then list what the state holds."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._given = {id(value): name for name, value in context.given.items()}
        self._numbers: dict[int, int] = {}  # of the objects that may be met again
        self._rebuilt: set[int] = set()  # the tensors that loading makes again
        self.parts: dict[str, Any] = {}
        self.tensors = TensorTable()
        self.objects: list[Any] = []  # whatever can change; holding them keeps their ids unique
        self.counted: list[Any] = []  # the numbers, strings, rows and tensors that count as kept
        self.integer_lists: list[Any] = []  # any of which may be a text's tokens
        self.unstorable: list[tuple[str, Any]] = []  # with each one's name

    def add_value(self, part: str, value: Any) -> None:
        """Add a part, which can be read without the others."""
        self._numbers = {}
        self.parts[part] = self.node(value, Place(part, is_counted=False))

    def add_attributes(
        self, part: str, values: dict[str, Any], uncounted: Iterable[str] = ()
    ) -> None:
        self._numbers = {}
        nodes = []
        for name, value in values.items():
            nodes.append([name, self.node(value, Place(f"self.{name}", name not in uncounted))])
        self.parts[part] = {"dict": nodes}

    def problem(self) -> str | None:
        """Why the state cannot be stored, if it cannot."""
        for name, value in self.unstorable:
            if isinstance(value, int):
                return f"{name} has {value}, which may be an id() or a hash() of this process"
            return f"{name} is a {type(value).__name__}, which cannot be stored"
        return None

    def save(self, path: Path, file_format: int) -> str:
        """Returns the file's digest."""
        overlaps = self.tensors.overlaps()
        tree = {"dict": list(self.parts.items()), "format": file_format, "overlaps": overlaps}
        return tensor_file.write(path, tree, self.tensors.by_key)

    def node(self, value: Any, place: Place) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return {"scalar": self._tensor(torch.from_numpy(np.array(value)), value, place)}
        if value is None or (isinstance(value, int | float | str) and not isinstance(value, Enum)):
            if place.is_counted:
                self.counted.append(value)
            if place.is_counted and isinstance(value, int) and abs(value) > LARGEST_INTEGER:
                self.unstorable.append((place.name, value))
            return value
        if type(value) is Row and place.is_counted:
            self.counted.append(value)
            place = place._replace(is_counted=False)
        if type(value) in kinds.RECORDS.values():
            return {type(value).__name__: [self.node(item, place) for item in value]}
        if id(value) in self._given:
            return {"given": self._given[id(value)]}
        if id(value) in self._rebuilt or isinstance(value, Shared) or _is_code(value):
            return {"made": description(value)}
        if id(value) in self._numbers:
            return {"again": self._numbers[id(value)]}
        if isinstance(value, tuple | frozenset):
            return self._content(value, place)
        number = self._numbers[id(value)] = len(self._numbers)
        self.objects.append(value)
        node = self._content(value, place)
        if "made" in node:  # a fresh run must have it in each place
            self._rebuilt.add(id(value))
            return node
        return {"first": [number, node]}

    def _content(self, value: Any, place: Place) -> dict[str, Any]:
        for stored_form in (self._array, self._container, self._function, self._simple):
            node = stored_form(value, place)
            if node is not None:
                return node
        if kinds.is_stored_by_attributes(type(value)):
            return {"object": [class_name(type(value)), self._attributes(value, place)]}
        is_rebuilt = package_of(value) in (*LOADERS, "jlt_nb") or isinstance(
            value, Method | RemovableHandle
        )
        if not (is_rebuilt or place.is_loaders):
            self.unstorable.append((place.name, value))
        return {"made": description(value)}

    def _array(self, value: Any, place: Place) -> dict[str, Any] | None:
        if isinstance(value, Tensor) and value.layout == torch.strided:
            is_parameter = isinstance(value, nn.Parameter)
            if is_parameter and nn.parameter.is_lazy(value):
                return {"made": "an uninitialized weight"}
            if is_parameter or is_trainable(value):
                data = self._tensor(value, value, place._replace(is_counted=True))
                node = {
                    "weight": [data, is_parameter, value.requires_grad, kinds.hook_names(value)]
                }
            else:
                node = self._tensor(value, value, place)
            return self._with_extras(node, value, place)
        if type(value) is np.ndarray and value.dtype.kind in "biuf":
            is_viewable = value.flags.writeable and min(value.strides, default=0) >= 0
            tensor = torch.from_numpy(value if is_viewable else value.copy())
            return {"array": self._tensor(tensor, value, place)}
        return None

    def _with_extras(self, node: dict[str, Any], tensor: Tensor, place: Place) -> dict[str, Any]:
        """A tensor may have attributes, a gradient and hooks."""
        extras = {key: value for key, value in vars(tensor).items() if not key.startswith("_is_")}
        if tensor.is_leaf and tensor.grad is not None:
            extras["grad"] = tensor.grad
        nodes = {
            key: self.node(value, place._replace(name=f"{place.name}.{key}"))
            for key, value in extras.items()
        }
        for key in kinds.TENSOR_HOOKS:
            if kinds.users_hooks(getattr(tensor, key)):
                nodes[key] = self._hooks(getattr(tensor, key), place)
        return {"with_extras": [node, nodes]} if nodes else node

    def _hooks(self, hooks: dict, place: Place) -> dict[str, Any]:
        return {"hooks": [self.node(hook, place) for hook in kinds.users_hooks(hooks).values()]}

    def _tensor(self, tensor: Tensor, owner: Any, place: Place) -> dict[str, Any]:
        if place.is_counted:
            self.counted.append(tensor)
        return {"tensor": [self.tensors.add(tensor, owner), str(tensor.device)]}

    def _container(self, value: Any, place: Place) -> dict[str, Any] | None:
        kind = type(value)
        factory = value.default_factory if kind is defaultdict else None
        if kind in kinds.MAPPINGS.values() and factory in (None, *kinds.FACTORIES.values()):
            key_place = place._replace(is_counted=place.is_counted and not place.name.endswith("."))
            pairs = [
                [self.node(key, key_place), self.node(item, place.item(key))]
                for key, item in value.items()
            ]
            return {"mapping": [kind.__name__, getattr(factory, "__name__", None), pairs]}
        if kind in kinds.WITHHELD.values():
            return {"withheld": kind.__name__}
        is_record = isinstance(value, tuple) and hasattr(kind, "_fields")
        if not (is_record or kind is deque or kind in kinds.COLLECTIONS.values()):
            return None
        if place.is_counted and value and all(isinstance(item, int) for item in value):
            self.integer_lists.append(value)
        items = [self.node(item, place.item(index)) for index, item in enumerate(value)]
        if is_record:
            return {"record": [class_name(kind), items]}
        if kind is deque:
            return {"deque": [value.maxlen, items]}
        return {kind.__name__: items}

    def _function(self, value: Any, place: Place) -> dict[str, Any] | None:
        """What a function has captured is state too."""
        captured: list[Any]
        if isinstance(value, FunctionType):
            captured = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        elif isinstance(value, MethodType):
            captured = [value.__self__]
        elif isinstance(value, partial):
            captured = [value.func, value.args, value.keywords]
        elif isinstance(value, CellType):
            contents = [] if value == CellType() else [value.cell_contents]
            return {"cell": [self.node(item, place) for item in contents]}
        else:
            return None
        return {"function": [description(value), [self.node(item, place) for item in captured]]}

    def _simple(self, value: Any, place: Place) -> dict[str, Any] | None:
        kind = type(value)
        if isinstance(value, Enum) and value.name in kind.__members__:
            return {"enum": [class_name(kind), value.name]}
        if kind is range:
            return {"range": [value.start, value.stop, value.step]}
        if kind is bytes:
            return {"bytes": self.node(value.decode("utf-8", "surrogateescape"), place)}
        if isinstance(value, PurePath):
            return {"path": str(value)}
        if kind is random.Random:
            return {"random": value.getstate()}
        if kind is np.random.Generator and type(value.bit_generator) is np.random.PCG64:
            return {"numpy_generator": [value.bit_generator.state]}
        if kind is np.random.RandomState:
            name, keys, *position = value.get_state()
            return {"numpy_random_state": [name, keys.tolist(), *position]}
        if kind is torch.Generator:
            return {"torch_generator": [value.device.type, value.get_state().tolist()]}
        if kind is torch.device:
            return {"device": value.type}
        for name, constant in kinds.TORCH_CONSTANTS.items():
            if constant is value:
                return {"torch": name}
        return None

    def _attributes(self, owner: Any, place: Place) -> dict[str, Any]:
        package = package_of(type(owner))
        is_module = isinstance(owner, nn.Module)
        if isinstance(owner, Model):
            self._rebuilt |= {id(owner.class_mask), id(owner.output_mask)}
        elif is_module and package == "transformers":
            self._rebuilt |= {
                id(owner._buffers.get(name)) for name in owner._non_persistent_buffers_set
            }
        nodes = {}
        for key, value in vars(owner).items():
            inner = Place(
                kinds.attribute_name(place.name, key),
                place.is_counted and attributes.is_counted(owner, key, value, self._context),
                attributes.is_from_loading(owner, key, self._context),
            )
            if key.startswith("_") and "_hooks" in key and isinstance(value, dict):
                self.objects.append(value)
                nodes[key] = self._hooks(value, inner)
            elif attributes.is_stored(owner, key, value, self._context):
                nodes[key] = self.node(value, inner)
        return nodes


def _is_code(value: Any) -> bool:
    """Whether a value is code that holds no state of a user's."""
    if isinstance(value, FunctionType):
        is_constant = any(value is constant for constant in kinds.TORCH_CONSTANTS.values())
        return not is_constant and not is_user_module(value.__globals__.get("__name__", ""))
    if isinstance(value, BuiltinFunctionType):
        is_constant = any(value is constant for constant in kinds.TORCH_CONSTANTS.values())
        return not is_constant and isinstance(value.__self__, ModuleType | type | None)
    return isinstance(value, type | ModuleType | np.ufunc)
