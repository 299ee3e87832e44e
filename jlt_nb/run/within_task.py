"""Checkpoints within a task, by time and on a signal.

A run that resumes starts the task as usual, from the last task's checkpoint. That makes again what
cannot be stored, such as hooks. On reaching the training loop that was interrupted, it takes the
stored state and goes on from the stored step.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from jlt_nb.methods.base import Method
from jlt_nb.results.progress import Progress
from jlt_nb.run.checkpoint import Checkpoint
from jlt_nb.run.checkpointer import MOST_SHARE, Checkpointer
from jlt_nb.run.signals import DeferredSignals
from jlt_nb.seeding import generator_states, set_generator_states
from jlt_nb.state.kinds import Context
from jlt_nb.state.owners import add_state, restore_state
from jlt_nb.state.writer import Writer
from jlt_nb.training import Loop
from jlt_nb.usercode.recording import unrecorded

SECONDS = 600.0  # between two checkpoints


class TaskSaver:
    """Saves the training loops of one task. A teacher or a warm-up may have one before the main."""

    def __init__(self, checkpointer: Checkpointer, progress: Progress) -> None:
        self.checkpointer = checkpointer
        self.progress = progress
        store = checkpointer.store
        self.place = {"run": store.record.identity, "trained": progress.trained}
        self.due = time.monotonic() + SECONDS
        self.can_save = checkpointer.is_up_to_date
        self.saved: Checkpoint | None = None  # until its loop is reached
        self._loops = 0
        file = checkpointer.work.within_task
        if self.can_save and file.exists():
            saved = Checkpoint.open(file, checkpointer.experiment)
            place = saved.reader.value("place")
            identities = store.record.identity, store.record.former_identity
            if place["trained"] == progress.trained and place["run"] in identities:
                self.saved = saved

    def for_loop(self, owner: Method, name: str) -> "LoopSaver":
        self._loops += 1
        return LoopSaver(self, owner, self._loops, name, DeferredSignals())


@dataclass
class LoopSaver:
    """What `training.fit` is given as its saver."""

    task: TaskSaver
    owner: Method  # the method, or the teacher that it trains
    number: int  # among the task's loops, from 1
    name: str
    signals: DeferredSignals
    is_saved: bool = False  # since the signal came

    @contextmanager
    def watching(self, loop: Loop) -> Iterator[None]:
        saved = self.task.saved
        if saved:
            stopped_number, stopped_name = saved.reader.value("loop")
            if self.number >= stopped_number:
                self._resume(saved, loop)
            elif stopped_name == "training":  # whose state has all that the earlier loops led to
                loop.epochs.drawn = [[]]
                loop.epochs.count = 1
        with self.signals.deferring():
            yield
            if self.signals.received:
                self.task.checkpointer.after_step([], is_last_of_loop=True)

    def after_step(self, loop: Loop) -> None:
        task = self.task
        checkpointer = task.checkpointer
        if checkpointer.is_on_trial and not task.saved:
            loop.read_losses()
            checkpointer.after_step(loop.losses[-1:])
        if checkpointer.is_on_trial and not task.saved:
            return
        is_asked = bool(self.signals.received)
        is_due = not self.is_saved if is_asked else time.monotonic() >= task.due
        if is_due and task.can_save and not task.saved:
            self._save(loop)
            self.is_saved = is_asked
        if is_asked and (task.saved or not checkpointer.is_on_trial):
            self.signals.obey()

    def _loop_state(self, loop: Loop) -> dict[str, Any]:
        return {
            "loop optimizer": loop.optimizer,
            "loop epochs": [list(batches) for batches in loop.epochs.drawn],
            "loop epoch count": loop.epochs.count,
        }

    def _save(self, loop: Loop) -> None:
        task = self.task
        checkpointer = task.checkpointer
        loop.read_losses()
        writer = Writer(Context.of(self.owner))
        writer.add_value("place", task.place)
        writer.add_value("loop", [self.number, self.name])
        writer.add_value("losses", loop.losses)
        writer.add_value("generators", generator_states() | {"method": self.owner.rng.getstate()})
        add_state(writer, "method", self.owner, self._loop_state(loop))
        with unrecorded():
            checkpointer.store.save(task.progress)
        task.can_save = checkpointer.write(writer, checkpointer.work.within_task)
        task.due = time.monotonic() + max(SECONDS, (checkpointer.write_seconds or 0) / MOST_SHARE)

    def _resume(self, saved: Checkpoint, loop: Loop) -> None:
        self.task.saved = None
        self.task.checkpointer.expect_proof(saved)
        reader = saved.reader
        reader.context = Context.of(self.owner)
        reader.keeps_equal_tensors = True
        state = restore_state(reader, "method", self.owner, self._loop_state(loop))
        loop.epochs.drawn = state["loop epochs"]
        loop.epochs.count = state["loop epoch count"]
        loop.losses = reader.value("losses")
        generators = reader.value("generators")
        set_generator_states(generators)
        self.owner.rng.setstate(generators["method"])
        print(f"Resuming {loop.name} after step {len(loop.losses)}.")
