"""Correlations, intervals, verdicts, and a test that allows for the shared diagonal."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

MIN_POINTS = 3
# With fewer, a bootstrap interval is far too narrow. A correlation needs twice as many.
MIN_UNITS = 5
RESAMPLES = 2000
SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "too little data"


def correlation(x: ArrayLike, y: ArrayLike, kind: str = "pearson") -> float:
    """Pearson's or Spearman's coefficient. NaN for under three points or a constant side."""
    pairs = np.array([x, y], dtype=float)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    if pairs.shape[1] < MIN_POINTS or np.ptp(pairs, axis=1).min() < 1e-9:
        return np.nan
    return float(np.corrcoef(stats.rankdata(pairs, axis=1) if kind == "spearman" else pairs)[0, 1])


def correlation_gap(x: ArrayLike, y: ArrayLike, other_x: ArrayLike, other_y: ArrayLike) -> float:
    return correlation(x, y) - correlation(other_x, other_y)


def per_tenfold(sizes: ArrayLike, values: ArrayLike) -> float:
    """The least-squares change in a value for ten times the size."""
    return float(stats.linregress(np.log10(sizes), values).slope)


def interval(units: ArrayLike, statistic: Callable = np.mean) -> tuple[float, float, float]:
    """A statistic of the columns, and its 95% percentile interval from resampling the rows."""
    columns = np.atleast_2d(np.asarray(units, dtype=float).T)
    estimate = float(statistic(*columns)) if columns.size else np.nan
    if columns.shape[1] < MIN_UNITS * min(len(columns), 2) or np.isnan(estimate):
        return estimate, np.nan, np.nan
    options = {"paired": True, "vectorized": False, "method": "percentile", "rng": 0}
    with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
        found = stats.bootstrap(tuple(columns), statistic, n_resamples=RESAMPLES, **options)
    # A resample that repeats a few rows may have no correlation. The others still count.
    low, high = np.nanpercentile(found.bootstrap_distribution, [2.5, 97.5])
    return estimate, float(low), float(high)


def verdict(low: float, high: float, claimed: tuple[float, float]) -> str:
    """Whether the interval lies inside the claimed range, outside it, or across its edge."""
    if claimed[0] <= low and high <= claimed[1] and not low == high in claimed:
        return SUPPORTED
    return CONTRADICTED if high < claimed[0] or low > claimed[1] else UNDECIDED


def judge(units: Any, claimed: tuple[float, float], statistic: Callable = np.mean) -> dict:
    """One check of a claim: the claimed range, a statistic with its interval, and the verdict."""
    estimate, low, high = interval(units, statistic)
    found = {"claimed_low": claimed[0], "claimed_high": claimed[1], "n": len(units)}
    found |= {"estimate": estimate, "low": low, "high": high}
    return found | {"verdict": verdict(low, high, claimed)}


def overall(verdicts: Iterable[str]) -> str:
    """A claim is supported if all of its checks are, and contradicted if any is."""
    found = set(verdicts)
    return (
        CONTRADICTED if CONTRADICTED in found else SUPPORTED if found == {SUPPORTED} else UNDECIDED
    )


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
