"""CLS-ER (Arani et al. 2022, "Learning Fast, Learning Slow")."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from jlt_nb.data.stream import Task
from jlt_nb.methods.base import split
from jlt_nb.methods.er import ER
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row


class Clser(ER):
    """L = CE(all rows) + λ MSE(working model, the more confident moving average on replay).

    Keeps ER's buffer, and a fast and a slow average of the whole model. They start after task 1,
    whereas the source paper starts them at the first step. The working model is measured, as in the
    paper that we reproduce; `evaluate: slow` gives the source paper's choice.
    """

    class Options(ER.Options):
        logit_weight: float = Field(0.1, ge=0)
        """λ, the weight of the squared difference from an average's logits on replayed rows."""
        fast_probability: float = Field(0.9, ge=0, le=1)
        """The chance that a step updates the fast average."""
        slow_probability: float = Field(0.7, ge=0, le=1)
        """The chance that a step updates the slow average."""
        decay: float = Field(0.999, ge=0, le=1)
        """The upper limit on the moving averages' momentum."""
        evaluate: Literal["slow", "working"] = "working"
        """The model that is measured: the one that trains, or the slow average."""

    fast: Model | None = None
    slow: Model | None = None
    steps = 0  # over the whole run

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        for average in (self.fast, self.slow):
            if average is not None:
                average.seen.copy_(self.model.seen)
        return rows

    def loss(self, batch: list[Row]) -> Tensor:
        if self.fast is None or self.slow is None:
            return super().loss(batch)
        new_rows, replay_rows = split(batch)
        outputs = self.model(new_rows + replay_rows)
        fast = self.fast(replay_rows)
        slow = self.slow(replay_rows)
        slow_is_surer = slow.gold_log_probability() > fast.gold_log_probability()
        target = torch.where(slow_is_surer[:, None], slow.logits, fast.logits)
        logit_error = outputs.part(slice(-len(target), None)).squared_error(target)
        return outputs.cross_entropy() + self.options.logit_weight * logit_error

    def after_step(self) -> None:
        self.steps += 1
        self._update_average(self.fast, self.options.fast_probability)
        self._update_average(self.slow, self.options.slow_probability)

    def end_task(self, task: Task, rows: list[Row]) -> None:
        super().end_task(task, rows)
        if self.slow is None:
            self.fast = self.model.frozen_copy()
            self.slow = self.model.frozen_copy()

    @property
    def evaluated(self) -> Model:
        if self.slow is not None and self.options.evaluate == "slow":
            return self.slow
        return self.model

    @torch.no_grad()
    def _update_average(self, average: Model | None, probability: float) -> None:
        if average is not None and self.rng.random() < probability:
            momentum = min(1 - 1 / (self.steps + 1), self.options.decay)
            torch._foreach_lerp_([*average.parameters()], [*self.model.parameters()], 1 - momentum)
