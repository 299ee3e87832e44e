"""How often tests of a trade-off between BWT and FWT find one, in simulated studies.

    python benchmarks/coupling.py

Each study has one seed for each method and dataset. docs/exhibits.md quotes the result.
"""

import itertools

import numpy as np
import pandas as pd
from scipy import stats

from jlt_nb import bwt, fwt
from jlt_nb.report.trade_off import noise_correlation, split_test, transfer_by_half

TASKS = 7
STUDIES = 1000
SIZES = [(4, 2), (4, 3), (8, 2)]  # methods and datasets, as in params/full.yaml
NOISES = ["independent", "louder diagonal", "whole checkpoints", "drifting", "shared by a dataset"]


def noise_matrices(rng, kind, methods, datasets):
    """Noise for each [dataset, method, trained, tested], with a deviation of about 1."""
    shape = (datasets, methods, TASKS, TASKS)
    noise = rng.normal(size=shape)
    if kind == "louder diagonal":
        noise *= 1 + np.eye(TASKS)
    if kind == "whole checkpoints":  # a clustering that is good or bad on all tasks at once
        noise = (noise + rng.normal(size=(datasets, methods, TASKS, 1))) / np.sqrt(2)
    if kind == "drifting":  # a task's score wanders from one checkpoint to the next
        noise = noise.cumsum(axis=2) / np.sqrt(TASKS / 2)
    if kind == "shared by a dataset":  # the luck of its test texts, the same under every method
        noise = (noise + rng.normal(size=(datasets, 1, TASKS, TASKS))) / np.sqrt(2)
    return noise


def simulated(rng, noise, methods, datasets, spread, trade_off):
    """A matrix of scores for each point.

    The points' true BWT and FWT correlate at `trade_off`. Their deviation is `spread` times that
    which independent noise gives one run's BWT.
    """
    covariance = [[1, trade_off], [trade_off, 1]]
    truth = rng.multivariate_normal([0, 0], covariance, (datasets, methods))
    truth *= spread * np.sqrt(2 / (TASKS - 1))
    true_bwt = truth[..., 0, None, None]
    true_fwt = truth[..., 1, None, None]
    scores = true_fwt * np.tri(TASKS) + true_bwt * np.tri(TASKS, k=-1)
    scores += noise_matrices(rng, noise, methods, datasets)
    return scores.reshape(-1, TASKS, TASKS)


def rejections(studies, *, noise, methods, datasets, spread, trade_off):
    """The share of studies in which each test finds a trade-off, at the 5% level."""
    rng = np.random.default_rng(0)
    dataset_of_point = np.repeat(np.arange(datasets), methods)
    found = []
    for _ in range(studies):
        matrices = simulated(rng, noise, methods, datasets, spread, trade_off)
        halves = np.array([transfer_by_half(matrix) for matrix in matrices])
        r = np.corrcoef([(bwt(matrix), fwt(matrix)) for matrix in matrices], rowvar=False)[0, 1]
        error = 1 / np.sqrt(len(matrices) - 3)  # of Fisher's z
        below_noise = np.arctanh(r) - np.arctanh(noise_correlation(TASKS))
        p_values = {
            "split test": split_test(halves, dataset_of_point).p,
            "r below equal noise's": stats.norm.cdf(below_noise / error),
            "r below 0": stats.norm.cdf(np.arctanh(r) / error),
        }
        found.append(p_values)
    return (pd.DataFrame(found) < 0.05).mean().to_dict()


if __name__ == "__main__":
    designs = [(0, noise, spread) for noise in NOISES for spread in (0, 2)]
    designs += [(r, "independent", spread) for r in (-0.5, -0.9) for spread in (1, 3)]
    rows = []
    for (trade_off, noise, spread), (methods, datasets) in itertools.product(designs, SIZES):
        design = {"trade_off": trade_off, "noise": noise, "spread": spread}
        shares = rejections(STUDIES, methods=methods, datasets=datasets, **design)
        rows.append(design | {"points": methods * datasets} | shares)
    table = pd.DataFrame(rows).pivot_table(
        index=["trade_off", "noise", "spread"], columns="points", sort=False
    )
    print((100 * table).round(1).to_string())
