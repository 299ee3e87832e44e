"""An LM head's logits. For a few states, a CPU is faster over blocks that fit in its cache."""

from typing import Any

import torch
from torch import Tensor, nn

BLOCK, FEW_STATES = 128, 32


def vocabulary_logits(head: nn.Linear, states: Tensor) -> Tensor:
    """The same as `head(states)`."""
    few = states.is_cpu and 0 < len(states) <= FEW_STATES
    if few and head.bias is None and head.out_features % BLOCK == 0:
        return _InBlocks.apply(states, head.weight)
    return head(states)


class _InBlocks(torch.autograd.Function):
    """Autograd's own backward pass would transpose the weight's gradient, and lose the gain."""

    @staticmethod
    def forward(context: Any, states: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(states, weight)
        blocks = weight.unflatten(0, (-1, BLOCK))
        return states.expand(len(blocks), -1, -1).bmm(blocks.mT).transpose(0, 1).flatten(1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor]:
        states, weight = context.saved_tensors
        parts = gradients[0].unflatten(1, (-1, BLOCK)).transpose(0, 1)
        of_weight = parts.mT.bmm(states.expand(len(parts), -1, -1)).view_as(weight)
        if not context.needs_input_grad[0]:
            return None, of_weight
        return parts.bmm(weight.unflatten(0, (-1, BLOCK))).sum(dim=0), of_weight
