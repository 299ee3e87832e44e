"""A run's bookkeeping: its lock, its record and its scores, on disk or only in memory."""

import os
import platform
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from jlt_nb.errors import UserError
from jlt_nb.settings import Settings
from jlt_nb.store import Record, RunFolder, Score

LIBRARIES = ("jlt-nb", "torch", "transformers", "tokenizers", "scikit-learn", "numpy", "scipy")

_holders: dict[Path, "Ledger"] = {}


class Ledger:
    """`scores` grows as the run goes, and reaches scores.csv only when it is whole."""

    def __init__(self, settings: Settings, folder: RunFolder | None) -> None:
        self.settings, self.folder = settings, folder
        self.record = (folder and folder.record()) or Record(settings.stored())
        self.scores: list[Score] = []
        self.superseded = False
        self._lock: FileLock | None = None

    def missing(self) -> set[str]:
        return self.settings.measures() - set(self.record.measures)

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

    def begin(self, device: torch.device) -> None:
        """Note that training starts, and on what."""
        record = self.record
        record.status, record.error = "partial", None
        record.versions = {"python": platform.python_version()}
        for library in LIBRARIES:
            with suppress(metadata.PackageNotFoundError):
                record.versions[library] = metadata.version(library)
        record.hardware = {
            "system": f"{platform.system()} {platform.machine()}",
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
            "cpus": os.cpu_count(),
            "threads": torch.get_num_threads(),
        }
        self.write()

    def write(self) -> None:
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
        record.settings, record.status, record.error = stored, "finished", None
        record.trained = len(record.data["tasks"])
        record.measures = sorted(settings.measures() | set(record.measures))
        self.write()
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
                self.write()
        self.close()
