"""Accuracy matrices as heat maps."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from jlt_nb.report.labels import LEVELS, measure_title, number
from jlt_nb.report.metrics import matrix, metrics_of
from jlt_nb.report.style import COLOURS, WIDTH, Picture, picture, styled

CELL = 0.19  # inches; the least that holds a legible number


def matrix_width(tasks: int) -> float:
    """The inches in which a matrix and its labels keep their numbers, for up to 25 tasks."""
    return max(WIDTH / 3, CELL * min(tasks, 25) + 0.7)


def draw_matrix(axes: Axes, values: np.ndarray, level: str, width: float = WIDTH / 3) -> None:
    """a[trained, tested] from 0 to 100, with a colour bar where `width` leaves no room for numbers.

    Row 0 is the pretrained model. A cell that was not measured is blank.
    """
    tasks = values.shape[1]
    frame = pd.DataFrame(values, columns=range(1, tasks + 1))
    fits, shades = CELL * tasks < width, sns.light_palette(COLOURS[level], as_cmap=True)
    numbers = {"annot": fits, "fmt": "z.0f", "annot_kws": {"size": 7 if tasks < 7 else 6}}
    scale = {"vmin": 0, "vmax": 100, "cmap": shades, "cbar": not fits}
    scale["cbar_kws"] = {"location": "bottom", "label": "score (%)"}
    ticks = dict.fromkeys(("xticklabels", "yticklabels"), 1 if fits else -(-tasks // 8))
    sns.heatmap(frame, ax=axes, square=True, linewidths=0.4, **numbers, **scale, **ticks)
    axes.tick_params(length=0, rotation=0)
    axes.set(xlabel="task tested", ylabel="tasks trained")


def heat_maps(scores: pd.DataFrame, tasks: int) -> Picture:
    """One run's matrix at each measured level. The backbone's is spectral ACC, if there is one."""
    levels = [level for level in LEVELS if (scores["level"] == level).any()]
    width = matrix_width(tasks)
    with styled():
        figure = picture(width + 0.65, max(WIDTH, width * len(levels)))
        for place, level in enumerate(levels, start=1):
            cells = scores[(scores["level"] == level) & (scores["score"] == "acc")]
            variant = min(cells["variant"], key=lambda name: (name != "spectral", name))
            cells = cells[cells["variant"] == variant]
            axes, metrics = figure.add_subplot(1, len(levels), place), metrics_of(cells, tasks)
            draw_matrix(axes, matrix(cells, tasks), level, width)
            axes.set_title(
                f"{measure_title(level, variant, 'acc')}\n"
                f"BWT {number(metrics['BWT'])}, FWT {number(metrics['FWT'])}"
            )
    return figure
