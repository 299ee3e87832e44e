"""A state as a JSON tree, whose leaves may name tensors.

A node is a plain value, or a dict of one entry: `{kind: content}`. No code is stored. A function
is only named, beside the values that it has captured, and a resumed run must have made it again.
"""

import random
import re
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
from torch.optim import Optimizer
from torch.utils.hooks import RemovableHandle

from jlt_nb.methods.base import Method
from jlt_nb.methods.weights import is_trainable
from jlt_nb.models.adapters import Shared
from jlt_nb.models.hooks import is_spread
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row
from jlt_nb.origin import is_users
from jlt_nb.state import kinds, tensor_file
from jlt_nb.state.kinds import LOADERS, MODULE_PARTS, Context, class_name, description, package_of
from jlt_nb.state.tensors import TensorTable

# A library's attributes that depend on the machine, which may be another when the run resumes.
MACHINE_ATTRIBUTES = re.compile(r"name_or_path|hf_device_map|_hf_hook|.*checkpointing.*")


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
        self, part: str, attributes: dict[str, Any], uncounted: Iterable[str] = ()
    ) -> None:
        self._numbers = {}
        nodes = []
        for name, value in attributes.items():
            nodes.append([name, self.node(value, Place(f"self.{name}", name not in uncounted))])
        self.parts[part] = {"dict": nodes}

    def problem(self) -> str | None:
        """Why the state cannot be stored, if it cannot."""
        for name, value in self.unstorable:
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
            if not (is_parameter or is_trainable(value)):
                return self._tensor(value, value, place)
            data = self._tensor(value, value, place._replace(is_counted=True))
            return {"weight": [data, is_parameter, value.requires_grad, kinds.hook_names(value)]}
        if type(value) is np.ndarray and value.dtype.kind in "biuf":
            is_viewable = value.flags.writeable and min(value.strides, default=0) >= 0
            tensor = torch.from_numpy(value if is_viewable else value.copy())
            return {"array": self._tensor(tensor, value, place)}
        return None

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
            captured = [value.__closure__, value.__defaults__]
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
            is_counted = place.is_counted and not self._is_structure(owner, key, value)
            inner = Place(kinds.attribute_name(place.name, key), is_counted, package in LOADERS)
            if key.startswith("_") and "_hooks" in key and isinstance(value, dict):
                self.objects.append(value)
                nodes[key] = {
                    "hooks": [self.node(hook, inner) for hook in kinds.users_hooks(value).values()]
                }
            elif not self._is_rebuilt_attribute(owner, key, value):
                nodes[key] = self.node(value, inner)
        return nodes

    def _is_structure(self, owner: Any, key: str, value: Any) -> bool:
        """Whether an attribute is an optimizer's, or only says how a layer is built."""
        if isinstance(owner, Optimizer):
            return True
        if not isinstance(owner, nn.Module) or key in MODULE_PARTS:
            return False
        if package_of(type(owner)) == "peft":
            return key in self._context.loaded_attributes.get(type(owner), {key})
        is_shape = isinstance(value, tuple) and all(isinstance(size, int) for size in value)
        return is_shape or isinstance(value, int | float) or key == "_non_persistent_buffers_set"

    def _is_rebuilt_attribute(self, owner: Any, key: str, value: Any) -> bool:
        """Of a transformers module, only the parts and what a user has added are stored.

        Its own attributes differ from one version of the library to the next.
        """
        kind = type(owner)
        if isinstance(owner, Model):
            return key == "extractor"
        if package_of(kind) == "transformers" and key not in (*MODULE_PARTS, "training"):
            loaded = self._context.loaded_attributes.get(kind)
            if loaded is None or key in loaded or key.startswith("_"):
                return True
        is_wrapped_call = is_spread(owner) and callable(value)
        is_scheduled_step = key == "step" and hasattr(value, "_wrapped_by_lr_sched")
        is_machines = not is_users(kind.__module__) and MACHINE_ATTRIBUTES.fullmatch(key)
        return bool(is_wrapped_call or is_scheduled_step or is_machines)


def _is_code(value: Any) -> bool:
    """Whether a value is code that holds no state of a user's."""
    if isinstance(value, FunctionType):
        is_constant = any(value is constant for constant in kinds.TORCH_CONSTANTS.values())
        return not is_constant and not is_users(value.__globals__.get("__name__", ""))
    if isinstance(value, BuiltinFunctionType):
        is_constant = any(value is constant for constant in kinds.TORCH_CONSTANTS.values())
        return not is_constant and isinstance(value.__self__, ModuleType | type | None)
    return isinstance(value, type | ModuleType | np.ufunc)
