"""What LwF, EWC and O-LoRA share: they learn a task without pushing the old classes down."""

from torch import Tensor

from jlt_nb.data.stream import Task
from jlt_nb.methods.base import Method
from jlt_nb.models.heads import TaskHeads
from jlt_nb.models.outputs import Outputs
from jlt_nb.models.rows import Row


class OnNewClasses(Method):
    """The cross-entropy is over the new task's classes alone, and the old tasks' heads are frozen.

    That is how FACIL (Masana et al. 2022) trains with no stored rows. An LM head has no classes,
    so its softmax covers the whole vocabulary.
    """

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        if isinstance(self.model.head, TaskHeads) and not self.settings.shares_labels:
            self.model.head.heads[: task.index].requires_grad_(False)
        return rows

    def loss(self, batch: list[Row]) -> Tensor:
        return self.over_new_classes(self.model(batch), batch).cross_entropy()

    def over_new_classes(self, outputs: Outputs, batch: list[Row]) -> Outputs:
        classes = self.pretrained.stream.tasks[self.task_number - 1].classes
        has_old_rows = any(row.label not in classes for row in batch)  # a subclass may replay some
        if self.model.form.writes_labels or has_old_rows:
            return outputs
        return outputs.among(classes)
