"""Tables with a row for each measure: correlations (1, 6, 7) and final scores (4, 5)."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from jlt_nb.catalogue import CLUSTERINGS
from jlt_nb.report.exhibit import Exhibit, Panel, nothing
from jlt_nb.report.labels import (
    LEVELS,
    MISSING,
    algorithm_title,
    backbone_title,
    dataset_title,
    method_title,
    number,
)
from jlt_nb.report.metrics import MEASURE
from jlt_nb.report.results import UNCHANGING, Results, listed, ordered, over_seeds, paper_table
from jlt_nb.report.scatters import transfer_points
from jlt_nb.report.statistics import MIN_POINTS, correlation

PAPER_FINALS = {4: ("ER", "roberta-base"), 5: ("LAMOL_g", "pythia-410m")}


def correlation_table(results: Results, paper: int, scenario: str, kind: str) -> Exhibit:
    """The correlation of BWT with FWT for each backbone. `paper` is the printed table's number."""
    caption = (
        f"{kind.title()} correlation of BWT with FWT in {scenario.upper()}, over methods and "
        "datasets, each averaged over seeds. Joint and the frozen-backbone methods are left out."
    )
    rows = results.where(scenario=scenario)
    rows = rows[~rows["method"].isin(UNCHANGING) & rows["level"].isin(LEVELS)]
    points = transfer_points(rows[rows["score"] != "first_token"])
    missing = results.missing(scenario=scenario)
    if points.empty:
        return nothing(caption, f"{scenario.upper()} runs", missing)
    ours = pd.DataFrame(
        [
            (*key, correlation(own["BWT"], own["FWT"], kind), len(own))
            for key, own in points.groupby(["backbone", *MEASURE], sort=False)
        ],
        columns=["backbone", *MEASURE, "correlation", "points"],
    )
    counts = ours.groupby("backbone", sort=False)["points"].max()
    missing += [
        f"a third point for {backbone_title(b)}" for b, n in counts.items() if n < MIN_POINTS
    ]
    theirs = paper_table(paper)
    panels = [
        _panel(title, table, "backbone", backbone_title, lambda row: number(row["correlation"], 2))
        for title, table in (("Ours", ours), (f"The paper's Table {paper}, as printed", theirs))
    ]
    reading = f"Median by level. Ours: {_medians(ours)}. The paper's: {_medians(theirs)}."
    if paper == 1:
        reading += (
            " The paper's probe row has nine values for ten backbones; they fill from the left."
        )
    sizes = ", ".join(f"{backbone_title(backbone)} {n}" for backbone, n in counts.items())
    return Exhibit(
        caption, beside(ours, theirs), panels=panels, reading=reading,
        scale=f"Points: {sizes}. {results.scale(rows)}", missing=missing + _absent_algorithms(ours),
    )  # fmt: skip


def final_scores_table(results: Results, paper: int, backbone: str | None, method: str) -> Exhibit:
    """Each clustering's scores after the last task, and the classifier's A_T."""
    backbone = backbone or results.nearest_to(PAPER_FINALS[paper][1], method=method, scenario="cil")
    subject = f"{method_title(method)} on {backbone_title(backbone)}"
    caption = (
        "Scores after the last task in CIL, in percent: the mean over tasks, ± the standard "
        "deviation where there are several seeds."
    )
    where = {"backbone": backbone, "method": method, "scenario": "cil"}
    rows = results.where(**where)
    rows = rows[rows["level"].isin(["classifier", "backbone"]) & (rows["score"] != "first_token")]
    if rows.empty:
        return nothing(caption, f"CIL runs of {subject}", results.missing(**where))
    ours = over_seeds(rows).rename(columns={"A_T": "mean", "A_T_sd": "sd"})
    ours["dataset"] = ours["dataset"].map(dataset_title) + ours["arm"].str.removeprefix(
        method_title(method)
    )
    ours, theirs = ours[["dataset", *MEASURE, "mean", "sd", "seeds"]], paper_table(paper)
    theirs["dataset"] = theirs["dataset"].map(dataset_title)
    panels = [
        _panel(title, table, "dataset", str, lambda row: number(row["mean"], 1, row["sd"]))
        for title, table in (
            (f"Ours: {subject}", ours),
            (f"The paper's Table {paper}: {' on '.join(PAPER_FINALS[paper])}", theirs),
        )
    ]  # fmt: skip
    best = ours[ours["score"] == "acc"].groupby(["dataset", "level"])["mean"].max().unstack()
    ahead = best.reindex(columns=LEVELS).query("backbone > classifier").index
    return Exhibit(
        caption, beside(ours, theirs), panels=panels, scale=results.scale(rows),
        reading=f"The best clustering's ACC beats the classifier on: {listed(ahead)}.",
        missing=results.missing(**where) + _absent_algorithms(ours),
    )  # fmt: skip


def beside(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Our values and the paper's in one table, with a column that says whose each is."""
    both = pd.concat({"ours": ours, "paper": theirs}, names=["source"])
    return both.reset_index(level="source").reset_index(drop=True)


def _medians(table: pd.DataFrame) -> str:
    medians = table.groupby("level")["correlation"].median()
    return ", ".join(f"{level} {number(medians[level], 2)}" for level in LEVELS if level in medians)


def _absent_algorithms(table: pd.DataFrame) -> list[str]:
    present = {variant.partition("_")[0] for variant in table["variant"]}
    return [f"{algorithm_title(name)} clustering" for name in CLUSTERINGS if name not in present]


def _panel(
    title: str, table: pd.DataFrame, across: str, name: Callable[[str], str],
    text: Callable[[pd.Series], str],
) -> Panel:  # fmt: skip
    def place(measure: tuple[str, str, str]) -> tuple:
        level, variant, _ = measure
        algorithm = variant.partition("_")[0]
        return LEVELS.index(level), level == "backbone" and CLUSTERINGS.index(algorithm), measure

    columns = list((ordered(table) if across == "backbone" else table)[across].unique())
    cells = {(*row[MEASURE], row[across]): text(row) for _, row in table.iterrows()}
    measures = sorted({key[:3] for key in cells}, key=place)
    rows = [
        [m[0], algorithm_title(m[1]), m[2].upper(), *(cells.get((*m, c), MISSING) for c in columns)]
        for m in measures
    ]
    groups = np.array([m[1] if m[0] == "backbone" else "" for m in measures])
    rules = tuple(map(int, np.flatnonzero(groups[1:] != groups[:-1]) + 1))
    frame = pd.DataFrame(rows, columns=["Level", "Form", "Score", *map(name, columns)])
    return Panel(title, frame, text_columns=3, rules=rules)
