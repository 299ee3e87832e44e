"""RanPAC (McDonnell et al. 2023)."""

import torch
from torch import Tensor, nn

from jlt_nb.methods.ncm import OnFrozenFeatures
from jlt_nb.models.fitted_heads import RandomRelu

RIDGES = [10.0**power for power in range(-8, 9)]


class RanPAC(OnFrozenFeatures):
    """Scores φ (G + λI)⁻¹ Q, with φ = ReLU(h W) for a random W, G = Σ φᵀφ and Q = Σ φᵀy.

    Unless `ridge` is set, λ is chosen after each task on a fifth of its rows. Stores G and Q.
    Departures: the backbone is not adapted on the first task, which the paper calls phase 1, and λ
    is never below G's rounding error, which a smaller one would invert.
    """

    def new_head(self, width: int, classes: int) -> nn.Module:
        size, device = self.options["features"], self.pretrained.device
        self.gram, self.sums = (torch.zeros(size, n, device=device) for n in (size, classes))
        projection = torch.randn(
            width, size, generator=torch.Generator().manual_seed(self.settings.seed)
        )
        return RandomRelu(
            projection=projection, weight=torch.zeros(size, classes), counts=torch.zeros(classes)
        )

    def add(self, head: RandomRelu, features: Tensor, labels: Tensor) -> None:
        lifted, y = head.lift(features), nn.functional.one_hot(labels, len(head.counts)).float()
        self.gram.addmm_(lifted.T, lifted)
        self.sums.addmm_(lifted.T, y)
        head.counts += y.sum(dim=0)
        rounding = torch.finfo(self.gram.dtype).eps * float(self.gram.trace())
        ridge = self.options["ridge"] or self._choose_ridge(lifted.cpu(), y.cpu())
        self.notes["ridge"] = max(ridge, rounding)
        regularized = self.gram.cpu().double()
        regularized.diagonal().add_(self.notes["ridge"])
        factor = torch.linalg.cholesky(regularized)
        head.weight.copy_(torch.cholesky_solve(self.sums.cpu().double(), factor))

    def _choose_ridge(self, lifted: Tensor, y: Tensor) -> float:
        """By squared error on the held-out rows. One SVD serves every λ."""
        order = self.rng.sample(range(len(y)), len(y))
        fitted, held_out = order[: max(len(y) * 4 // 5, 1)], order[len(y) * 4 // 5 :]
        u, s, v = torch.linalg.svd(lifted[fitted].double(), full_matrices=False)
        left, right = lifted[held_out].double() @ v.T, u.T @ y[fitted].double()
        return min(
            RIDGES, key=lambda r: float((left * s / (s**2 + r) @ right - y[held_out]).norm())
        )
