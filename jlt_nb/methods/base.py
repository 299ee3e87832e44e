"""Base, which is also the class that every other method extends."""

import copy
import math
import random
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

from torch import Tensor, nn
from torch.optim import Optimizer

from jlt_nb.config.catalogue import JLT_LR
from jlt_nb.config.declarations import CheckedValues, Traits
from jlt_nb.config.option_values import OptionValues
from jlt_nb.data.stream import Task
from jlt_nb.methods import weights
from jlt_nb.methods.cuda_graphs import cuda_graphs
from jlt_nb.models.forms import DecoderForm, EncoderForm, Form, PromptForm
from jlt_nb.models.model import Model
from jlt_nb.models.pretrained import Pretrained
from jlt_nb.models.rows import Row
from jlt_nb.origin import declares_options, is_user_module, mark_as_user_code
from jlt_nb.speed import AdamW, skip_unused_embeddings, subnormals_flushed
from jlt_nb.training import PAPER_RECIPE, Epochs, Recipe, fit

# The paper's weight decay.
BACKBONE_DECAY = 5e-4
HEAD_DECAY = 0.01


class TaskLog(NamedTuple):
    """What happened while a task was learnt."""

    losses: list[float]  # of each step
    trained_sizes: dict[int, int]  # from each trained weight's id() to its numel()


class Method:
    """Base: train each task in turn with cross-entropy, and keep nothing between tasks.

    A subclass overrides any of `setup`, `begin_task`, `batches`, `loss`, `after_step` and
    `end_task`. Whatever it assigns to `self` is checkpointed, and is reported as the memory that
    the method needs. Any weight on `self` that requires a gradient is trained.

    A module that you assign to `self` in eval mode, once training has begun, is taken for a teacher
    and is not trained. Freeze a teacher that you make earlier. See docs/own_method.md.
    """

    class Options(CheckedValues):
        """The method's options. Each is a field with a default, followed by its docstring."""

    # Facts about the method that decide which settings it accepts. `Traits` explains each.
    traits: ClassVar[Traits] = Traits()
    decoder_form: ClassVar[type[Form]] = DecoderForm
    model_class: ClassVar[type[Model]] = Model  # or a subclass of Model, to override `states`
    # The attributes that a resumed run makes again, so that no checkpoint needs them.
    rebuilt_attributes: ClassVar[tuple[str, ...]] = ("pretrained", "settings", "options", "rng")
    # If a decoder trains class heads, this is the same backbone with its LM head, for JLT to tune.
    language_model: Model | None = None

    def __init_subclass__(cls) -> None:
        mark_as_user_code(cls)  # so a subclass outside jlt_nb gets more checks, fewer speed-ups

    def __init__(self, pretrained: Pretrained) -> None:
        self._copy_class_containers()
        self.pretrained = pretrained
        settings = pretrained.settings
        # A user's method that has no `Options` class accepts any option.
        is_declared = declares_options(type(self))
        self.options = OptionValues.of(self.Options, settings.method_options, is_declared)
        self.settings = settings.model_copy(update={"method_options": self.options})
        self.model = self.build_model()
        if not isinstance(self.model, self.model_class):
            self.model = pretrained.as_class(self.model, self.model_class)
        pretrained.drop_examples()  # so that a method cannot read test or future texts
        self.settings = self.settings.model_copy(update={"max_length": self.model.form.max_length})
        self.rng = random.Random(0)
        self.notes: dict[str, Any] = {}  # about the latest task; they go into run.json
        self.task_number = 0  # from 1
        self._step_losses: list[float] = []
        self._trained_sizes: dict[int, int] = {}
        self._saver: Any = None  # writes checkpoints within a task; None between tasks
        self.setup()
        weights.move_to_device_and_clear_grads(self, pretrained.device)

    def setup(self) -> None:
        """Create what the method keeps. Called once the model is loaded, and again on resuming."""

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        """Prepare for a task.

        Args:
            task: Its `index`, from 0, and its `classes`.
            rows: Its training examples, tokenized.

        Returns:
            The rows to train on. If an override returns nothing, `rows` are used.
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
        """Called on resuming, to redo any freezing and torch hooks.

        `task_number` is restored already. The weights and the other attributes are not.
        """

    def build_model(self) -> Model:
        pretrained = self.pretrained
        if pretrained.kind == "encoder":
            return pretrained.model(pretrained.form(EncoderForm))
        model = pretrained.model(pretrained.form(self.decoder_form))
        if self.settings.classifier == "lm":
            return model
        lm_head = copy.deepcopy(model.head).requires_grad_(self.settings.jlt_in_training)
        self.language_model = pretrained.assemble(model.backbone, lm_head, model.form)
        heads = pretrained.task_heads()
        heads.cosine = self.settings.classifier == "cosine"
        return pretrained.assemble(model.backbone, heads, pretrained.form(PromptForm))

    @property
    def evaluated(self) -> Model:
        """The model that is measured."""
        return self.model

    def for_classifier(self, model: Model) -> Model | None:
        """The model to score at the classifier level. None if it has no head to score."""
        return model

    def for_jlt(self, model: Model) -> Model:
        """The measured `model` with the head that JLT tunes.

        If the setting `classifier` gave a decoder class heads, JLT still tunes its LM head.
        """
        if self.language_model:
            return model.sharing_backbone(like=self.language_model)
        return model

    def planned_steps(self, task: Task, sizes: Sequence[int]) -> dict[str, int]:
        """How many steps each of this task's loops will take, by the loop's name.

        Most methods have one loop, "training". `sizes` has each task's number of rows.
        """
        return {"training": self.steps_over(sizes[task.index])}

    def steps_over(
        self, row_count: int, batch_size: int | None = None, epochs: int | None = None
    ) -> int:
        """How many steps a loop takes. `batch_size` and `epochs` default to the settings."""
        batches = math.ceil(row_count / (batch_size or self.settings.batch_size))
        return (epochs or self.settings.epochs) * self._recipe.steps_for(batches)

    def learn(self, task: Task, rows: list[Row], saver: Any = None) -> TaskLog:
        """Learn one task. With a `saver`, each training loop can be stopped and resumed."""
        self.rng.seed(f"{self.settings.seed} {task.index}")
        self.task_number = task.index + 1
        self.notes = {}
        self.model.seen.fill_(self.task_number)  # the number of tasks that the model has met
        self._saver = saver
        chosen = self.begin_task(task, rows)
        self.train_on(rows if chosen is None else chosen)
        self.end_task(task, rows)
        weights.move_to_device_and_clear_grads(self, self.pretrained.device)
        log = TaskLog(self._step_losses, self._trained_sizes)
        self._step_losses = []
        self._trained_sizes = {}
        self._saver = None
        return log

    def train_on(self, rows: list[Row], name: str = "training") -> None:
        """The method's own loop, with its `batches`, `loss` and `after_step`."""
        epochs = self.epochs(rows, self.settings.epochs)
        if not any(epochs.drawn):
            return
        self.model.train()
        weights.move_to_device_and_clear_grads(self, self.pretrained.device)
        weights.add_new_weights(self)
        loss = weights.checked_loss(self) if is_user_module(type(self).__module__) else self.loss
        losses = self.run_loop(name, self.model, loss, epochs, self.optimizers[0], self._stepped)
        self._step_losses += losses
        self.model.eval()

    def run_loop(
        self,
        name: str,
        model: Model,
        loss: Callable[[list[Row]], Tensor],
        epochs: Epochs,
        optimizer: Optimizer,
        after_step: Callable[[Sequence[list[Row]]], None] | None = None,
    ) -> list[float]:
        """Train `model` with the run's recipe, speed-ups and checkpoints. Every loop uses this."""
        saver = self._saver.for_loop(self, name) if self._saver else None
        with subnormals_flushed(self.settings.speedups), cuda_graphs(self, model) as graphs:
            losses = fit(
                loss,
                epochs,
                optimizer,
                f"task {self.task_number}'s {name}",
                recipe=self._recipe,
                after_step=after_step,
                saver=saver,
                graphs=graphs,
            )
        self._trained_sizes |= weights.trainable_sizes(self)
        return losses

    def epochs(self, rows: list[Row], count: int) -> Epochs:
        """The batches of `count` epochs.

        A built-in method draws every epoch's batches now.
        A user's `batches` is called just before each epoch, since it may depend on the training.
        """

        def draw() -> list[list[Row]]:
            was_training = self.model.training
            self.model.eval()
            batches = list(self.batches(rows))
            self.model.train(was_training)
            return batches

        drawn_now = 1 if is_user_module(self.batches.__module__) else count
        return Epochs([list(self.batches(rows)) for _ in range(drawn_now)], count, draw)

    def shuffled(self, rows: Sequence[Row], size: int) -> list[list[Row]]:
        order = self.rng.sample(rows, len(rows))
        return [order[start : start + size] for start in range(0, len(order), size)]

    @cached_property
    def optimizers(self) -> list[AdamW]:
        """One optimizer for the whole run.

        The setting `jlt_in_training` adds a second, which tunes the head alone after each step.
        """
        modules = [value for value in vars(self).values() if isinstance(value, nn.Module)]
        optimizers = [self.optimizer_for(self.model, nn.ModuleList(modules))]
        if self.settings.jlt_in_training:
            optimizers.append(AdamW(self.for_jlt(self.model).head.parameters(), lr=JLT_LR))
        return optimizers

    def optimizer_for(self, model: Model, modules: nn.Module) -> AdamW:
        """AdamW over the trainable weights of `modules`, with class heads at their own rate."""
        settings = self.settings
        is_tied = any(weight is model.embeddings.weight for weight in model.head.parameters())
        has_paper_recipe = self._recipe == PAPER_RECIPE and settings.weight_decay is None
        # AdamW may skip the embeddings of tokens that have never occurred. That is safe only with
        # the paper's recipe, and with a head that is not tied to the embeddings.
        skip_unused_embeddings(model.embeddings, has_paper_recipe and not is_tied)
        head_weights = weights.class_head_weights(model)
        heads = [weight for weight in modules.parameters() if weight in head_weights]
        trainable = [weight for weight in modules.parameters() if weight.requires_grad]
        body = [weight for weight in trainable if weight not in head_weights]
        groups: list[dict[str, Any]] = [
            {"params": body, "lr": settings.lr, "weight_decay": BACKBONE_DECAY},
            {"params": heads, "lr": settings.head_lr, "weight_decay": HEAD_DECAY},
        ]
        if settings.weight_decay is not None:
            for group in groups:
                group["weight_decay"] = settings.weight_decay
        return AdamW(groups)

    @property
    def _recipe(self) -> Recipe:
        return Recipe(*(getattr(self.settings, name) for name in Recipe._fields))

    def _copy_class_containers(self) -> None:
        """A list or a dict in the class's body, such as `memory = []`, becomes this run's own."""
        for name in dir(type(self)):
            value = getattr(type(self), name)
            if not name.startswith("__") and isinstance(value, list | dict | set | deque):
                setattr(self, name, copy.deepcopy(value))

    def _stepped(self, batches: Sequence[list[Row]]) -> None:
        if self.settings.jlt_in_training:
            new_rows, _ = split([row for batch in batches for row in batch])
            if new_rows:
                self._tune_head(new_rows)
        self.after_step()

    def _tune_head(self, rows: list[Row]) -> None:
        """One step for the head alone, on each label's first token, as in the paper's appendix."""
        rows = [row._replace(targets=row.targets[:1]) for row in rows]
        with self.model.inference():
            features = self.model.states(rows)
        if self.language_model:
            label_tokens = self.language_model.form.targets
            rows = [row._replace(targets=label_tokens[row.label][:1]) for row in rows]
        self.for_jlt(self.model).apply_head(features, rows).cross_entropy().backward()
        self.optimizers[1].step()
        self.optimizers[1].zero_grad()


def split(batch: Sequence[Row]) -> tuple[list[Row], list[Row]]:
    """Split a batch into its new rows and its replayed rows, by `row.replayed`."""
    new = [row for row in batch if not row.replayed]
    replayed = [row for row in batch if row.replayed]
    return new, replayed
