"""Logits at a batch's target positions, and the losses that methods build from them."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional


class Outputs(NamedTuple):
    """An output that the model may not choose has logit -inf. With no rows, every loss is 0."""

    logits: Tensor  # [positions, outputs]
    targets: Tensor  # [positions]
    groups: Tensor  # [positions]; the task in TIL, and 0 in CIL

    def part(self, positions: slice | Tensor) -> "Outputs":
        return Outputs(self.logits[positions], self.targets[positions], self.groups[positions])

    def split(self, sizes: list[int]) -> list["Outputs"]:
        """Consecutive parts, with these numbers of positions."""
        pieces = (tensor.split(sizes) for tensor in self)
        return [Outputs(*part) for part in zip(*pieces, strict=True)]

    def among(self, classes: range) -> "Outputs":
        """The outputs of a model that has only these classes. Every target must be one of them."""
        logits = self.logits[:, classes.start : classes.stop]
        return Outputs(logits, self.targets - classes.start, self.groups)

    def cross_entropy(self) -> Tensor:
        """The mean over target positions. In TIL, the sum of each task's mean."""
        losses = functional.cross_entropy(self.logits, self.targets, reduction="none")
        # This finds the size of each position's group. bincount would make the host wait for a GPU.
        groups = self.groups.contiguous()
        ordered = groups.sort().values
        sizes = torch.searchsorted(ordered, groups, right=True) - torch.searchsorted(
            ordered, groups
        )
        return (losses / sizes).sum()

    def squared_error(self, reference: Tensor) -> Tensor:
        """The mean squared difference from `reference` logits, over the outputs that they allow."""
        allowed = ~reference.isneginf()
        difference = torch.where(allowed, self.logits - reference, 0.0)
        return difference.square().sum() / allowed.sum().clamp(min=1)

    def distillation(self, reference: Tensor, temperature: float) -> Tensor:
        """KD: τ² times the mean over positions of KL(reference ‖ self), both softened by τ.

        Each softmax is over the outputs that both allow: in CIL, an earlier teacher's classes.
        """
        barred = reference.isneginf() | self.logits.isneginf()

        def log_probabilities(logits: Tensor) -> Tensor:
            if barred.is_cpu and not barred.any():  # saves two copies of an LM head's logits
                return (logits / temperature).log_softmax(dim=-1)
            logits = (logits / temperature).masked_fill(barred, -torch.inf)
            return logits.log_softmax(dim=-1).masked_fill(barred, 0.0)

        student = log_probabilities(self.logits)
        teacher = log_probabilities(reference)
        divergence = functional.kl_div(student, teacher, log_target=True, reduction="sum")
        return temperature**2 * divergence / max(len(student), 1)

    def gold_log_probability(self) -> Tensor:
        """The log-probability of each position's target."""
        return -functional.cross_entropy(self.logits, self.targets, reduction="none")
