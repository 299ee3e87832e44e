"""Measuring models that were trained elsewhere, one for each task."""

import gc
from collections.abc import Sequence

from jlt_nb.data.stream import Task
from jlt_nb.errors import UserError
from jlt_nb.methods.base import Method
from jlt_nb.models.external import ExternalCheckpoint, classifier_model
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row
from jlt_nb.speed import speed_up


class Checkpoints(Method):
    """Trains nothing. In place of learning a task, it loads the task's entry of `checkpoints`.

    A decoder is scored by its own LM head, and an encoder by its classification head, if it has
    one. An encoder's JLT heads start from new linear heads.
    """

    rebuilt_attributes = (*Method.rebuilt_attributes, "model", "classifier", "sources")
    classifier: Model | None = None  # an encoder with its own head

    def setup(self) -> None:
        names = self.settings.checkpoints or ()
        tasks = self.pretrained.stream.tasks
        if len(names) != len(tasks):
            raise UserError(
                f"`checkpoints` has {len(names)} entries, and the stream has {len(tasks)} tasks. "
                "Give the model as it was after each task."
            )
        self.sources = [
            ExternalCheckpoint(name, self.pretrained, task.index)
            for name, task in zip(names, tasks, strict=True)
        ]
        if len({source.labels is None for source in self.sources}) > 1:
            raise UserError(
                "Some of the checkpoints have a classification head, and some have none."
            )
        for source in self.sources:  # loading each once finds any fault before the measuring starts
            self._load(source)
        self._load(None)

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        self._load(self.sources[task.index])
        return []

    def resumed(self) -> None:
        self._load(self.sources[self.task_number - 1])

    def for_classifier(self, model: Model) -> Model | None:
        if self.pretrained.kind == "decoder":
            return model
        return self.classifier

    def planned_steps(self, task: Task, sizes: Sequence[int]) -> dict[str, int]:
        return {}

    def _load(self, source: ExternalCheckpoint | None) -> None:
        """Replace the model by a checkpoint, or by the pretrained one. The old is freed first."""
        pretrained = self.pretrained
        form = self.model.form
        head = self.model.head if pretrained.kind == "encoder" else None
        for model in filter(None, (self.model, self.classifier)):
            model._modules.clear()
        self.classifier = None
        gc.collect()
        network = source.load() if source else pretrained.load(pretrained.folder)[0]
        network = pretrained.on_device(network).requires_grad_(False)
        if self.settings.speedups:
            speed_up(network)
        if head is None:
            head = network.get_output_embeddings()
        self.model = pretrained.assemble(network.base_model, head, form)
        self.model.seen.fill_(self.task_number)
        if source and source.labels is not None:
            self.classifier = classifier_model(network, source, self.model)
