"""Class statistics, their drift from one backbone to the next, and the head that they give."""

from typing import NamedTuple

import torch
from torch import Tensor

from jlt_nb.models.heads import LinearHead

SHRINKAGE = 0.1
ANCHOR_WEIGHT = 30.0


class Statistics(NamedTuple):
    """All that a linear discriminant needs, in float64. Row k of `means` is class k."""

    means: Tensor  # [classes, width]
    scatter: Tensor  # [width, width]; pooled within classes
    rows: Tensor  # how many went into it

    @classmethod
    def of(cls, features: Tensor, labels: Tensor) -> "Statistics":
        features, (classes, index) = features.double(), labels.unique(return_inverse=True)
        means = torch.stack([features[index == k].mean(dim=0) for k in range(len(classes))])
        centred = features - means[index]
        return cls(means, centred.T @ centred, torch.tensor(len(labels)))

    def joined(self, later: "Statistics") -> "Statistics":
        means = torch.cat([self.means, later.means])
        return Statistics(means, self.scatter + later.scatter, self.rows + later.rows)

    def head(self) -> LinearHead:
        covariance = self.scatter / self.rows
        sphere = torch.eye(len(covariance)).double() * (covariance.diagonal().mean() or 1.0)
        centre = self.means.mean(dim=0)
        means = self.means - centre
        weight = torch.linalg.solve(covariance.lerp(sphere, SHRINKAGE), means.T).T
        bias = -(weight * means).sum(dim=1) / 2 - weight @ centre
        return LinearHead(weight, bias, torch.arange(len(weight)), True)


def carried(old: Statistics, before: Tensor, after: Tensor, anchors: int) -> Statistics:
    x, y = before.double(), after.double()
    w = torch.ones(len(x), 1).double()
    w[len(x) - anchors :] = ANCHOR_WEIGHT
    mx, my = (w * x).sum(0) / w.sum(), (w * y).sum(0) / w.sum()
    s = (w * (x - mx)).T @ (x - mx)
    eye = torch.eye(len(s)).double()
    a = eye + torch.linalg.solve(
        s + eye * (s.diagonal().mean() or 1.0), (w * (x - mx)).T @ (y - my - x + mx)
    )
    return Statistics((old.means - mx) @ a + my, a.T @ old.scatter @ a, old.rows)


def central_rows(features: Tensor, labels: Tensor) -> list[int]:
    """For each class, the row nearest its mean."""
    chosen = []
    for label in labels.unique():
        own = (labels == label).nonzero().flatten()
        chosen.append(int(own[(features[own] - features[own].mean(dim=0)).norm(dim=1).argmin()]))
    return chosen
