"""L2KD (Chuang et al. 2020, "Lifelong Language Knowledge Distillation")."""

from collections.abc import Sequence

from torch import Tensor

from jlt_nb.data.stream import Task
from jlt_nb.methods.base import split
from jlt_nb.methods.lamol import DistillingLamol, LamolT
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row


class L2KD(DistillingLamol):
    """L = KD*(new rows) + CE*(pseudo rows), from a teacher that knows only the new task.

    For a loss X, X* = X(the label's tokens) + λ X(all tokens), as in LAMOL. Keeps nothing: the
    teacher is trained from the pretrained model before each task, and dropped after it. Of the
    source paper's three losses this is the word-level one. Task 1 has no teacher.
    """

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        if task.index:
            self.teacher = self._trained_teacher(rows)
        return super().begin_task(task, rows)

    def loss(self, batch: list[Row]) -> Tensor:
        if self.teacher is None:
            return super().loss(batch)
        new, pseudo = split(batch)
        return self.mixed_loss(labelled=pseudo, distilled=new, teacher=self.teacher)

    def end_task(self, task: Task, rows: list[Row]) -> None:
        self.teacher = None

    def planned_steps(self, task: Task, sizes: Sequence[int]) -> dict[str, int]:
        steps = super().planned_steps(task, sizes)
        if task.index:
            steps["teacher"] = self.steps_over(sizes[task.index])
        return steps

    def _trained_teacher(self, rows: list[Row]) -> Model:
        specialist = LamolT(self.pretrained)
        specialist.options = self.options
        specialist.task_number = self.task_number
        specialist._saver = self._saver
        specialist.rng.seed(self.rng.random())
        specialist.train_on(rows, "teacher")
        self.notes |= specialist.notes
        return specialist.model.requires_grad_(False)
