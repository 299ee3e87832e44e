"""A model at one point of a run, with a cache of the hidden states of the stream's rows."""

from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from jlt_nb.measures import blind
from jlt_nb.models.adapters import checksum
from jlt_nb.models.encoded import Encoded
from jlt_nb.models.heads import UserHead
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row, Rows
from jlt_nb.scores import Features

TRIED_ROWS = 32  # test rows on which `check_same_output_alone` runs


class Snapshot:
    """Each split of each task passes through the backbone when it is first needed, and only once.

    It is valid until the model trains again. Measures reach the model only through this, so that
    any user's code in the model is scored `blind`.
    """

    def __init__(
        self, model: Model, rows: Rows, trained: int, earlier: "Snapshot | None" = None
    ) -> None:
        self.model = model
        self.rows = rows
        self.trained = trained  # the number of tasks learnt
        self.tasks = len(rows["test"])
        self.blind = model.runs_user_code()
        tensors = (*model.backbone.parameters(), *model.backbone.buffers())
        self._checksums = [checksum(tensor) for tensor in tensors]
        self._encoded: dict[tuple[str, int], Encoded] = {}
        self._computed: dict[Hashable, Any] = {}
        # The features stand still only if no weight below the head has changed.
        self.is_unchanged = False
        if earlier and earlier.rows is rows and not (self.blind or earlier.blind):
            self.is_unchanged = earlier._checksums == self._checksums
        if earlier and self.is_unchanged:
            self._encoded = earlier._encoded

    def cached(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Compute something that several measures need, unless that has been done."""
        if key not in self._computed:
            self._computed[key] = compute()
        return self._computed[key]

    def forget_computed(self) -> None:
        self._computed.clear()

    def encode(self, rows: Sequence[Row]) -> Encoded:
        if self.blind:
            return blind.encode(self.model, rows)
        return self.model.encode(rows)

    def of(self, split: str, task: int) -> Encoded:
        """A task's hidden states: one for each training row, and one for each test row's target.

        If the model is scored blind, a test row too has only one state.
        """
        if (split, task) in self._encoded:
            return self._encoded[split, task]
        rows = self.rows[split][task]
        if split == "train":
            self._encoded[split, task] = self.encode([row.first_target() for row in rows])
        elif not self.blind:
            self._encoded[split, task] = self.encode(rows)
        else:
            mixed = self.encode(self._questions)
            for index, task_rows in enumerate(self.rows["test"]):
                questions = [row.first_target() for row in task_rows]
                states = mixed.states[mixed.tasks == index]
                self._encoded["test", index] = Encoded.of(states, questions)
        return self._encoded[split, task]

    def whole_labels(self, task: int) -> Encoded:
        """A task's training rows with a state for each target. A decoder needs another pass."""
        if self.model.form.writes_labels:
            return self.encode(self.rows["train"][task])
        return self.of("train", task)

    def features(self, split: str) -> Features:
        """The features of all tasks, future ones included."""
        encoded = self._all_tasks(split)
        values = encoded.features[:, : self.model.feature_width].contiguous()
        return Features(values.numpy(), encoded.labels.numpy(), encoded.tasks.numpy())

    def has_all(self, split: str) -> bool:
        return all((split, task) in self._encoded for task in range(self.tasks))

    def is_blind_for(self, head: nn.Module | None) -> bool:
        return self.blind or isinstance(head, UserHead)

    def first_choices(self, task: int, head: nn.Module | None) -> Tensor:
        """The top output for a task's test rows.

        If the task is not learnt yet, the classes of all tasks up to it may be chosen.
        """
        model = self.model
        seen = max(int(model.seen), task + 1)
        features = self.of("test", task).features
        told = task if model.til else None
        if not self.is_blind_for(head):
            return model.choose(features, told, head, seen)
        if model.til:
            order = torch.tensor(blind.text_order(self.rows["test"][task]))
            return blind.choose(model, order, features, told, head, seen)
        is_future = task >= int(model.seen)
        choices = self.cached(("choices", head, is_future), lambda: self._choices(head, is_future))
        return choices[self._question_tasks == task]

    def written(self, task: int, head: nn.Module | None) -> list[tuple[int, ...]]:
        """What a decoder that is scored blind writes for a task's test rows."""
        # Some built-in JLT heads are fitted for one task, so only that task's rows are decoded.
        # Such a batch could reveal the task to a user's model, but `check_same_output_alone` has
        # shown that a row's output does not depend on its batch.
        if head is not None and not isinstance(head, UserHead):
            return blind.written(self.model, self.rows["test"][task], head)
        answers = self.cached(
            ("written", head), lambda: blind.written(self.model, self._questions, head)
        )
        return [answers[index] for index in (self._question_tasks == task).nonzero().flatten()]

    def check_same_output_alone(self, head: nn.Module | None = None) -> None:
        """Raise if a test row gets one output in a batch and another alone. For a user's code."""
        rows = [row for task_rows in self.rows["test"] for row in task_rows]
        rows = rows[:: -(-len(rows) // TRIED_ROWS)]
        model = self.model.sharing_backbone(autocast=False)
        if self.blind:
            scored = blind.encode(model, [row.first_target() for row in rows])
        else:
            scored = model.encode(rows)
        blind.check_same_output_alone(model, rows, scored.features, head)

    @cached_property
    def _questions(self) -> list[Row]:
        """All tasks' test rows, without their labels' tokens."""
        return [row.first_target() for task_rows in self.rows["test"] for row in task_rows]

    @cached_property
    def _question_tasks(self) -> Tensor:
        return torch.tensor([row.task for row in self._questions])

    @cached_property
    def _text_order(self) -> Tensor:
        return torch.tensor(blind.text_order(self._questions))

    def _all_tasks(self, split: str) -> Encoded:
        return Encoded.joined([self.of(split, task) for task in range(self.tasks)])

    def _choices(self, head: nn.Module | None, for_future_tasks: bool) -> Tensor:
        """The top output for all tasks' test rows, from one pass through the head."""
        seen: int | Tensor = int(self.model.seen)
        if for_future_tasks:
            seen = self._question_tasks + 1
        features = self._all_tasks("test").features
        return blind.choose(self.model, self._text_order, features, None, head, seen)
