"""How far a task's features have moved since the task was learnt."""

import numpy as np

from jlt_nb.scores import Features

LEAST_ROWS = 10  # with fewer, the estimate is mostly noise


def drift(then: Features, now: Features) -> list[float]:
    """For each task so far, 1 − linear CKA of its test features then and now: from 0 to 1."""
    pairs = zip(then.by_task(), now.by_task(), strict=False)
    return [1 - linear_cka(before.values, after.values) for before, after in pairs]


def linear_cka(x: np.ndarray, y: np.ndarray) -> float:
    """The similarity of two sets of features for the same rows (Kornblith et al. 2019).

    A rotation, a shift or a uniform scaling leaves it at 1. This is the debiased form, so unrelated
    features give about 0 however few the rows. It is NaN for too few rows, or if just one set is
    constant.
    """
    if len(x) < LEAST_ROWS:
        return np.nan
    if np.array_equal(x, y):
        return 1.0
    x = x - x.mean(axis=0, dtype=np.float64)
    y = y - y.mean(axis=0, dtype=np.float64)
    scale = _hsic(x, x) * _hsic(y, y)
    if scale <= 0:
        return np.nan
    return float(np.clip(_hsic(x, y) / np.sqrt(scale), 0, 1))


def _hsic(x: np.ndarray, y: np.ndarray) -> float:
    """The unbiased HSIC of Song et al. (2012) for centred features, times n (n − 3)."""
    n = len(x)
    x_norms = np.square(x).sum(axis=1)
    y_norms = np.square(y).sum(axis=1)
    return (
        np.square(x.T @ y).sum()
        - n / (n - 2) * x_norms @ y_norms
        + x_norms.sum() * y_norms.sum() / ((n - 1) * (n - 2))
    )
