"""Rows after a pass through the backbone."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from jlt_nb.models.rows import Row


class Encoded(NamedTuple):
    """A state for each target of each row, on the CPU."""

    states: Tensor  # [positions, width]
    targets: Tensor  # [positions]
    rows: Tensor  # [positions]; the row that each position belongs to
    first: Tensor  # [rows]; each row's first position
    labels: Tensor  # [rows]
    tasks: Tensor  # [rows]

    @classmethod
    def of(cls, states: Tensor, rows: Sequence[Row]) -> "Encoded":
        sizes = torch.tensor([len(row.targets) for row in rows])
        return cls(
            states,
            targets=torch.tensor([target for row in rows for target in row.targets]),
            rows=torch.repeat_interleave(sizes),
            first=sizes.cumsum(0) - sizes,
            labels=torch.tensor([row.label for row in rows]),
            tasks=torch.tensor([row.task for row in rows]),
        )

    @classmethod
    def joined(cls, parts: Sequence["Encoded"]) -> "Encoded":
        shifted = []
        positions = rows = 0
        for part in parts:
            shifted.append(part._replace(rows=part.rows + rows, first=part.first + positions))
            positions += len(part.targets)
            rows += len(part.first)
        return cls(*(torch.cat(column) for column in zip(*shifted, strict=True)))

    @property
    def features(self) -> Tensor:
        """Each row's feature h: the state from which its first target is predicted."""
        return self.states[self.first]
