"""BWT against FWT: Figures 2, 6, 7, 9 and 10."""

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jlt_nb.report.exhibit import Exhibit, nothing
from jlt_nb.report.labels import LEVELS, backbone_title, measure_title, number
from jlt_nb.report.metrics import MEASURE
from jlt_nb.report.results import Results, over_seeds, paper_table
from jlt_nb.report.statistics import MIN_POINTS, correlation
from jlt_nb.report.style import COLOURS, MARKERS, WIDTH, picture, styled

PLOTTED = ["backbone", "arm", "dataset", "scenario", *MEASURE, "BWT", "FWT", "seeds"]


def transfer_points(rows: pd.DataFrame) -> pd.DataFrame:
    """One point for each backbone, method, dataset and level: the mean over seeds."""
    return over_seeds(rows.dropna(subset=["BWT", "FWT"]))


def level_titles(points: pd.DataFrame) -> dict[str, str]:
    """The levels that have points, in the usual order, each with its measure in words."""
    measures = {row[0]: measure_title(*row) for row in points[MEASURE].values}
    return {level: measures[level] for level in LEVELS if level in measures}


def absent_levels(points: pd.DataFrame) -> list[str]:
    """The levels that some or all of the points lack."""
    cells = len(points[["backbone", "arm", "dataset"]].drop_duplicates())
    counts = {level: cells - (points["level"] == level).sum() for level in LEVELS}
    return [f"the {level} level for {n} of {cells} points" for level, n in counts.items() if n]


def levels_scatter(
    results: Results, scenario: str, kinds: list[str], algorithm: str, score: str
) -> Exhibit:
    """Figures 2 and 7: a panel for each kind of backbone, coloured by level."""
    caption = (
        f"BWT against FWT in {scenario.upper()}, in points of score. One point for each backbone, "
        "method and dataset, averaged over seeds."
    )
    rows = results.levels(algorithm, score, scenario=scenario)
    rows = rows[rows["kind"].isin(kinds)]
    points, missing = transfer_points(rows), results.missing(scenario=scenario)
    if points.empty:
        return nothing(caption, f"{scenario.upper()} runs of {' or '.join(kinds)}s", missing)
    missing += [f"{kind}s" for kind in kinds if kind not in set(points["kind"])]
    kinds = [kind for kind in kinds if kind in set(points["kind"])]
    with styled():
        figure = picture(2.4, WIDTH if len(kinds) > 1 else 0.62 * WIDTH)
        panels = figure.subplots(1, len(kinds), sharex=True, sharey=True, squeeze=False)[0]
        for axes, kind, letter in zip(panels, kinds, "ab", strict=False):
            _scatter(axes, points[points["kind"] == kind])
            axes.set_title(f"({letter}) {kind}s" if len(kinds) > 1 else f"{kind}s")
        keys = [
            Line2D([], [], ls="", marker=MARKERS[level], color=COLOURS[level], ms=4, label=title)
            for level, title in level_titles(points).items()
        ]
        figure.legend(
            handles=keys, loc="outside lower center", ncols=3, handletextpad=0, columnspacing=1
        )
    means = points.groupby(["kind", "level"])[["BWT", "FWT"]].mean()
    seen = [
        f"{kind}s' {level} {number(bwt)} and {number(fwt)}"
        for (kind, level), (bwt, fwt) in means.iterrows()
    ]
    reading = f"Mean BWT and FWT: {'; '.join(seen)}."
    return Exhibit(
        caption, points[PLOTTED], figure, reading=reading, scale=results.scale(rows),
        missing=missing + absent_levels(points),
    )  # fmt: skip


def correlation_scatter(
    results: Results, backbone: str | None, scenario: str, algorithm: str, score: str, paper: str
) -> Exhibit:
    """Figures 6, 9 and 10: Pearson's r at each level. `paper` is the printed figure's backbone."""
    backbone = backbone or results.nearest_to(paper, scenario=scenario)
    caption = (
        f"BWT against FWT for {backbone_title(backbone)} in {scenario.upper()}, with Pearson's r. "
        "One point for each method and dataset, averaged over seeds."
    ) + ("" if backbone == paper else f" The paper's figure shows {paper} instead.")
    rows = results.levels(algorithm, score, scenario=scenario, backbone=backbone)
    points, missing = transfer_points(rows), results.missing(scenario=scenario, backbone=backbone)
    if points.empty:
        return nothing(caption, f"{scenario.upper()} runs of {backbone}", missing)
    printed = paper_table(1 if scenario == "cil" else 6).set_index(["backbone", *MEASURE])
    titles, seen = level_titles(points), []
    with styled():
        figure = picture(1.95, WIDTH * len(titles) / 3)
        panels = figure.subplots(1, len(titles), squeeze=False)[0]
        for axes, (level, title) in zip(panels, titles.items(), strict=True):
            own = points[points["level"] == level]
            r = correlation(own["BWT"], own["FWT"])
            if pd.notna(r):
                sns.regplot(
                    own,
                    x="BWT",
                    y="FWT",
                    ax=axes,
                    scatter=False,
                    ci=None,
                    color="0.5",
                    line_kws={"lw": 0.8},
                )
            _scatter(axes, own, zero_lines=False)
            axes.set_title(f"{title}\nr = {number(r, 2)} (n = {len(own)})")
            key = (paper, level, *((algorithm, score) if level == "backbone" else ("", "acc")))
            theirs = printed["correlation"].get(key)
            seen.append(f"{level} {number(r, 2)}")
            seen[-1] += "" if theirs is None else f" (the paper's {paper}: {number(theirs, 2)})"
    reading = (
        f"Pearson's r: {', '.join(seen)}. It needs {MIN_POINTS} points that vary. BWT and FWT "
        "share the matrix's diagonal, so noise alone makes r negative. The claims notebook "
        "allows for that."
    )
    return Exhibit(
        caption, points[PLOTTED], figure, reading=reading, scale=results.scale(rows),
        missing=missing + absent_levels(points),
    )  # fmt: skip


def _scatter(axes: Axes, points: pd.DataFrame, zero_lines: bool = True) -> None:
    for line in (axes.axhline, axes.axvline) if zero_lines else ():
        line(0, color="0.8", linewidth=0.5, zorder=0)
    sns.scatterplot(
        points, x="BWT", y="FWT", hue="level", style="level", palette=COLOURS, markers=MARKERS,
        s=22, alpha=0.85, linewidth=0.3, legend=False, ax=axes, zorder=3,
    )  # fmt: skip
    axes.margins(0.08)
