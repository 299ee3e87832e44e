"""Transfer averaged by method (Figures 3, 4 and 8) and by model size (Figure 11)."""

import pandas as pd
import seaborn as sns
from matplotlib.ticker import NullLocator

from jlt_nb.catalogue import BACKBONES
from jlt_nb.report.exhibit import Exhibit, nothing
from jlt_nb.report.labels import (
    algorithm_title,
    backbone_title,
    dataset_title,
    method_title,
    number,
)
from jlt_nb.report.results import PROTOCOL, Results, with_arms
from jlt_nb.report.scatters import absent_levels, level_titles, transfer_points
from jlt_nb.report.style import COLOURS, picture, styled

# Each backbone may need rates of its own. Any other difference keeps runs apart.
SHARED_PROTOCOL = [key for key in PROTOCOL if key not in ("lr", "head_lr")]


def method_bars(results: Results, kind: str, scenario: str, algorithm: str, score: str) -> Exhibit:
    """BWT and FWT at each level, for each method."""
    caption = (
        f"BWT and FWT of each method on {kind}s in {scenario.upper()}: the mean and standard "
        "deviation over backbones and datasets, each first averaged over seeds. Each panel has its "
        "own scale."
    )
    rows = results.levels(algorithm, score, scenario=scenario, kind=kind)
    points = transfer_points(with_arms(rows, ["method", "dataset"], SHARED_PROTOCOL))
    missing = results.missing(scenario=scenario)
    if points.empty:
        return nothing(caption, f"{scenario.upper()} runs of {kind}s", missing)
    arms, titles = list(points["arm"].unique()), level_titles(points)
    cells = points.groupby("arm")[["backbone", "dataset"]].apply(
        lambda p: set(map(tuple, p.values))
    )
    for arm in arms:
        gaps = sorted(set().union(*cells) - cells[arm])
        missing += [f"{arm} on {backbone_title(b)}, {dataset_title(d)}" for b, d in gaps]
    with styled():
        figure = picture(1.3 + 0.26 * len(arms))
        panels = figure.subplots(2, len(titles), sharey=True, squeeze=False)
        for column, (level, title) in zip(panels.T, titles.items(), strict=True):
            column[0].set_title(title)
            for axes, metric in zip(column, ("BWT", "FWT"), strict=True):
                sns.barplot(
                    points[points["level"] == level], x=metric, y="arm", order=arms, errorbar="sd",
                    color=COLOURS[level], saturation=1, err_kws={"linewidth": 0.7}, ax=axes,
                )  # fmt: skip
                axes.axvline(0, color="0.3", linewidth=0.5)
                axes.set_ylabel("")
    data = points.groupby(["level", "arm"], sort=False)[["BWT", "FWT"]].agg(
        ["mean", "std", "count"]
    )
    data.columns = ["_".join(names) for names in data.columns]
    spans = [
        f"{level} {number(means.min())} ({means.idxmin()}) "
        f"to {number(means.max())} ({means.idxmax()})"
        for level in titles
        for means in [data.loc[level, "BWT_mean"]]
    ]
    reading = f"Mean BWT runs from: {'; '.join(spans)}. A bar from one point has no deviation."
    return Exhibit(
        caption, data.reset_index(), figure, reading=reading, scale=results.scale(rows),
        missing=missing + absent_levels(points),
    )  # fmt: skip


def size_lines(results: Results, method: str, algorithm: str, score: str) -> Exhibit:
    """Backbone BWT, FWT and their sum against model size, for each family of decoders."""
    caption = (
        f"Transfer in the backbone ({algorithm_title(algorithm)} {score.upper()}) against model "
        f"size, under {method_title(method)} in CIL. A family is averaged over seeds, and over the "
        "datasets that all of its sizes have."
    )
    rows = results.levels(
        algorithm, score, method=method, scenario="cil", level="backbone", kind="decoder"
    )
    rows = with_arms(with_sizes(results, rows), ["family", "dataset"], SHARED_PROTOCOL)
    points, missing = transfer_points(rows), results.missing(method=method, scenario="cil")
    points = points.merge(rows[["backbone", "family", "parameters"]].drop_duplicates("backbone"))
    points["line"] = points["family"] + points["arm"].str.removeprefix(method_title(method))
    sizes = points.groupby("line")["backbone"].transform("nunique")
    shared = points.groupby(["line", "dataset"])["backbone"].transform("nunique") == sizes
    partial = points.loc[~shared, ["line", "dataset"]].drop_duplicates().values
    missing += [f"some sizes of {line} on {dataset_title(dataset)}" for line, dataset in partial]
    data = (
        points[shared]
        .groupby(["line", "parameters", "backbone"])[["BWT", "FWT"]]
        .mean()
        .reset_index()
    )
    if data.empty:
        return nothing(caption, f"CIL runs of decoders under {method_title(method)}", missing)
    data["BWT + FWT"] = data["BWT"] + data["FWT"]
    counts = data["parameters"]
    ticks = sorted(set(counts))
    if len(ticks) > 4 or any(b / a < 1.5 for a, b in zip(ticks, ticks[1:], strict=False)):
        ticks = [
            10**power for power in range(4, 12) if counts.min() / 3 < 10**power < 3 * counts.max()
        ]
    with styled():
        figure = picture(2.0)
        for axes, metric in zip(figure.subplots(1, 3), ("BWT", "FWT", "BWT + FWT"), strict=True):
            sns.lineplot(
                data, x="parameters", y=metric, style="line", markers=True, markersize=5,
                color=COLOURS["backbone"], errorbar=None, ax=axes,
            )  # fmt: skip
            keys = axes.get_legend_handles_labels()
            axes.get_legend().remove()
            axes.set_xscale("log")
            axes.set_xticks(
                ticks, [f"{n / 1e9:.2g}B" if n >= 1e9 else f"{n / 1e6:.3g}M" for n in ticks]
            )
            axes.xaxis.set_minor_locator(NullLocator())
            axes.margins(0.12)
        figure.legend(*keys, loc="outside lower center", ncols=4)
    spans = [
        f"{line} {' to '.join(map(number, own['BWT'].iloc[[0, -1]]))}"
        for line, own in data.groupby("line")
        if len(own) > 1
    ]
    reading = f"BWT from the smallest size to the largest: {'; '.join(spans) or 'one size only'}."
    return Exhibit(
        caption, data, figure, reading=reading, scale=results.scale(rows), missing=missing
    )


def with_sizes(results: Results, rows: pd.DataFrame) -> pd.DataFrame:
    """Add each backbone's family, and the number of parameters that its run counted."""
    counted = {run.folder.path.name: run.record.model["parameters"] for run in results.runs}
    families = [
        BACKBONES[b].family if b in BACKBONES else backbone_title(b) for b in rows["backbone"]
    ]
    return rows.assign(family=pd.array(families, dtype="str"), parameters=rows["run"].map(counted))
