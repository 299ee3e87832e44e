"""Do BWT and FWT trade off by more than noise alone would make them?

A task's FWT adds its score just after it is learnt, and its BWT subtracts that same score. So noise
in that score makes them correlate negatively, with no trade-off at all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from jlt_nb.report.metrics import matrices_of
from jlt_nb.report.statistics import correlation

MIN_TASKS = 4  # so that each half has a BWT and an FWT
MIN_FREEDOM = 4  # degrees, which six points on one dataset have


class SplitTest(NamedTuple):
    r: float
    p: float  # one-sided


def noise_correlation(tasks: ArrayLike) -> float:
    """The correlation of BWT and FWT if every score has its own noise, all of one size.

    Args:
        tasks: How many each run has. The result is the mean over runs.
    """
    counts = np.asarray(tasks, dtype=float)
    return float(np.mean(-(counts - 2) / (2 * (counts - 1))))


def seed_correlation(runs: pd.DataFrame) -> tuple[int, float]:
    """The correlation that noise does give: that of each run's distance from its arm's mean.

    Args:
        runs: Rows of `stored.table`, all of one measure.

    Returns:
        How many of the runs have another seed, and the correlation over those.
    """
    repeated = runs[runs.duplicated(["setup", "arm"], keep=False)]
    metrics = repeated[["BWT", "FWT"]]
    noise = metrics - metrics.groupby([repeated["setup"], repeated["arm"]]).transform("mean")
    return len(repeated), correlation(noise["BWT"], noise["FWT"])


def transfer_by_half(matrix: np.ndarray) -> list[float]:
    """BWT and FWT on the early half of the tasks, and then on the late half."""
    tasks = matrix.shape[1]
    if tasks < MIN_TASKS:
        return [np.nan] * 4
    scores = matrix[-tasks:]
    bwt = scores[-1, :-1] - scores.diagonal()[:-1]  # of tasks 1 to T - 1
    fwt = scores.diagonal()[1:] - scores.diagonal(1)  # of tasks 2 to T
    early = tasks // 2
    return [
        bwt[:early].mean(),
        fwt[: early - 1].mean(),
        bwt[early:].mean(),
        fwt[early - 1 :].mean(),
    ]


def split_test(halves: np.ndarray, datasets: Sequence[str]) -> SplitTest:
    """Correlate one half's BWT with the other half's FWT, which shares no score with it.

    Arms on one dataset share the luck of its test texts, so each dataset's mean is taken out first.
    The two correlations are averaged and tested as one, which errs on the side of finding nothing.

    Args:
        halves: A row from `transfer_by_half` for each point.
        datasets: Each point's dataset.
    """
    freedom = len(halves) - len(set(datasets)) - 1
    if freedom < MIN_FREEDOM:
        return SplitTest(np.nan, np.nan)
    centred = np.array(halves, dtype=float)
    for dataset in set(datasets):
        rows = np.asarray(datasets) == dataset
        centred[rows] -= centred[rows].mean(axis=0)
    early_bwt, early_fwt, late_bwt, late_fwt = centred.T
    r = (correlation(early_bwt, late_fwt) + correlation(late_bwt, early_fwt)) / 2
    t = r * np.sqrt(freedom / max(1 - r**2, 1e-12))
    return SplitTest(r, float(stats.t.cdf(t, freedom)))


def trade_off_test(scores: pd.DataFrame, runs: pd.DataFrame) -> SplitTest:
    """Test whether arms that gain more on some tasks lose more on others. One seed is enough.

    Args:
        scores: The table of all scores, `stored.scores`.
        runs: Rows of `stored.table`, all of one backbone, scenario and measure.

    Returns:
        `r`, the correlation of BWT and FWT on different tasks, and `p`, the chance of one so
        negative if there is no trade-off. Both are NaN with too few arms or tasks.
    """
    halves = [transfer_by_half(matrix) for matrix in matrices_of(scores, runs)]
    by_run = pd.DataFrame(halves, runs.index).dropna()
    points = by_run.groupby([runs["dataset_title"], runs["arm"]]).mean()
    return split_test(points.to_numpy(), list(points.index.get_level_values("dataset_title")))
