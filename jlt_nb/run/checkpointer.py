"""When checkpoints are written, and when one of a user's method may be relied on."""

import math
import time
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from jlt_nb.errors import warn
from jlt_nb.results.folder import UNPROVEN, RunFolder
from jlt_nb.results.folder_store import FolderStore
from jlt_nb.results.progress import Progress
from jlt_nb.results.record import FORMAT
from jlt_nb.results.writing import rename
from jlt_nb.run import checkpoint, proof
from jlt_nb.run.checkpoint import Checkpoint
from jlt_nb.run.experiment import Experiment
from jlt_nb.run.stopwatch import Stopwatch
from jlt_nb.state.owners import state_of
from jlt_nb.state.tensor_file import Unusable
from jlt_nb.state.writer import Writer
from jlt_nb.usercode.fingerprint import CodeFingerprint
from jlt_nb.usercode.recording import unrecorded

MOST_SHARE = 0.03  # of a run's time, for writing checkpoints
QUICK_SECONDS = 1.0  # a checkpoint that takes less is never skipped
ASSUMED_BYTES_PER_SECOND = 400e6  # until one has been written


@dataclass
class Trial:
    """The steps after a checkpoint. They become its proof, or are compared with its proof."""

    digest: str
    target: Path | None  # where the checkpoint goes once it has a proof. None if it has one
    losses: list[float] = field(default_factory=list)


class Checkpointer:
    """Writes one training's checkpoints. Those of a user's method wait for their proof."""

    def __init__(
        self, store: FolderStore, work: RunFolder, experiment: Experiment, stopwatch: Stopwatch
    ) -> None:
        self.store = store
        self.work = work
        self.experiment = experiment
        self.write_seconds: float | None = None  # how long the last large checkpoint took
        self.is_up_to_date = False  # there is a checkpoint of the last task that was measured
        self._stopwatch = stopwatch
        self._needs_proof = "method" in store.wanted.code
        is_cpu = experiment.method.model.device.type == "cpu"
        self._proofs = proof.Proofs(work, experiment.machine() | {"is_cpu": is_cpu})
        self._trial: Trial | None = None
        self._has_resumed = False  # with a user's method
        self._last_written = time.monotonic()

    @property
    def is_on_trial(self) -> bool:
        return self._trial is not None

    @property
    def is_verifying(self) -> bool:
        """Whether a resumed run is taking the steps of its checkpoint's proof."""
        return self._trial is not None and self._trial.target is None

    def save_after_task(self, progress: Progress) -> None:
        """A checkpoint is skipped if it takes long to write, and would save little work."""
        self.is_up_to_date = False
        is_last = progress.trained == len(self.experiment.stream.tasks)
        if not is_last and self._is_too_costly(self.write_seconds or 0):
            return
        self.store.save(progress)  # first, so that the record has all that the checkpoint rests on
        with self._stopwatch.timing("checkpoints"):
            writer = checkpoint.contents(self.store, self.experiment, progress)
        seconds = self.write_seconds or writer.tensors.size() / ASSUMED_BYTES_PER_SECOND
        if is_last or not self._is_too_costly(seconds):
            needs_proof = progress.trained > 0 and not is_last
            self.is_up_to_date = self.write(writer, self.work.checkpoint, needs_proof)

    def write(self, writer: Writer, target: Path, needs_proof: bool = True) -> bool:
        """Returns whether the state could be stored."""
        problem = writer.problem() or self.experiment.state.outside_self()
        if problem:
            warn(f"No checkpoint, so this run cannot resume from here: {problem}.")
            return False
        self._trial = None
        is_waiting = needs_proof and self._needs_proof
        start = time.monotonic()
        with self._stopwatch.timing("checkpoints"), unrecorded():
            digest = writer.save(self.work.path / UNPROVEN if is_waiting else target, FORMAT)
        self._last_written = time.monotonic()
        if self.experiment.method.task_number:
            self.write_seconds = self._last_written - start
        if is_waiting:
            self._trial = Trial(digest, target)
        else:
            self._drop_outdated(target)
        return True

    def expect_proof(self, saved: Checkpoint) -> None:
        """Call on resuming from a checkpoint that has state. Raises `Unusable` with no proof."""
        if not self._needs_proof:
            return
        if saved.digest and saved.digest in self._proofs:
            self._trial = Trial(saved.digest, target=None)
            began = datetime.fromisoformat(self.store.record.began)
            self.store.wanted.code["method"].recorder.go_on_from(began.timestamp())
            self._has_resumed = True
            return
        if not saved.reader.lacks_private_attributes:
            raise Unusable("The losses that would prove the checkpoint are missing.")
        attributes = CodeFingerprint(type(self.experiment.method)).attributes
        if any(name.startswith("_") and not name.startswith("__") for name in attributes):
            raise Unusable("An earlier release's checkpoint lacks the method's private attributes.")
        warn("This run resumed from an earlier release's checkpoint, which cannot be proved whole.")

    def after_step(self, losses: list[float], is_last_of_loop: bool = False) -> None:
        """Call with the new losses while a checkpoint `is_on_trial`."""
        trial = self._trial
        if trial is None:
            return
        trial.losses += losses
        if trial.target is None:
            if len(trial.losses) == self._proofs.steps_of(trial.digest):
                self._end_trial(summary=None)
        elif len(trial.losses) >= proof.STEPS or (is_last_of_loop and trial.losses):
            self._end_trial(summary=None)

    def after_learning(self) -> None:
        """A trial that has had too few steps goes by the state that the task has led to."""
        if self._has_resumed:
            for name in self.store.wanted.code["method"].recorder.read_back:
                raise proof.NotRepeated(f"The method reads {name}, which it wrote earlier.")
        if self._trial:
            experiment = self.experiment
            self._end_trial(
                proof.summary_of(state_of(experiment.method, experiment.state.context()))
            )

    def _end_trial(self, summary: list[float] | None) -> None:
        trial = self._trial
        assert trial is not None
        self._trial = None
        if trial.target is None:
            self._proofs.check(trial.digest, trial.losses, summary)
            return
        with unrecorded():
            self._proofs.add(trial.digest, trial.losses, summary)
            rename(self.work.path / UNPROVEN, trial.target)
            self._drop_outdated(trial.target)

    def _drop_outdated(self, written: Path) -> None:
        if written != self.work.within_task:
            self.work.within_task.unlink(missing_ok=True)

    def _is_too_costly(self, write_seconds: float) -> bool:
        if write_seconds < QUICK_SECONDS:
            return False
        seconds_at_risk = max(time.monotonic() - self._last_written, self._seconds_of_next_task())
        return write_seconds > MOST_SHARE * seconds_at_risk

    def _seconds_of_next_task(self) -> float:
        """Its training, judging by the steps so far. Its own checkpoints need the one before it."""
        trained = self.experiment.trained
        steps = [sum(loops.values()) for loops in self.experiment.planned_steps()]
        if not steps[trained]:
            return 0.0
        if not any(steps[:trained]):
            return math.inf
        return self.store.record.seconds.get("training", 0) * steps[trained] / sum(steps[:trained])
