"""The anchored head: a discriminant on class statistics that follow the features' drift."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn

from jlt_nb.config.settings import Settings
from jlt_nb.measures.classifier import accuracy
from jlt_nb.measures.jlt.fitter import HeadFitter
from jlt_nb.measures.jlt.statistics import carried, statistics_of, typical_rows
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.models.rows import Row
from jlt_nb.scores import Score


class Anchored(HeadFitter):
    """Keeps the statistics, and one anchor row of each class.

    It also keeps the scores that this head would get on the pretrained backbone.
    """

    def __init__(self, settings: Settings, state: Any) -> None:
        super().__init__(settings, state)
        state.statistics = None
        state.anchors = []
        state.frozen = []
        self._before: Tensor | None = None

    def before_task(self, snapshot: Snapshot) -> None:
        """Note where the next task's rows and the anchors lie, before training moves them."""
        if self.state.statistics is not None:
            self._before = self._rows_and_anchors(snapshot, snapshot.trained)
        elif snapshot.trained == 0:
            self.state.frozen = list(_frozen_baseline(snapshot))

    def after_task(self, snapshot: Snapshot, tasks: range, method_buffer: Sequence[Row]) -> None:
        state = self.state
        for task in tasks:
            train = snapshot.of("train", task)
            statistics = statistics_of(train.features, train.labels)
            old = state.statistics
            if old is not None and self._before is not None:
                after = self._rows_and_anchors(snapshot, task)
                old = carried(old, self._before, after, len(state.anchors))
            if old is not None:
                statistics = old.plus(statistics)
            state.statistics = statistics
            self._before = None
            if self.settings.anchors:
                typical = typical_rows(statistics, train.features, train.labels)
                state.anchors += [snapshot.rows["train"][task][index] for index in typical]

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        return self.state.statistics.head()

    def further_scores(self, trained: int) -> Iterable[Score]:
        return [score for score in self.state.frozen if score.trained == trained]

    def _rows_and_anchors(self, snapshot: Snapshot, task: int) -> Tensor:
        """The features of a task's training rows, and then of the anchors."""
        features = [snapshot.of("train", task).features]
        if self.state.anchors:
            features.append(snapshot.encode(self.state.anchors).features)
        return torch.cat(features)


def _frozen_baseline(snapshot: Snapshot) -> Iterator[Score]:
    """The anchored head's scores after each task, if the backbone were never fine-tuned."""
    statistics = None
    for trained in range(1, snapshot.tasks + 1):
        train = snapshot.of("train", trained - 1)
        new = statistics_of(train.features, train.labels)
        statistics = new if statistics is None else statistics.plus(new)
        head = statistics.head().to(snapshot.model.device)
        for task in range(min(trained + 1, snapshot.tasks)):
            value = accuracy(snapshot, task, head)["acc"]
            yield Score("jlt", "frozen", "acc", trained, task + 1, value)
