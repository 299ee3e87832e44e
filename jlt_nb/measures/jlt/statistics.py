"""Class statistics for a linear discriminant, and how they follow the features' drift.

The JLT head `anchored` uses them, and so do the methods anchored replay and routed LoRA.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.linalg import solve_triangular

from jlt_nb.models.heads import LinearHead


class Constants(NamedTuple):
    """One set of values serves every backbone. docs/jlt.md says how they were chosen.

    The drift map is a ridge regression from features before a task to features after it. A row's
    residual is the part of its drift that the map does not predict.
    """

    shrinkage: float = 0.2  # of the covariance, toward a multiple of the identity
    anchor_weight: float = 10.0  # in fitting the drift, an anchor counts as this many rows
    ridge: float = 1.0  # λ, as a multiple of the mean eigenvalue
    rescale: bool = True  # regularize the drift map toward s·I, with s fitted, in place of I
    pull: float = 0.3  # the share of its anchor's residual that is added to each class mean
    noise: float = 0.3  # how much of the map's held-out error joins the covariance


CONSTANTS = Constants()


class Statistics(NamedTuple):
    """All that a linear discriminant needs.

    `means` has a row for each class of each task, in order. Only in DIL do two share a label.
    """

    means: Tensor  # [classes, width]
    scatter: Tensor  # [width, width]; pooled within classes
    rows: Tensor  # how many went into it
    labels: Tensor  # [classes]

    def of_first_dimensions(self, width: int) -> "Statistics":
        """The statistics of the features' first `width` entries."""
        return self._replace(means=self.means[:, :width], scatter=self.scatter[:width, :width])

    def plus(self, later: "Statistics") -> "Statistics":
        means = torch.cat([self.means, later.means])
        labels = torch.cat([self.labels, later.labels])
        return Statistics(means, self.scatter + later.scatter, self.rows + later.rows, labels)

    def whitening(self, shrinkage: float) -> Tensor:
        """W with W Wᵀ = Σ⁻¹. Between features times W, distances are Mahalanobis distances."""
        factor = self.cholesky_factor(shrinkage)
        return solve_triangular(factor, torch.eye(len(factor), dtype=factor.dtype), upper=False).T

    def cholesky_factor(self, shrinkage: float) -> Tensor:
        """The Cholesky factor of the shrunk covariance.

        `shrinkage` has a floor, so that rounding cannot make that singular.
        """
        shrinkage = max(shrinkage, len(self.scatter) * torch.finfo(self.scatter.dtype).eps)
        covariance = self.scatter * ((1 - shrinkage) / int(self.rows))
        covariance.diagonal().add_(shrinkage * _mean_variance(self.scatter.diagonal() / self.rows))
        return torch.linalg.cholesky(covariance)

    def head(self, factor: Tensor | None = None) -> LinearHead:
        """The discriminant, for the covariance with this `factor` or else the usual shrinkage."""
        if factor is None:
            factor = self.cholesky_factor(CONSTANTS.shrinkage)
        centre = self.means.mean(dim=0)
        means = self.means - centre  # keeps float32 logits exact enough far from the origin
        weight = torch.cholesky_solve(means.T, factor).T
        bias = -(weight * means).sum(dim=1) / 2 - weight @ centre
        return LinearHead(weight, bias, self.labels, of_classes=True)


def statistics_of(
    features: Tensor, labels: Tensor, dtype: torch.dtype = torch.float64
) -> Statistics:
    features = features.to(dtype)
    classes, index = labels.unique(return_inverse=True)
    means = torch.stack([features[index == k].mean(dim=0) for k in range(len(classes))])
    centred = features - means[index]
    return Statistics(means, centred.T @ centred, torch.tensor(len(labels)), classes)


def carried(
    old: Statistics, before: Tensor, after: Tensor, anchors: int, constants: Constants = CONSTANTS
) -> Statistics:
    """Move statistics to where training has moved the features.

    `before` and `after` are the same rows' features: the new task's rows, and then `anchors`
    rows, one for each old class in order. An affine map is fitted from one to the other.
    """
    before = before.to(old.means.dtype)
    after = after.to(old.means.dtype)
    weights = old.means.new_ones(len(before), 1)
    weights[len(before) - anchors :] = constants.anchor_weight
    origin = (weights * before).sum(dim=0) / weights.sum()
    goal = (weights * after).sum(dim=0) / weights.sum()
    x = before - origin
    y = after - goal
    # Training tends to shrink the features in every direction, even those that these rows do not
    # span. So one overall scale is fitted first.
    spread = float((weights * x * x).sum())
    scale = 1.0
    if constants.rescale and spread:
        scale = float((weights * x * y).sum()) / spread
    # The map is scale I + left @ right, which is the ridge regression of `rest` on x.
    projector = _ridge_projector(weights.sqrt() * x, constants.ridge) * weights.sqrt().T
    rest = y - scale * x
    left, right = _narrow_factors(projector, rest)
    missed = rest - x @ left @ right

    offsets = old.means - origin
    means = scale * offsets + offsets @ left @ right + goal
    if anchors:
        means += constants.pull * missed[-anchors:]
    # The new scatter is Mᵀ S M, where the map M is never formed. The quadratic term is halved
    # because `cross` is added to its own transpose.
    moved = (old.scatter @ left).T
    cross = right.T @ (scale * moved + moved @ left @ right / 2)
    scatter = (cross + cross.T).add_(old.scatter, alpha=scale**2)
    # Add the scatter of the rows' leave-one-out residuals. Directions in which the drift cannot
    # be predicted then count for less in the discriminant.
    leverage = (x * projector.T).sum(dim=1, keepdim=True)
    held_out = missed / (1 - leverage).clamp(min=1e-6)
    share = constants.noise * float(old.rows / weights.sum())
    scatter += (share * weights * held_out).T @ held_out
    return old._replace(means=means, scatter=scatter)


def _narrow_factors(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    """Two matrices with the same product, whose inner size is at most the features' width.

    With few rows, this avoids a [width, width] map. With many, it avoids a [rows, rows] product.
    """
    if len(right) <= len(left):
        return left, right
    return left @ right, torch.eye(len(left), dtype=left.dtype)


def _ridge_projector(x: Tensor, ridge: float) -> Tensor:
    """(XᵀX + λI)⁻¹ Xᵀ, which is also Xᵀ (X Xᵀ + λI)⁻¹, by the smaller of the two."""
    tall = x if len(x) > x.shape[1] else x.T
    gram = tall.T @ tall
    gram.diagonal().add_(ridge * _mean_variance(x.square().sum(dim=0)))
    solved = torch.linalg.solve(gram, tall.T)
    if tall is x:
        return solved
    return solved.T


def typical_rows(
    statistics: Statistics, features: Tensor, labels: Tensor, factor: Tensor | None = None
) -> list[int]:
    """For each class of the latest task, the row nearest its mean by Mahalanobis distance."""
    classes, index = labels.unique(return_inverse=True)
    offsets = features - statistics.means[-len(classes) :][index]
    if factor is None:
        factor = statistics.cholesky_factor(CONSTANTS.shrinkage)
    distance = solve_triangular(factor, offsets.T, upper=False).norm(dim=0)
    return [int(distance.where(labels == label, torch.inf).argmin()) for label in classes]


def _mean_variance(variances: Tensor) -> float:
    """The mean variance, or 1 if it is 0, as happens when each class has one row."""
    return float(variances.mean()) or 1.0
