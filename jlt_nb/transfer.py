"""Transfer metrics: pure functions of a matrix a[trained, tested].

It has a column for each task, and a row for the scores after each task. One more row, at the top,
is the pretrained model's: row 0 of a stored matrix. Results are in the matrix's unit. A metric is
NaN when it is undefined, or when a cell that it needs is NaN (not measured).
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jlt_nb.errors import UserError


def bwt(matrix: ArrayLike) -> float:
    """Backward transfer: the mean over i < T of a[T, i] - a[i, i]. Forgetting is negative.

    Args:
        matrix: Scores a[trained, tested], with a row for each task and perhaps the pretrained
            model's on top.

    Returns:
        A number in the matrix's unit, or NaN if it is undefined.
    """
    a = _square(matrix)
    return _mean(a[-1, :-1] - a.diagonal()[:-1])


def fwt(matrix: ArrayLike) -> float:
    """The paper's FWT: a task's score just after it is learnt, minus its score just before.

    That is the mean over i > 1 of a[i, i] - a[i - 1, i].

    Args:
        matrix: Scores a[trained, tested], with a row for each task and perhaps the pretrained
            model's on top.

    Returns:
        A number in the matrix's unit, or NaN if it is undefined.
    """
    a = _square(matrix)
    return _mean(a.diagonal()[1:] - a.diagonal(1))


def gem_fwt(matrix: ArrayLike, untrained: ArrayLike | None = None) -> float:
    """GEM's FWT: a task's score just before it is learnt, minus the pretrained model's score.

    That is the mean over i > 1 of a[i - 1, i] - untrained[i].

    Args:
        matrix: Scores a[trained, tested], with a row for each task and perhaps the pretrained
            model's on top.
        untrained: The pretrained model's score on each task. By default, the matrix's row 0.

    Returns:
        A number in the matrix's unit, or NaN if it is undefined.
    """
    a = _square(matrix)
    all_rows = _as_array(matrix)
    if untrained is None and len(all_rows) > len(a):
        untrained = all_rows[0]
    baseline = np.asarray(untrained, dtype=float)
    if baseline.shape != (len(a),):
        raise UserError(f"`untrained` needs one score for each of the {len(a)} tasks.")
    return _mean(a.diagonal(1) - baseline[1:])


def average_accuracy(matrix: ArrayLike, t: int | None = None) -> float:
    """A_t, the mean of a[t, 1..t].

    Args:
        matrix: Scores a[trained, tested], with a row for each task and perhaps the pretrained
            model's on top.
        t: The number of tasks learnt. By default all, which gives A_T.

    Returns:
        A number in the matrix's unit, or NaN if it is undefined.
    """
    a = _square(matrix)
    if t is None:
        t = len(a)
    if not 1 <= t <= len(a):
        raise UserError(f"t counts tasks from 1 to {len(a)}; got {t}.")
    return _mean(a[t - 1, :t])


def average_incremental_accuracy(matrix: ArrayLike) -> float:
    """The mean of A_1 .. A_T.

    Args:
        matrix: Scores a[trained, tested], with a row for each task and perhaps the pretrained
            model's on top.

    Returns:
        A number in the matrix's unit, or NaN if it is undefined.
    """
    a = _square(matrix)
    return _mean(np.array([average_accuracy(a, t + 1) for t in range(len(a))]))


def _square(matrix: ArrayLike) -> NDArray[np.float64]:
    """The matrix without the pretrained model's row."""
    a = _as_array(matrix)
    return a[-a.shape[1] :]


def _with_every_row(pivot: Any) -> Any:
    """Add rows of NaN for the task numbers that a DataFrame of scores lacks.

    Part-way through a run it has only the first rows, and Joint's has only the first and the last.
    """
    is_numbered = pivot.columns.dtype.kind == pivot.index.dtype.kind == "i"
    if not is_numbered or 0 in pivot.columns:
        return pivot
    tasks = max([0, *pivot.columns, *pivot.index])
    return pivot.reindex(index=range(tasks + 1), columns=range(1, tasks + 1))


def _as_array(matrix: Any) -> NDArray[np.float64]:
    names = [axis.name for axis in getattr(matrix, "axes", ())]
    if names == ["trained", "tested"]:
        matrix = _with_every_row(matrix)
    elif names == ["tested", "trained"]:
        matrix = _with_every_row(matrix.T)
    a = np.asarray(matrix, dtype=float)
    if a.ndim != 2 or a.shape[0] - a.shape[1] not in (0, 1) or not a.size:
        raise UserError(
            "Expected a square matrix a[trained, tested], or one with the pretrained model's row "
            f"on top; got shape {a.shape}."
        )
    return a


def _mean(values: NDArray[np.float64]) -> float:
    if not values.size:
        return float("nan")
    return float(values.mean())
