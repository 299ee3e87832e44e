"""Accuracy matrices as heat maps."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from jlt_nb.report.labels import LEVELS, measure_title, number
from jlt_nb.report.metrics import matrix, metrics_of
from jlt_nb.report.style import COLOURS, Picture, picture, styled


def draw_matrix(axes: Axes, values: np.ndarray, level: str) -> None:
    """a[trained, tested], whose row 0 is the pretrained model. A cell not measured is blank."""
    tasks = values.shape[1]
    frame = pd.DataFrame(values, columns=range(1, tasks + 1))
    step = 1 if tasks <= 10 else 2
    sns.heatmap(
        frame, ax=axes, vmin=0, vmax=100, cmap=sns.light_palette(COLOURS[level], as_cmap=True),
        cbar=False, square=True, annot=tasks <= 8, fmt=".0f",
        annot_kws={"size": 7 if tasks < 7 else 5.5},
        linewidths=0.4, xticklabels=step, yticklabels=step,
    )  # fmt: skip
    axes.tick_params(length=0, rotation=0)
    axes.set(xlabel="task tested", ylabel="tasks trained")


def heat_maps(scores: pd.DataFrame, tasks: int) -> Picture:
    """One run's matrix at each measured level. The backbone's is spectral ACC, if there is one."""
    with styled():
        figure = picture(2.5)
        levels = [level for level in LEVELS if (scores["level"] == level).any()]
        for place, level in enumerate(levels, start=1):
            cells = scores[(scores["level"] == level) & (scores["score"] == "acc")]
            variant = min(cells["variant"], key=lambda name: (name != "spectral", name))
            cells = cells[cells["variant"] == variant]
            axes, metrics = figure.add_subplot(1, len(levels), place), metrics_of(cells, tasks)
            draw_matrix(axes, matrix(cells, tasks), level)
            axes.set_title(
                f"{measure_title(level, variant, 'acc')}\n"
                f"BWT {number(metrics['BWT'])}, FWT {number(metrics['FWT'])}"
            )
    return figure
