"""Stored scores as a table."""

import json
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.results.assessment import ResultsFolder
from jlt_nb.results.record import warnings_of
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.scores import LAYER_SCORE, LAYERS, Score

if TYPE_CHECKING:
    import pandas as pd


def load_results(results: str | Path) -> "pd.DataFrame":
    """Every score that may be used in a results folder. It warns of stale and damaged runs.

    Args:
        results: The folder that holds the runs' folders, or one run's.

    Returns:
        A row for each cell of each matrix: the run's name and training settings, then `level`,
        `variant`, `score`, `trained`, `tested` and `value`, which is in percent unless `score` is
        "value".
    """
    return scores_table(_with_scores(results))


def load_layers(results: str | Path) -> "pd.DataFrame":
    """The scores of the runs that were measured with `layers`.

    Args:
        results: The folder that holds the runs' folders, or one run's.

    Returns:
        The columns of `load_results`, and `layer`, which counts from 1.
    """
    table = layers_table(_with_scores(results))
    if table.empty:
        raise UserError(f"No run in {results} was measured by layer. Run one with `layers: all`.")
    return table


def load_predictions(results: str | Path) -> "pd.DataFrame":
    """What each run's classifier answered. It warns of the runs that have no predictions.

    Args:
        results: The folder that holds the runs' folders, or one run's.

    Returns:
        A row for each `run`, checkpoint and test row. `trained` is the number of tasks learnt,
        `tested` the row's task from 1, and `row` its place in that task from 0. `label` and
        `predicted` are class names, and `predicted` is missing where the answer was no class.
        Then comes `correct`. `load_stream(...).test_rows()` has the texts to merge with.
    """
    import pandas as pd

    tables = {}
    lacking = []
    for run in _with_scores(results):
        try:
            tables[run.folder.name] = run.predictions()
        except UserError as error:
            lacking.append(str(error))
    if not tables:
        raise UserError("\n".join(lacking) or f"There is no finished run in {results}.")
    _warn(lacking)
    return pd.concat(tables, names=["run"]).reset_index("run").reset_index(drop=True)


def _with_scores(results: str | Path) -> list[StoredRun]:
    if not Path(results).is_dir():
        raise UserError(f"There is no results folder {results}. `jlt-nb run STUDY.yaml` makes one.")
    runs = [run for run in stored_runs(results) if run.record.measures]
    _warn(warnings_of((run.folder.name, run.record) for run in runs))
    return runs


def stored_runs(results: str | Path) -> list[StoredRun]:
    """Every run of a results folder, oldest first. It warns of those that are left out."""
    path = Path(results)
    if (path / "run.json").is_file():  # one run, which is judged beside the others
        runs = ResultsFolder(path.resolve().parent).runs()
        runs = [run for run in runs if run.folder.name == path.resolve().name]
    else:
        runs = ResultsFolder(path).runs()
    warn_of(run for run in runs if run.verdict)
    return runs


def described(run: StoredRun) -> str:
    return f"{run.status:9}{run.folder.path}: {run.error}"


def warn_of(left_out: Iterable[StoredRun]) -> None:
    lines = [f"{run.status:9}{run.folder.name}: {run.error}" for run in left_out]
    if lines:
        _warn(["Left out of the results:", *lines])


def _warn(lines: list[str]) -> None:
    """A notebook stores the warning, so it names no path: neither a folder's nor the caller's."""
    if lines:
        warnings.warn_explicit("\n".join(lines), UserWarning, "jlt-nb", 0)


def by_layer(scores: "pd.DataFrame") -> "pd.DataFrame":
    """Rows of the level `layers`, with the level, variant and score that they are of."""
    names = (scores["variant"] + "/" + scores["score"]).astype(str)
    columns = names.str.extract(LAYER_SCORE).astype({"layer": int})
    table = scores.assign(**columns)
    return table.drop_duplicates(ignore_index=True)  # a layer may be stored alone and under `all`


def layers_table(runs: Iterable[StoredRun]) -> "pd.DataFrame":
    return by_layer(scores_table(runs, layers=True))


def scores_table(runs: Iterable[StoredRun], layers: bool = False) -> "pd.DataFrame":
    """The scores of these runs as one long table, beside their training settings."""
    import pandas as pd

    run_columns = ["run", "kind", "data_hash", "n_tasks", *Settings.of().training()]
    runs = [run for run in runs if run.record.measures]
    if not runs:
        return pd.DataFrame(columns=[*run_columns, *Score._fields])
    # Where some runs leave a setting at None, the others' whole numbers stay whole.
    table = pd.DataFrame(map(_run_values, runs), dtype=object)[run_columns]
    for name, column in table.items():
        if column.notna().all():
            table[name] = column.infer_objects()
    scores_by_run = [
        [score for score in run.scores() if (score.level == LAYERS) == layers] for run in runs
    ]
    repeated = table.loc[table.index.repeat(list(map(len, scores_by_run)))].reset_index(drop=True)
    all_scores = [score for scores in scores_by_run for score in scores]
    return repeated.join(pd.DataFrame(all_scores, columns=Score._fields))


def _run_values(run: StoredRun) -> dict[str, Any]:
    values = {
        "run": run.folder.name,
        "kind": run.record.model["kind"],
        "data_hash": run.record.data["hash"],
        "n_tasks": len(run.record.data["tasks"]),
    }
    for key, value in run.training().items():
        if isinstance(value, dict | list):
            value = json.dumps(value, sort_keys=True)
        values[key] = value
    return values
