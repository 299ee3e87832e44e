"""Timing a few real steps of each of a task's training loops."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice, pairwise
from statistics import fmean
from typing import Any

import torch

from jlt_nb.methods.base import Method, split
from jlt_nb.models.rows import Row
from jlt_nb.training import Loop

LONGEST_STEPS = 3  # on the longest rows. They come first, and so also allocate the memory
USUAL_STEPS = 40
MUCH_LONGER = 1.5  # below this ratio, the lengths of rows are too close to show their effect


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds_of(work: Callable, *arguments: Any) -> float:
    start = now()
    work(*arguments)
    return now() - start


@dataclass
class LoopTimer:
    """A saver that cuts its loop to a few steps, and notes when each of them ends."""

    accumulation: int
    longest_texts: Collection[str]
    full_steps: int = 0  # that the loop would have taken
    longest_steps: int = 0
    usual_length: float = 0.0  # of a row, in tokens
    longest_length: float = 0.0
    times: list[float] = field(default_factory=list)

    @contextmanager
    def watching(self, loop: Loop) -> Iterator[None]:
        batches = list(loop.epochs.drawn[0])
        self.full_steps = loop.epochs.count * math.ceil(len(batches) / self.accumulation)
        usual = [batch for batch in batches if not self._longest_rows([batch])] or batches
        longest = self._longest_batch(usual[0], self._longest_rows(batches))
        self.usual_length = _mean_length(usual)
        self.longest_length = _mean_length([longest])
        self.longest_steps = min(LONGEST_STEPS, math.ceil(self.full_steps / 2))
        usual_steps = min(USUAL_STEPS, self.full_steps - self.longest_steps)
        timed = [longest] * self.longest_steps * self.accumulation
        timed += islice(cycle(usual), usual_steps * self.accumulation)
        loop.epochs.drawn = [timed]
        loop.epochs.count = 1
        self.times.append(now())
        yield

    def after_step(self, loop: Loop) -> None:
        self.times.append(now())

    def step_seconds(self, row_length: float) -> float:
        """The time of a step on rows of some mean length, from a line through the two timed."""
        durations = [end - start for start, end in pairwise(self.times)]
        longest = durations[self.longest_steps - 1]
        usual = fmean(durations[self.longest_steps :] or [longest])
        if self.longest_length <= MUCH_LONGER * self.usual_length:
            return usual
        slope = max(longest - usual, 0) / (self.longest_length - self.usual_length)
        return max(usual + slope * (row_length - self.usual_length), 0)

    def _longest_rows(self, batches: Sequence[Any]) -> list[Row]:
        return [row for row in _new_rows(batches) if row.text in self.longest_texts]

    def _longest_batch(self, batch: Any, longest_rows: list[Row]) -> Any:
        """The batch with the longest rows in place of its new ones."""
        if not longest_rows or not _new_rows([batch]):
            return batch
        new, replayed = split(batch)
        return (longest_rows * len(new))[: len(new)] + replayed


class StepTimer:
    """Takes the place of a task's saver."""

    def __init__(self, longest_texts: Collection[str]) -> None:
        self._longest_texts = longest_texts
        self._loops: dict[str, LoopTimer] = {}

    def for_loop(self, owner: Method, name: str) -> LoopTimer:
        self._loops[name] = LoopTimer(owner.settings.accumulation, self._longest_texts)
        return self._loops[name]

    @property
    def seconds(self) -> float:
        """Spent in the loops."""
        return sum(loop.times[-1] - loop.times[0] for loop in self._loops.values())

    @property
    def full_steps(self) -> dict[str, int]:
        return {name: loop.full_steps for name, loop in self._loops.items()}

    def step_seconds(self, loop: str, row_length: float) -> float:
        if loop not in self._loops:
            return 0.0
        return self._loops[loop].step_seconds(row_length)


def _new_rows(batches: Sequence[Any]) -> list[Row]:
    """A user's batch need not be a list of rows."""
    of_rows = [batch for batch in batches if all(isinstance(row, Row) for row in batch)]
    return [row for batch in of_rows for row in batch if not row.replayed]


def _mean_length(batches: Sequence[Any]) -> float:
    return fmean([len(row.ids) for row in _new_rows(batches)] or [0])
