"""Linear discriminant analysis on random Fourier features, updated class by class."""

import math

import torch
from torch import Tensor, nn

from jlt_nb.models.heads import Head

NO_SPREAD = 1e-10  # a squared distance from a class's mean that counts as 0; ‖φ‖² is about 1


class KernelDiscriminant(nn.Module):
    """Scores class k by -(φ - μ_k)ᵀ S⁺ (φ - μ_k), without the term that all classes share.

    φ is a row's random features, μ_k their mean in class k, and S⁺ the scatter's pseudo-inverse.
    """

    directions: Tensor  # [width, D]; standard normal
    phases: Tensor
    sigma: Tensor
    means: Tensor  # [classes, D]
    counts: Tensor
    scatter: Tensor  # [D, D]; not divided by a count
    weight: Tensor  # [D, classes]; S⁺ μ

    def __init__(self, width: int, classes: int, features: int, seed: int) -> None:
        super().__init__()
        self.seed = seed
        generator = torch.Generator().manual_seed(seed)
        self.register_buffer("directions", torch.randn(width, features, generator=generator))
        self.register_buffer("phases", 2 * math.pi * torch.rand(features, generator=generator))
        self.register_buffer("sigma", torch.tensor(0.0))
        self.register_buffer("means", torch.zeros(classes, features))
        self.register_buffer("counts", torch.zeros(classes))
        self.register_buffer("scatter", torch.zeros(features, features))
        self.register_buffer("weight", torch.zeros(features, classes))

    def expanded(self, h: Tensor) -> Tensor:
        """φ(h), whose inner products tend to exp(-σ‖x - y‖²)."""
        angles = (2 * self.sigma).sqrt() * (h @ self.directions) + self.phases
        return math.sqrt(2 / len(self.phases)) * angles.cos()

    def add(self, h: Tensor, labels: Tensor) -> None:
        """Update the statistics with a task's rows. In DIL their classes may have rows already."""
        expanded = self.expanded(h.to(self.means.device))
        for label in labels.unique().tolist():
            in_class = labels == label
            mean = expanded[in_class].mean(dim=0)
            new = int(in_class.sum())
            old = float(self.counts[label])
            expanded[in_class] -= mean
            if old:  # the spread between the old rows' mean and the new rows'
                shift = mean - self.means[label]
                self.scatter.addr_(shift, shift, alpha=old * new / (old + new))
                mean = self.means[label] + shift * new / (old + new)
            self.means[label] = mean
            self.counts[label] = old + new
        self.scatter.addmm_(expanded.T, expanded)
        self.weight = self._solve().to(self.means.device)

    def forward(self, h: Tensor) -> Tensor:
        scores = 2 * self.expanded(h) @ self.weight - (self.means.T * self.weight).sum(dim=0)
        return scores.masked_fill(self.counts == 0, -torch.inf)

    def _solve(self) -> Tensor:
        """S⁺ μ. If S is singular, its tiny eigenvalues are ignored, as in `torch.linalg.pinv`."""
        scatter = self.scatter.cpu() if self.scatter.is_mps else self.scatter  # MPS has no eigh
        means = self.means.T.to(scatter.device)
        rows = int(self.counts.sum())
        if scatter.trace() <= rows * NO_SPREAD:
            return means.clone()  # S⁺ would be 0, or rounding noise. This scores by nearest mean
        if rows - int(self.counts.count_nonzero()) >= len(scatter):
            factor, singular = torch.linalg.cholesky_ex(scatter.double())
            if not singular:
                return torch.cholesky_solve(means.double(), factor).float()
        if rows < len(scatter) // 2:
            # S has rank below `rows`. So S V spans its range, if V has `rows + 10` random columns.
            generator = torch.Generator().manual_seed(self.seed)
            vectors = torch.randn(len(scatter), rows + 10, generator=generator).to(scatter.device)
            span = torch.linalg.qr(scatter @ vectors).Q
            values, vectors = torch.linalg.eigh(span.T @ scatter @ span)
            vectors = span @ vectors
        else:
            values, vectors = torch.linalg.eigh(scatter)
        kept = values > values.max() * len(scatter) * torch.finfo(torch.float32).eps
        vectors = vectors[:, kept]
        return (vectors / values[kept]) @ (vectors.T @ means)


class Ensemble(Head, nn.ModuleList):
    """The log of the members' mean softmax."""

    @classmethod
    def for_prediction(cls, state: dict[str, Tensor]) -> "Ensemble":
        """An ensemble from a `state_dict`, without the scatter that only learning needs."""
        members = cls(KernelDiscriminant(0, 0, 0, 0) for key in state if key.endswith(".sigma"))
        for key, tensor in state.items():
            number, name = key.split(".")
            if name != "scatter":
                setattr(members[int(number)], name, tensor.clone())
        return members

    def forward(self, h: Tensor) -> Tensor:
        members = torch.stack([member(h) for member in self])
        # Before any class is known every score is -inf, and its softmax is NaN.
        shares = members.log_softmax(dim=-1).masked_fill(members.isneginf(), -torch.inf)
        return shares.logsumexp(dim=0) - math.log(len(self))
