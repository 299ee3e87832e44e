"""From long tables of scores to matrices, and from matrices to transfer metrics."""

from typing import Any

import numpy as np
import pandas as pd

from jlt_nb import transfer
from jlt_nb.errors import UserError

MEASURE = ["level", "variant", "score"]
METRICS = ["A_T", "avg_incremental", "BWT", "FWT", "GEM_FWT"]
SCORE = ["trained", "tested", "value"]


def matrix(scores: Any, tasks: int) -> np.ndarray:
    """One measure of one run as a matrix.

    Args:
        scores: Its rows of `load_results`.
        tasks: How many the run has.

    Returns:
        a[trained, tested], with NaN where not measured. Row 0 is the pretrained model.
    """
    values = np.full((tasks + 1, tasks), np.nan)
    rows = np.asarray(scores["trained"], int)
    columns = np.asarray(scores["tested"], int) - 1
    values[rows, columns] = scores["value"]
    return values


def check_belong(runs: pd.DataFrame, results: pd.DataFrame) -> None:
    """Raise if any of `runs` is not among `results`, as when a notebook has read another study."""
    if not set(runs["run"]) <= set(results["run"].unique()):
        raise UserError(
            "These rows are not from the results that were last read. "
            "Run the cell that selects them again."
        )


def matrices_of(scores: pd.DataFrame, runs: pd.DataFrame) -> list[np.ndarray]:
    """The matrix behind each row of `runs`, from the table of all `scores`."""
    scores = scores.loc[scores["run"].isin(runs["run"]), ["run", *MEASURE, *SCORE]]
    check_belong(runs, scores)
    positions = scores.groupby(["run", *MEASURE]).indices
    records = scores[SCORE].to_records()
    return [
        matrix(records[positions[run, level, variant, score]], tasks)
        for run, level, variant, score, tasks in runs[["run", *MEASURE, "n_tasks"]].to_numpy()
    ]


def metrics_of(scores: Any, tasks: int) -> dict[str, float]:
    """Each of `METRICS`, for one measure of one run."""
    with_pretrained = matrix(scores, tasks)
    after_tasks = with_pretrained[1:]
    return {
        "A_T": transfer.average_accuracy(after_tasks),
        "avg_incremental": transfer.average_incremental_accuracy(after_tasks),
        "BWT": transfer.bwt(after_tasks),
        "FWT": transfer.fwt(after_tasks),
        "GEM_FWT": transfer.gem_fwt(after_tasks, with_pretrained[0]),
    }


def accuracy_curves(scores: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """The mean accuracy on the tasks so far, after each task.

    Args:
        scores: The table of all scores, `stored.scores`.
        runs: Rows of `stored.table`, one for each run.

    Returns:
        Those rows, repeated with `learnt`, in tasks, and `accuracy`, in percent.
    """
    points = []
    for run, values in zip(runs["run"], matrices_of(scores, runs), strict=True):
        for learnt in range(1, len(values)):
            points.append((run, learnt, transfer.average_accuracy(values, learnt)))
    curves = pd.DataFrame(points, columns=["run", "learnt", "accuracy"])
    return runs.merge(curves.dropna())


def transfer_table(scores: pd.DataFrame) -> pd.DataFrame:
    """One row for each run and measure in `load_results`' table, with its transfer metrics."""
    records = scores[SCORE].to_records()  # far quicker to slice than a frame
    tasks = scores["n_tasks"].to_numpy()
    groups: list[Any] = list(scores.groupby(["run", *MEASURE], sort=False).indices.values())
    metrics = [metrics_of(records[rows], int(tasks[rows[0]])) for rows in groups]
    first_rows = scores.drop(columns=SCORE).iloc[[rows[0] for rows in groups]]
    return first_rows.reset_index(drop=True).join(
        pd.DataFrame(metrics, columns=METRICS, dtype=float)
    )
