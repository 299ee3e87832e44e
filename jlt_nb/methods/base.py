"""Base, and the interface that every other method changes a little."""

import copy
import random
from collections import deque
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from torch import Tensor, nn

from jlt_nb.config.catalogue import JLT_LR, METHODS
from jlt_nb.data.stream import Task
from jlt_nb.models.forms import DecoderForm, EncoderForm, Form, PromptForm, Row
from jlt_nb.models.heads import TaskHeads
from jlt_nb.models.loading import Pretrained
from jlt_nb.models.model import Model
from jlt_nb.speed import AdamW, skip_unused_rows, subnormals_flushed
from jlt_nb.training import BACKBONE_DECAY, HEAD_DECAY, fit
from jlt_nb.usercode import weights
from jlt_nb.usercode.source import remember_sources

CONTAINERS = (list, dict, set, deque)


class Method:
    """Base: train each task in turn with cross-entropy. Stores nothing between tasks.

    A subclass overrides `setup`, `begin_task`, `batches`, `loss`, `after_step` or `end_task`.
    What it assigns to `self` is what it stores: that is counted and checkpointed, unless its
    name starts with an underscore. Any weight in there that requires a gradient is trained.
    """

    decoder_form: ClassVar[type[Form]] = DecoderForm
    model_class: ClassVar[type[Model]] = Model  # a subclass may change what a row's states are
    language_model: Model | None = None  # a decoder's, while it trains through class heads

    def __init_subclass__(cls) -> None:
        if not cls.__module__.startswith("jlt_nb."):
            remember_sources()  # now, before the user can edit them

    def __init__(self, pretrained: Pretrained) -> None:
        for name in dir(type(self)):  # `memory = []` in a class is each run's own, and is stored
            if name[:2] != "__" and isinstance(shared := getattr(type(self), name), CONTAINERS):
                setattr(self, name, copy.deepcopy(shared))
        self.pretrained, self.settings = pretrained, pretrained.settings
        self.options = self.settings.options()
        if self.settings.method not in METHODS:  # so that reading them there counts too
            self.settings = self.settings.model_copy(update={"method_options": self.options})
        self.model = self.build_model()
        if not isinstance(self.model, self.model_class):
            plain, self.model = self.model, self.model.rebuilt_as(self.model_class)
            pretrained.handed_out[self.model] = pretrained.handed_out[plain]
        self.settings = self.settings.model_copy(update={"max_length": self.model.form.max_length})
        self.rng = random.Random(0)
        self.notes: dict[str, Any] = {}  # about the latest task; goes to run.json
        self.task_number = 0
        self._step_losses: list[float] = []  # of the latest task
        self._trained: dict[int, int] = {}  # the size of each weight that the latest task trained
        self.setup()
        weights.move_to_device_and_clear_grads(self)

    def build_model(self) -> Model:
        form = self.decoder_form if self.pretrained.kind == "decoder" else EncoderForm
        pretrained = self.pretrained
        model = pretrained.model(pretrained.form(form))
        if self.settings.classifier == "lm":
            return model
        lm_head = copy.deepcopy(model.head).requires_grad_(self.settings.jlt_in_training)
        self.language_model = pretrained.around(model.backbone, lm_head, model.form)
        heads = pretrained.task_heads()
        heads.cosine = self.settings.classifier == "cosine"
        return pretrained.around(model.backbone, heads, pretrained.form(PromptForm))

    def setup(self) -> None:
        """Create what the method stores. Called once the model is loaded, and again on resuming."""

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        """Prepare for a task.

        Args:
            task: Its `index`, from 0, and its `classes`.
            rows: Its training examples, tokenized.

        Returns:
            The rows to train on. None stands for `rows`.
        """
        return rows

    def batches(self, rows: list[Row]) -> list[list[Row]]:
        """One epoch over `rows`, as a list of batches. The last may be short."""
        return self.shuffled(rows, self.settings.batch_size)

    def loss(self, batch: list[Row]) -> Tensor:
        """The number to minimize for `batch`, a list of rows."""
        return self.model(batch).cross_entropy()

    def after_step(self) -> None:
        """Called after each optimizer step."""

    def end_task(self, task: Task, rows: list[Row]) -> None:
        """Store what the method keeps of `task`, whose training examples are `rows`."""

    def resumed(self) -> None:
        """Called before a checkpoint of `task_number` tasks is restored, to redo any hooks."""

    @property
    def evaluated(self) -> Model:
        """The model that is measured."""
        return self.model

    def for_jlt(self, model: Model) -> Model:
        """`model` with the head that JLT tunes, which for a decoder is its LM head."""
        return model.with_head_of(self.language_model) if self.language_model else model

    def learn(self, task: Task, rows: list[Row]) -> None:
        self.rng.seed(f"{self.settings.seed} {task.index}")
        self.task_number, self.notes = task.index + 1, {}
        self._step_losses, self._trained = [], {}
        self.model.seen.fill_(self.task_number)
        chosen = self.begin_task(task, rows)
        self.train_on(rows if chosen is None else chosen, f"task {self.task_number}")
        self.end_task(task, rows)
        weights.move_to_device_and_clear_grads(self)

    def train_on(self, rows: list[Row], title: str) -> None:
        batches = self.epochs(rows, self.settings.epochs)
        if batches:
            self.model.train()
            weights.move_to_device_and_clear_grads(self)
            loss = self.loss if self.settings.method in METHODS else weights.watched_loss(self)
            with subnormals_flushed(self.settings.speedups):
                losses = fit(loss, batches, self.optimizers[0], title, self._stepped, self)
            self._step_losses += losses
            self._trained |= weights.trainable(self)
            self.model.eval()

    def epochs(self, rows: list[Row], count: int) -> list[list[Row]]:
        return [batch for _ in range(count) for batch in self.batches(rows)]

    def shuffled(self, rows: Sequence[Row], size: int) -> list[list[Row]]:
        order = self.rng.sample(rows, len(rows))
        return [order[start : start + size] for start in range(0, len(order), size)]

    @cached_property
    def optimizers(self) -> list[AdamW]:
        """One for the whole run, and a second for the head under `jlt_in_training`."""
        modules = nn.ModuleList(m for m in vars(self).values() if isinstance(m, nn.Module))
        optimizers = [self.optimizer_for(self.model, modules)]
        if self.settings.jlt_in_training:
            optimizers.append(AdamW(self.for_jlt(self.model).head.parameters(), lr=JLT_LR))
        return optimizers

    def optimizer_for(self, model: Model, modules: nn.Module) -> AdamW:
        """AdamW over the trainable weights of `modules`, with linear heads at their own rate."""
        tied = any(weight is model.embeddings.weight for weight in model.head.parameters())
        skip_unused_rows(model.embeddings, not tied)
        heads = set(model.head.parameters()) if isinstance(model.head, TaskHeads) else set()
        body = [w for w in modules.parameters() if w.requires_grad and w not in heads]
        top = [w for w in modules.parameters() if w in heads]
        return AdamW(
            [
                {"params": body, "lr": self.settings.lr, "weight_decay": BACKBONE_DECAY},
                {"params": top, "lr": self.settings.head_lr, "weight_decay": HEAD_DECAY},
            ]
        )

    def _stepped(self, batch: list[Row]) -> None:
        if self.settings.jlt_in_training and (new := split(batch)[0]):
            # The appendix's second optimizer: the head alone, on each new row's first target.
            rows = [row._replace(targets=row.targets[:1]) for row in new]
            with self.model.inference():
                features = self.model.states(rows)
            if self.language_model:
                tokens = self.language_model.form.targets
                rows = [row._replace(targets=tokens[row.label][:1]) for row in rows]
            self.for_jlt(self.model).scores(features, rows).cross_entropy().backward()
            self.optimizers[1].step()
            self.optimizers[1].zero_grad()
        self.after_step()


def split(batch: list[Row]) -> tuple[list[Row], list[Row]]:
    """A batch's new rows and its replayed rows. A short batch does not divide in halves."""
    return [row for row in batch if not row.replayed], [row for row in batch if row.replayed]
