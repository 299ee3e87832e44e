"""A tokenized example."""

import random
from collections.abc import Sequence
from typing import Any, NamedTuple

WITHHELD: Any = None  # in place of what a model may not know of a row


class Row(NamedTuple):
    """One tokenized example. The state at position `start + j` must predict `targets[j]`."""

    ids: tuple[int, ...]
    start: int
    targets: tuple[int, ...]  # one class, or a label's tokens and EOS
    task: int
    label: int  # -1 if it has no class, which can happen to a generated sample
    text: str
    replayed: bool = False

    def first_target(self) -> "Row":
        """The row with only its first target. A decoder's row then ends with its prompt."""
        label_tokens = len(self.targets) - 1
        ids = self.ids[: len(self.ids) - label_tokens]
        return self._replace(ids=ids, targets=self.targets[:1])

    def blind(self, til: bool) -> "Row":
        """The row without its label and its targets and, outside TIL, without its task."""
        task = self.task if til else WITHHELD
        return Row(self.ids, self.start, (WITHHELD,) * len(self.targets), task, WITHHELD, self.text)

    @classmethod
    def opening(cls, ids: Sequence[int]) -> "Row":
        """Tokens for a decoder to continue."""
        return cls(tuple(ids), len(ids) - 1, (WITHHELD,), WITHHELD, WITHHELD, "")


Rows = dict[str, list[list[Row]]]  # a stream's rows: by split, and then by task


def one_per_class(rows: Sequence[Row], rng: random.Random) -> list[Row]:
    """One random row of each class, in class order, flagged as replayed."""
    chosen = {row.label: row for row in rng.sample(rows, len(rows))}
    return [chosen[label]._replace(replayed=True) for label in sorted(chosen)]
