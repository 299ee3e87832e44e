"""The size and power of the coupling test, on simulated studies. docs/exhibits.md has the result.

python benchmarks/coupling.py
"""

import itertools

import numpy as np
import pandas as pd
from scipy import stats

from jlt_nb.report.statistics import coupling_test

TASKS, SEEDS, STUDIES = 5, 3, 1000


def simulated(rng, points, trade_off, diagonal, spread):
    """BWT and FWT for each [point, seed], from noisy scores before, at and after the diagonal.

    A score's noise has deviation 1, times `diagonal` on the diagonal. The points' true BWT and FWT
    correlate at `trade_off`. Their deviation is `spread` times that of one run's noise.
    """
    before, after, end = rng.normal(size=(3, points, SEEDS, TASKS))
    after = after * diagonal
    noise = [(end - after)[..., :-1].mean(-1), (after - before)[..., 1:].mean(-1)]
    truth = rng.multivariate_normal([0, 0], [[1, trade_off], [trade_off, 1]], (points, 1))
    deviation = np.sqrt((1 + diagonal**2) / (TASKS - 1))
    return np.array([-5, 10]) + truth * spread * deviation + np.stack(noise, -1)


def rejections(studies, **design):
    """How often each test finds a trade-off at the 5% level: ours, and Pearson's on seed means."""
    rng, found = np.random.default_rng(0), []
    for _ in range(studies):
        study = simulated(rng, **design)
        pearson = stats.pearsonr(*study.mean(1).T, alternative="less").pvalue
        found.append((coupling_test(study)[1] < 0.05, pearson < 0.05))
    return dict(zip(("coupling test", "Pearson's"), np.mean(found, 0), strict=True))


if __name__ == "__main__":
    designs = [(0, diagonal, spread) for diagonal in (1, 1.3, 2) for spread in (0, 1, 2)]
    designs += [(r, 1.3, spread) for r in (-0.5, -0.8) for spread in (0.5, 1, 2)]
    rows = []
    for (trade_off, diagonal, spread), points in itertools.product(designs, (12, 29)):
        design = {"trade_off": trade_off, "diagonal": diagonal, "spread": spread, "points": points}
        rows.append(design | rejections(STUDIES, **design))
    table = pd.DataFrame(rows).set_index(list(design)).unstack("points", sort=False)
    print((100 * table).round(1).to_string())
