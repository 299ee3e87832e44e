"""The head of anchored replay: a linear map on standardized features and their random features."""

import math

import torch
from torch import Tensor, nn

from jlt_nb.models.heads import LinearHead, moments
from jlt_nb.models.loading import Pretrained


class LiftedHead(nn.Module):
    """It has one row for each class of each task. A class that it has not been given scores -inf."""

    centre: Tensor
    scale: Tensor
    directions: Tensor  # [width, features]
    phases: Tensor
    weight: Tensor  # [classes, width + features]
    bias: Tensor
    labels: Tensor  # [classes]

    def __init__(self, pretrained: Pretrained, features: int, sigma: float) -> None:
        super().__init__()
        width, tasks = pretrained.width, pretrained.stream.tasks
        labels = [label for task in tasks for label in sorted({row.label for row in task.train})]
        draws = torch.Generator().manual_seed(pretrained.settings.seed)
        directions = math.sqrt(sigma / width) * torch.randn(width, features, generator=draws)
        self.outputs = len(pretrained.stream.classes)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))
        self.register_buffer("directions", directions)
        self.register_buffer("phases", 2 * math.pi * torch.rand(features, generator=draws))
        self.register_buffer("weight", torch.zeros(len(labels), width + features))
        self.register_buffer("bias", torch.full((len(labels),), -torch.inf))
        self.register_buffer("labels", torch.tensor(labels))

    def standardize(self, features: Tensor) -> None:
        self.centre, self.scale = (own.to(self.centre.device) for own in moments(features))

    def standard(self, h: Tensor) -> Tensor:
        return (h - self.centre) / self.scale

    def lift(self, h: Tensor) -> Tensor:
        """Inner products of this tend to z·z' / width + exp(-σ‖z - z'‖² / (2 width))."""
        z = self.standard(h.to(self.centre.device))
        waves = math.sqrt(2 / (len(self.phases) or 1)) * (z @ self.directions + self.phases).cos()
        return torch.cat([z / math.sqrt(z.shape[1]), waves], dim=1)

    def unlifted(self, lifted: Tensor) -> Tensor:
        return lifted[:, : len(self.centre)] * math.sqrt(len(self.centre))

    def hold(self, discriminant: LinearHead) -> None:
        known = len(discriminant.bias)
        self.weight[:known], self.bias[:known] = discriminant.weight, discriminant.bias

    def forward(self, h: Tensor) -> Tensor:
        scores = nn.functional.linear(self.lift(h), self.weight) + self.bias
        logits = scores.new_full((len(scores), self.outputs), -torch.inf)
        return logits.scatter_reduce(1, self.labels.expand_as(scores), scores, "amax")
