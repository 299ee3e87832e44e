"""Timing the stages of a run."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Stopwatch:
    """A stage within another takes its time from that one, so no second is counted twice."""

    def __init__(self, add_seconds: Callable[[str, float], None]) -> None:
        self._add_seconds = add_seconds
        self._stage = ""
        self._since = 0.0

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        outer = self._stage
        self._switch_to(stage)
        try:
            yield
        finally:
            self._switch_to(outer)

    def _switch_to(self, stage: str) -> None:
        now = time.perf_counter()
        if self._stage:
            self._add_seconds(self._stage, now - self._since)
        self._stage = stage
        self._since = now
