"""A study's unfinished runs, and executing one of them as a notebook."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from jlt_nb.batch.kernels import Kernels
from jlt_nb.data import stream_for
from jlt_nb.data.stream import Stream
from jlt_nb.errors import UserError
from jlt_nb.identity import folder_for
from jlt_nb.notebooks import available
from jlt_nb.run import ledger
from jlt_nb.settings import Settings
from jlt_nb.store import RunFolder
from jlt_nb.study import Study

UNFINISHED = "run.unfinished.ipynb"


@dataclass(frozen=True)
class Job:
    settings: Settings
    results: Path
    folder: RunFolder
    tasks: int

    def is_done(self) -> bool:
        finished = not ledger.Ledger(self.settings, self.folder).missing()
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
                ledger.record_failure(self.folder, self.settings, str(error))
            raise
        return True


def plan(study: Study) -> tuple[list[Job], list[tuple[str, str]]]:
    """The jobs still to do, and the names of the runs that cannot start, each with its cause.

    This reads the data, because a run's folder depends on it.
    """
    jobs, failures = [], []
    streams: dict[str, Stream | UserError] = {}
    for name, (settings, matched) in zip(study.names(), study.stored(), strict=True):
        unread = folder_for(study.results, settings, None)
        key = json.dumps([getattr(settings, field) for field in Settings.marked("data")])
        try:
            if key not in streams:
                try:
                    streams[key] = stream_for(settings)
                except UserError as error:
                    streams[key] = error
            if isinstance(stream := streams[key], UserError):
                raise stream
            folder = folder_for(study.results, settings, stream)
            job = Job(settings, study.results, folder, len(stream.tasks))
            if not job.is_done():
                jobs.append(job)
            elif matched is None or matched.folder != folder:
                ledger.adopt(folder, settings)
        except UserError as error:
            ledger.record_failure(unread, settings, str(error))
            failures.append((name, str(error)))
        else:
            shutil.rmtree(unread.path, ignore_errors=True)  # it held only an earlier cause
    return jobs, failures
