"""Anchored replay, our own method. docs/jlt.md says what it takes from prior work."""

import math
from collections import deque
from contextlib import nullcontext
from itertools import chain
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss, normalize

from jlt_nb.data.stream import Task
from jlt_nb.measures.jlt.statistics import Statistics, carried, statistics_of, typical_rows
from jlt_nb.methods.base import Method
from jlt_nb.models.blocks import train_top
from jlt_nb.models.checks import read_at_depths
from jlt_nb.models.forms import EncoderForm, PooledForm, PromptForm, Row
from jlt_nb.models.lifted_head import LiftedHead
from jlt_nb.models.model import Model
from jlt_nb.speed import FastProducts

SHARPNESS = 16  # of the softmax over cosines


class AnchoredReplay(Method):
    """L = CE(cosine to every class mean so far) + λ MSE(feature, feature before this task).

    Both terms are measured in the discriminant's whitened space, and λ is `drift_weight`. Each
    batch gains `replayed` anchors. The rate falls to 0 within a task, and starts at `later_rate`
    times `lr` after the first. The head is a discriminant on class statistics, which are carried
    along with the features' drift after each task. Stores those and one anchor row a class.
    """

    statistics: Statistics | None = None

    def build_model(self) -> Model:
        pretrained, options = self.pretrained, self.options
        token = PromptForm if pretrained.kind == "decoder" else EncoderForm
        model = pretrained.model(pretrained.form(PooledForm if options["mean_pooled"] else token))
        read_at_depths(model, options["depths"])
        train_top(model.backbone, options["trained_share"])
        classes = [sorted({row.label for row in task.train}) for task in pretrained.stream.tasks]
        model.head = LiftedHead.drawn(
            model.width,
            [*chain(*classes)],
            options["features"],
            options["sigma"],
            self.settings.seed,
        ).to(model.device)
        return model

    @property
    def head(self) -> LiftedHead:
        return cast(LiftedHead, self.model.head)

    def setup(self) -> None:
        self.anchors: list[Row] = []
        self.resumed()

    def resumed(self) -> None:
        if (last := self.options["trained_tasks"]) is not None and self.task_number >= last:
            self.model.freeze_backbone()

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        self._before = self._features(rows)
        if self.model.feature_cache is not None:
            return []
        linear = self.head.linear(self._before.to(self.model.device))
        known = statistics_of(linear[: len(rows)].cpu(), _labels(rows), torch.float32)
        if (old := self.statistics) is not None:
            unlifted = slice(self.model.width)
            known = old._replace(
                means=old.means[:, unlifted], scatter=old.scatter[unlifted, unlifted]
            ).plus(known)
        whitening = known.whitening(self.options["loss_shrinkage"])
        self._whitening, self._means = (
            matrix.float().to(self.model.device) for matrix in (whitening, known.means @ whitening)
        )
        self._places = dict(zip(rows + self.anchors, linear @ self._whitening, strict=True))
        steps = self.settings.epochs * math.ceil(len(rows) / self.settings.batch_size)
        rate = self.settings.lr * (self.options["later_rate"] if self.anchors else 1)
        self._rates = deque(
            np.linspace(rate, 0 if self.options["decay"] else rate, steps + 1).tolist()
        )
        self.after_step()
        return rows

    def after_step(self) -> None:
        self.optimizers[0].param_groups[0]["lr"] = self._rates.popleft()

    def batches(self, rows: list[Row]) -> list[list[Row]]:
        count = min(self.options["replayed"], len(self.anchors))
        return [batch + self.rng.sample(self.anchors, count) for batch in super().batches(rows)]

    def loss(self, batch: list[Row]) -> Tensor:
        states = self.model.eval().states(batch)  # dropout would count as drift
        places, centre = self.head.linear(states) @ self._whitening, self._means.mean(dim=0)
        cosines = normalize(places - centre) @ normalize(self._means - centre).T
        labels = self.model.staged(batch).labels[:, None]
        # In DIL a label has a mean in each of its tasks, and any of them will do.
        others = self.head.labels[: len(self._means)] != labels
        log_gold = (SHARPNESS * cosines).log_softmax(dim=1).masked_fill(others, -torch.inf)
        drift = mse_loss(places, torch.stack([self._places[row] for row in batch]))
        weight = self.options["drift_weight" if self.anchors else "first_drift_weight"]
        return weight * drift - log_gold.logsumexp(dim=1).mean()

    def end_task(self, task: Task, rows: list[Row]) -> None:
        head, now = self.head, self._features(rows)
        with FastProducts() if self.model.speedups else nullcontext():
            before, after = (head.lift(unlifted).cpu() for unlifted in (self._before, now))
            features, labels = after[: len(rows)], _labels(rows)
            old, new = self.statistics, statistics_of(features, labels, torch.float32)
            if old is not None and self.options["carry"] and self.model.feature_cache is None:
                old = carried(old, before, after, len(self.anchors))
        self.statistics = new if old is None else old.plus(new)
        factor = self.statistics.factor(self.options["shrinkage"])
        head.hold(self.statistics.head(factor))
        typical = typical_rows(self.statistics, features, labels, factor)
        self.anchors += [rows[index]._replace(replayed=True) for index in typical]
        self.resumed()

    def _features(self, rows: list[Row]) -> Tensor:
        """Of the rows, and then of the anchors. The first task's set the head's scale."""
        features = self.model.encode(rows).features
        if not self.anchors:
            self.head.standardize(features, self.options["least_scale"])
            return features
        return torch.cat([features, self.model.encode(self.anchors).features])


def _labels(rows: list[Row]) -> Tensor:
    return torch.tensor([row.label for row in rows])
