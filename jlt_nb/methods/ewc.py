"""EWC (Kirkpatrick et al. 2017), in the online form of Schwarz et al. (2018)."""

from typing import Any

import torch
from pydantic import Field
from torch import Tensor

from jlt_nb.config.declarations import Count
from jlt_nb.data.stream import Task
from jlt_nb.methods.new_classes import OnNewClasses
from jlt_nb.models.rows import Row
from jlt_nb.progress_bars import progress_bar


class EWC(OnNewClasses):
    """L = CE(new classes) + λ/2 Σ F (θ − θ*)².

    After each task, F ← γ F + mean (∂ log p(y | x) / ∂θ)², and θ* ← θ. Keeps F and θ*.

    Departures from the source papers: y is the true label and not a sampled one, and F is not
    normalized. The library FACIL (Masana et al. 2022) differs too: it squares the gradients of
    whole batches, takes the predicted label among all classes for y, and averages the old F with
    the new.
    """

    class Options(OnNewClasses.Options):
        weight: float = Field(5000.0, ge=0)
        """λ, the weight of the penalty. Its papers tune it, and this is the default of FACIL."""
        decay: float = Field(1.0, ge=0, le=1)
        """γ, the share of the old Fisher information that each task keeps."""
        samples: Count | None = None
        """The examples of each task that its Fisher information is taken over. None takes all."""

    def setup(self) -> None:
        self.fisher: dict[str, Tensor] = {}
        self.anchor: dict[str, Tensor] = {}  # θ*

    def loss(self, batch: list[Row]) -> Tensor:
        loss = super().loss(batch)
        weights = self._trainable()
        for device in dict.fromkeys(weight.device for weight in weights.values()):
            names = [
                name for name in self.fisher if name in weights and weights[name].device == device
            ]
            if names:
                fisher = [self.fisher[name].to(device) for name in names]
                anchors = [self.anchor[name].to(device) for name in names]
                penalty = _Penalty.apply(fisher, anchors, *(weights[name] for name in names))
                loss = loss + self.options.weight / 2 * penalty.to(loss.device)
        return loss

    def end_task(self, task: Task, rows: list[Row]) -> None:
        weights = self._trainable()
        sample = self.rng.sample(rows, min(self.options.samples or len(rows), len(rows)))
        # A head that has been frozen needs no penalty any more.
        fisher = {
            name: self.options.decay * self.fisher[name].to(weight.device)
            for name, weight in weights.items()
            if name in self.fisher
        }
        for row in progress_bar(sample, "the Fisher information"):
            outputs = self.over_new_classes(self.model([row]), [row])
            likelihood = outputs.gold_log_probability().sum()
            gradients = torch.autograd.grad(likelihood, list(weights.values()), allow_unused=True)
            for name, gradient in zip(weights, gradients, strict=True):
                if gradient is not None:
                    if name not in fisher:
                        fisher[name] = torch.zeros_like(gradient)
                    fisher[name].addcmul_(gradient, gradient, value=1 / len(sample))
        self.fisher = fisher
        self.anchor = {name: weights[name].detach().clone() for name in fisher}

    def _trainable(self) -> dict[str, Tensor]:
        named = self.model.named_parameters()
        return {name: weight for name, weight in named if weight.requires_grad}


class _Penalty(torch.autograd.Function):
    """Σ F (θ − θ*)² over many weights on one device, in a few calls."""

    @staticmethod
    def forward(
        context: Any, fisher: list[Tensor], anchors: list[Tensor], *weights: Tensor
    ) -> Tensor:
        differences = torch._foreach_sub(list(weights), anchors)
        context.weighted = torch._foreach_mul(differences, fisher)
        torch._foreach_mul_(differences, context.weighted)
        return torch.stack(torch._foreach_norm(differences, 1)).sum()

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, incoming: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *torch._foreach_mul(context.weighted, 2 * incoming)
