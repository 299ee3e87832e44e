"""Correlations, slopes and paired tests, as functions of arrays."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

MIN_POINTS = 6  # for a correlation; four unrelated points give |r| > 0.9 one time in ten
MIN_PAIRS = 3  # for a paired test
ALPHA = 0.05


def correlation(x: ArrayLike, y: ArrayLike, kind: str = "pearson") -> float:
    """The correlation of `x` and `y`, of the `kind` "pearson" or "spearman".

    It is NaN for too few points, or if one side is constant.
    """
    pairs = np.array([x, y], dtype=float)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    if pairs.shape[1] < MIN_POINTS or np.ptp(pairs, axis=1).min() < 1e-9:
        return np.nan
    if kind == "spearman":
        pairs = stats.rankdata(pairs, axis=1)
    return float(np.corrcoef(pairs)[0, 1])


def correlation_error(r: float, points: int) -> float:
    """The approximate standard error of a correlation `r` over so many `points`."""
    if points < MIN_POINTS:
        return np.nan
    return (1 - r**2) / np.sqrt(points - 3)


def per_tenfold(sizes: ArrayLike, values: ArrayLike, errors: ArrayLike) -> tuple[float, float]:
    """The least-squares change for ten times the size, and its standard error.

    Args:
        sizes: Such as numbers of parameters.
        values: One for each size.
        errors: The standard error of each value.
    """
    logs = np.log10(np.asarray(sizes, dtype=float))
    centred = logs - logs.mean()
    weights = centred / (centred @ centred)
    slope = weights @ np.asarray(values, dtype=float)
    return float(slope), float(np.linalg.norm(weights * np.asarray(errors, dtype=float)))


def spread(values: ArrayLike, errors: ArrayLike) -> tuple[float, float]:
    """The standard deviation of some `values`, and its approximate error given their `errors`."""
    sample = np.asarray(values, dtype=float)
    typical_error = np.sqrt(np.mean(np.square(errors)))
    return float(sample.std(ddof=1)), float(typical_error / np.sqrt(len(sample) - 1))


class PairedTest(NamedTuple):
    n: int
    difference: float
    low: float = np.nan  # of the 95% interval
    high: float = np.nan
    p: float = np.nan  # two-sided


def paired_test(groups: Sequence[np.ndarray]) -> PairedTest:
    """Student's test of whether paired differences have a mean of 0.

    Args:
        groups: The differences on each dataset. Each dataset counts equally, and the degrees of
            freedom are Welch's. With too few pairs on one, there is no interval and no p.
    """
    counts = np.array([len(group) for group in groups])
    if counts.min() == 0:
        return PairedTest(0, np.nan)
    n = int(counts.sum())
    mean = float(np.mean([group.mean() for group in groups]))
    if counts.min() < MIN_PAIRS:
        return PairedTest(n, mean)

    variances = np.array([group.var(ddof=1) for group in groups]) / counts / len(groups) ** 2
    error = np.sqrt(variances.sum())
    if error < 1e-12:  # every pair has the same difference
        return PairedTest(n, mean, mean, mean, p=float(abs(mean) < 1e-12))
    freedom = variances.sum() ** 2 / (variances**2 / (counts - 1)).sum()
    margin = float(stats.t.ppf(1 - ALPHA / 2, freedom) * error)
    p = float(2 * stats.t.sf(abs(mean) / error, freedom))
    return PairedTest(n, mean, mean - margin, mean + margin, p)


def holm(p_values: ArrayLike) -> np.ndarray:
    """The `p_values` after Holm's correction. One that is NaN stays so, and does not count."""
    given = np.asarray(p_values, dtype=float)
    tested = np.flatnonzero(~np.isnan(given))
    ascending = tested[np.argsort(given[tested])]
    factors = np.arange(len(ascending), 0, -1)
    corrected = np.full(given.shape, np.nan)
    corrected[ascending] = np.minimum(np.maximum.accumulate(given[ascending] * factors), 1)
    return corrected


def mcnemar(first: ArrayLike, second: ArrayLike) -> tuple[int, int, float]:
    """McNemar's exact test of two classifiers on the same texts.

    Args:
        first: For each text, whether one of them is right.
        second: The same for the other.

    Returns:
        How many only the first has right, how many only the second, and the two-sided p-value.
    """
    first_is_right = np.asarray(first, bool)
    second_is_right = np.asarray(second, bool)
    wins = int((first_is_right & ~second_is_right).sum())
    losses = int((second_is_right & ~first_is_right).sum())
    if wins + losses == 0:
        return 0, 0, 1.0
    return wins, losses, stats.binomtest(wins, wins + losses).pvalue
