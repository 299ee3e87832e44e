"""The kinds of value that a state may hold. Writing a state and reading one both go by these."""

from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass, field, is_dataclass
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from torch.utils.data import Dataset
from transformers import PreTrainedConfig

from jlt_nb.data.stream import Example, Task
from jlt_nb.measures.jlt.statistics import Statistics
from jlt_nb.methods.base import Method
from jlt_nb.methods.weights import is_plain_class
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row
from jlt_nb.models.withholding import WithheldTest, WithheldTraining
from jlt_nb.origin import is_user_module
from jlt_nb.scores import Score
from jlt_nb.usercode.fingerprint import CodeFingerprint


def _by_name(*classes: type) -> dict[str, Any]:
    return {kind.__name__: kind for kind in classes}


RECORDS = _by_name(Row, Example, Score, Statistics)
MAPPINGS = _by_name(dict, OrderedDict, Counter, defaultdict)
COLLECTIONS = _by_name(list, tuple, set, frozenset, torch.Size)
FACTORIES = _by_name(dict, list, set, int, float)  # of a defaultdict
WITHHELD = _by_name(WithheldTest, WithheldTraining)
TORCH_CONSTANTS: dict[str, Any] = {
    **{name: value for name, value in vars(torch).items() if isinstance(value, torch.dtype)},
    **{name: getattr(nn.functional, name) for name in ("relu", "gelu", "silu")},  # as layers hold
}
LOADERS = ("transformers", "peft", "accelerate")  # loading a model makes their objects again
MODULE_PARTS = ("_parameters", "_buffers", "_modules")
TENSOR_HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")


@dataclass
class Context:
    """What a fresh run has too, so that a state need only refer to it."""

    device: torch.device
    given: dict[str, Any] = field(default_factory=dict)  # objects that are stored by name
    loaded_attributes: dict[type, set[str]] = field(default_factory=dict)
    model: Model | None = None  # a copy of it becomes each stored teacher
    users_names: frozenset[str] = frozenset()  # the attributes that the method's own code names

    @classmethod
    def of(cls, method: Method) -> "Context":
        pretrained = method.pretrained
        given = {"method": method, "form": method.model.form}
        given |= {name: getattr(method, name) for name in Method.rebuilt_attributes}
        given |= {name: getattr(pretrained, name) for name in ("config", "tokenizer", "stream")}
        given |= {f"task {task.index}": task for task in pretrained.stream.tasks}
        method_class: Any = type(method)
        names = _names_in(method_class)
        return cls(pretrained.device, given, pretrained.loaded_attributes, method.model, names)


@lru_cache(16)
def _names_in(method: Any) -> frozenset[str]:
    if not is_user_module(method.__module__):
        return frozenset()
    fingerprint = CodeFingerprint(method)
    return frozenset(fingerprint.attributes | fingerprint.strings)


def is_stored_by_attributes(kind: type) -> bool:
    if issubclass(kind, nn.Module | Optimizer | LRScheduler | PreTrainedConfig) or kind is Task:
        return True
    if package_of(kind) == "torch":
        return issubclass(kind, Dataset)
    if package_of(kind) == "peft":  # a task may add an adapter, and with it a config
        return is_dataclass(kind)
    return is_plain_class(kind)


def class_name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def package_of(value: Any) -> str:
    return (getattr(value, "__module__", None) or "").partition(".")[0]


def description(value: Any) -> str:
    """Enough of something that is not stored to recognize it in a fresh run."""
    if isinstance(value, nn.Parameter):
        return f"the pretrained weight that starts {value.flatten()[:4].tolist()}"
    return getattr(value, "__qualname__", type(value).__qualname__)


def users_hooks(hooks: dict | None) -> dict[Any, Any]:
    """The hooks that loading a model does not add again."""
    return {
        key: hook
        for key, hook in (hooks or {}).items()
        if callable(hook) and package_of(hook) not in (*LOADERS, "jlt_nb")
    }


def hook_names(weight: Tensor) -> list[str]:
    hooks = [hook for key in TENSOR_HOOKS for hook in users_hooks(getattr(weight, key)).values()]
    return list(map(description, hooks))


def attribute_name(owner: str, key: str) -> str:
    """How a message names an attribute. A module's parts read as its own attributes."""
    return f"{owner}." if key in MODULE_PARTS else f"{owner}.{key}"


def item_name(owner: str, key: Any) -> str:
    if owner.endswith("."):
        return f"{owner}{key}"
    return f"{owner}[{key!r}]" if isinstance(key, str | int) else f"{owner}[...]"
