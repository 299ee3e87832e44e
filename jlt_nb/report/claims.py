"""A verdict on each of the paper's claims, from the intervals of its checks."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from jlt_nb.report.claim_checks import CLAIMS, checks
from jlt_nb.report.exhibit import Exhibit, Panel
from jlt_nb.report.labels import MISSING, number
from jlt_nb.report.metrics import MEASURE, matrix
from jlt_nb.report.results import Results
from jlt_nb.report.statistics import coupling_test, interval

SUPPORTED, CONTRADICTED, UNDECIDED = "supported", "contradicted", "too little data"


class Finding(NamedTuple):
    claim: int
    quantity: str
    claimed_low: float
    claimed_high: float
    n: int
    estimate: float
    low: float
    high: float
    verdict: str


def verdict(low: float, high: float, wanted: tuple[float, float]) -> str:
    """Whether the interval lies inside the claimed range, outside it, or across its edge."""
    if wanted[0] <= low and high <= wanted[1] and not low == high in wanted:
        return SUPPORTED
    return CONTRADICTED if high < wanted[0] or low > wanted[1] else UNDECIDED


def check_claims(results: Results, algorithm: str, score: str) -> Exhibit:
    findings = sorted(_findings(results, algorithm, score), key=lambda finding: finding.claim)
    data = pd.DataFrame(findings)
    overall = data.groupby("claim")["verdict"].agg(_overall)
    counts = overall.value_counts()
    summary = pd.DataFrame(
        [(str(claim), words, overall[claim]) for claim, words in CLAIMS.items()],
        columns=["Claim", "The paper says", "Verdict"],
    )
    details = pd.DataFrame(
        map(_printed, findings),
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


def _findings(results: Results, algorithm: str, score: str) -> Iterator[Finding]:
    levels = results.levels(algorithm, score).dropna(subset=["BWT", "FWT"])
    for check in checks(results, levels, algorithm):
        estimate, low, high = interval(check.units, check.statistic)
        found = verdict(low, high, (check.low, check.high))
        yield Finding(*check[:4], len(check.units), estimate, low, high, found)
    for scenario in ("cil", "til"):
        own = levels[(levels["level"] == "backbone") & (levels["scenario"] == scenario)]
        cells = results.scores.merge(own[["run", *MEASURE]]).groupby("run")
        null, p = coupling_test([matrix(c, c["n_tasks"].iloc[0])[1:] for _, c in cells])
        quantity = f"{scenario.upper()}: p against shared noise (its r: {number(null, 2)})"
        found = SUPPORTED if p < 0.05 else UNDECIDED
        yield Finding(4, quantity, 0, 0.05, len(own), p, np.nan, np.nan, found)


def _overall(verdicts: pd.Series) -> str:
    if CONTRADICTED in set(verdicts):
        return CONTRADICTED
    return SUPPORTED if set(verdicts) == {SUPPORTED} else UNDECIDED


def _printed(row: Finding) -> list[str]:
    low, high = (f"{edge:g}".replace("-", "−") for edge in (row.claimed_low, row.claimed_high))
    claimed = f"{low} to {high}"
    if row.claimed_low == -np.inf:
        claimed = f"< {high}"
    elif row.claimed_high == np.inf:
        claimed = f"> {low}"
    digits = 2 if row.claim == 4 else 1
    ours, lowest, highest = (number(value, digits) for value in (row.estimate, row.low, row.high))
    span = MISSING if np.isnan(row.low) else f"{lowest} to {highest}"
    return [str(row.claim), row.quantity, claimed, str(row.n), ours, span, row.verdict]
