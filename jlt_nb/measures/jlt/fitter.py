"""The interface of the built-in JLT heads."""

import random
from collections.abc import Iterable, Sequence
from typing import Any

from torch import nn

from jlt_nb.config.settings import Settings
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.models.rows import Row, one_per_class
from jlt_nb.scores import Score


class HeadFitter:
    """Which rows a JLT head may see, and how it is fitted.

    What it keeps between tasks goes on `self.state`, which is checkpointed. A head counts as fair
    only if it reads no old training rows but those that it has stored.
    """

    per_task = False  # it fits a head for each task that is scored, and not one for all
    # A control is fitted only on the pretrained backbone, and reports through `further_scores`.
    is_control = False

    def __init__(self, settings: Settings, state: Any) -> None:
        self.settings = settings
        self.state = state

    def before_task(self, snapshot: Snapshot) -> None:
        """Called before the model trains on task `snapshot.trained`, counted from 0."""

    def after_task(self, snapshot: Snapshot, tasks: range, method_buffer: Sequence[Row]) -> None:
        """Called with the `tasks` that were just learnt: one or, for Joint, all."""

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        """A head for the model as it is now, to score `task` with."""
        raise NotImplementedError

    def further_scores(self, trained: int) -> Iterable[Score]:
        """The scores of a control or a baseline, to store beside the head's."""
        return ()

    def one_row_per_class(self, snapshot: Snapshot, tasks: range) -> list[Row]:
        rows = []
        for task in tasks:
            rng = random.Random(f"{self.settings.seed} {task}")
            rows += one_per_class(snapshot.rows["train"][task], rng)
        return rows
