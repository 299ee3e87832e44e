"""The runs that a study asks for and an exhibit cannot show."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from jlt_nb.config.naming import told_apart
from jlt_nb.config.settings import Settings
from jlt_nb.report.labels import in_prose
from jlt_nb.results.stored_run import StoredRun


class MissingRun(NamedTuple):
    status: str  # unfinished, stale or damaged
    name: str
    settings: dict[str, Any]  # empty if they cannot be read

    def may_be(self, key: str, values: list[str]) -> bool:
        return not self.settings or self.settings[key] in values


def missing_from_study(
    incomplete: list[tuple[Settings, StoredRun | None]], left_out: Sequence[StoredRun]
) -> list[MissingRun]:
    """Say of each incomplete entry of a study whether it is unfinished, stale or damaged.

    A folder whose settings cannot be read is known only by its name, which entries may share.
    """
    unreadable = Counter(
        run.folder.name.rpartition("_")[0] for run in left_out if not run.record.settings
    )
    without_folder = Counter(settings.name() for settings, run in incomplete if not run)
    missing = []
    for settings, run in incomplete:
        name = settings.name()
        if run and run.verdict:
            status: str = run.verdict
        elif run or not unreadable[name]:
            status = "unfinished"
        elif without_folder[name] <= unreadable[name]:
            status = "damaged"
        else:
            status = "damaged or unfinished"
        missing.append(MissingRun(status, name, settings.stored()))
    return missing


def missing_from_folder(runs: Sequence[StoredRun]) -> list[MissingRun]:
    """The stale and damaged runs of a folder that no finished run has replaced."""
    finished = [run.training() for run in runs if run.status == "finished"]
    missing = []
    for run in runs:
        record = run.record
        if run.verdict in (None, "twin"):
            continue
        if not record.settings or run.training() not in finished:
            missing.append(MissingRun(run.status, run.folder.name, record.settings))
    return missing


def missing_phrases(runs: Sequence[MissingRun]) -> list[str]:
    names = told_apart([(run.name, {"method_options": {}} | run.settings) for run in runs])
    by_status = defaultdict(list)
    for run, name in zip(runs, names, strict=True):
        by_status[run.status].append(name)
    return [f"{status} runs {in_prose(names, most=3)}" for status, names in by_status.items()]


def left_out_note(left_out: Sequence[StoredRun]) -> str:
    """The folders that are left out, and why. Empty if there are none."""
    if not left_out:
        return ""
    folders = [f"{run.folder.name} ({run.status}: {run.error})" for run in left_out]
    return f"Left out: {in_prose(folders, most=20)}."
