"""O-LoRA (Wang et al. 2023)."""

import torch
from pydantic import Field
from torch import Tensor

from jlt_nb.config.declarations import Traits
from jlt_nb.data.stream import Task
from jlt_nb.methods.task_adapters import TaskAdapters
from jlt_nb.models.rows import Row
from jlt_nb.models.task_adapters import activate, adapters_of

# Its authors train with 8 rows on each of 8 GPUs, and leave the rest at the Trainer's defaults.
PUBLISHED = {"epochs": 1, "batch_size": 64, "lr": 1e-3, "max_grad_norm": 1.0, "weight_decay": 0.0}


class OLora(TaskAdapters):
    """L = CE + λ Σ |A_old A_newᵀ|, summed over the layers, the old tasks and the entries.

    The old adapters are frozen and stay on, and are all that it keeps. Each task has a new
    optimizer. The absolute value is from its authors' code; their paper squares.

    Departures: their prompt names the task. Ours does not, but in TIL the setting `prompt` may add
    it. An encoder trains class heads, with the cross-entropy over the new task's classes.
    """

    class Options(TaskAdapters.Options):
        weight: float = Field(0.5, ge=0)
        """λ, the weight of the penalty on the overlap of old and new adapters."""

    traits = Traits(adapts=True, settings=PUBLISHED)

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        activate(self.model.backbone, range(task.index + 1))
        self.optimizers[0].state.clear()
        return super().begin_task(task, rows)

    def loss(self, batch: list[Row]) -> Tensor:
        loss = super().loss(batch)
        new_task = self.task_number - 1
        if new_task == 0:
            return loss
        for layer in adapters_of(self.model.backbone):
            old = torch.cat([layer.down[task] for task in range(new_task)])
            overlap = (old @ layer.down[new_task].T).abs().sum()
            loss = loss + self.options.weight * overlap.to(loss.device)
        return loss
