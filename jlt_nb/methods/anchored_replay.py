"""Anchored replay, our own method. docs/jlt.md says what it takes from prior work."""

from collections import deque
from collections.abc import Sequence
from contextlib import nullcontext
from typing import cast

import numpy as np
import torch
from pydantic import Field
from torch import Tensor
from torch.nn.functional import mse_loss, normalize

from jlt_nb.config.declarations import Count, Traits
from jlt_nb.data.stream import Task
from jlt_nb.measures.jlt.statistics import Statistics, carried, statistics_of, typical_rows
from jlt_nb.methods.base import Method
from jlt_nb.models.blocks import train_top
from jlt_nb.models.forms import EncoderForm, Form, PooledForm, PromptForm
from jlt_nb.models.model import Model
from jlt_nb.models.random_feature_head import RandomFeatureHead
from jlt_nb.models.rows import Row
from jlt_nb.models.withholding import labels_of
from jlt_nb.speed import FastMatmul

SHARPNESS = 16  # of the softmax over cosines
TASK_STATE = ("_before", "_whitening", "_means", "_places", "_rates")  # dropped after each task


class AnchoredReplay(Method):
    """L = CE(cosine to every class mean so far) + λ MSE(feature, feature before this task).

    The head is a linear discriminant, and both terms are measured in its whitened space. Keeps the
    discriminant's class statistics, and one typical row of each class, its anchor. Each batch gains
    some anchors. After each task, the old statistics are moved along with the features' drift.
    """

    class Options(Method.Options):
        mean_pooled: bool = True
        """The feature is the mean of the text's states. False takes the feature that Base has."""
        depths: Count = 4
        """The head reads this many evenly spaced blocks' outputs, concatenated.

        The last block is always included. The probe and the clusterings read only that block.
        """
        features: int = Field(6144, ge=0)
        """How many random Fourier features the head appends to the standardized feature."""
        sigma: float = Field(0.5, gt=0)
        """σ of their kernel exp(−σ d² / 2).

        d² is the squared distance between two standardized features, divided by their width.
        """
        shrinkage: float = Field(0.05, gt=0, le=1)
        """The share of the head's covariance that is replaced by a multiple of the identity."""
        loss_shrinkage: float = Field(0.2, gt=0, le=1)
        """The same share, for the whitening in the loss."""
        drift_weight: float = Field(10.0, ge=0)
        """λ, the weight of the features' squared drift, after the first task."""
        first_drift_weight: float = Field(1.0, ge=0)
        """λ in the first task."""
        later_rate: float = Field(0.2, gt=0)
        """The learning rate after the first task, as a share of `lr`."""
        decay: bool = True
        """The learning rate falls to 0 within each task."""
        replayed: int = Field(4, ge=0)
        """The anchors that are added to each batch."""
        carry: bool = True
        """Move the old statistics with the features' drift."""
        trained_tasks: int | None = Field(None, ge=0)
        """The backbone is frozen after this number of tasks. None trains it on all."""
        trained_share: float = Field(0.25, gt=0, le=1)
        """The share of the blocks that train, from the top. At 1 the embeddings train too."""
        least_scale: float = Field(0.1, ge=0)
        """The head divides each dimension by its standard deviation.

        That divisor is at least this share of the median over all dimensions.
        """

    # `has_head` is false because the head is computed, and not trained by gradients.
    # `own_form` means that it refuses the settings `prompt` and `chat`.
    traits = Traits(
        has_head=False, own_form=True, settings={"epochs": 1, "batch_size": 16, "lr": 5e-5}
    )
    statistics: Statistics | None = None

    def build_model(self) -> Model:
        pretrained = self.pretrained
        options = self.options
        form: type[Form] = PooledForm
        if not options.mean_pooled:
            form = PromptForm if pretrained.kind == "decoder" else EncoderForm
        model = pretrained.model(pretrained.form(form), options.depths)
        train_top(model.backbone, options.trained_share)
        stream = pretrained.stream
        labels = [label for task in stream.tasks for label in labels_of(task, stream)]
        seed = self.settings.seed
        head = RandomFeatureHead.drawn(model.width, labels, options.features, options.sigma, seed)
        model.head = head.to(model.device)
        return model

    @property
    def head(self) -> RandomFeatureHead:
        return cast(RandomFeatureHead, self.model.head)

    def setup(self) -> None:
        self.anchors: list[Row] = []
        self._freeze_if_due()

    def resumed(self) -> None:
        self._freeze_if_due()

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        self._before = self._features(rows)
        if not self._trains_on(task.index):
            return []
        device = self.model.device
        standardized = self.head.standardized(self._before.to(device))
        statistics = statistics_of(standardized[: len(rows)].cpu(), _labels(rows), torch.float32)
        if self.statistics is not None:
            # The loss does not use the random features, so their dimensions are dropped.
            statistics = self.statistics.of_first_dimensions(self.model.width).plus(statistics)
        whitening = statistics.whitening(self.options.loss_shrinkage)
        self._whitening = whitening.float().to(device)
        self._means = (statistics.means @ whitening).float().to(device)
        # Where each row lies in the whitened space, before this task's training.
        self._places = dict(zip(rows + self.anchors, standardized @ self._whitening, strict=True))
        first_rate = self.settings.lr * (self.options.later_rate if self.anchors else 1)
        last_rate = 0 if self.options.decay else first_rate
        rates = np.linspace(first_rate, last_rate, self.steps_over(len(rows)) + 1)
        self._rates = deque(rates.tolist())
        self.after_step()  # sets the first step's learning rate
        return rows

    def batches(self, rows: list[Row]) -> list[list[Row]]:
        count = min(self.options.replayed, len(self.anchors))
        return [batch + self.rng.sample(self.anchors, count) for batch in super().batches(rows)]

    def loss(self, batch: list[Row]) -> Tensor:
        states = self.model.eval().states(batch)  # dropout would count as drift
        places = self.head.standardized(states) @ self._whitening
        centre = self._means.mean(dim=0)
        cosines = normalize(places - centre) @ normalize(self._means - centre).T
        labels = self.model.collated(batch).labels[:, None]
        # In DIL a label has a mean in each of its tasks, and any of them is right.
        is_wrong = self.head.labels[: len(self._means)] != labels
        log_right = (SHARPNESS * cosines).log_softmax(dim=1).masked_fill(is_wrong, -torch.inf)
        drift = mse_loss(places, torch.stack([self._places[row] for row in batch]))
        weight = self.options.drift_weight if self.anchors else self.options.first_drift_weight
        return weight * drift - log_right.logsumexp(dim=1).mean()

    def after_step(self) -> None:
        self.optimizers[0].param_groups[0]["lr"] = self._rates.popleft()

    def end_task(self, task: Task, rows: list[Row]) -> None:
        has_moved = self._trains_on(task.index)
        now = self._features(rows) if has_moved else self._before
        labels = _labels(rows)
        with FastMatmul() if self.settings.speedups else nullcontext():
            after = self.head.expanded(now).cpu()
            statistics = statistics_of(after[: len(rows)], labels, torch.float32)
            old = self.statistics
            if old is not None and has_moved and self.options.carry:
                old = carried(old, self.head.expanded(self._before).cpu(), after, len(self.anchors))
        if old is not None:
            statistics = old.plus(statistics)
        self.statistics = statistics
        factor = statistics.cholesky_factor(self.options.shrinkage)
        self.head.set_weights(statistics.head(factor))
        typical = typical_rows(statistics, after[: len(rows)], labels, factor)
        self.anchors += [rows[index]._replace(replayed=True) for index in typical]
        self._freeze_if_due()
        for name in TASK_STATE:
            vars(self).pop(name, None)

    def planned_steps(self, task: Task, sizes: Sequence[int]) -> dict[str, int]:
        if not self._trains_on(task.index):
            return {}
        return super().planned_steps(task, sizes)

    def _trains_on(self, task_index: int) -> bool:
        return self.options.trained_tasks is None or task_index < self.options.trained_tasks

    def _freeze_if_due(self) -> None:
        next_index = self.task_number  # task_number counts from 1, and an index from 0
        if not self._trains_on(next_index):
            self.model.freeze_backbone()

    def _features(self, rows: list[Row]) -> Tensor:
        """The rows' features, then the anchors'. In task 1 this also sets the head's scaling."""
        features = self.model.encode(rows).features
        if not self.anchors:
            self.head.standardize(features, self.options.least_scale)
            return features
        return torch.cat([features, self.model.encode(self.anchors).features])


def _labels(rows: list[Row]) -> Tensor:
    return torch.tensor([row.label for row in rows])
