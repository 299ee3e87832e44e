"""FeCAM (Goswami et al. 2023)."""

import torch
from pydantic import Field
from torch import Tensor, nn

from jlt_nb.methods.ncm import OnFrozenFeatures
from jlt_nb.models.fitted_heads import ClassGaussians


class FeCAM(OnFrozenFeatures):
    """Predicts argmin (h − μ_k)ᵀ C_k⁻¹ (h − μ_k), for features of length 1.

    C_k is the correlation matrix of Σ_k + γ mean(diag Σ_k) I, where Σ_k is the covariance of class
    k. Keeps μ_k and C_k⁻¹.

    This follows its authors' script for a pretrained transformer. Unlike their paper's main form,
    it has no Tukey transform and no off-diagonal shrinkage. Departure: the feature is the mean over
    the text's tokens, where they take the first token.
    """

    class Options(OnFrozenFeatures.Options):
        shrinkage: float = Field(1.0, gt=0)
        """γ. The diagonal of each class's covariance gains γ times its mean variance."""

    traits = OnFrozenFeatures.traits._replace(shares_labels=False)

    def new_head(self, width: int, classes: int) -> nn.Module:
        return ClassGaussians(
            means=torch.zeros(classes, width),
            precisions=torch.zeros(classes, width, width),
            counts=torch.zeros(classes),
        )

    def add(self, head: ClassGaussians, features: Tensor, labels: Tensor) -> None:
        for label in labels.unique():
            rows = nn.functional.normalize(features[labels == label]).cpu().double()
            covariance = rows.T.cov(correction=0)
            # A class with a single row has no variance, so it gets 1.
            mean_variance = float(covariance.diagonal().mean()) or 1.0
            covariance.diagonal().add_(self.options.shrinkage * mean_variance)
            deviations = covariance.diagonal().sqrt()
            correlation = covariance / deviations.outer(deviations)
            head.means[label] = rows.mean(dim=0).float()
            head.precisions[label] = correlation.inverse().float()
            head.counts[label] = len(rows)
