"""Large linear layers on few rows, which a CPU multiplies faster in blocks that fit its cache."""

from typing import Any

import torch
from torch import Tensor, nn

BLOCK, FEW_ROWS, MANY_WEIGHTS = 128, 96, 2**19


def use_blocks(network: nn.Module) -> None:
    for layer in network.modules():
        large = type(layer) is nn.Linear and layer.weight.numel() >= MANY_WEIGHTS
        if large and layer.out_features % BLOCK == 0:  # type: ignore[operator]
            layer.__class__ = BlockedLinear


class BlockedLinear(nn.Linear):
    """The same function as `nn.Linear`."""

    def forward(self, input: Tensor) -> Tensor:
        rows = input.flatten(0, -2)
        if not rows.is_cpu or not 0 < len(rows) <= FEW_ROWS or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        output = _Product.apply(rows, self.weight).unflatten(0, input.shape[:-1])
        return output if self.bias is None else output + self.bias


class _Product(torch.autograd.Function):
    """Autograd's own backward pass would transpose the weight's gradient, and lose the gain."""

    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor) -> Tensor:
        context.save_for_backward(rows, weight)
        blocks = weight.unflatten(0, (-1, BLOCK))
        return rows.expand(len(blocks), -1, -1).bmm(blocks.mT).transpose(0, 1).flatten(1)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor]:
        rows, weight = context.saved_tensors
        parts = gradients[0].unflatten(1, (-1, BLOCK)).transpose(0, 1)
        of_weight = parts.mT.bmm(rows.expand(len(parts), -1, -1)).view_as(weight)
        if not context.needs_input_grad[0]:
            return None, of_weight
        return parts.bmm(weight.unflatten(0, (-1, BLOCK))).sum(dim=0), of_weight
