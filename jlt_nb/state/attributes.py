"""Which attributes of an object are stored, and which of those count as kept."""

import re
from typing import Any

from torch import nn
from torch.optim import Optimizer

from jlt_nb.models.hooks import is_spread
from jlt_nb.models.model import Model
from jlt_nb.origin import is_user_module
from jlt_nb.state.kinds import LOADERS, MODULE_PARTS, Context, package_of

# A library's attributes that depend on the machine, which may be another when the run resumes.
MACHINE_ATTRIBUTES = re.compile(r"name_or_path|hf_device_map|_hf_hook|.*checkpointing.*")


def is_stored(owner: Any, key: str, value: Any, context: Context) -> bool:
    """Of a transformers object, only its parts and what a user has added or named are stored.

    Its other attributes differ from one version of the library to the next.
    """
    kind = type(owner)
    if isinstance(owner, Model):
        return key != "extractor"
    if package_of(kind) == "transformers" and key not in (*MODULE_PARTS, "training"):
        is_added = not key.startswith("_") and not is_from_loading(owner, key, context)
        if not (is_added or key in context.users_names):
            return False
    is_wrapped_call = is_spread(owner) and callable(value)
    is_scheduled_step = key == "step" and hasattr(value, "_wrapped_by_lr_sched")
    is_machines = not is_user_module(kind.__module__) and MACHINE_ATTRIBUTES.fullmatch(key)
    return not (is_wrapped_call or is_scheduled_step or is_machines)


def is_from_loading(owner: Any, key: str, context: Context) -> bool:
    """Whether the library that loaded an object gave it this attribute."""
    if package_of(type(owner)) not in LOADERS:
        return False
    loaded = context.loaded_attributes.get(type(owner))
    if loaded is None:
        return key not in context.users_names
    return key in loaded


def is_counted(owner: Any, key: str, value: Any, context: Context) -> bool:
    """An optimizer's attributes do not count, nor those that only say how a layer is built."""
    if isinstance(owner, Optimizer):
        return False
    if key in MODULE_PARTS:
        return True
    if is_from_loading(owner, key, context):
        return False
    if not isinstance(owner, nn.Module):
        return True
    is_shape = isinstance(value, tuple) and all(isinstance(size, int) for size in value)
    return not (is_shape or isinstance(value, int | float) or key == "_non_persistent_buffers_set")
