"""DER++ (Buzzega et al. 2020, "Dark Experience for General Continual Learning")."""

from pydantic import Field
from torch import Tensor

from jlt_nb.data.stream import Task
from jlt_nb.methods.base import split
from jlt_nb.methods.er import ER
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row


class Derpp(ER):
    """L = CE(new) + β CE(replay) + α MSE(student, teacher on replay).

    Keeps ER's buffer and a copy of the model from the end of the last task. The source paper stores
    logits in the buffer instead, and draws two replay batches. The paper that we reproduce uses
    this teacher and one batch.
    """

    class Options(ER.Options):
        logit_weight: float = Field(0.5, ge=0)
        """α, the weight of the squared difference from the teacher's logits on replayed rows."""
        replay_weight: float = Field(0.5, ge=0)
        """β, the weight of the cross-entropy on replayed rows."""

    teacher: Model | None = None

    def loss(self, batch: list[Row]) -> Tensor:
        if self.teacher is None:
            return super().loss(batch)
        new_rows, replay_rows = split(batch)
        new, replay = self.model.each(new_rows, replay_rows)  # both from one forward pass
        # The teacher has not met this task, so the task's classes are left out of the MSE.
        logit_error = replay.squared_error(self.teacher(replay_rows).logits)
        return (
            new.cross_entropy()
            + self.options.replay_weight * replay.cross_entropy()
            + self.options.logit_weight * logit_error
        )

    def end_task(self, task: Task, rows: list[Row]) -> None:
        super().end_task(task, rows)
        self.teacher = self.model.frozen_copy()
