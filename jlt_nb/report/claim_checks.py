"""The paper's ten claims, each as quantities with a range that would support it."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jlt_nb.report.averages import with_sizes
from jlt_nb.report.labels import LEVELS, method_title
from jlt_nb.report.results import PROTOCOL, Results
from jlt_nb.report.statistics import MIN_POINTS, correlation

CLAIMS = {
    1: "Under Base the classifier forgets almost everything, and the backbone little.",
    2: "The probe's BWT and FWT are near 0 for every method.",
    3: "The classifier's FWT is above 80, and the backbone's between 0 and 25.",
    4: "BWT and FWT correlate negatively at the backbone, more than at the other levels.",
    5: "Backbone FWT is about the same in CIL and TIL.",
    6: "Within a family, backbone BWT improves with size and FWT stays flat.",
    7: "JLT lifts Base by tens of points, and generative replay to Joint's level.",
    8: "After the last task, clustering ACC beats the classifier, except on Topic3.",
    9: "In TIL, BWT ranks ER > Base > CLS-ER > DER++ at every level.",
    10: "For a backbone, BWT + FWT at the backbone is about constant across methods.",
}
NEAR = 5.0  # points; our reading of "near" and "about the same"
INF = np.inf
# Two runs make a pair when they agree on all of this, bar what is being compared.
PAIRING = ["backbone", "method", "scenario", "data_hash", "seed", *PROTOCOL]
METHOD = ["method", "method_options"]


class Check(NamedTuple):
    claim: int
    quantity: str
    low: float  # the range that supports the claim
    high: float
    units: Any  # one row for each run, or each pair of runs
    statistic: Callable[[np.ndarray], float] = np.mean


def paired(
    first: pd.DataFrame, second: pd.DataFrame, metric: str, differing: list[str]
) -> pd.Series:
    """`first` minus `second`, for the runs that agree on everything but `differing`."""
    keys = [key for key in PAIRING if key not in differing]
    left, right = (
        side[keys].map(str).astype(str).assign(value=side[metric]) for side in (first, second)
    )
    pairs = left.merge(right, on=keys)
    return (pairs["value_x"] - pairs["value_y"]).dropna()


def checks(results: Results, levels: pd.DataFrame, algorithm: str) -> Iterator[Check]:
    def at(level: str, scenario: str = "cil", **values: str) -> pd.DataFrame:
        wanted = {"level": level, "scenario": scenario} | values
        return levels[(levels[list(wanted)] == pd.Series(wanted)).all(axis=1)]

    for kind, floor in (("decoder", -30), ("encoder", -20)):
        base = {"method": "base", "kind": kind}
        yield Check(1, f"{kind}s: classifier BWT", -INF, -70, at("classifier", **base)["BWT"])
        yield Check(1, f"{kind}s: backbone BWT", floor, INF, at("backbone", **base)["BWT"])
    for metric in ("BWT", "FWT"):
        yield Check(2, f"size of the probe's {metric}", 0, NEAR, at("probe")[metric].abs())
    yield Check(3, "classifier FWT", 80, INF, at("classifier")["FWT"])
    yield Check(3, "backbone FWT", 0, 25, at("backbone")["FWT"])
    for scenario in ("cil", "til"):
        yield from _correlations(scenario.upper(), [at(level, scenario) for level in LEVELS])
    gap = paired(at("backbone"), at("backbone", "til"), "FWT", ["scenario"])
    yield Check(5, "backbone FWT, CIL minus TIL", -NEAR, NEAR, gap)
    sized = with_sizes(results, at("backbone", method="base", kind="decoder"))
    lines = [
        own for _, own in sized.groupby(["family", "data_hash", "seed", "epochs", "batch_size"])
    ]
    lines = [own for own in lines if own["backbone"].nunique() >= MIN_POINTS]
    for metric, low, high in (("BWT", 0, INF), ("FWT", -NEAR, NEAR)):
        slopes = [np.polyfit(np.log10(own["parameters"]), own[metric], 1)[0] for own in lines]
        yield Check(6, f"backbone {metric} per tenfold size", low, high, slopes)
    yield from _jlt_checks(results)
    clusters = results.where(level="backbone", variant=algorithm, score="acc", scenario="cil")
    clusters = clusters[clusters["run"].isin(levels["run"])]
    topic3 = clusters["dataset"] == "topic3"
    for name, own, low, high in (
        ("other data", clusters[~topic3], 0, INF),
        ("Topic3", clusters[topic3], -INF, 0),
    ):
        gap = paired(own, at("classifier"), "A_T", [])
        yield Check(8, f"{name}: clustering minus classifier", low, high, gap)
    for level in LEVELS:
        for better, worse in itertools.pairwise(("er", "base", "clser", "derpp")):
            gap = paired(
                at(level, "til", method=better), at(level, "til", method=worse), "BWT", METHOD
            )
            yield Check(
                9, f"{level} BWT, {method_title(better)} minus {method_title(worse)}", 0, INF, gap
            )
    sums = at("backbone").assign(total=lambda table: table["BWT"] + table["FWT"])
    alike = [key for key in PAIRING if key not in METHOD]
    spread = sums.groupby(alike, dropna=False)["total"].std()
    yield Check(10, "deviation of BWT + FWT across methods", 0, NEAR, spread.dropna())


def _correlations(scenario: str, tables: list[pd.DataFrame]) -> Iterator[Check]:
    def r(units: np.ndarray) -> float:
        return correlation(units[:, 0], units[:, 1])

    *others, backbone = (table.set_index("run")[["BWT", "FWT"]] for table in tables)
    yield Check(4, f"{scenario}: backbone r", -0.9, -0.4, backbone, r)
    for level, other in zip(LEVELS, others, strict=False):
        both = pd.concat([backbone, other], axis=1, join="inner")
        quantity = f"{scenario}: backbone r minus {level} r"
        yield Check(4, quantity, -INF, 0, both, lambda u: r(u) - r(u[:, 2:]))


def _jlt_checks(results: Results) -> Iterator[Check]:
    def own_head(*methods: str) -> pd.DataFrame:
        table = results.where(level="classifier", score="acc", scenario="cil", kind="decoder")
        return table[table["method"].isin(methods)]

    tuned = results.where(variant="per_task", score="first_token", scenario="cil")
    gain = paired(tuned[tuned["method"] == "base"], own_head("base"), "A_T", [])
    title = "JLT (task id, old data, first token)"
    yield Check(7, f"Base: {title} minus own head", 20, INF, gain)
    replay = tuned[tuned["method"].isin(["l2kd", "lamol_kd", "pcll"])]
    for other, floor in (("joint", -NEAR), ("seq_star", 0), ("klda_e", 0)):
        gap = paired(replay, own_head(other), "A_T", METHOD)
        yield Check(7, f"replay with that JLT minus {method_title(other)}", floor, INF, gap)
