"""Figures 1 and 5: how the levels are measured, and how JLT works."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, Rectangle

from jlt_nb.report.exhibit import Exhibit, nothing
from jlt_nb.report.labels import measure_title, number
from jlt_nb.report.matrices import draw_matrix
from jlt_nb.report.metrics import MEASURE, matrix
from jlt_nb.report.results import Results, ordered
from jlt_nb.report.scatters import level_titles
from jlt_nb.report.style import COLOURS, picture, styled

SCORED_BY = {
    "classifier": "the model's own head",
    "probe": "a new linear layer",
    "backbone": "clustering, with no head",
}


def levels_diagram(
    results: Results, backbone: str | None, method: str, dataset: str | None, task: int,
    algorithm: str, score: str,
) -> Exhibit:  # fmt: skip
    """The three levels, drawn around one run's matrices."""
    caption = (
        "How each level measures transfer. After every task, the same features are scored in three "
        "ways. Learning a task moves its score down one row, onto the diagonal (dashed; FWT). "
        "Later tasks move it on to the last row (solid; BWT). Each metric is the mean over tasks."
    )
    rows = results.levels(
        algorithm, score, backbone=backbone, method=method, dataset=dataset, scenario="cil"
    )
    rows = ordered(rows[rows["n_tasks"] >= 3])
    if rows.empty:
        return nothing(
            caption, f"a CIL run of {method} with three tasks or more", results.missing()
        )
    rows = rows[rows["run"] == rows.sort_values(["kind", "seed"], kind="stable")["run"].iloc[0]]
    tasks, titles = int(rows["n_tasks"].iloc[0]), level_titles(rows)
    task = min(max(task, 2), tasks - 1)
    cells = results.scores.merge(rows[["run", *MEASURE]])
    with styled():
        figure = picture(3.7)
        grid = figure.add_gridspec(2, len(titles), height_ratios=[1, 1.5])
        top = _canvas(figure.add_subplot(grid[0, :]))
        _stream(top, tasks, task, y=0.9)
        _box(top, 0.5, 0.52, f"features of every task's test rows, after task {task}", width=0.5)
        _arrow(top, (0.5, 0.8), (0.5, 0.62))
        for place, level in enumerate(titles):
            x = (place + 0.5) / len(titles)
            _box(top, x, 0.11, SCORED_BY[level], COLOURS[level], width=0.27)
            _arrow(top, (0.5 + (x - 0.5) / 2, 0.42), (x, 0.21))
            axes, own = figure.add_subplot(grid[1, place]), rows[rows["level"] == level].iloc[0]
            draw_matrix(axes, matrix(cells[cells["level"] == level], tasks), level)
            axes.set_title(f"{titles[level]}\nBWT {number(own['BWT'])}, FWT {number(own['FWT'])}")
            _mark_changes(axes, task, tasks)
    reading = (
        f"The outlined cells are task {task}'s: before it is learnt, just after, and at the end."
    )
    data = cells[["run", *MEASURE, "trained", "tested", "value"]]
    return Exhibit(caption, data, figure, reading=reading, scale=results.scale(rows))


def jlt_diagram(results: Results, backbone: str | None, method: str) -> Exhibit:
    """JLT's two steps and, where runs have it, the final accuracy of each head."""
    caption = (
        "Just LM-Head Tuning. Incremental training runs as usual. Then the backbone is frozen, and "
        "only a copy of the head is tuned on its features. Protocols differ in the rows they see."
    )
    rows = ordered(results.where(level="jlt", backbone=backbone, method=method, scenario="cil"))
    heads = pd.DataFrame(columns=["run", "level", "head", "A_T"])
    if not rows.empty:
        rows = results.where(run=rows.sort_values(["kind", "seed"], kind="stable")["run"].iloc[0])
        rows = rows[
            (rows["level"] == "jlt") | (rows["level"] == "classifier") & (rows["score"] == "acc")
        ]
        rows = rows[(rows["score"] == "acc") | (rows["variant"] == "per_task")].sort_values("A_T")
        heads = rows.assign(head=[measure_title(*m) for m in rows[MEASURE].values])[heads.columns]
    with styled():
        bars = 0.45 + 0.14 * len(heads) if len(heads) else 0  # inches
        height = 1.7 + bars
        figure = picture(height)
        figure.set_layout_engine("none")
        _two_steps(_canvas(figure.add_axes((0.01, bars / height, 0.98, 1.7 / height))))
        if bars:
            axes = figure.add_axes((0.58, 0.4 / height, 0.41, (bars - 0.45) / height))
            sns.barplot(
                heads,
                x="A_T",
                y="head",
                hue="level",
                palette=COLOURS,
                saturation=1,
                legend=False,
                ax=axes,
            )
            for place, value in enumerate(heads["A_T"]):
                axes.text(value + 1.5, place, number(value), va="center", size=7)
            axes.set(
                xlim=(0, 112), xticks=range(0, 101, 25), xlabel="final accuracy (%)", ylabel=""
            )
    if heads.empty:
        return Exhibit(
            caption, heads, figure, missing=[f"a CIL run of {method} with JLT, for the bars"]
        )
    reading = (
        "The bars are one run's, with each head labelled by what it saw and how it was scored."
    )
    return Exhibit(caption, heads, figure, reading=reading, scale=results.scale(rows))


def _two_steps(axes: Axes) -> None:
    steps = (
        (
            "1. Learn task t",
            "rows of\ntask t",
            "backbone\ntrains",
            "LM head\ntrains",
            "the method's\nloss",
        ),
        (
            "2. JLT",
            "the protocol's\nrows",
            "backbone\nis frozen",
            "copy of head\nis tuned",
            "loss on\nthe label",
        ),
    )
    fills = (
        (None, COLOURS["backbone"], COLOURS["classifier"], None),
        (None, None, COLOURS["jlt"], None),
    )
    places = np.linspace(0.26, 0.91, 4)
    for y, (title, *texts), colours in zip((0.8, 0.2), steps, fills, strict=True):
        axes.text(0, y, title, va="center", weight="bold", size=8)
        for x, text, colour in zip(places, texts, colours, strict=True):
            _box(axes, x, y, text, colour, width=0.15, height=0.28)
        for start, end in zip(places, places[1:], strict=False):
            _arrow(axes, (start + 0.08, y), (end - 0.08, y))
    for x, word in ((places[1], "same weights"), (places[2], "copied")):
        _arrow(axes, (x, 0.64), (x, 0.36), linestyle="--")
        axes.text(x + 0.012, 0.5, word, va="center", size=7, style="italic")


def _stream(axes: Axes, tasks: int, task: int, y: float) -> None:
    """The current task, with up to two on each side."""
    for other in range(max(task - 2, 1), min(task + 2, tasks) + 1):
        x = 0.5 + 0.2 * (other - task)
        state = "learnt" if other < task else "now" if other == task else "to come"
        fill = (0.5, 0.5, 0.5) if other <= task else None
        weight = "bold" if other == task else "normal"
        _box(axes, x, y, f"task {other}: {state}", fill, width=0.16, weight=weight)
        if other < min(task + 2, tasks):
            _arrow(axes, (x + 0.082, y), (x + 0.118, y))


def _mark_changes(axes: Axes, task: int, tasks: int) -> None:
    for row, style in ((task - 1, "--"), (task, "-"), (tasks, "-")):
        axes.add_patch(
            Rectangle((task - 1, row), 1, 1, fill=False, lw=0.9, ls=style, clip_on=False)
        )
    for start, end, name, style in ((task - 1, task, "FWT", "--"), (task, tasks, "BWT", "-")):
        _arrow(axes, (tasks + 0.25, start + 0.5), (tasks + 0.25, end + 0.5), linestyle=style)
        axes.text(tasks + 0.45, (start + end + 1) / 2, name, va="center", size=6.5)


def _canvas(axes: Axes) -> Axes:
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    return axes


def _box(
    axes: Axes, x: float, y: float, text: str, colour: Any = None, *, width: float,
    height: float = 0.17, weight: str = "normal",
) -> None:  # fmt: skip
    corner = (x - width / 2, y - height / 2)
    fill, edge = ((*colour, 0.2), colour) if colour else ("white", "0.4")
    axes.add_patch(
        FancyBboxPatch(corner, width, height, "round,pad=0,rounding_size=0.008", fc=fill, ec=edge,
                       lw=0.7, mutation_aspect=4, clip_on=False)
    )  # fmt: skip
    axes.text(x, y, text, ha="center", va="center", size=7.5, weight=weight)


def _arrow(axes: Axes, start: tuple[float, float], end: tuple[float, float], **style: Any) -> None:
    shape = {"arrowstyle": "-|>", "color": "0.2", "lw": 0.7, "shrinkA": 0, "shrinkB": 0}
    axes.annotate(
        "", end, start, arrowprops=shape | style | {"mutation_scale": 6}, annotation_clip=False
    )
