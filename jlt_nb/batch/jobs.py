"""A study's unfinished runs, and executing one of them as a notebook."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jlt_nb.batch.kernels import Kernels
from jlt_nb.config import hub
from jlt_nb.config.settings import Settings
from jlt_nb.config.yaml_values import as_yaml
from jlt_nb.data import stream_for
from jlt_nb.data.stream import Stream
from jlt_nb.errors import UserError
from jlt_nb.notebooks import IN_BATCH, available
from jlt_nb.results.adoption import adopt, record_failure
from jlt_nb.results.assessment import ResultsFolder
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.locks import Busy, locked
from jlt_nb.results.matching import Wanted, folder_for_cause, located
from jlt_nb.results.study import Study
from jlt_nb.results.writing import rename
from jlt_nb.run.components import Components

UNFINISHED = "run.unfinished.ipynb"
UNSTEADY = (
    "The notebook stored another run than the one that was planned. Either a file changed in "
    "between, or your code reaches a value that differs at each import, such as an unseeded one."
)


@dataclass(frozen=True)
class Job:
    wanted: Wanted
    results: Path
    folder: RunFolder
    tasks: int

    @property
    def settings(self) -> Settings:
        return self.wanted.settings

    def is_done(self) -> bool:
        run = located(ResultsFolder(self.results, only=[self.folder]), self.wanted)
        return not run.missing(self.settings) and not (self.folder.path / UNFINISHED).exists()

    def execute(self, kernels: Kernels, environment: dict[str, str]) -> bool:
        """Execute the run notebook. Returns False, having done nothing, if another process is."""
        try:
            with locked(self.folder.path / ".notebook.lock"):
                if not self.is_done():
                    self._execute_notebook(kernels, environment)
        except Busy:
            return False
        except OSError as error:
            raise UserError(f"Cannot write to {self.folder.path}: {error.strerror}.") from None
        except UserError as error:
            record = self.folder.latest_record()
            if record and (record.error or "").startswith(str(error)):
                raise UserError(record.error) from None  # the run has added the user's line
            if not kernels.stopped:
                record_failure(self.folder, self.settings, str(error))
            raise
        return True

    def _execute_notebook(self, kernels: Kernels, environment: dict[str, str]) -> None:
        output = self.folder.path / UNFINISHED
        parameters = injectable(self.settings) | {"results": str(self.results)}
        kernels.execute(available()["run"], output, parameters, environment | {IN_BATCH: "1"})
        rename(output, output.with_name("run.ipynb"))
        if not self.is_done():
            raise UserError(UNSTEADY)


class _Streams:
    """Reads each of a study's streams once."""

    def __init__(self) -> None:
        self.notes: dict[str, None] = {}  # on how the files were read
        self._read: dict[str, Stream | UserError] = {}

    def of(self, settings: Settings) -> Stream:
        key = json.dumps(
            [getattr(settings, name) for name in ("scenario", *Settings.marked("data"))]
        )
        if key not in self._read:
            try:
                self._read[key] = stream_for(settings)
            except UserError as error:
                self._read[key] = error
        stream = self._read[key]
        if isinstance(stream, UserError):
            raise stream
        self.notes |= dict.fromkeys(f"{settings.dataset}: {note}" for note in stream.notes)
        return stream


def plan(study: Study) -> tuple[list[Job], list[tuple[str, str]]]:
    """The jobs still to do, and the names of the runs that cannot start, each with its cause.

    This reads the data, because a run's folder depends on it.
    """
    jobs = []
    failures = []
    streams = _Streams()
    results = ResultsFolder(study.results)
    for name, settings in zip(study.names(), study.runs, strict=True):
        cause_folder = folder_for_cause(results, settings)
        try:
            stream = streams.of(settings)
            components = Components.of(settings)
            wanted = Wanted.of(components.settings, stream, components.versioned(study.results))
        except UserError as error:
            record_failure(cause_folder, settings, str(error))
            failures.append((name, str(error)))
            continue
        shutil.rmtree(cause_folder.path, ignore_errors=True)  # it held only an earlier cause
        run = located(results, wanted)
        if run.missing(wanted.settings) or (run.folder.path / UNFINISHED).exists():
            jobs.append(Job(wanted, study.results, run.folder, len(stream.tasks)))
        else:
            adopt(results, run, wanted)
    for note in streams.notes:
        print(note)
    return jobs, failures


def download_models(settings: Settings) -> None:
    """Fetch all that a run loads from the Hub, so that it then needs no network."""
    hub.folder_of(settings.backbone, hub.commit(settings.backbone, settings.revision))
    for name in settings.checkpoints or ():
        hub.folder_of(name, hub.commit(name, None))


def injectable(settings: Settings) -> dict[str, Any]:
    """Plain values that give these settings back. Options that JSON would alter go as text."""
    values = settings.stored()
    if repr(values["method_options"]) != repr(settings.method_options):
        values["method_options"] = as_yaml(settings.method_options)
    return values
