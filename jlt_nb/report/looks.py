"""Each arm's colour and marker, and the plots in which they tell arms apart."""

import math
from itertools import count, cycle
from typing import Any, NamedTuple

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from jlt_nb.report.averaging import in_order, marked_arms
from jlt_nb.report.results import Results

# Mostly Paul Tol's, with one red. Where colours are hard to tell apart, the markers do that.
PALETTE = [
    "#0077BB",
    "#EE7733",
    "#009988",
    "#AA3377",
    "#33BBEE",
    "#000000",
    "#DDAA33",
    "#CC3311",
    "#888888",
    "#332288",
    "#88BB44",
    "#EE99AA",
]
SHAPES = ["o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "h"]
DASHES = ["-", (0, (4, 1.5)), (0, (1, 1)), (0, (4, 1, 1, 1))]
FILLS = ["full", "none", "left", "right", "top", "bottom"]
MOST_MARKERS = 5  # on one line


class Look(NamedTuple):
    colour: Any
    marker: str
    dashes: Any


def looks_of(rows: pd.DataFrame, colours: dict[str, str]) -> dict[str, Look]:
    """A look for each arm. Up to twelve arms on one backbone all differ in colour and in marker.

    Args:
        rows: Rows of `stored.table`.
        colours: A study's own, by method.
    """
    backbones = rows.groupby("arm")["backbone"].agg(set)
    methods = rows.groupby("arm")["method"].first()
    slots: dict[str, int] = {}
    for arm in in_order(rows, "arm"):
        neighbours = [other for other in slots if backbones[other] & backbones[arm]]
        taken = {slots[other] % len(PALETTE) for other in neighbours}
        if len(taken) == len(PALETTE):
            taken = set()
        free = (slot for slot in count() if slot not in slots.values())
        slots[arm] = next(slot for slot in free if slot % len(PALETTE) not in taken)

    looks = {}
    for arm, slot in slots.items():
        lap, place = divmod(slot, len(PALETTE))
        colour = colours.get(methods[arm], PALETTE[place])
        looks[arm] = Look(colour, SHAPES[place], DASHES[(place + lap) % len(DASHES)])
    return looks


class Marks:
    """Draws rows so that each arm can be told from the others, and looks alike in every figure.

    Args:
        stored: The results.
        rows: All that will be drawn.
    """

    def __init__(self, stored: Results, rows: pd.DataFrame) -> None:
        every_arm = stored.unfiltered
        if not set(rows["arm"]) <= set(every_arm["arm"]):  # a notebook has named lines of its own
            every_arm = rows
        self.looks = looks_of(every_arm, stored.style.colours)
        self._fills = dict(zip(in_order(rows, "dataset_title"), cycle(FILLS)))

    def scatter(
        self, axes: Axes, rows: pd.DataFrame, x: str, y: str, colour: Any = None
    ) -> dict[str, Line2D]:
        """Draw a point for each row. Its shape gives the arm, and its fill the dataset.

        Args:
            axes: Where to draw.
            rows: The points.
            x: The column along the bottom.
            y: The column up the side.
            colour: For all the points, in place of each arm's.

        Returns:
            The legend's handles, by their labels.
        """
        plain: dict[str, Any] = {"linestyle": "", "markersize": 5, "markeredgewidth": 0.7}
        for _, row in rows.iterrows():
            look = self.looks[row["arm"]]
            fill: Any = self._fills[row["dataset_title"]]
            shade = colour or look.colour
            axes.plot(row[x], row[y], marker=look.marker, color=shade, fillstyle=fill, **plain)
        axes.margins(0.1)  # room for a whole marker in a small panel
        axes.set(xlabel=x, ylabel=y)

        handles = {}
        for arm in in_order(rows, "arm"):
            look = self.looks[arm]
            shade = "0.3" if colour else look.colour
            handles[arm] = Line2D([], [], marker=look.marker, color=shade, **plain)
        if len(self._fills) > 1:
            for dataset, fill in self._fills.items():
                handles[dataset] = Line2D([], [], marker="o", color="0.65", fillstyle=fill, **plain)
        return handles

    def lines(self, axes: Axes, rows: pd.DataFrame, x: str, y: str) -> dict[str, Line2D]:
        """Draw each arm's mean, in a band of one standard deviation.

        Markers are hollow and staggered, so that a line which lies under another still shows.

        Args:
            axes: Where to draw.
            rows: The values, with any number for each arm and `x`.
            x: The column along the bottom.
            y: The column to average.

        Returns:
            The legend's handles, by their labels.
        """
        handles = {}
        for position, (arm, values) in enumerate(rows.groupby("arm", sort=False)):
            look = self.looks[str(arm)]
            curve = values.groupby(x)[y].agg(["mean", "std"])
            step = math.ceil(len(curve) / MOST_MARKERS)
            (line,) = axes.plot(
                curve.index,
                curve["mean"],
                color=look.colour,
                linestyle=look.dashes if len(curve) > 1 else "",
                linewidth=0.9,
                marker=look.marker,
                markersize=3.4 if len(curve) > 1 else 6.5,
                markerfacecolor="none",
                markeredgewidth=0.6,
                markevery=(position % step, step),
            )
            low = curve["mean"] - curve["std"]
            high = curve["mean"] + curve["std"]
            axes.fill_between(curve.index, low, high, color=look.colour, alpha=0.15, linewidth=0)
            if len(curve) == 1:
                axes.vlines(curve.index, low, high, color=look.colour, linewidth=0.7)
            handles[marked_arms(values).iloc[0]] = line
        return handles
