"""A JLT head of one's own."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from jlt_nb.config.declarations import CheckedValues
from jlt_nb.config.option_values import OptionValues
from jlt_nb.config.settings import Settings
from jlt_nb.data.stream import Task
from jlt_nb.errors import UserError, is_out_of_memory
from jlt_nb.measures.jlt.fitter import HeadFitter
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.measures.users import isolated
from jlt_nb.models.heads import UserHead
from jlt_nb.models.rows import Row
from jlt_nb.origin import cause_of, mark_as_user_code

# Each kind of call to a user's head has its own random seed.
BEGIN, END, FIT = range(3)


class JLTHead:
    """A head that is fitted on a model's features after each task. It never changes the model.

    A subclass overrides `fit` and any of `setup`, `begin_task` and `end_task`. Whatever it assigns
    to `self` is checkpointed, and counts as what it keeps. See docs/jlt.md.
    """

    class Options(CheckedValues):
        """The head's options. Each is a field with a default, followed by its docstring."""

    sees_old_data: ClassVar[bool] = False  # if so, `training_rows` works, and the head is not fair
    told_task: ClassVar[bool] = False  # if so, `fit` is given the scored task, and it is not fair
    over_tokens: ClassVar[bool] = False  # if so, on a decoder its logits are over tokens

    def __init_subclass__(cls) -> None:
        mark_as_user_code(cls)

    def __init__(self, options: OptionValues, view: "ModelView") -> None:
        self.options = options
        self._view = view

    def setup(self) -> None:
        """Create what the head keeps. Called before the first task, and again on resuming."""

    def begin_task(self, task: Task, rows: list[Row]) -> None:
        """Called before the model trains on `task`, whose training examples are `rows`."""

    def end_task(self, task: Task, rows: list[Row]) -> None:
        """Called after the model has trained on `task`, whose training examples are `rows`."""

    def fit(self, task: Task | None) -> nn.Module:
        """The head for the model as it is now.

        Args:
            task: The task that will be scored, if the class is `told_task`. Otherwise None.

        Returns:
            A module from features [rows, width] to logits, in which column k is class k.
        """
        raise UserError(f"{type(self).__name__} must define `fit`, which returns the head.")

    def features(self, rows: Sequence[Row]) -> Tensor:
        """The features [rows, width] of some `rows`, from the backbone as it is now."""
        return self._view.features(rows)

    def model_head(self) -> nn.Module:
        """A copy of the model's own head, on the CPU. A decoder's is its LM head."""
        return self._view.model_head()

    def training_rows(self, index: int) -> list[Row]:
        """The rows of the learnt task with this `index`. The class must declare `sees_old_data`."""
        if not self.sees_old_data:
            raise UserError(
                f"{type(self).__name__} reads an old task's rows. Keep on `self` the rows that it "
                "needs, or declare `sees_old_data = True`, which makes it an upper bound."
            )
        return self._view.training_rows(index)


class ModelView:
    """All that a user's head can reach of a run. It holds no rows, only ways to ask for them."""

    features: Callable[[Sequence[Row]], Tensor]
    model_head: Callable[[], nn.Module]
    training_rows: Callable[[int], list[Row]]

    def show(self, snapshot: Snapshot, last_task: int) -> None:
        width = snapshot.model.feature_width

        def features(rows: Sequence[Row]) -> Tensor:
            if not len(rows):
                return torch.zeros(0, width or snapshot.model.width)
            task = rows[0].task
            if task <= last_task and list(rows) == snapshot.rows["train"][task]:
                return snapshot.of("train", task).features[:, :width]
            return snapshot.encode([row.first_target() for row in rows]).features[:, :width]

        def training_rows(index: int) -> list[Row]:
            if not 0 <= index <= last_task:
                raise UserError(f"A JLT head can read the tasks 0 to {last_task}, and not {index}.")
            return list(snapshot.rows["train"][index])

        self.features = features
        self.model_head = lambda: copy.deepcopy(snapshot.model.head).cpu()
        self.training_rows = training_rows

    def hide(self) -> None:
        vars(self).clear()


class UserFitter(HeadFitter):
    """Calls a user's head at the right moments, and shows it only what it may see."""

    def __init__(
        self,
        settings: Settings,
        head_class: type[JLTHead],
        options: dict[str, Any],
        tasks: Sequence[Task],
        recording: Callable[[], AbstractContextManager],
    ) -> None:
        """`recording` tracks the files that the user's code reads. They count in its version."""
        super().__init__(settings, state=None)
        self.per_task = head_class.told_task
        self._tasks = tasks
        self._recording = recording
        self._view = ModelView()
        values = OptionValues.of(head_class.Options, options, is_declared=True)
        self.users_head = head_class(values, self._view)
        with self._calling(None, last_task=-1):
            self.users_head.setup()

    def before_task(self, snapshot: Snapshot) -> None:
        if not self.settings.traits.trains_once:
            self._call(self.users_head.begin_task, snapshot, snapshot.trained, stage=BEGIN)

    def after_task(self, snapshot: Snapshot, tasks: range, method_buffer: Sequence[Row]) -> None:
        for task in tasks:
            if self.settings.traits.trains_once:  # the head then meets all tasks on the final model
                self._call(self.users_head.begin_task, snapshot, task, stage=BEGIN)
            self._call(self.users_head.end_task, snapshot, task, stage=END)

    def head(self, snapshot: Snapshot, task: int) -> nn.Module:
        latest = snapshot.trained - 1
        told = self._tasks[min(task, latest)] if self.per_task else None
        model = snapshot.model
        over_tokens = self.users_head.over_tokens and model.form.writes_labels
        outputs = (model.output_mask if over_tokens else model.class_mask).shape[1]
        width = model.feature_width or model.width
        with self._calling(snapshot, latest, stage=FIT):
            module = self.users_head.fit(told)
            # A copy is scored, so nothing that it gathers from test rows reaches the user's head.
            module = copy.deepcopy(module)
            self._check(module, width, outputs)
        head = UserHead(module.requires_grad_(False), width, outputs, over_tokens)
        head = head.eval().to(model.device)
        if task >= latest:
            snapshot.check_same_output_alone(head)
        return head

    def _check(self, module: Any, width: int, outputs: int) -> None:
        name = type(self.users_head).__name__
        if not isinstance(module, nn.Module):
            raise UserError(f"{name}.fit must return a torch module. It returned {module!r:.80}.")
        shape = list(copy.deepcopy(module).cpu().eval()(torch.ones(2, width)).shape)
        if len(shape) != 2 or shape[0] != 2 or shape[1] > outputs:
            raise UserError(
                f"The module from {name}.fit must give logits of shape [rows, at most {outputs}]. "
                f"For 2 rows it gave {shape}."
            )

    def _call(self, hook: Callable, snapshot: Snapshot, task: int, stage: int) -> None:
        with self._calling(snapshot, task, stage):
            hook(self._tasks[task], list(snapshot.rows["train"][task]))

    @contextmanager
    def _calling(
        self, snapshot: Snapshot | None, last_task: int, stage: int = BEGIN
    ) -> Iterator[None]:
        if snapshot is not None:
            self._view.show(snapshot, last_task)
        try:
            with self._recording(), isolated(self.settings.seed, last_task + 1, stage):
                yield
        except Exception as error:
            if isinstance(error, UserError) or is_out_of_memory(error):
                raise
            name = type(self.users_head).__name__
            raise UserError(f"The JLT head {name} failed. {cause_of(error)}") from error
        finally:
            self._view.hide()
