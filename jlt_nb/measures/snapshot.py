"""A model at one checkpoint, as the states of the stream's rows."""

from collections.abc import Sequence

import torch

from jlt_nb.models.forms import Row
from jlt_nb.models.model import Encoded, Model
from jlt_nb.store import Features


class Snapshot:
    """Each split of each task passes through the backbone when first needed, and only once.

    It is valid until the model trains again.
    """

    def __init__(self, model: Model, rows: dict[str, list[list[Row]]], trained: int) -> None:
        self.model, self.rows, self.trained = model, rows, trained
        self.tasks = len(rows["test"])
        self._encoded: dict[tuple[str, int], Encoded] = {}

    def of(self, split: str, task: int) -> Encoded:
        """A test row has a state for each target, and a training row only its feature."""
        if (split, task) not in self._encoded:
            rows = self.rows[split][task]
            rows = [row.first_target() for row in rows] if split == "train" else rows
            self._encoded[split, task] = self.model.encode(rows)
        return self._encoded[split, task]

    def whole_labels(self, task: int) -> Encoded:
        """A task's training rows with a state for each target. A decoder's take another pass."""
        if self.model.form.writes_labels:
            return self.model.encode(self.rows["train"][task])
        return self.of("train", task)

    def has_all(self, split: str) -> bool:
        return all((split, task) in self._encoded for task in range(self.tasks))

    def features(self, split: str) -> Features:
        """The features of all tasks, future ones included."""
        pooled = joined([self.of(split, task) for task in range(self.tasks)])
        return Features(pooled.features.numpy(), pooled.labels.numpy(), pooled.tasks.numpy())


def joined(parts: Sequence[Encoded]) -> Encoded:
    shifted, positions, rows = [], 0, 0
    for part in parts:
        shifted.append(part._replace(rows=part.rows + rows, first=part.first + positions))
        positions, rows = positions + len(part.targets), rows + len(part.first)
    return Encoded(*(torch.cat(column) for column in zip(*shifted, strict=True)))
