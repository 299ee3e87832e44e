"""SEQ* (Zheng et al. 2024, "Learn or Recall? Revisiting Incremental Learning with PLMs")."""

from collections.abc import Sequence
from typing import cast

import torch
from torch import Tensor

from jlt_nb.config.declarations import Traits
from jlt_nb.data.stream import Task
from jlt_nb.methods.base import Method
from jlt_nb.models.forms import DecoderForm, PromptForm
from jlt_nb.models.heads import TaskHeads
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row

WARM_UP_EPOCHS = {"decoder": 1, "encoder": 3}


class SeqStar(Method):
    """Warm the backbone up on task 1 and freeze it. Then train cosine heads on its features.

    The training softmax covers all tasks' heads, and a head is frozen when its task ends. Keeps
    nothing. Departure: the warm-up has an optimizer of its own.
    """

    class Options(Method.Options):
        standardize: bool = False
        """Scale the heads' input by the first task's means and deviations."""
        cosine: bool = True
        """Use cosine heads. With linear heads, the newest task's logits come to dominate."""

    traits = Traits(frozen=True, shares_labels=False)

    def build_model(self) -> Model:
        model = super().build_model()
        if self.pretrained.kind == "encoder":
            return model
        self._lm_head = model.head  # for the warm-up
        form = self.pretrained.form(PromptForm)
        return self.pretrained.assemble(model.backbone, self.pretrained.task_heads(), form)

    @property
    def heads(self) -> TaskHeads:
        return cast(TaskHeads, self.model.head)

    def setup(self) -> None:
        self.heads.cosine = self.options.cosine

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        self.model.seen.fill_(len(self.heads.heads))
        if task.index == 0:
            self._warm_up(rows)
        self.freeze(task.index)
        features = self.model.encode(rows).features
        if task.index == 0 and self.options.standardize:
            self.heads.standardize(features)
        self._features = dict(zip(rows, features.to(self.model.device), strict=True))
        return rows

    def loss(self, batch: list[Row]) -> Tensor:
        features = torch.stack([self._features[row] for row in batch])
        return self.model.apply_head(features, batch).cross_entropy()

    def end_task(self, task: Task, rows: list[Row]) -> None:
        self.model.seen.fill_(self.task_number)
        self._features = {}

    def resumed(self) -> None:
        self.freeze(self.task_number)

    def freeze(self, finished_tasks: int) -> None:
        self.model.freeze_backbone()
        self.heads.heads[:finished_tasks].requires_grad_(False)
        vars(self).pop("_lm_head", None)

    def planned_steps(self, task: Task, sizes: Sequence[int]) -> dict[str, int]:
        steps = super().planned_steps(task, sizes)
        if task.index == 0:
            epochs = WARM_UP_EPOCHS[self.pretrained.kind]
            steps["warm-up"] = self.steps_over(sizes[0], epochs=epochs)
        return steps

    def _warm_up(self, rows: list[Row]) -> None:
        """An encoder trains through the heads, and a decoder by writing the labels."""
        model = self.model
        if self.pretrained.kind == "decoder":
            form = self.pretrained.form(DecoderForm)
            model = self.pretrained.assemble(model.backbone, self._lm_head, form)
            rows = [form.row(row.text, row.label) for row in rows]
        optimizer = self.optimizer_for(model.train(), model)
        epochs = self.epochs(rows, WARM_UP_EPOCHS[self.pretrained.kind])
        self.run_loop(
            "warm-up", model, lambda batch: model(batch).cross_entropy(), epochs, optimizer
        )
