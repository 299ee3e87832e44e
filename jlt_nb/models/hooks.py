"""Whether a user's code runs inside a network."""

from torch import nn

LIBRARIES = ("torch.", "transformers.", "peft.", "jlt_nb.")
HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def has_user_code(network: nn.Module) -> bool:
    """Whether it has a user's hook, a replaced `forward`, or a module of a user's class."""
    if nn.modules.module._has_any_global_hook():
        return True
    for module in network.modules():
        attributes = vars(module)
        if not _is_from_library(type(module)):
            return True
        if "forward" in attributes and not is_spread(module):
            return True
        for name in HOOKS:
            if attributes[name] and not all(map(_is_from_library, attributes[name].values())):
                return True
    return False


def is_spread(module: nn.Module) -> bool:
    """Whether accelerate has wrapped a module, to move its inputs between GPUs."""
    return "_hf_hook" in vars(module)


def _is_from_library(code: object) -> bool:
    return str(getattr(code, "__module__", "")).startswith(LIBRARIES)
