"""Matrices of scores as heat maps."""

import math
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from jlt_nb.report.labels import LEVELS, decimals, measure_title, number
from jlt_nb.report.metrics import MEASURE, matrix, metrics_of
from jlt_nb.report.style import COLOURS, WIDTH, Picture, picture, styled
from jlt_nb.scores import OWN_UNIT, is_clustering

SQUARE = 0.19  # inches; the least that holds a legible number of three digits
MOST_NUMBERED = 25  # tasks


def matrix_width(tasks: int) -> float:
    """The inches in which a matrix and its labels have room for their numbers."""
    return max(WIDTH / 3, SQUARE * min(tasks, MOST_NUMBERED) + 0.7)


def scale_title(score: str) -> str:
    return "value" if score == OWN_UNIT else "score (%)"


def draw_matrix(
    axes: Axes,
    values: np.ndarray,
    level: str,
    width: float = WIDTH / 3,
    score: str = "acc",
    span: ArrayLike | None = None,
) -> None:
    """Draw a matrix of scores. One that was not measured is blank.

    Args:
        axes: Where to draw.
        values: From `matrix`.
        level: Gives the colour.
        width: In inches. Where that leaves no room for numbers, there is a colour bar.
        score: Colours run from 0 to 100, unless this is `value`.
        span: For `value`, the numbers over which they run. By default, the matrix's.
    """
    tasks = values.shape[1]
    ends = (0.0, 100.0)
    if score == OWN_UNIT:
        numbers = np.asarray(values if span is None else span)
        ends = (np.nanmin(numbers), np.nanmax(numbers))
    form = f"z.{decimals(score, ends) - 1}f"
    characters = tasks * max(3, *(len(format(end, form)) for end in ends))
    has_numbers = SQUARE * characters / 3 < width
    tick_step = 1 if has_numbers else math.ceil(tasks / 8)
    sns.heatmap(
        pd.DataFrame(values, columns=range(1, tasks + 1)),
        ax=axes,
        square=True,
        linewidths=0.4,
        annot=has_numbers,
        fmt=form,
        annot_kws={"size": 7 if characters < 21 else 6},
        vmin=ends[0],
        vmax=ends[1],
        cmap=sns.light_palette(COLOURS[level], as_cmap=True),
        cbar=not has_numbers,
        cbar_kws={"location": "bottom", "label": scale_title(score)},
        xticklabels=tick_step,
        yticklabels=tick_step,
    )
    axes.tick_params(length=0, rotation=0)
    axes.set(xlabel="task tested", ylabel="tasks trained")


def _main_measures(measures: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """One accuracy for each level, and then each measure of the backbone that is no clustering."""
    further = []
    by_level: dict[str, list] = {level: [] for level in LEVELS}
    for level, variant, score in measures:
        if level == "backbone" and not is_clustering(variant):
            further.append((level, variant, score))
        elif level in LEVELS and score == "acc":
            by_level[level].append((level, variant, score))
    main = [
        min(candidates, key=lambda measure: (measure[1] != "spectral", measure[1]))
        for candidates in by_level.values()
        if candidates
    ]
    return main + further


@styled()
def heat_maps(scores: pd.DataFrame, tasks: int) -> Picture:
    """One run's matrix at each measured level, and then for each of its `measures`.

    Of the clusterings it has one, by ACC: spectral, if there is that.
    """
    by_measure: dict[Any, pd.DataFrame] = dict(list(scores.groupby(MEASURE)))
    measures = _main_measures(list(by_measure))
    width = matrix_width(tasks)
    columns = min(len(measures), 3)
    rows = math.ceil(len(measures) / 3)
    figure = picture((width + 0.65) * rows, max(WIDTH, width * columns))
    for place, (level, variant, score) in enumerate(measures, start=1):
        measured = by_measure[level, variant, score]
        axes = figure.add_subplot(rows, columns, place)
        draw_matrix(axes, matrix(measured, tasks), level, width, score)
        metrics = metrics_of(measured, tasks)
        digits = decimals(score, measured["value"])
        transfer = f"BWT {number(metrics['BWT'], digits)}, FWT {number(metrics['FWT'], digits)}"
        axes.set_title(f"{measure_title(level, variant, score)}\n{transfer}")
    return figure
