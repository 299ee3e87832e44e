"""Restoring a state from its tree.

What a fresh run has made is filled in place. What was made later is put together from its
attributes. Its class must be loaded already, and be one that `kinds` allows: a checkpoint can
import nothing and call nothing.
"""

import copy
import random
from collections import OrderedDict, deque
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from types import CellType, FunctionType, MethodType, SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from jlt_nb.measures.jlt.statistics import Statistics
from jlt_nb.methods.weights import is_trainable
from jlt_nb.models.model import Model
from jlt_nb.state import kinds
from jlt_nb.state.classes import is_instance, loaded_class, missing_code
from jlt_nb.state.kinds import Context
from jlt_nb.state.tensors import overlapping


class Reader:
    """A node of some kind is read by the method `_KIND`.

    Each takes the node's content, what a fresh run has in the value's place, and the place's name.
    """

    def __init__(self, tree: dict[str, Any], file: Any, context: Context) -> None:
        self.parts = dict(tree["dict"])
        self.context = context
        self.lacks_private_attributes = tree.get("lacks private attributes", False)
        self.keeps_equal_tensors = False  # a tensor's strides decide how a product is rounded
        self._file = file
        self._overlaps = {key: group for group in tree["overlaps"] for key, _, _ in group}
        self._built: dict[int | None, Any] = {}  # by their numbers
        self._filled: dict[int, Any] = {}  # each fresh object takes one stored object's state
        self._tensors: dict[str, Tensor] = {}
        self._displaced: list[nn.Module] = []  # perhaps by an adapter that wraps them
        self._number: int | None = None  # of the object being read, if it may come again

    def value(self, part: str) -> Any:
        return self.build(self.parts[part], None, part)

    def restore(self, part: str, owner: Any, others: dict[str, Any] | None = None) -> list[str]:
        """Set the owner's attributes, and any entries of `others`. Returns the stored names."""
        others = others if others is not None else {}
        names = []
        for name, node in self.parts[part]["dict"]:
            target = others if name in others else vars(owner)
            getattr(owner, name, None)  # the optimizers are made when they are first asked for
            target[name] = self.build(node, target.get(name), f"self.{name}")
            names.append(name)
        self._tensors.clear()
        return names

    def build(self, node: Any, fresh: Any, name: str, number: int | None = None) -> Any:
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        self._number = number
        if kind in kinds.RECORDS:
            return kinds.RECORDS[kind](*self._items(content, None, name))
        if kind in kinds.COLLECTIONS and kind != "list":
            return kinds.COLLECTIONS[kind](self._items(content, fresh, name))
        return getattr(self, f"_{kind}")(content, fresh, name)

    def _begun(self, value: Any) -> Any:
        """Note an object before its parts are read, since they may refer back to it."""
        self._built[self._number] = self._filled[id(value)] = value
        return value

    def _items(self, nodes: list, fresh: Any, name: str) -> list:
        fresh_items = dict(enumerate(fresh)) if isinstance(fresh, list | tuple | deque) else {}
        return [
            self.build(node, fresh_items.get(i), f"{name}[{i}]") for i, node in enumerate(nodes)
        ]

    def _first(self, content: list, fresh: Any, name: str) -> Any:
        number, node = content
        if id(fresh) in self._filled and "function" not in node:
            fresh = None
        value = self.build(node, fresh, name, number)
        self._built[number] = self._filled[id(value)] = value
        return value

    def _again(self, number: int, fresh: Any, name: str) -> Any:
        return self._built[number]

    def _given(self, key: str, fresh: Any, name: str) -> Any:
        return self.context.given[key]

    def _made(self, description: str, fresh: Any, name: str) -> Any:
        if kinds.description(fresh) != description:
            raise missing_code(name, description)
        return fresh

    def _list(self, nodes: list, fresh: Any, name: str) -> list:
        value = self._begun(fresh if type(fresh) is list else [])
        value[:] = self._items(nodes, fresh, name)
        return value

    def _deque(self, content: list, fresh: Any, name: str) -> deque:
        return deque(self._items(content[1], fresh, name), content[0])

    def _record(self, content: list, fresh: Any, name: str) -> tuple:
        return tuple.__new__(loaded_class(content[0], name), self._items(content[1], fresh, name))

    def _mapping(self, content: list, fresh: Any, name: str) -> dict:
        kind_name, factory, pairs = content
        kind = kinds.MAPPINGS[kind_name]
        fresh_items = fresh if isinstance(fresh, dict) else {}
        value = self._begun(fresh if type(fresh) is kind else kind())
        if factory:
            value.default_factory = kinds.FACTORIES[factory]
        items = {}
        for key_node, node in pairs:
            key = self.build(key_node, None, name)
            items[key] = self.build(node, fresh_items.get(key), kinds.item_name(name, key))
        value.clear()
        value.update(items)
        return value

    def _stored_tensor(self, key: str, device_name: str) -> Tensor:
        """A new tensor. The run may have moved to other devices."""
        device = torch.device(device_name)
        has_device = device.type == "cuda" and (device.index or 0) < torch.cuda.device_count()
        if device.type != "cpu" and not (has_device and self.context.device.type == "cuda"):
            device = self.context.device
        if key in self._overlaps and key not in self._tensors:
            group = self._overlaps[key]
            stored = {member: self._file.get_tensor(member) for member, _, _ in group}
            self._tensors |= overlapping(group, stored, device)
        if key not in self._tensors:
            self._tensors[key] = self._file.get_tensor(key).to(device, copy=True)
        return self._tensors[key].detach()

    def _tensor(self, content: list, fresh: Any, name: str) -> Tensor:
        tensor = self._stored_tensor(*content)
        may_keep = (
            self.keeps_equal_tensors
            and isinstance(fresh, Tensor)
            and content[0] not in self._overlaps
        )
        is_alike = may_keep and (fresh.dtype, fresh.device) == (tensor.dtype, tensor.device)
        return fresh if is_alike and torch.equal(fresh, tensor) else tensor

    def _weight(self, content: list, fresh: Any, name: str) -> Tensor:
        node, is_parameter, requires_grad, hooks = content
        key = node["tensor"][0]
        data = self._file.get_tensor(key)
        weight = fresh
        is_usable = isinstance(fresh, nn.Parameter) if is_parameter else is_trainable(fresh)
        if not is_usable or nn.parameter.is_lazy(fresh):
            weight = torch.empty(0, dtype=data.dtype, device=self.context.device)
            if is_parameter:
                weight = nn.Parameter(weight, requires_grad=False)
        if key in self._overlaps:
            weight.data = self._stored_tensor(key, str(weight.device))
        elif (weight.shape, weight.dtype) == (data.shape, data.dtype):
            weight.data.copy_(data)
        else:
            weight.data = data.to(weight.device, copy=True)
        if kinds.hook_names(weight) != hooks:
            raise missing_code(name, f"hooked by {hooks}")
        self._tensors[key] = weight.data
        return weight.requires_grad_(requires_grad)

    def _with_extras(self, content: list, fresh: Any, name: str) -> Tensor:
        number = self._number
        node, extras = content
        tensor = self._built[number] = self.build(node, fresh, name)
        for key, extra in extras.items():
            value = self.build(extra, getattr(tensor, key, None), f"{name}.{key}")
            if key not in kinds.TENSOR_HOOKS:  # which are restored in place
                setattr(tensor, key, value)
        return tensor

    def _array(self, node: dict, fresh: Any, name: str) -> Any:
        return self._stored_tensor(*node["tensor"]).numpy()

    def _scalar(self, node: dict, fresh: Any, name: str) -> Any:
        return self._array(node, fresh, name)[()]

    def _hooks(self, nodes: list, fresh: Any, name: str) -> Any:
        hooks = kinds.users_hooks(fresh)
        if len(hooks) != len(nodes):
            raise missing_code(name.rpartition(".")[0], f"hooked {len(nodes)} times")
        for (key, hook), node in zip(hooks.items(), nodes, strict=True):
            fresh[key] = self.build(node, hook, name)
        return OrderedDict() if fresh is None else fresh

    def _function(self, content: list, fresh: Any, name: str) -> Any:
        """The fresh run's function, with the values that the stored one had captured."""
        description, nodes = content
        function = self._begun(self._made(description, fresh, name))
        if isinstance(function, FunctionType):
            captured = [function.__closure__, function.__defaults__, function.__kwdefaults__]
            cells, *values = self._items(nodes, [*captured, vars(function)], name)
            if any(
                new is not old
                for new, old in zip(cells or (), function.__closure__ or (), strict=True)
            ):
                raise missing_code(name, description)
            function.__defaults__, function.__kwdefaults__, function.__dict__ = values
            return function
        if isinstance(function, MethodType):
            return MethodType(function.__func__, self.build(nodes[0], function.__self__, name))
        inner, arguments, keywords = self._items(
            nodes, [function.func, function.args, function.keywords], name
        )
        return partial(inner, *arguments, **keywords)

    def _cell(self, nodes: list, fresh: Any, name: str) -> CellType:
        cell = self._begun(fresh if isinstance(fresh, CellType) else CellType())
        for node in nodes:
            contents = None if cell == CellType() else cell.cell_contents
            cell.cell_contents = self.build(node, contents, name)
        return cell

    def _withheld(self, kind: str, fresh: Any, name: str) -> Any:
        return kinds.WITHHELD[kind]()

    def _enum(self, content: list, fresh: Any, name: str) -> Any:
        return loaded_class(content[0], name).__members__[content[1]]

    def _range(self, content: list, fresh: Any, name: str) -> range:
        return range(*content)

    def _bytes(self, text: str, fresh: Any, name: str) -> bytes:
        return text.encode("utf-8", "surrogateescape")

    def _path(self, text: str, fresh: Any, name: str) -> Path:
        return Path(text)

    def _random(self, state: list, fresh: Any, name: str) -> random.Random:
        generator = fresh if type(fresh) is random.Random else random.Random()
        generator.setstate((state[0], tuple(state[1]), state[2]))
        return generator

    def _numpy_generator(self, content: list, fresh: Any, name: str) -> np.random.Generator:
        generator = np.random.Generator(np.random.PCG64())
        generator.bit_generator.state = content[0]
        return generator

    def _numpy_random_state(self, state: list, fresh: Any, name: str) -> np.random.RandomState:
        generator = np.random.RandomState()
        generator.set_state(tuple(state))
        return generator

    def _torch_generator(self, content: list, fresh: Any, name: str) -> torch.Generator:
        if content[0] not in ("cpu", self.context.device.type):
            raise missing_code(name, f"a generator for {content[0]}")
        return torch.Generator(content[0]).set_state(torch.tensor(content[1], dtype=torch.uint8))

    def _device(self, kind: str, fresh: Any, name: str) -> torch.device:
        return fresh if isinstance(fresh, torch.device) else torch.device(kind)

    def _torch(self, key: str, fresh: Any, name: str) -> Any:
        return kinds.TORCH_CONSTANTS[key]

    def _object(self, content: list, fresh: Any, name: str) -> Any:
        kind, nodes = content
        owner = fresh
        if not is_instance(fresh, kind):
            if isinstance(fresh, nn.Module):
                self._displaced = list(fresh.modules())
            owner = self._blank(kind, name)
        attributes = vars(self._begun(owner))
        fresh_buffers = dict(attributes.get("_buffers", {}))
        fresh_defaults = copy.copy(attributes.get("defaults", {}))
        for key, node in nodes.items():
            attributes[key] = self.build(node, attributes.get(key), kinds.attribute_name(name, key))
        # The run may have changed devices, or versions of torch.
        if isinstance(owner, nn.Module):
            _move_buffers(owner, fresh_buffers.items())
        if isinstance(owner, Optimizer):
            _complete_optimizer(owner, fresh_defaults)
        return owner

    def _blank(self, kind: str, name: str) -> Any:
        """An object of some class to fill in, where a fresh run has none."""
        for module in self._displaced:
            if is_instance(module, kind) and id(module) not in self._filled:
                return module
        found = loaded_class(kind, name)
        model = self.context.model
        if model and issubclass(found, Model):
            teacher = model.frozen_copy()
            teacher.__class__ = found
            return teacher
        if model and kinds.package_of(found) in kinds.LOADERS:  # only a part of it is stored
            for module in model.modules():
                if type(module) is found:
                    return copy.deepcopy(module)
        if kinds.package_of(found) == "transformers" or not kinds.is_stored_by_attributes(found):
            raise missing_code(name, f"a {kind}")
        return SimpleNamespace() if found is SimpleNamespace else object.__new__(found)

    def _weights_by_name(self, node: dict, fresh: Any, name: str) -> nn.Module:
        """A module, of which only the `state_dict` is stored. An absent one is a teacher."""
        if fresh is None and self.context.model:
            fresh = self.context.model.frozen_copy()
        fresh.load_state_dict(self.build(node, None, name))
        self._tensors.clear()
        return fresh

    def _statistics_in_label_order(self, nodes: list, fresh: Any, name: str) -> Statistics:
        """Class statistics in which mean k is that of label k."""
        means, scatter, rows = self._items(nodes, None, name)
        return Statistics(means, scatter, rows, torch.arange(len(means)))

    def _moments_by_index(self, node: dict, fresh: Any, name: str) -> Optimizer:
        """An optimizer, of which only each weight's moments are stored."""
        weights = [weight for group in fresh.param_groups for weight in group["params"]]
        for index, moments in self.build(node, None, name).items():
            weight = weights[index]
            fresh.state[weight] = {key: moment.to(weight.device) for key, moment in moments.items()}
        return fresh


def _move_buffers(module: nn.Module, fresh_buffers: Iterable[tuple[str, Tensor | None]]) -> None:
    for key, fresh in fresh_buffers:
        buffer = module._buffers.get(key)
        if fresh is not None and buffer is not None:
            module._buffers[key] = buffer.to(fresh.device)


def _complete_optimizer(optimizer: Optimizer, fresh_defaults: dict[str, Any]) -> None:
    for group in optimizer.param_groups:
        group.update(fresh_defaults | group)
    for weight, moments in optimizer.state.items():
        for key, moment in moments.items():
            stays_on_host = key == "step" and not optimizer.defaults.get("fused")
            if isinstance(moment, Tensor) and not stays_on_host:
                moments[key] = moment.to(weight.device)
