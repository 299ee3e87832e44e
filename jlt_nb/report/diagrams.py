"""Boxes and arrows, for the figures that are diagrams."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch

Point = tuple[float, float]


def canvas(axes: Axes) -> Axes:
    """Make `axes` blank for a diagram, from 0 to 1 each way, and return them."""
    axes.set(xlim=(0, 1), ylim=(0, 1))
    axes.set_axis_off()
    return axes


def box(axes: Axes, middle: Point, size: Point, text: str, colour: Any = None, **font: Any) -> None:
    """Draw a labelled box in a diagram.

    Args:
        axes: From `canvas`.
        middle: Its centre, as (x, y).
        size: Its (width, height).
        text: Its label.
        colour: As (red, green, blue), or None for white.
        **font: For `Axes.text`.
    """
    x, y = middle
    width, height = size
    shape = FancyBboxPatch(
        (x - width / 2, y - height / 2),
        width,
        height,
        boxstyle="round,pad=0,rounding_size=0.008",
        mutation_aspect=4,
        facecolor="white",
        edgecolor="0.4",
        linewidth=0.7,
        clip_on=False,
    )
    if colour:
        shape.set(facecolor=(*colour, 0.2), edgecolor=colour)
    axes.add_patch(shape)
    axes.text(x, y, text, ha="center", va="center", size=7.5, **font)


def arrow(axes: Axes, start: Point, end: Point, linestyle: str = "-") -> None:
    """Draw on `axes` an arrow from `start` to `end`, each (x, y), in a Matplotlib `linestyle`."""
    look = {
        "arrowstyle": "-|>",
        "color": "0.2",
        "linewidth": 0.7,
        "linestyle": linestyle,
        "shrinkA": 0,
        "shrinkB": 0,
        "mutation_scale": 6,
    }
    axes.annotate("", end, start, arrowprops=look, annotation_clip=False)
