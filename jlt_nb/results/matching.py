"""Which stored run some settings mean, and how far it is."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from jlt_nb.config import hub
from jlt_nb.config.settings import Settings
from jlt_nb.data.stream import Stream
from jlt_nb.errors import UserError
from jlt_nb.results import revisions
from jlt_nb.results.assessment import ResultsFolder
from jlt_nb.results.facts import data_files_hash
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.identity import Contents, identity, run_identity
from jlt_nb.results.record import Record
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.usercode.reads import is_definition
from jlt_nb.usercode.version import UserCode


class Survey(NamedTuple):
    runs: list[StoredRun | None]  # one for each of a study's runs
    left_out: list[StoredRun]


class Wanted(NamedTuple):
    """A run as the process that would train it knows it."""

    settings: Settings
    contents: Contents
    data_files: str | None
    code: dict[str, UserCode]  # by part: `method`, or a measure's key

    @classmethod
    def of(cls, settings: Settings, stream: Stream, code: dict[str, UserCode]) -> "Wanted":
        for piece in code.values():
            piece.check_loaded_is_current()
        backbone = hub.fingerprint(settings.backbone)
        commit = hub.commit(settings.backbone, settings.revision)
        checkpoints = [
            hub.commit(name, None) or hub.fingerprint(name) for name in settings.checkpoints or ()
        ]
        contents = Contents(stream.digest(), backbone, commit, checkpoints)
        return cls(settings, contents, data_files_hash(settings.dataset, Path.cwd()), code)

    def identity(self) -> str:
        return run_identity(self.settings, self.contents, revisions.current(self.settings))

    def versions(self) -> dict[str, str]:
        return {part: piece.version for part, piece in self.code.items()}


def survey(results: ResultsFolder, study_runs: Sequence[Settings]) -> Survey:
    """The stored run for each of these settings, matched by names: no model is read."""
    all_runs = results.runs()
    twins = {run.folder for run in all_runs if run.verdict == "twin"}
    by_settings = defaultdict(list)
    declarations = {}
    for run in results.under_each_alias():
        if run.folder not in twins:
            by_settings[json.dumps(run.training(), sort_keys=True)].append(run)
        if run.record.declaration:
            declarations[run.record.settings["method"]] = run.record.declaration
    matched = []
    for settings in study_runs:
        if settings.method in declarations:
            with suppress(UserError):  # which the run has stored as its cause
                settings = settings.completed_by(declarations[settings.method])
        candidates = by_settings[json.dumps(settings.training(), sort_keys=True)]
        newest_first = map(results.assess, reversed(candidates))
        matched.append(max(newest_first, key=_fitness, default=None))
    return Survey(matched, [run for run in all_runs if run.verdict])


def _fitness(run: StoredRun) -> tuple[bool, ...]:
    """A failure, or a damaged copy, says nothing against a result that exists."""
    has_begun = run.is_usable() and bool(run.record.data)
    return bool(run.record.measures), has_begun, run.is_usable(), run.verdict == "damaged"


def located(results: ResultsFolder, wanted: Wanted) -> StoredRun:
    """The folder for a run that is about to be trained or read, with what may be used of it.

    A stale run keeps its folder, so that undoing an edit brings it back.
    """
    candidates = []
    for folder in results.by_identity.get(wanted.identity(), ()):
        run = _as_asked(results.stored[folder], wanted)
        run = results.assess(run, wanted.versions(), salvage=True)
        if run.is_usable() or run.verdict == "damaged":
            candidates.append(run)
    if candidates:
        return max(candidates, key=lambda run: (run.verdict != "damaged", run.completeness()))
    folder = results.unused_folder(f"{wanted.settings.name()}_{wanted.identity()}")
    return StoredRun(folder, Record({}))


def _as_asked(run: StoredRun, wanted: Wanted) -> StoredRun:
    """Code that has moved to another module is known by its version, and not by its old files."""
    asked_names = revisions.users_code(vars(wanted.settings))
    stored_names = revisions.users_code(run.record.settings)
    code = dict(run.record.code)
    for part in asked_names.keys() & stored_names.keys() & code.keys():
        if asked_names[part] != stored_names[part] and code[part].version:
            reads = {
                entry: was for entry, was in code[part].reads.items() if not is_definition(entry)
            }
            code[part] = replace(code[part], reads=reads)
    return replace(run, record=replace(run.record, code=code))


def run_status(settings: Settings, run: StoredRun | None) -> str:
    """`finished`, `partial`, `failed`, `stale`, `damaged` or `pending`, for these settings."""
    if run is None:
        return "pending"
    if not run.missing(settings):
        return "finished"
    status = run.latest_training().status
    return "partial" if status == "finished" else status


def folder_for_cause(results: ResultsFolder, settings: Settings) -> RunFolder:
    """Where the cause goes if a run cannot start, so that its data's hash is not known."""
    return RunFolder(results.path / f"{settings.name()}_{identity(settings)}")
