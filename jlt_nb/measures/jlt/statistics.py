"""The anchored head: class statistics, carried from one backbone to the next by a drift map."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import solve_triangular

from jlt_nb.models.heads import LinearHead


class Recipe(NamedTuple):
    """One set of values serves every backbone. docs/jlt.md says how they were chosen."""

    shrinkage: float = 0.2  # of the covariance, toward a multiple of the identity
    anchor_weight: float = 10.0  # in rows, when fitting the drift
    ridge: float = 1.0  # in mean eigenvalues
    rescale: bool = True  # the ridge pulls toward the best multiple of the identity, not toward I
    pull: float = 0.3  # how far each mean follows what the map misses of its anchor
    noise: float = 0.3  # how much of the map's held-out error joins the covariance


RECIPE = Recipe()


class Statistics(NamedTuple):
    """All that a linear discriminant needs.

    `means` has a row for each class of each task, in order. Only in DIL do two share a label.
    """

    means: Tensor  # [classes, width]
    scatter: Tensor  # [width, width]; pooled within classes
    rows: Tensor  # how many went into it
    labels: Tensor | None = None  # [classes]; None, as in format 1, makes mean k that of label k

    def outputs(self) -> Tensor:
        return torch.arange(len(self.means)) if self.labels is None else self.labels

    def plus(self, later: "Statistics") -> "Statistics":
        means = torch.cat([self.means, later.means])
        labels = torch.cat([self.outputs(), later.outputs()])
        return Statistics(means, self.scatter + later.scatter, self.rows + later.rows, labels)

    def whitening(self, shrinkage: float) -> Tensor:
        """W with W Wᵀ = Σ⁻¹, so that distances between rows v W are Mahalanobis distances."""
        factor = self.factor(shrinkage)
        return solve_triangular(factor, torch.eye(len(factor), dtype=factor.dtype), upper=False).T

    def factor(self, shrinkage: float) -> Tensor:
        """L with L Lᵀ = Σ. Σ is shrunk at least by its rounding error."""
        shrinkage = max(shrinkage, len(self.scatter) * torch.finfo(self.scatter.dtype).eps)
        covariance = self.scatter * ((1 - shrinkage) / int(self.rows))
        covariance.diagonal().add_(shrinkage * _spread(self.scatter.diagonal() / self.rows))
        return torch.linalg.cholesky(covariance)

    def head(self, factor: Tensor | None = None) -> LinearHead:
        """The discriminant, for the covariance with this `factor`. By default that is RECIPE's."""
        factor = self.factor(RECIPE.shrinkage) if factor is None else factor
        centre = self.means.mean(dim=0)
        means = self.means - centre  # keeps float32 logits exact enough far from the origin
        weight = torch.cholesky_solve(means.T, factor).T
        bias = -(weight * means).sum(dim=1) / 2 - weight @ centre
        return LinearHead(weight, bias, self.outputs(), True)


def statistics_of(
    features: Tensor, labels: Tensor, dtype: torch.dtype = torch.float64
) -> Statistics:
    features, (classes, index) = features.to(dtype), labels.unique(return_inverse=True)
    means = torch.stack([features[index == k].mean(dim=0) for k in range(len(classes))])
    centred = features - means[index]
    return Statistics(means, centred.T @ centred, torch.tensor(len(labels)), classes)


def carried(
    old: Statistics, before: Tensor, after: Tensor, anchors: int, recipe: Recipe = RECIPE
) -> Statistics:
    """Move statistics to where training has moved the features.

    `before` and `after` are the same rows' features: the new task's rows, and then `anchors`
    rows, one for each old class in order. An affine map is fitted from one to the other.
    """
    before, after = before.to(old.means.dtype), after.to(old.means.dtype)
    weights = old.means.new_ones(len(before), 1)
    weights[len(before) - anchors :] = recipe.anchor_weight
    origin, goal = ((weights * h).sum(dim=0) / weights.sum() for h in (before, after))
    x, y = before - origin, after - goal
    # Training shrinks the old spread as a whole, also in directions that these rows do not span.
    spread = float((weights * x * x).sum())
    scale = float((weights * x * y).sum()) / spread if recipe.rescale and spread else 1.0
    # The map is scale I + projector @ rest. It is never formed, since features may be very wide.
    projector = _ridge_projector(weights.sqrt() * x, recipe.ridge) * weights.sqrt().T
    rest = y - scale * x
    missed = rest - x @ projector @ rest

    offsets = old.means - origin
    means = scale * offsets + offsets @ projector @ rest + goal
    if anchors:
        means += recipe.pull * missed[-anchors:]
    moved = (old.scatter @ projector).T
    cross = rest.T @ (scale * moved + moved @ projector @ rest / 2)
    scatter = (cross + cross.T).add_(old.scatter, alpha=scale**2)
    # What the map would miss of each row had it been left out of the fit. Directions in which
    # the drift cannot be predicted then count for less in the discriminant.
    leverage = (x * projector.T).sum(dim=1, keepdim=True)
    held_out = missed / (1 - leverage).clamp(min=1e-6)
    share = recipe.noise * float(old.rows / weights.sum())
    scatter += (share * weights * held_out).T @ held_out
    return old._replace(means=means, scatter=scatter)


def _ridge_projector(x: Tensor, ridge: float) -> Tensor:
    """(XᵀX + λI)⁻¹ Xᵀ, which is also Xᵀ (X Xᵀ + λI)⁻¹, by the smaller of the two."""
    tall = x if len(x) > x.shape[1] else x.T
    gram = tall.T @ tall
    gram.diagonal().add_(ridge * _spread(x.square().sum(dim=0)))
    solved = torch.linalg.solve(gram, tall.T)
    return solved if tall is x else solved.T


def typical_rows(
    statistics: Statistics, features: Tensor, labels: Tensor, factor: Tensor | None = None
) -> list[int]:
    """For each class of the latest task, the row nearest its mean by Mahalanobis distance."""
    classes, index = labels.unique(return_inverse=True)
    offsets = features - statistics.means[-len(classes) :][index]
    factor = statistics.factor(RECIPE.shrinkage) if factor is None else factor
    distance = solve_triangular(factor, offsets.T, upper=False).norm(dim=0)
    return [int(distance.where(labels == label, torch.inf).argmin()) for label in classes]


def _spread(variances: Tensor) -> float:
    """A matrix's mean eigenvalue, from its diagonal. One row a class leaves that at 0."""
    return float(variances.mean()) or 1.0
