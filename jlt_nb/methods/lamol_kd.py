"""LAMOL_KD (Zheng et al. 2024, "Learn or Recall? Revisiting Incremental Learning with PLMs")."""

from torch import Tensor

from jlt_nb.data.stream import Task
from jlt_nb.methods.base import split
from jlt_nb.methods.lamol import DistillingLamol
from jlt_nb.models.rows import Row


class LamolKD(DistillingLamol):
    """L = CE*(new rows) + KD*(pseudo rows), from a teacher that knows the old tasks.

    Keeps a copy of the model from the end of the last task. We distil at the positions that predict
    a target. Its authors' code distils one position later.
    """

    def loss(self, batch: list[Row]) -> Tensor:
        if self.teacher is None:
            return super().loss(batch)
        new, pseudo = split(batch)
        return self.mixed_loss(labelled=new, distilled=pseudo, teacher=self.teacher)

    def end_task(self, task: Task, rows: list[Row]) -> None:
        self.teacher = self.model.frozen_copy()
