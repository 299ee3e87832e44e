"""A run's lock, record and scores. Only this writes run.json, and says what is finished."""

import os
import platform
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from jlt_nb.errors import UserError
from jlt_nb.settings import Settings
from jlt_nb.store import Loss, Record, RunFolder, Score

LIBRARIES = ("jlt-nb", "torch", "transformers", "tokenizers", "scikit-learn", "numpy", "scipy")

_holders: dict[Path, "Ledger"] = {}


def run_status(settings: Settings, record: Record | None) -> str:
    """`finished`, `partial`, `failed` or `pending`, for what these settings ask."""
    if record is None:
        return "pending"
    if settings.asked() <= set(record.measures):
        return "finished"
    return "failed" if record.status == "failed" else "partial"


def record_failure(folder: RunFolder, settings: Settings, cause: str) -> None:
    """Leave a cause from outside the run, unless a live run owns the folder or the disk failed."""
    with suppress(UserError, OSError):
        folder.path.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.path / ".lock", timeout=0):
            record = folder.record() or Record(settings.stored())
            if run_status(settings, record) != "finished":
                folder.write_record(replace(record, status="failed", error=cause))


def adopt(folder: RunFolder, settings: Settings) -> None:
    """Make a finished run the one that these settings match: its data moved, or changed back."""
    if record := folder.record():
        folder.write_record(replace(record, settings=record.settings | settings.training()))


class Ledger:
    """`scores` grows as the run goes, and reaches scores.csv only when it is whole."""

    def __init__(self, settings: Settings, folder: RunFolder | None) -> None:
        self.settings, self.folder = settings, folder
        self.record = (folder and folder.record()) or Record(settings.stored())
        self.scores: list[Score] = []
        self.losses: list[Loss] = []
        self.superseded = False
        self._lock: FileLock | None = None

    def missing(self) -> set[str]:
        """The measures that are asked for and not stored, and `keep_model` if the model is."""
        missing = self.settings.asked() - set(self.record.measures)
        # A checkpoint alone is not enough: it may be from part-way through training again.
        kept = self.record.model.get("kept") and self.folder and self.folder.checkpoint.exists()
        return missing | {"keep_model"} if self.settings.keep_model and not kept else missing

    def keeps_model(self) -> bool:
        """Once a finished run has kept its model, training it again keeps the new one."""
        return self.settings.keep_model or bool(self.record.settings.get("keep_model"))

    def stored_scores(self) -> list[Score]:
        return self.folder.scores() if self.folder and self.record.measures else []

    def open(self) -> None:
        """Take the run's lock. The system frees it if this process dies."""
        if self.folder is None:
            return
        path = self.folder.path.resolve()
        if earlier := _holders.get(path):  # a notebook's cell was run again
            earlier.superseded = True
            earlier.close()
        try:
            path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(path / ".lock", thread_local=False)
            lock.acquire(timeout=0)
        except Timeout:
            raise UserError(f"Another process is working on {self.folder.path}.") from None
        except OSError as error:
            raise UserError(f"Cannot write to {self.folder.path}: {error.strerror}.") from None
        self._lock, _holders[path] = lock, self
        self.record = self.folder.record() or self.record
        for leftover in path.rglob(".*.tmp"):  # from a process that was killed while writing
            leftover.unlink()

    def close(self) -> None:
        if self._lock and self.folder:
            self._lock.release()
            self._lock = None
            del _holders[self.folder.path.resolve()]

    def rewind(
        self, trained: int, scores: list[Score], reports: list[dict], losses: list[Loss]
    ) -> None:
        """Go back to a checkpoint, or with nothing trained to the start."""
        self.scores, self.record.trained, self.record.method = scores, trained, reports
        self.losses = losses
        self.record.seconds = self.record.seconds if trained else {}

    def begin(self, data: dict[str, Any], model: dict[str, Any], machine: dict[str, Any]) -> None:
        """Note that training starts, and on what."""
        record = self.record
        record.status, record.error = "partial", None
        record.data, record.model = data, model | {"kept": False}
        record.settings = record.settings if record.measures else self.settings.stored()
        record.versions = {"python": platform.python_version()}
        for library in LIBRARIES:
            with suppress(metadata.PackageNotFoundError):
                record.versions[library] = metadata.version(library)
        system = f"{platform.system()} {platform.machine()}"
        record.hardware = {"system": system, "cpus": os.cpu_count(), **machine}
        self._write()

    def learnt(self, report: dict[str, Any], losses: list[Loss]) -> None:
        self.losses += losses
        self.record.method[report["task"] - 1 :] = [report]

    def measured(self, trained: int) -> None:
        """Note that a checkpoint has all of its scores. The last one finishes the run."""
        self.record.trained = trained
        if trained < len(self.record.data["tasks"]):
            self._write()
        else:
            self.record.model["kept"] = self.keeps_model()
            self.finish()

    def _write(self) -> None:
        if self.folder:
            self.folder.write_record(self.record)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        seconds = self.record.seconds
        seconds[stage] = round(seconds.get(stage, 0) + time.perf_counter() - start, 2)

    def finish(self) -> None:
        """Merge the new scores into the stored ones, and drop what is no longer needed."""
        record, settings = self.record, self.settings
        merged = {score[:-1]: score for score in (*self.stored_scores(), *self.scores)}
        self.scores = sorted(merged.values())
        stored = settings.stored() | {"keep_model": self.keeps_model()}
        for key in ("clustering", "jlt") if record.measures else ():
            stored[key] = list(dict.fromkeys(record.settings[key] + stored[key]))
        if self.folder:
            self.folder.write_scores(self.scores)
        if self.folder and self.losses:
            self.folder.write_losses(self.losses)
        record.settings, record.status, record.error = stored, "finished", None
        record.trained = len(record.data["tasks"])
        record.measures = sorted(settings.asked() | set(record.measures))
        self._write()
        if self.folder and not record.model.get("kept"):
            self.folder.checkpoint.unlink(missing_ok=True)
        if self.folder and not settings.keep_snapshots:
            shutil.rmtree(self.folder.path / "snapshots", ignore_errors=True)
        self.close()

    def fail(self, error: BaseException) -> None:
        """Leave the cause on disk. An interrupted run is partial, not failed."""
        if isinstance(error, Exception) and self._lock:
            name = "" if isinstance(error, UserError) else f"{type(error).__name__}: "
            self.record.status, self.record.error = "failed", f"{name}{error}"
            with suppress(UserError):  # the disk may be what failed
                self._write()
        self.close()
