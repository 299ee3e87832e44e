"""A study's unfinished runs, and executing one of them as a notebook."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from jlt_nb.data import stream_for
from jlt_nb.data.stream import Stream
from jlt_nb.errors import UserError
from jlt_nb.identity import folder_for
from jlt_nb.notebooks import Kernels, available
from jlt_nb.settings import DATA_SETTINGS, Settings
from jlt_nb.store import Record, RunFolder
from jlt_nb.study import Study, run_status

UNFINISHED = "run.unfinished.ipynb"


@dataclass(frozen=True)
class Job:
    settings: Settings
    results: Path
    folder: RunFolder
    tasks: int

    def is_done(self) -> bool:
        if self.settings.keep_model and not self.folder.has_final_model():
            return False
        finished = run_status(self.settings, self.folder.record()) == "finished"
        return finished and not (self.folder.path / UNFINISHED).exists()

    def execute(self, kernels: Kernels, env: dict[str, str]) -> bool:
        """Execute the run notebook. Returns False, having done nothing, if another process is."""
        path = self.folder.path
        try:
            path.mkdir(parents=True, exist_ok=True)
            with FileLock(path / ".notebook.lock", timeout=0):
                if not self.is_done():
                    parameters = self.settings.stored() | {"results": str(self.results)}
                    kernels.execute(available()["run"], path / UNFINISHED, parameters, env)
                    (path / UNFINISHED).replace(path / "run.ipynb")
        except Timeout:
            return False
        except OSError as error:
            raise UserError(f"Cannot write to {path}: {error.strerror}.") from None
        except UserError as error:
            if not kernels.stopped:
                record_failure(self.folder, self.settings, str(error))
            raise
        return True


def plan(study: Study) -> tuple[list[Job], list[tuple[Settings, str]]]:
    """The jobs still to do, and the runs that cannot start, each with its cause.

    This reads the data, because a run's folder depends on it.
    """
    jobs, failures = [], []
    streams: dict[str, Stream | UserError] = {}
    for settings, matched in study.stored():
        unread = RunFolder.find(study.results, settings.name(), settings.identity())
        key = json.dumps([getattr(settings, name) for name in DATA_SETTINGS])
        try:
            if key not in streams:
                try:
                    streams[key] = stream_for(settings)
                except UserError as error:
                    streams[key] = error
            if isinstance(stream := streams[key], UserError):
                raise stream
            folder = folder_for(study.results, settings, stream, _method_code(settings))
            job = Job(settings, study.results, folder, len(stream.tasks))
            if not job.is_done():
                jobs.append(job)
            elif (matched is None or matched.folder != folder) and (record := folder.record()):
                # The data was moved, or changed back. Make this the run that the settings match.
                record.settings |= settings.training()
                folder.write_record(record)
        except UserError as error:
            record_failure(unread, settings, str(error))
            failures.append((settings, str(error)))
        else:
            shutil.rmtree(unread.path, ignore_errors=True)  # it held only an earlier cause
    return jobs, failures


def record_failure(folder: RunFolder, settings: Settings, cause: str) -> None:
    """Leave the cause in run.json, unless a live run owns that file or the disk is what failed."""
    with suppress(UserError, OSError):
        folder.path.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.path / ".lock", timeout=0):
            record = folder.record() or Record(settings.stored())
            if run_status(settings, record) != "finished":
                record.status, record.error = "failed", cause
                folder.write_record(record)


def _method_code(settings: Settings) -> str | None:
    if ":" not in settings.method:
        return None
    from jlt_nb.methods.registry import fingerprint, method_class  # imports torch

    return fingerprint(method_class(settings.method))
