"""The head of anchored replay: a linear map on standardized features and their random features."""

import math
from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn

from jlt_nb.models.fitted_heads import FittedHead
from jlt_nb.models.heads import LinearHead, moments


class RandomFeatureHead(FittedHead):
    """One score for each (task, label) pair, or -inf if that is not learnt yet.

    In DIL, a label's logit is the best of its scores.
    """

    centre: Tensor
    scale: Tensor
    directions: Tensor  # [width, random features]
    phases: Tensor
    weight: Tensor  # [classes, width + random features]
    bias: Tensor
    labels: Tensor  # [classes]

    @classmethod
    def drawn(
        cls, width: int, labels: list[int], random_features: int, sigma: float, seed: int
    ) -> Self:
        generator = torch.Generator().manual_seed(seed)
        return cls(
            centre=torch.zeros(width),
            scale=torch.ones(width),
            directions=math.sqrt(sigma) * torch.randn(width, random_features, generator=generator),
            phases=2 * math.pi * torch.rand(random_features, generator=generator),
            weight=torch.zeros(len(labels), width + random_features),
            bias=torch.full((len(labels),), -torch.inf),
            labels=torch.tensor(labels),
        )

    def standardize(self, features: Tensor, least: float) -> None:
        """Take the centre and the scale from these features.

        No scale is under `least` times the median one. Otherwise the drift of an almost constant
        feature would be magnified without bound.
        """
        centre, scale = (moment.to(self.centre.device) for moment in moments(features))
        self.centre = centre
        self.scale = scale.clamp(min=least * float(scale.median()))

    def standardized(self, h: Tensor) -> Tensor:
        """z = (h − centre) / scale / √width. `expanded` appends random features of z to z."""
        return (h - self.centre) / self.scale / math.sqrt(len(self.centre))

    def expanded(self, h: Tensor) -> Tensor:
        """z and its random features. Their inner products tend to z·z' + exp(-σ‖z - z'‖² / 2)."""
        z = self.standardized(h.to(self.centre.device))
        waves = math.sqrt(2 / (len(self.phases) or 1)) * (z @ self.directions + self.phases).cos()
        return torch.cat([z, waves], dim=1)

    def set_weights(self, discriminant: LinearHead) -> None:
        known = len(discriminant.bias)
        self.weight[:known] = discriminant.weight
        self.bias[:known] = discriminant.bias

    def knows_any(self, labels: Sequence[int]) -> bool:
        return not set(self.labels[self.bias.isfinite()].tolist()).isdisjoint(labels)

    def forward(self, h: Tensor) -> Tensor:
        scores = nn.functional.linear(self.expanded(h), self.weight) + self.bias
        logits = scores.new_full((len(scores), int(self.labels.max()) + 1), -torch.inf)
        return logits.scatter_reduce(1, self.labels.expand_as(scores), scores, "amax")
