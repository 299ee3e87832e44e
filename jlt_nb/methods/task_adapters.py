"""What O-LoRA and routed LoRA share."""

from pydantic import Field

from jlt_nb.config.declarations import Count
from jlt_nb.data.stream import Task
from jlt_nb.methods.new_classes import OnNewClasses
from jlt_nb.models.rows import Row
from jlt_nb.models.task_adapters import add_adapters, target_layers, train_only


class TaskAdapters(OnNewClasses):
    """A frozen backbone with a LoRA for each task, of which only the latest trains."""

    class Options(OnNewClasses.Options):
        rank: Count = 8
        """r, the rank of each task's adapter."""
        alpha: float = Field(32.0, gt=0)
        """α. An adapter's output is scaled by α / r."""
        dropout: float = Field(0.1, ge=0, lt=1)
        """The share of an adapter's input that is dropped in training."""

    def setup(self) -> None:
        backbone = self.model.backbone
        options = self.options
        tasks = len(self.pretrained.stream.tasks)
        layers = target_layers(backbone)
        add_adapters(backbone, layers, tasks, options.rank, options.alpha, options.dropout)
        self.model.head.requires_grad_(not self.model.form.writes_labels)
        # Reading `optimizers` creates them. Do so before any adapter is frozen, so they hold all.
        self.optimizers[0].zero_grad()

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        train_only(self.model.backbone, task.index)
        return super().begin_task(task, rows)
