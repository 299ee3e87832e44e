"""A LoRA for each task, on a frozen backbone."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from jlt_nb.errors import UserError
from jlt_nb.models.adapters import EVERY_LAYER, usual_targets


class TaskLora(nn.Module):
    """W x + (α / r) Σ B A x, where the sum is over the tasks that are `active`."""

    def __init__(self, base: Any, tasks: int, rank: int, alpha: float, dropout: float) -> None:
        super().__init__()
        self.base = base
        self.scale = alpha / rank
        self.dropout = nn.Dropout(dropout)
        self.active: tuple[int, ...] = ()
        outputs, inputs = _matrix(base).shape
        bound = 1 / math.sqrt(inputs)
        downs = [torch.empty(rank, inputs).uniform_(-bound, bound) for _ in range(tasks)]
        ups = [torch.zeros(outputs, rank) for _ in range(tasks)]
        self.down = nn.ParameterList(downs).to(base.weight.device)  # each task's A
        self.up = nn.ParameterList(ups).to(base.weight.device)  # each task's B

    @property
    def weight(self) -> Tensor:
        """Some architectures read `layer.weight.dtype`."""
        return self.base.weight

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = self.base(inputs)
        dropped = self.dropout(inputs)
        for task in self.active:
            outputs = outputs + self.scale * (dropped @ self.down[task].T) @ self.up[task].T
        return outputs


def _matrix(layer: Any) -> Tensor:
    """A linear layer's weight as [outputs, inputs]. GPT-2's layers store the transpose."""
    if isinstance(layer, Conv1D):
        return layer.weight.T
    return layer.weight


def target_layers(backbone: Any) -> list[str]:
    """The layers that the setting `lora` would adapt by default."""
    targets = usual_targets(backbone)
    endings = "" if targets == EVERY_LAYER else tuple(f".{target}" for target in targets)
    return [
        name
        for name, layer in backbone.named_modules()
        if isinstance(layer, nn.Linear | Conv1D) and f".{name}".endswith(endings)
    ]


def add_adapters(
    backbone: nn.Module, layers: Sequence[str], tasks: int, rank: int, alpha: float, dropout: float
) -> None:
    """Freeze the backbone, and give each of `layers` an adapter for each task. None is active."""
    if not layers:
        raise UserError("This method adapts linear layers, and finds none here.")
    backbone.requires_grad_(False)
    for name in layers:
        layer = backbone.get_submodule(name)
        adapted = TaskLora(layer, tasks, rank, alpha, dropout)
        backbone.set_submodule(name, adapted.train(layer.training))


def adapters_of(backbone: nn.Module) -> list[TaskLora]:
    return [layer for layer in backbone.modules() if isinstance(layer, TaskLora)]


def activate(backbone: nn.Module, tasks: Sequence[int]) -> None:
    for layer in adapters_of(backbone):
        layer.active = tuple(tasks)


def train_only(backbone: nn.Module, task: int) -> None:
    for layer in adapters_of(backbone):
        for index, (down, up) in enumerate(zip(layer.down, layer.up, strict=True)):
            down.requires_grad_(index == task)
            up.requires_grad_(index == task)


@torch.no_grad()
def with_active_merged(backbone: nn.Module) -> nn.Module:
    """A network without adapters that has the same function. It shares all other weights."""
    layers = adapters_of(backbone)
    if not layers:
        return backbone
    adapted = {id(weight) for layer in layers for weight in layer.parameters()}
    replacements: dict[int, object] = {
        id(weight): weight for weight in backbone.parameters() if id(weight) not in adapted
    }
    for layer in layers:
        merged = copy.deepcopy(layer.base)
        for task in layer.active:
            _matrix(merged).add_(layer.scale * layer.up[task] @ layer.down[task])
        replacements[id(layer)] = merged
    return copy.deepcopy(backbone, replacements)
