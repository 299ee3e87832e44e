"""The nearest class mean (Mensink et al. 2013), and what methods on frozen features share."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from jlt_nb.config.declarations import Traits
from jlt_nb.data.stream import Task
from jlt_nb.methods.base import Method
from jlt_nb.models.fitted_heads import NearestMean
from jlt_nb.models.forms import PooledForm
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row


class OnFrozenFeatures(Method):
    """A head that is computed from the frozen backbone's features, with no gradient steps.

    The feature is the mean of the bare text's states, as in KLDA, and not the first token's state.
    """

    traits = Traits(frozen=True, has_head=False, own_form=True)

    @property
    def feature_depths(self) -> int:
        """The number of blocks at which the feature is taken."""
        return 1

    def new_head(self, width: int, classes: int) -> nn.Module:
        raise NotImplementedError

    def add(self, head: Any, features: Tensor, labels: Tensor) -> None:
        """Update the `head` with a task's rows."""
        raise NotImplementedError

    def build_model(self) -> Model:
        model = self.pretrained.model(self.pretrained.form(PooledForm), self.feature_depths)
        head = self.new_head(model.width, len(self.pretrained.stream.classes))
        model.head = head.to(model.device)
        model.freeze_backbone()
        return model

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        encoded = self.model.encode(rows)
        device = self.model.device
        self.add(self.model.head, encoded.features.to(device), encoded.labels.to(device))
        return []

    def held_out(self, labels: Tensor, parts: int) -> Tensor:
        """A mask of random rows: 1 / `parts` of each class, rounded down."""
        mask = torch.zeros(len(labels), dtype=torch.bool)
        for label in labels.unique():
            indices = (labels == label).nonzero().flatten().tolist()
            mask[self.rng.sample(indices, len(indices) // parts)] = True
        return mask

    def planned_steps(self, task: Task, sizes: Sequence[int]) -> dict[str, int]:
        return {}


class NCM(OnFrozenFeatures):
    """Predicts argmin ‖h − μ_k‖, where μ_k is the mean feature of class k. Keeps the means.

    Departures: no metric is learnt, unlike in the source paper. The features are not scaled to
    length 1, unlike in the NCM of FeCAM's authors. They are means over the text's tokens.
    """

    def new_head(self, width: int, classes: int) -> nn.Module:
        return NearestMean(means=torch.zeros(classes, width), counts=torch.zeros(classes))

    def add(self, head: NearestMean, features: Tensor, labels: Tensor) -> None:
        for label in labels.unique():
            rows = features[labels == label]
            head.counts[label] += len(rows)
            head.means[label] += (rows - head.means[label]).sum(dim=0) / head.counts[label]
