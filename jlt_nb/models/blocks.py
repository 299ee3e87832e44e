"""A backbone's stack of blocks: reading their outputs, and training only the top ones."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from torch import Tensor, nn


def block_names(backbone: nn.Module) -> list[str]:
    """The blocks' names, from the bottom. We take the ModuleList that has the most weights."""
    modules = backbone.named_modules()
    lists = {name: module for name, module in modules if isinstance(module, nn.ModuleList)}
    if not lists:
        return []
    stack = max(lists, key=lambda name: sum(weight.numel() for weight in lists[name].parameters()))
    return [f"{stack}.{index}" for index in range(len(lists[stack]))]


def evenly_spaced(backbone: nn.Module, depths: int) -> tuple[str, ...]:
    """`depths` evenly spaced blocks, without the last one, whose output is read anyway.

    With 12 blocks and `depths` 4, these are the 3rd, 6th and 9th.
    """
    names = block_names(backbone)
    parts = min(depths, len(names))
    return tuple(names[len(names) * part // parts - 1] for part in range(1, parts))


def train_top(backbone: nn.Module, share: float) -> None:
    """Freeze all but this `share` of the blocks. At 1 nothing is frozen, not even embeddings."""
    if share == 1:
        return
    names = block_names(backbone)
    frozen = len(names) - math.ceil(share * len(names))
    top = tuple(f"{name}." for name in names[frozen:])
    for name, weight in backbone.named_parameters():
        if not name.startswith(top):
            weight.requires_grad_(False)


@contextmanager
def outputs_of(backbone: nn.Module, names: Sequence[str]) -> Iterator[list[Tensor]]:
    """Collect what these blocks give in a forward pass, in the order in which they are called.

    transformers' `hidden_states` would not do. What its first entry is depends on the architecture.
    """
    outputs: list[Tensor] = []

    def collect(block: nn.Module, inputs: Any, output: Any) -> None:
        outputs.append(output if isinstance(output, Tensor) else output[0])

    with ExitStack() as hooks:
        for name in names:
            hooks.enter_context(backbone.get_submodule(name).register_forward_hook(collect))
        yield outputs
