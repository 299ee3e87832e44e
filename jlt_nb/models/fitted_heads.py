"""Heads that are computed from features, and never trained. A class with no rows scores -inf."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from jlt_nb.models.heads import Head


class FittedHead(Head, nn.Module):
    """A subclass lists its tensors as type annotations, and each becomes a buffer.

    It holds nothing else, so a predictor can save it.
    """

    def __init__(self, **buffers: Tensor) -> None:
        super().__init__()
        for name in type(self).__annotations__:
            self.register_buffer(name, buffers[name])


class NearestMean(FittedHead):
    means: Tensor  # [classes, width]
    counts: Tensor

    def forward(self, h: Tensor) -> Tensor:
        distances = torch.cdist(h, self.means, compute_mode="donot_use_mm_for_euclid_dist")
        return (-distances).masked_fill(self.counts == 0, -torch.inf)


class RandomRelu(FittedHead):
    projection: Tensor  # [width, random features]
    weight: Tensor  # [random features, classes]
    counts: Tensor

    def expanded(self, h: Tensor) -> Tensor:
        return (h @ self.projection).relu()

    def forward(self, h: Tensor) -> Tensor:
        return (self.expanded(h) @ self.weight).masked_fill(self.counts == 0, -torch.inf)


class ClassGaussians(FittedHead):
    means: Tensor  # [classes, width]; of features of length 1
    precisions: Tensor  # [classes, width, width]
    counts: Tensor

    def forward(self, h: Tensor) -> Tensor:
        scores = h.new_full((len(h), len(self.counts)), -torch.inf)
        unit = normalize(h)
        for label in self.counts.nonzero().flatten().tolist():
            offsets = unit - self.means[label]
            scores[:, label] = -((offsets @ self.precisions[label]) * offsets).sum(dim=1)
        return scores
