"""Holding one of the paper's claims against some results.

A claim has *parts*, each a quantity and the range that the claim gives it. A part is checked in
every *case* that the results have, such as one arm on one backbone and dataset.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
import pandas as pd

from jlt_nb.report.escaping import html
from jlt_nb.report.labels import MISSING, counted, in_prose, number, span
from jlt_nb.report.metrics import MEASURE
from jlt_nb.report.tables import Table, table

MOST_EXCEPTIONS = 0.25  # the share of a part's cases that may fail while it holds
NARROW = 2  # standard errors; a value that is so near to a threshold could be on either side


def with_errors(points: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Add each point's `case` in words, and each metric's standard error as NAME_error.

    Most points have too few seeds for an error of their own. So the deviation between seeds is
    pooled over all the points of a measure that have several. With none, the error is NaN.

    Args:
        points: From `over_seeds`.
        metrics: Columns that were averaged there.
    """
    points = points.copy()
    points["case"] = (
        points["arm"] + " on " + points["backbone_title"] + ", " + points["dataset_title"]
    )
    measures = [points[column] for column in MEASURE]
    for metric in metrics:
        freedom = (points["seeds"] - 1).where(points[f"{metric}_sd"].notna(), 0)
        squares = freedom * points[f"{metric}_sd"].fillna(0) ** 2
        variance = squares.groupby(measures).transform("sum")
        variance /= freedom.groupby(measures).transform("sum")
        points[f"{metric}_error"] = np.sqrt(variance / points["seeds"])
    return points


def differences(
    first: pd.DataFrame, second: pd.DataFrame, metric: str, alike: Sequence[str]
) -> pd.DataFrame:
    """Subtract each of some points from each of others that it can be set against.

    Args:
        first: Points from `with_errors`.
        second: Those to subtract.
        metric: The column to subtract.
        alike: The columns on which two points must agree, beside the backbone and the dataset.

    Returns:
        A row for each pair, with its `case`, `seeds`, and the metric's difference and error.
    """
    keys = ["backbone", "dataset_title", *alike]
    pairs = first.merge(second, on=keys, suffixes=("", "_second"))
    pairs[metric] -= pairs[f"{metric}_second"]
    pairs[f"{metric}_error"] = np.hypot(pairs[f"{metric}_error"], pairs[f"{metric}_error_second"])
    pairs["seeds"] = pairs[["seeds", "seeds_second"]].min(axis=1)
    if "arm" not in alike:
        pairs["case"] += ", against " + pairs["arm_second"]
    return pairs


@dataclass
class Part:
    """One quantity of a claim, and the range that the claim gives it.

    Args:
        quantity: In words.
        cases: A row for each, with its `case` in words, its `seeds`, the `column`, and perhaps the
            column's standard error as NAME_error.
        column: The one that holds the quantity.
        low: The least value that agrees with the claim.
        high: The greatest.
        needs: What the results lack if there is no case, such as "runs in TIL".
        digits: Printed after the point.
        doubt: For a test that can confirm a claim and cannot refute it: why nothing can be told
            when it does not confirm.
        headline: Its range goes into the table of verdicts.
    """

    quantity: str
    cases: pd.DataFrame
    column: str
    low: float = -inf
    high: float = inf
    needs: str = ""
    digits: int = 1
    doubt: str = ""
    headline: bool = True

    def __post_init__(self) -> None:
        error = f"{self.column}_error"
        cases = self.cases.reindex(columns=["case", "seeds", self.column, error])
        checks = cases.set_axis(["case", "seeds", "value", "error"], axis=1).dropna(subset="value")
        value = checks["value"].astype(float)
        margin = np.minimum(value - self.low, self.high - value)  # negative outside the range
        checks["inside"] = margin >= 0
        checks["clear"] = margin.abs() > NARROW * checks["error"].astype(float).fillna(0)
        if self.doubt:
            checks["clear"] = checks["inside"]
        self.checks = checks

    def claimed(self) -> str:
        """The range in words."""
        low = f"{self.low:g}".replace("-", "−")
        high = f"{self.high:g}".replace("-", "−")
        if self.low == -inf:
            return f"below {high}"
        if self.high == inf:
            return f"above {low}"
        return f"between {low} and {high}"

    def described(self) -> pd.DataFrame:
        """A row for each case, with its outcome in words. With no case, one row says what lacks."""
        rows = []
        for check in self.checks.itertuples():
            outcome = "holds" if check.inside else "fails"
            if self.doubt and not check.inside:
                outcome = "cannot tell"
            elif not check.clear:
                outcome += " narrowly"
            rows.append((check.case, check.seeds, check.value, check.error, outcome))
        if not rows:
            rows.append((f"needs {self.needs}", np.nan, np.nan, np.nan, "not measured"))
        checks = pd.DataFrame(rows, columns=["case", "seeds", "value", "error", "outcome"])
        checks.insert(0, "quantity", self.quantity)
        return checks.assign(low=self.low, high=self.high)

    def status(self) -> str:
        """One of "unmeasured", "holds", "fails" and "unclear". Narrow cases alone decide none."""
        if self.checks.empty:
            return "unmeasured"
        outside = self.checks[~self.checks["inside"]]
        inside = self.checks[self.checks["inside"]]
        if len(outside) > MOST_EXCEPTIONS * len(self.checks):
            return "fails" if outside["clear"].any() else "unclear"
        return "holds" if inside["clear"].any() else "unclear"


@dataclass
class Claim:
    """One of the paper's claims. In Jupyter it shows its verdict and every check.

    Args:
        number: In our list of the paper's claims.
        words: The claim.
        paper: What the paper reports for it.
        parts: It holds only if all of them do.
        counts: What its checks are called, if it has no headline quantity and they are counted.
    """

    number: str
    words: str
    paper: str
    parts: list[Part]
    counts: str = "checks"

    def checks(self) -> pd.DataFrame:
        """A row for each part in each case, with its value, its claimed range and its outcome."""
        checks = pd.concat(part.described() for part in self.parts)
        checks.insert(0, "claim", self.number)
        return checks.reset_index(drop=True)

    def ours(self) -> str:
        """The range of each headline quantity over its cases. With none, how many checks hold."""
        values: dict[str, list[float]] = {}
        digits = {}
        for part in self.parts:
            if part.headline and not part.checks.empty:
                values.setdefault(part.quantity, []).extend(part.checks["value"])
                digits[part.quantity] = part.digits
        if values:
            return "; ".join(
                f"{name}: {span(found, digits[name])}" for name, found in values.items()
            )
        inside = [is_inside for part in self.parts for is_inside in part.checks["inside"]]
        if inside:
            return f"{sum(inside)} of {len(inside)} {self.counts} as in the paper"
        return MISSING

    def verdict(self) -> str:
        """It starts with "holds", "does not hold" or "cannot tell", and says why."""
        by_status: dict[str, list[Part]] = {}
        for part in self.parts:
            by_status.setdefault(part.status(), []).append(part)
        if "fails" in by_status:
            return f"does not hold: {_failure(by_status['fails'])}"
        if "unmeasured" in by_status:
            needs = in_prose(part.needs for part in by_status["unmeasured"])
            return f"cannot tell, because the check needs {needs}"
        if "unclear" in by_status:
            part = by_status["unclear"][0]
            reason = f"the runs are too noisy to say whether {part.quantity} is {part.claimed()}"
            return f"cannot tell, because {part.doubt or reason}"

        checks = pd.concat(part.checks for part in self.parts)
        cases = checks["case"].nunique()
        exceptions = checks.loc[~checks["inside"], "case"].unique()
        if len(exceptions) == 0:
            return f"holds in {cases} of {counted(cases, 'case')}"
        agreeing = f"{cases - len(exceptions)} of {counted(cases, 'case')}"
        return f"holds in {agreeing}, but not for {_some(exceptions)}"

    def tables(self) -> list[Table]:
        """The checks of each part, as they are printed."""
        tables = []
        for part in self.parts:
            checks = part.described()
            entries = {
                "Case": checks["case"],
                "Seeds": [number(seeds, 0) for seeds in checks["seeds"]],
                "Ours": [number(value, part.digits) for value in checks["value"]],
                "Claimed": part.claimed(),
                "Outcome": checks["outcome"],
            }
            tables.append(table(pd.DataFrame(entries), f"Claim {self.number}: {part.quantity}"))
        return tables

    def __repr__(self) -> str:
        return f"Claim {self.number}: {self.verdict()}."

    def _repr_html_(self) -> str:
        return html(repr(self)) + "".join(part._repr_html_() for part in self.tables())


def _some(cases: Sequence[str], most: int = 2) -> str:
    """The names of cases hold commas, so semicolons part them."""
    names = list(cases[:most])
    if len(cases) > most:
        names.append(f"and {len(cases) - most} more")
    return "; ".join(names)


def _failure(parts: list[Part]) -> str:
    """The first of the parts that fail, with its worst case."""
    part = parts[0]
    outside = part.checks[~part.checks["inside"]]
    miss = np.maximum(part.low - outside["value"], outside["value"] - part.high)
    worst = outside.iloc[int(np.argmax(miss))]
    words = f"{part.quantity} should be {part.claimed()}"
    if len(part.checks) > 1:
        words += f", and is not in {len(outside)} of {len(part.checks)} cases"
    words += f". It is {number(worst['value'], part.digits)} for {worst['case']}"
    if len(parts) > 1:
        words += f". The claim fails in {counted(len(parts) - 1, 'other part')} too"
    return words
