"""A backbone's stack of blocks: reading some of their outputs, and training only the top ones."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn


def block_names(backbone: nn.Module) -> list[str]:
    """The stack is the list of modules that has the most weights."""
    lists = {k: own for k, own in backbone.named_modules() if isinstance(own, nn.ModuleList)}
    name = max(lists, key=lambda k: sum(w.numel() for w in lists[k].parameters()), default="")
    return [f"{name}.{index}" for index in range(len(lists.get(name, ())))]


def evenly_spaced(backbone: nn.Module, depths: int) -> tuple[str, ...]:
    """The blocks that cut the stack into `depths` parts: of 12 into 4, the 3rd, 6th and 9th."""
    names = block_names(backbone)
    parts = min(depths, len(names))
    return tuple(names[len(names) * part // parts - 1] for part in range(1, parts))


def train_top(backbone: nn.Module, share: float) -> None:
    """Freeze all but this `share` of the blocks. At 1 the embeddings train too."""
    names = block_names(backbone)
    top = tuple(f"{name}." for name in names[len(names) - math.ceil(share * len(names)) :])
    for name, weight in backbone.named_parameters():
        if share < 1 and not name.startswith(top):
            weight.requires_grad_(False)


@contextmanager
def outputs_of(backbone: nn.Module, names: Sequence[str]) -> Iterator[list[Tensor]]:
    """What these blocks give in a forward pass. transformers' own way leaves hooks behind, which
    would turn off the speed-ups."""
    outputs: list[Tensor] = []

    def keep(_: nn.Module, __: Any, output: Any) -> None:
        outputs.append(output if isinstance(output, Tensor) else output[0])

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(backbone.get_submodule(name).register_forward_hook(keep))
        yield outputs
