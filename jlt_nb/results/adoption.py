"""Changing the record of a run that is not being trained."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.results.assessment import ResultsFolder
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.locks import locked
from jlt_nb.results.matching import Wanted
from jlt_nb.results.record import Code, Record, names_in
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.results.writing import INCOMING, recover


def record_failure(folder: RunFolder, settings: Settings, cause: str) -> None:
    """Leave a cause from outside the run, unless a live run owns the folder or the disk failed."""
    with suppress(UserError, OSError), locked(folder.path / ".lock"):
        recover(folder.path)
        work = folder.again if folder.has_scores() else folder
        record = work.record() or Record(settings.stored())
        work.write_record(replace(record, status="failed", error=cause))


def adopt(results: ResultsFolder, run: StoredRun, wanted: Wanted) -> None:
    """Take a finished run for the wanted one, so that readers do too.

    Its data or its code may have moved, or have changed back. A change to its folder that a killed
    process left half done is completed.
    """
    is_known = _is_known_to_readers(results, run, wanted)
    if is_known and not (run.folder.path / INCOMING).exists():
        return
    with suppress(UserError, OSError), locked(run.folder.path / ".lock"):
        recover(run.folder.path)
        record = run.folder.record()
        if record and not is_known:
            record.code |= run.record.code
            note_inputs(record, wanted, results.path)
            record.add_alias(wanted.settings)
            run.folder.write_record(record)


def note_inputs(record: Record, wanted: Wanted, results: Path) -> None:
    """Put into a record where the run is made, and all that its user's code has read so far."""
    record.directory = path_from(results, Path.cwd())
    record.data_files = wanted.data_files
    for part, code in wanted.code.items():
        before = record.code.get(part, Code(code.version, {}))
        record.code[part] = Code(
            code.version, code.reads_since(before.reads), before.former_version
        )


def path_from(results: Path, directory: Path) -> str:
    """It is relative, so that a project may move together with its results."""
    try:
        return Path(os.path.relpath(directory.resolve(), results.resolve())).as_posix()
    except ValueError:  # it is on another drive
        return directory.resolve().as_posix()


def _is_known_to_readers(results: ResultsFolder, run: StoredRun, wanted: Wanted) -> bool:
    """Whether readers, who go by names, take this run for the wanted one."""
    record = results.stored[run.folder].record
    names = names_in(wanted.settings.stored())
    if names not in [alias.names for alias in record.aliases()]:
        return False
    has_inputs = wanted.code or wanted.data_files
    is_here = record.directory == path_from(results.path, Path.cwd())
    if has_inputs and not (is_here and record.data_files == wanted.data_files):
        return False
    if not all(part in record.code and record.code[part].version for part in wanted.code):
        return False
    as_named = StoredRun(run.folder, replace(record, settings=record.settings | names))
    return not results.assess(as_named).missing(wanted.settings)
