"""The paper's ten claims, each as estimates with a range that would support it."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jlt_nb.report.averages import with_sizes
from jlt_nb.report.exhibit import Exhibit, Panel
from jlt_nb.report.labels import LEVELS, MISSING, method_title, number
from jlt_nb.report.metrics import MEASURE, matrix
from jlt_nb.report.results import PROTOCOL, Results
from jlt_nb.report.statistics import MIN_POINTS, correlation, coupling_test, interval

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
SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "too little data"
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


def verdict(low: float, high: float, wanted: tuple[float, float]) -> str:
    """Whether the interval lies inside the claimed range, outside it, or across its edge."""
    if wanted[0] <= low and high <= wanted[1] and not low == high in wanted:
        return SUPPORTED
    return CONTRADICTED if high < wanted[0] or low > wanted[1] else UNDECIDED


def check_claims(results: Results, algorithm: str, score: str) -> Exhibit:
    levels = results.levels(algorithm, score).dropna(subset=["BWT", "FWT"])
    rows = []
    for check in _checks(results, levels, algorithm):
        units = np.asarray(check.units, dtype=float)
        estimate, low, high = interval(units, check.statistic)
        found = verdict(low, high, (check.low, check.high))
        rows.append(
            (
                check.claim,
                check.quantity,
                check.low,
                check.high,
                len(units),
                estimate,
                low,
                high,
                found,
            )
        )
    for scenario in ("cil", "til"):
        own = levels[(levels["level"] == "backbone") & (levels["scenario"] == scenario)]
        cells = results.scores.merge(own[["run", *MEASURE]]).groupby("run")
        null, p = coupling_test([matrix(c, c["n_tasks"].iloc[0])[1:] for _, c in cells])
        quantity = f"{scenario.upper()}: p against shared noise (its r: {number(null, 2)})"
        rows.append(
            (
                4,
                quantity,
                0,
                0.05,
                len(own),
                p,
                np.nan,
                np.nan,
                SUPPORTED if p < 0.05 else UNDECIDED,
            )
        )
    columns = [
        "claim",
        "quantity",
        "claimed_low",
        "claimed_high",
        "n",
        "estimate",
        "low",
        "high",
        "verdict",
    ]
    data = pd.DataFrame(rows, columns=columns).sort_values(
        "claim", kind="stable", ignore_index=True
    )
    overall = data.groupby("claim")["verdict"].agg(_overall)
    counts = overall.value_counts()
    summary = pd.DataFrame(
        {
            "Claim": list(map(str, CLAIMS)),
            "The paper says": CLAIMS.values(),
            "Verdict": list(overall),
        }
    )
    details = pd.DataFrame(
        map(_printed, data.itertuples()),
        columns=["Claim", "Quantity", "Claimed", "n", "Ours", "95% interval", "Verdict"],
    )
    rules = tuple(map(int, np.flatnonzero(np.diff(data["claim"])) + 1))
    return Exhibit(
        "The paper's claims against these results. Claimed ranges are our reading of its words. "
        "Intervals are bootstrapped over runs, or over pairs of runs with the same data and seed. "
        "A claim is supported if all of its checks are, and contradicted if any is.",
        data,
        panels=[Panel("Verdicts", summary, 3), Panel("The checks behind them", details, 2, rules)],
        reading=", ".join(f"{counts.get(v, 0)} {v}" for v in (SUPPORTED, CONTRADICTED, UNDECIDED))
        + ".",
        scale=results.scale(results.table),
        missing=results.missing(),
    )


def _overall(verdicts: pd.Series) -> str:
    if CONTRADICTED in set(verdicts):
        return CONTRADICTED
    return SUPPORTED if set(verdicts) == {SUPPORTED} else UNDECIDED


def _printed(row: Any) -> list[str]:
    low, high = (f"{edge:g}".replace("-", "−") for edge in (row.claimed_low, row.claimed_high))
    claimed = (
        f"< {high}"
        if row.claimed_low == -INF
        else f"> {low}"
        if row.claimed_high == INF
        else f"{low} to {high}"
    )
    digits = 2 if row.claim == 4 else 1
    span = (
        MISSING if np.isnan(row.low) else f"{number(row.low, digits)} to {number(row.high, digits)}"
    )
    return [
        str(row.claim),
        row.quantity,
        claimed,
        str(row.n),
        number(row.estimate, digits),
        span,
        row.verdict,
    ]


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


def _checks(results: Results, levels: pd.DataFrame, algorithm: str) -> Iterator[Check]:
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
        yield Check(
            8,
            f"{name}: clustering minus classifier",
            low,
            high,
            paired(own, at("classifier"), "A_T", []),
        )
    for level in LEVELS:
        for better, worse in itertools.pairwise(("er", "base", "clser", "derpp")):
            gap = paired(
                at(level, "til", method=better), at(level, "til", method=worse), "BWT", METHOD
            )
            yield Check(
                9, f"{level} BWT, {method_title(better)} minus {method_title(worse)}", 0, INF, gap
            )
    sums = at("backbone").assign(total=lambda table: table["BWT"] + table["FWT"])
    spread = sums.groupby([key for key in PAIRING if key not in METHOD], dropna=False)[
        "total"
    ].std()
    yield Check(10, "deviation of BWT + FWT across methods", 0, NEAR, spread.dropna())


def _correlations(scenario: str, tables: list[pd.DataFrame]) -> Iterator[Check]:
    def r(units: np.ndarray) -> float:
        return correlation(units[:, 0], units[:, 1])

    *others, backbone = (table.set_index("run")[["BWT", "FWT"]] for table in tables)
    yield Check(4, f"{scenario}: backbone r", -0.9, -0.4, backbone, r)
    for level, other in zip(LEVELS, others, strict=False):
        both = pd.concat([backbone, other], axis=1, join="inner")
        yield Check(
            4,
            f"{scenario}: backbone r minus {level} r",
            -INF,
            0,
            both,
            lambda u: r(u) - r(u[:, 2:]),
        )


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
