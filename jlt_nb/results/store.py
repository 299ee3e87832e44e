"""Keeping a run's record while it trains. This store has no folder, and writes nothing."""

import os
import platform
from contextlib import suppress
from importlib import metadata
from typing import Any

from jlt_nb.config.settings import Settings
from jlt_nb.results import revisions
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.progress import Progress
from jlt_nb.results.record import FORMAT, Record, now
from jlt_nb.results.stored_run import StoredRun

LIBRARIES = ("jlt-nb", "torch", "transformers", "tokenizers", "scikit-learn", "numpy", "scipy")
# A user's code may warn at every step, each time with another number.
MOST_WARNINGS = 20
LONGEST_WARNING = 400


class Store:
    """A run calls `open`, `begin`, `save` after each task, and at last `commit` or `fail`."""

    stored: StoredRun | None = None  # what may be used of an earlier run with these settings
    work: RunFolder | None = None  # where the training's checkpoints and snapshots go
    is_superseded = False  # a newer Run in this process has taken its folder

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.record = Record(settings.stored())

    def open(self) -> None:
        """Look again at what is stored. Unless the run is finished, take its lock."""

    def is_finished(self) -> bool:
        return self.record.status == "finished"

    def keeps_model(self) -> bool:
        return self.settings.keep_model

    def start_over(self) -> None:
        """Forget any training that was under way."""
        record = self.record
        record.trained = 0
        record.trained_in = FORMAT
        record.began = now()
        record.method = []
        record.warnings = []
        record.seconds = {}
        record.code = {}
        record.faults = {}

    def begin(self, progress: Progress, facts: dict[str, Any], machine: dict[str, Any]) -> None:
        """Note that training starts or resumes. `facts` has data, model and declared."""
        record = self.record
        record.status = "partial"
        record.error = None
        record.settings = self.settings.stored()
        record.data = facts["data"]
        record.model = facts["model"] | {"kept": False}
        record.declared = facts["declared"]
        record.revisions = revisions.current(self.settings)
        record.versions = _library_versions()
        record.trained = max(progress.trained, 0)
        system = f"{platform.system()} {platform.machine()}"
        record.go_on_with({"system": system, "cpus": os.cpu_count(), **machine})
        self.save(progress)

    def save(self, progress: Progress) -> None:
        self.record.trained = max(progress.trained, 0)
        self.record.method = progress.reports[: self.record.trained]

    def commit(self, progress: Progress) -> None:
        """Store a training that is whole."""
        record = self.record
        record.status = "finished"
        record.trained = progress.trained
        record.method = progress.reports
        record.measures = sorted(map(str, self.settings.asked()))
        record.model = record.model | {"kept": self.keeps_model()}
        progress.scores.sort()

    def fail(self, error: BaseException) -> None:
        """Leave the cause with the run, and give up its lock."""

    def close(self) -> None:
        """Give up the run's lock. An unfinished run is then partial."""

    def add_warning(self, message: str) -> None:
        message = " ".join(message.split())[:LONGEST_WARNING]
        if message not in self.record.warnings and len(self.record.warnings) < MOST_WARNINGS:
            self.record.warnings.append(message)

    def add_seconds(self, stage: str, seconds: float) -> None:
        self.record.seconds[stage] = round(self.record.seconds.get(stage, 0) + seconds, 2)


def _library_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions
