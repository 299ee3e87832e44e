"""L2KD (Chuang et al. 2020, "Lifelong Language Knowledge Distillation")."""

from torch import Tensor

from jlt_nb.data.stream import Task
from jlt_nb.methods.base import split
from jlt_nb.methods.lamol import DistillingLamol, LamolT
from jlt_nb.models.forms import Row


class L2KD(DistillingLamol):
    """L = KD*(new rows) + CE*(pseudo rows), from a teacher that knows only the new task.

    Stores nothing: the teacher is trained from the pretrained model before each task, and dropped
    after it. Of the source paper's three losses this is the word-level one. Task 1 has no teacher.
    """

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        if task.index:
            specialist = LamolT(self.pretrained)
            specialist.rng.seed(self.rng.random())
            specialist.train_on(rows, f"task {self.task_number}'s teacher")
            self.teacher = specialist.model.requires_grad_(False)
        return super().begin_task(task, rows)

    def loss(self, batch: list[Row]) -> Tensor:
        if self.teacher is None:
            return super().loss(batch)
        new, pseudo = split(batch)
        return self.distilled(self.teacher, new) + super().loss(pseudo)

    def end_task(self, task: Task, rows: list[Row]) -> None:
        self.teacher = None
