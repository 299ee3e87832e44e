"""LwF (Li and Hoiem 2017, "Learning without Forgetting")."""

from pydantic import Field
from torch import Tensor

from jlt_nb.data.stream import Task
from jlt_nb.methods.new_classes import OnNewClasses
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row


class LwF(OnNewClasses):
    """L = CE(new classes) + λ KL(teacher ‖ student), on the new rows and over the old outputs.

    The teacher is the model as the last task left it, and is all that is kept. In CIL the old
    outputs are all old classes, or a decoder's vocabulary. In TIL each old task's head adds a term.
    As in FACIL, the KL term has no factor τ². Departure from the source paper: the new head has no
    warm-up.
    """

    class Options(OnNewClasses.Options):
        weight: float = Field(1.0, ge=0)
        """λ, the weight of the distillation."""
        temperature: float = Field(2.0, gt=0)
        """τ, which softens both sides of the distillation."""

    teacher: Model | None = None

    def loss(self, batch: list[Row]) -> Tensor:
        states = self.model.states(batch)
        loss = self.over_new_classes(self.model.apply_head(states, batch), batch).cross_entropy()
        if self.teacher is None:
            return loss
        teacher_states = self.teacher.states(batch)
        temperature = self.options.temperature
        for rows in self._for_old_outputs(batch):
            taught = self.teacher.apply_head(teacher_states, rows).logits
            distillation = self.model.apply_head(states, rows).distillation(taught, temperature)
            loss = loss + self.options.weight * distillation / temperature**2
        return loss

    def end_task(self, task: Task, rows: list[Row]) -> None:
        self.teacher = self.model.frozen_copy()

    def _for_old_outputs(self, batch: list[Row]) -> list[list[Row]]:
        """The batch or, in TIL, the batch as if it were of each old task in turn."""
        if not self.model.til:
            return [batch]
        old_tasks = range(self.task_number - 1)
        return [[row._replace(task=task) for row in batch] for task in old_tasks]
