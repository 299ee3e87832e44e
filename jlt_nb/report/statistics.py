"""Correlations, intervals, verdicts, and a test that allows for the shared diagonal."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

MIN_POINTS = 6  # for a correlation; four unrelated points give |r| > 0.9 one time in ten
MIN_UNITS = 3  # for the interval of a mean
MIN_CORRELATED = 10  # for the interval of a correlation, and for the coupling test
RESAMPLES = 2000
SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "too little data"
# What may count as one independent piece of evidence, with the columns that name one.
UNITS = {
    "cell": ["backbone", "dataset"],
    "backbone": ["backbone"],
    "dataset": ["dataset"],
    "seed": ["backbone", "dataset", "repeat"],
}


def correlation(x: ArrayLike, y: ArrayLike, kind: str = "pearson") -> float:
    """The correlation of `x` and `y`, of the `kind` "pearson" or "spearman".

    It is NaN for too few points or a constant side.
    """
    pairs = np.array([x, y], dtype=float)
    pairs = pairs[:, np.isfinite(pairs).all(axis=0)]
    if pairs.shape[1] < MIN_POINTS or np.ptp(pairs, axis=1).min() < 1e-9:
        return np.nan
    return float(np.corrcoef(stats.rankdata(pairs, axis=1) if kind == "spearman" else pairs)[0, 1])


def correlation_gap(x: ArrayLike, y: ArrayLike, other_x: ArrayLike, other_y: ArrayLike) -> float:
    """Pearson's r of `x` and `y`, less that of `other_x` and `other_y`."""
    return correlation(x, y) - correlation(other_x, other_y)


def per_tenfold(sizes: ArrayLike, values: ArrayLike) -> float:
    """The least-squares change in `values` for ten times the `sizes`."""
    return float(stats.linregress(np.log10(sizes), values).slope)


class Estimate(NamedTuple):
    n: int  # units
    estimate: float
    low: float = np.nan
    high: float = np.nan


def interval(
    rows: pd.DataFrame,
    columns: Sequence[str],
    unit: Sequence[str],
    statistic: Callable = np.mean,
    confidence: float = 0.95,
) -> Estimate:
    """A statistic with its interval.

    A mean has Student's interval and a correlation Fisher's: a bootstrap of so few units would be
    too narrow. Any other statistic has a percentile bootstrap's.

    Args:
        rows: A table.
        columns: The statistic's arguments.
        unit: Rows that agree on these columns are averaged first, and count once.
        statistic: A function of arrays.
        confidence: From 0 to 1.

    Returns:
        `n` units, the `estimate`, and its `low` and `high`, which are NaN for too few units.
    """
    units = rows.dropna(subset=list(columns)).groupby(list(unit))[list(columns)].mean()
    values, n = units.to_numpy(float).T, len(units)
    estimate = float(statistic(*values)) if n else np.nan
    if n < (MIN_UNITS if statistic is np.mean else MIN_CORRELATED) or np.isnan(estimate):
        return Estimate(n, estimate)
    if statistic is np.mean:
        reach = stats.t.ppf((1 + confidence) / 2, n - 1) * values.std(ddof=1) / np.sqrt(n)
        low, high = estimate - reach, estimate + reach
    elif statistic is correlation:
        low, high = stats.pearsonr(*values).confidence_interval(confidence)
    else:
        options = {"paired": True, "vectorized": False, "method": "percentile", "rng": 0}
        with warnings.catch_warnings(action="ignore", category=stats.DegenerateDataWarning):
            found = stats.bootstrap(tuple(values), statistic, n_resamples=RESAMPLES, **options)
        # A resample that repeats a few rows may have no correlation. The others still count.
        tail = (1 - confidence) / 2
        low, high = np.nanquantile(found.bootstrap_distribution, [tail, 1 - tail])
    return Estimate(n, estimate, float(low), float(high))


def verdict(low: float, high: float, claimed: tuple[float, float]) -> str:
    """Whether the interval lies inside the claimed range, outside it, or across its edge."""
    if claimed[0] <= low and high <= claimed[1] and not low == high in claimed:
        return SUPPORTED
    return CONTRADICTED if high < claimed[0] or low > claimed[1] else UNDECIDED


class Check(NamedTuple):
    """A statistic of some rows' columns, and the range that a claim gives it."""

    rows: pd.DataFrame
    columns: Sequence[str]
    claimed: tuple[float, float]
    statistic: Callable = np.mean
    limits: tuple[float, float] = (-100, 100)  # of the quantity, which its interval stays within
    quantity: str = ""  # in a word, for a claim's summary


def judge(checks: dict[str, Check], unit: Sequence[str]) -> pd.DataFrame:
    """Judge the checks of one claim, each protocol apart.

    One check in many may be contradicted by chance. It is `firm` if it still is at Bonferroni's
    level for the number of checks that have an interval.

    Args:
        checks: By name.
        unit: As for `interval`.

    Returns:
        A row for each, with its interval and its `verdict`.
    """
    apart: dict[str, Check] = {}
    for name, check in checks.items():
        for protocol, rows in list(check.rows.groupby("protocol")) or [("", check.rows)]:
            apart[f"{name} ({protocol})" if protocol else name] = check._replace(rows=rows)
    found = {name: interval(c.rows, c.columns, unit, c.statistic) for name, c in apart.items()}
    tested = sum(not np.isnan(own.low) for own in found.values())
    lines = []
    for name, check in apart.items():
        line: dict[str, Any] = {"quantity": name, "claimed_low": check.claimed[0]}
        line |= {"claimed_high": check.claimed[1], **found[name]._asdict()}
        line |= {"verdict": verdict(line["low"], line["high"], check.claimed), "firm": False}
        line |= {end: float(np.clip(line[end], *check.limits)) for end in ("low", "high")}
        if line["verdict"] == CONTRADICTED:
            wide = interval(check.rows, check.columns, unit, check.statistic, 1 - 0.05 / tested)
            line["firm"] = verdict(wide.low, wide.high, check.claimed) == CONTRADICTED
        lines.append(line)
    return pd.DataFrame(lines)


def mcnemar(first: ArrayLike, second: ArrayLike) -> tuple[int, int, float]:
    """McNemar's exact test of two classifiers on the same texts.

    Args:
        first: For each text, whether one of them is right.
        second: The same for the other.

    Returns:
        How many only the first has right, how many only the second, and the two-sided p-value.
    """
    first, second = np.asarray(first, bool), np.asarray(second, bool)
    wins, losses = int((first & ~second).sum()), int((second & ~first).sum())
    return wins, losses, stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1.0


def coupling_test(points: Sequence[ArrayLike]) -> tuple[int, float]:
    """Would BWT and FWT covary negatively over these points if they had no noise?

    Within a run, BWT subtracts the matrix's diagonal and FWT adds it, so noise alone makes them
    covary. Here a BWT is only ever multiplied by the FWT of another run, which shares none of that
    noise. That gives an unbiased covariance, and the jackknife over points gives its standard
    error.

    Args:
        points: For each method on each dataset, an array [seed, (BWT, FWT)].

    Returns:
        How many points have two seeds or more, and the one-sided p-value.
    """
    seeded = [own for own in (np.asarray(point, float) for point in points) if len(own) > 1]
    n = len(seeded)
    if n < MIN_CORRELATED:
        return n, np.nan
    within, means = np.array([_crossed(own) for own in seeded]), [own.mean(0) for own in seeded]
    covariance = within.mean() - _crossed(np.array(means))
    without = [np.delete(within, i).mean() - _crossed(np.delete(means, i, 0)) for i in range(n)]
    error = np.std(without) * np.sqrt(n - 1)
    return n, float(stats.t.cdf(covariance / error, n - 1)) if error > 1e-9 else np.nan


def _crossed(pairs: np.ndarray) -> float:
    """The mean product of one row's first value and another row's second."""
    first, second = pairs.T
    return float(first.sum() * second.sum() - first @ second) / (len(pairs) * (len(pairs) - 1))
