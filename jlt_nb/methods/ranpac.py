"""RanPAC (McDonnell et al. 2023)."""

import torch
from pydantic import Field
from torch import Tensor, nn

from jlt_nb.config.declarations import Count
from jlt_nb.methods.ncm import OnFrozenFeatures
from jlt_nb.models.fitted_heads import RandomRelu

RIDGES = [10.0**power for power in range(-8, 9)]


class RanPAC(OnFrozenFeatures):
    """Scores φ (G + λI)⁻¹ Q, with φ = ReLU(h W) for a random W, G = Σ φᵀφ and Q = Σ φᵀy.

    Keeps G and Q. Departures:
    - The backbone is not adapted on the first task, which the source paper calls phase 1.
    - The authors choose λ on a held-out fifth of the latest task. A small task makes that noisy.
      We make a trial fit on each task alone, with a fifth of each class held out. Then we choose
      the λ with the least held-out error, summed over the tasks so far.
    - λ is at least G's rounding error. A smaller λ would amplify that noise.
    """

    class Options(OnFrozenFeatures.Options):
        features: Count = 10_000
        """M, the width of the random projection."""
        ridge: float | None = Field(None, gt=0)
        """λ of the ridge regression. None chooses one after each task."""
        depths: Count = 1
        """h is this many evenly spaced blocks' outputs, concatenated. The authors take the last."""

    @property
    def feature_depths(self) -> int:
        return self.options.depths

    def new_head(self, width: int, classes: int) -> nn.Module:
        size = self.options.features
        self.gram = torch.zeros(size, size, device=self.pretrained.device)
        self.sums = torch.zeros(size, classes, device=self.pretrained.device)
        self.ridge_errors = torch.zeros(len(RIDGES), dtype=torch.float64)
        generator = torch.Generator().manual_seed(self.settings.seed)
        return RandomRelu(
            projection=torch.randn(width, size, generator=generator),
            weight=torch.zeros(size, classes),
            counts=torch.zeros(classes),
        )

    def add(self, head: RandomRelu, features: Tensor, labels: Tensor) -> None:
        expanded = head.expanded(features)
        one_hot = nn.functional.one_hot(labels, len(head.counts)).float()
        self.gram.addmm_(expanded.T, expanded)
        self.sums.addmm_(expanded.T, one_hot)
        head.counts += one_hot.sum(dim=0)
        ridge = self.options.ridge
        if ridge is None:
            self.ridge_errors += self._held_out_errors(expanded.cpu(), one_hot.cpu(), labels.cpu())
            ridge = RIDGES[int(self.ridge_errors.argmin())]
        rounding = torch.finfo(self.gram.dtype).eps * float(self.gram.trace())
        self.notes["ridge"] = max(ridge, rounding)
        regularized = self.gram.cpu().double()
        regularized.diagonal().add_(self.notes["ridge"])
        factor = torch.linalg.cholesky(regularized)
        head.weight.copy_(torch.cholesky_solve(self.sums.cpu().double(), factor))

    def _held_out_errors(self, expanded: Tensor, one_hot: Tensor, labels: Tensor) -> Tensor:
        """Each λ's squared error on a fifth of the rows, when fitted on the rest."""
        is_held_out = self.held_out(labels, parts=5)
        u, s, v = torch.linalg.svd(expanded[~is_held_out].double(), full_matrices=False)
        left = expanded[is_held_out].double() @ v.T
        right = u.T @ one_hot[~is_held_out].double()
        predictions = [left * s / (s**2 + ridge) @ right for ridge in RIDGES]
        return torch.stack([(p - one_hot[is_held_out]).square().sum() for p in predictions])
