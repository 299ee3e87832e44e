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
        if (split, task) not in self._encoded:
            self._encoded[split, task] = self.model.encode(self.rows[split][task])
        return self._encoded[split, task]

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
