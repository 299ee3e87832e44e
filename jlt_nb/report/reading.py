"""Reading a study's stored runs, or those of a results folder."""

import os
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.notebooks import reused
from jlt_nb.report.labels import listed
from jlt_nb.report.notes import Unusable
from jlt_nb.report.results import Results
from jlt_nb.results.assessment import LEFT_OUT
from jlt_nb.results.folder import StoredRun
from jlt_nb.results.matching import missing
from jlt_nb.results.reading import stored_runs, warn_of
from jlt_nb.results.study import load_study


def read_results(
    study: str | None,
    results: str | None = None,
    figures: str | None = None,
    overrides: dict[str, Any] | None = None,
) -> Results:
    """Read stored runs for reporting.

    Args:
        study: A study file, or None for every run in `results`.
        results: A folder in place of the study's.
        figures: Where exports go, in place of the study's.
        overrides: The settings that `jlt-nb run` was given.

    Returns:
        The runs. Its `table` has a row for each run and measure, and `scores` one for each cell.
    """
    for name, path in (("study", study), ("results", results), ("figures", figures)):
        if not isinstance(path, str | os.PathLike | None):
            raise reused(name, path)
    if (results or not study) and not (results and Path(results).expanduser().is_dir()):
        there = listed(path.as_posix() for path in Path().glob("results/*"))
        raise UserError(f"There is no results folder {results}. Choose from: {there}.")
    if study is None:
        folder = Path(str(results)).expanduser()
        found = stored_runs(folder)
        left_out = [run for run in found if run.record.status in LEFT_OUT]
        current = [run.training() for run in found if run.record.status == "finished"]
        return Results(
            [run for run in found if run.record.measures],
            Path(figures or f"figures/{folder.name}"),
            [],
            left_out=left_out,
            unusable=[
                Unusable(run.record.status, run.folder.path.name, run.record.settings)
                for run in left_out
                if run.record.status != "twin"
                and not (run.record.settings and run.training() in current)
            ],
        )
    folders = {key: path for key, path in (("results", results), ("figures", figures)) if path}
    changes = (overrides or {}) | folders
    loaded = load_study(study, **changes)
    matched, left_out = loaded.survey()
    warn_of(left_out)
    stored = list(zip(loaded.runs, matched, strict=True))
    runs = list({run.folder: run for _, run in stored if run and run.record.measures}.values())
    lacking = [(s, run) for s, run in stored if not run or missing(s, run) - {"keep_model"}]
    named = zip(matched, loaded.titles, strict=True)
    return Results(
        runs,
        loaded.figures,
        [settings for settings, _ in lacking],
        loaded.exhibits or {},
        {run.folder.name: title for run, title in named if run and title},
        style=loaded.style,
        left_out=left_out,
        unusable=_unusable(lacking, left_out),
    )


def results_folders(root: str) -> list[str]:
    """The folders that hold runs: `root`, those below it, and those that ./params names."""
    path = Path(root).expanduser()
    folders = [path, *sorted(own for own in path.glob("*/") if not (own / "run.json").exists())]
    for file in sorted(Path().glob("params/*.yaml")) if root == "results" else ():
        with suppress(UserError):
            folders.append(load_study(file).results)
    found = [f.as_posix() for f in folders if f.name != "replaced" and any(f.glob("*/scores.csv"))]
    if not found:
        raise UserError(f"There is no finished run in {root} or below it. `make demo` makes four.")
    return list(dict.fromkeys(found))


def _unusable(
    lacking: list[tuple[Settings, StoredRun | None]], left_out: list[StoredRun]
) -> list[Unusable]:
    """The entries whose run is stale or damaged.

    A folder with no readable settings is known only by its name, which several entries may share.
    """
    unread = Counter(f.path.name.rpartition("_")[0] for f, own in left_out if not own.settings)
    unmatched = Counter(settings.name() for settings, run in lacking if not run)
    found = []
    for settings, run in lacking:
        name = settings.name()
        if run and run.record.status in LEFT_OUT:
            found.append(Unusable(run.record.status, name, settings.stored()))
        elif not run and unread[name]:
            status = "damaged" if unmatched[name] <= unread[name] else "damaged or unfinished"
            found.append(Unusable(status, name, settings.stored()))
    return found
