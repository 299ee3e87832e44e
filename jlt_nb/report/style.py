"""One look for every figure: its fonts, one colour for each level, and its legend and scales."""

import base64
import io
import math
import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.style
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.ticker import LogFormatter, LogFormatterMathtext, MaxNLocator
from tueplots import figsizes, fontsizes

WIDTH = figsizes.iclr2024()["figure.figsize"][0]  # inches
TALLEST = 7.5  # leaves every venue's page room for a caption
LEGEND_CHARACTER = 0.052  # inches
LEGEND_HANDLE = 0.42

_SAFE = sns.color_palette("colorblind")
COLOURS = {"classifier": _SAFE[3], "probe": _SAFE[2], "backbone": _SAFE[0], "jlt": _SAFE[4]}
MARKERS = {"classifier": "o", "probe": "s", "backbone": "^"}  # so that levels differ in grey too
# The first two ship with Matplotlib, and STIX is like Times. The rest have Chinese, if installed.
FONTS = ["STIXGeneral", "DejaVu Serif", "WenQuanYi Micro Hei", "Songti SC", "SimSun"]
# Neither a date nor a version goes into a file, so that it has the same bytes every time.
METADATA: dict[str, Any] = {
    "pdf": {"CreationDate": None, "Creator": None},
    "png": {"Software": None},
}

SETTINGS: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **fontsizes.iclr2024(default_smaller=1),
    "font.family": [name for name in FONTS if name in get_font_names()],
    "text.parse_math": False,  # a dollar sign in a name is text
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.labelsize": 8,
    "axes.titlesize": 8,
    "patch.edgecolor": "black",
    "patch.force_edgecolor": False,
    "lines.linewidth": 1.0,
    "lines.markersize": 4.7,
    "xtick.major.width": 0.6,
    "ytick.major.width": 0.6,
    "xtick.major.size": 2.5,
    "ytick.major.size": 2.5,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.title_fontsize": 7,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw inside this, or decorate a function with it. Your own settings do not change."""
    with mpl.style.context(["default", SETTINGS]):
        yield


class Picture(Figure):
    """A figure that pyplot never hears of, and that Jupyter shows."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        png = base64.b64encode(rendered(self, "png", dpi=150)).decode()
        return {"image/png": png, "text/plain": "<Figure>"}


def picture(height: float, width: float = WIDTH) -> Picture:
    """An empty figure that Jupyter shows, of this `height` and `width` in inches."""
    return Picture(figsize=(width, height))


def rendered(figure: Figure, form: str, dpi: int = 300) -> bytes:
    """Any figure as the bytes of a "pdf" or a "png" file, with no Type 3 font."""
    buffer = io.BytesIO()
    options: dict[str, Any] = {"format": form, "dpi": dpi, "metadata": METADATA[form]}
    if isinstance(figure, Picture):
        with styled(), mpl.rc_context({"pdf.fonttype": 42}):
            _settle(figure)
            figure.savefig(buffer, **options)
    else:
        # A user's figure may have a legend or labels beyond its edge.
        with mpl.rc_context({"pdf.fonttype": 42}):
            figure.savefig(buffer, bbox_inches="tight", pad_inches=0.02, **options)
    return buffer.getvalue()


def _settle(figure: Picture) -> None:
    for axis in figure.findobj(Axis):
        for ticker in (axis.major, axis.minor):
            if isinstance(ticker.formatter, LogFormatterMathtext):  # which `styled` prints raw
                ticker.formatter = LogFormatter()
                ticker.formatter.set_axis(axis)
    # Each pass of the layout moves the axes a little, so it is run now and then turned off.
    if figure.get_constrained_layout():
        figure.draw_without_rendering()
        figure.draw_without_rendering()
        figure.set_layout_engine("none")


def one_legend(figure: Figure, columns: int = 0) -> None:
    """Gather the panels' legends into one below them.

    Args:
        figure: The figure whose axes have the legends.
        columns: By default as many as fit, and the figure grows to hold them.
    """
    handles: dict[str, Any] = {}
    for axes in figure.axes:
        legend = axes.get_legend()
        if legend:
            labels = [text.get_text() for text in legend.texts]
            handles |= dict(zip(labels, legend.legend_handles, strict=True))
            legend.remove()
    legend_below(figure, handles, columns)


def legend_width(labels: Iterable[str]) -> float:
    """The inches that one column of a legend with these `labels` takes."""
    longest = max(len(line) for label in labels for line in label.split("\n"))
    return LEGEND_HANDLE + LEGEND_CHARACTER * longest


def legend_below(figure: Figure, handles: dict[str, Any], columns: int = 0) -> None:
    """Give `figure` a legend of `handles` by label, by default in as many `columns` as fit."""
    if not handles:
        return
    labels = list(handles)
    if not columns:
        labels = [textwrap.fill(label, 44) for label in labels]
        columns = max(1, int(figure.get_figwidth() / legend_width(labels)))
        lines = sum(1 + label.count("\n") for label in labels)
        figure.set_figheight(
            min(figure.get_figheight() + 0.18 * math.ceil(lines / columns), TALLEST)
        )
    figure.legend(
        list(handles.values()), labels, loc="outside lower center", ncols=columns, handletextpad=0.3
    )


def share_scale(panels: Iterable[Axes], which: str = "xy") -> None:
    """Widen the `panels` to one scale, on the axes that `which` names."""
    panels = list(panels)
    for name in which:
        ends = [end for axes in panels for end in getattr(axes, f"get_{name}lim")()]
        for axes in panels:
            axes.set(**{f"{name}lim": (min(ends), max(ends))})


def mark_origin(axes: Axes) -> None:
    """Draw on `axes` a pale line at 0 each way."""
    axes.axhline(0, color="0.8", linewidth=0.5, zorder=0)
    axes.axvline(0, color="0.8", linewidth=0.5, zorder=0)


def round_limits(values: Iterable[float]) -> tuple[float, float]:
    """Round numbers that enclose the `values` closely, for a scale whose ends are printed."""
    finite = [value for value in values if math.isfinite(value)]
    low = min(finite)
    high = max(finite)
    margin = 0.08 * (high - low) or 0.01 * abs(high) or 1
    ticks = MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(low - margin, high + margin)
    return float(f"{ticks[0]:z.6g}"), float(f"{ticks[-1]:z.6g}")
