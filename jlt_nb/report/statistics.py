"""Correlations, bootstrap intervals, and a test that allows for the shared diagonal."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

MIN_POINTS = 3
# With fewer, a bootstrap interval is far too narrow. A correlation needs twice as many.
MIN_UNITS = 5
RESAMPLES = 2000


def correlation(x: ArrayLike, y: ArrayLike, kind: str = "pearson") -> float:
    """Pearson's or Spearman's coefficient. NaN for under three points or a constant side."""
    pairs = np.array([x, y], dtype=float)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    if pairs.shape[1] < MIN_POINTS or np.ptp(pairs, axis=1).min() < 1e-9:
        return np.nan
    return float(np.corrcoef(stats.rankdata(pairs, axis=1) if kind == "spearman" else pairs)[0, 1])


def interval(
    units: ArrayLike, statistic: Callable[[np.ndarray], float] = np.mean
) -> tuple[float, float, float]:
    """A statistic of the rows of `units`, and its 95% percentile bootstrap interval."""
    units = np.asarray(units, dtype=float)
    estimate = float(statistic(units)) if len(units) else np.nan
    if len(units) < MIN_UNITS * (2 if units.ndim > 1 else 1) or np.isnan(estimate):
        return estimate, np.nan, np.nan
    draws = np.random.default_rng(0).integers(len(units), size=(RESAMPLES, len(units)))
    low, high = np.nanpercentile([statistic(units[rows]) for rows in draws], [2.5, 97.5])
    return estimate, float(low), float(high)


def coupling_test(
    matrices: Sequence[np.ndarray], resamples: int = RESAMPLES
) -> tuple[float, float]:
    """Do BWT and FWT correlate more negatively, across runs, than shared noise makes them?

    Each task has three scores: before it is learnt, just after, and at the end. BWT subtracts the
    middle one and FWT adds it, so pure noise gives a correlation near -0.5. The null takes out
    each stage's mean over all runs, and shuffles the stages within every task. That keeps each
    task's difficulty and the shared score, and breaks any tendency of a run to gain and then lose.
    It assumes that the three stages are equally noisy.

    Returns the null's median correlation, and the one-sided p-value of the observed one.
    """
    stages = [
        np.stack([np.r_[np.nan, a.diagonal(1)], a.diagonal(), np.r_[a[-1, :-1], np.nan]], axis=1)
        for a in matrices
    ]
    if len(stages) < MIN_POINTS:
        return np.nan, np.nan
    run = np.repeat(np.arange(len(stages)), [len(own) for own in stages])
    cells = np.concatenate(stages)
    cells = cells - np.nanmean(cells, axis=0)
    absent = np.isnan(cells)
    later_tasks = np.bincount(run) - 1

    def coefficient(values: np.ndarray) -> float:
        before, after, end = values.T
        bwt, fwt = (np.bincount(run, np.nan_to_num(gap)) for gap in (end - after, after - before))
        return correlation(bwt / later_tasks, fwt / later_tasks)

    # Random keys order the stages. An absent first or last stage stays where it is.
    rng, fixed = np.random.default_rng(0), np.array([-1.0, 0.5, 2.0])
    orders = (np.where(absent, fixed, rng.random(cells.shape)).argsort() for _ in range(resamples))
    null = np.array([coefficient(np.take_along_axis(cells, order, axis=1)) for order in orders])
    observed = coefficient(cells)
    if np.isnan(observed):
        return np.nan, np.nan
    return float(np.nanmedian(null)), (1 + int((null <= observed).sum())) / (1 + resamples)
