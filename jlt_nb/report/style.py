"""One look for every figure: an ICLR page's sizes, and one colour for each level."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.style
import seaborn as sns
from matplotlib.figure import Figure
from tueplots import figsizes, fontsizes

WIDTH = figsizes.iclr2024()["figure.figsize"][0]  # inches

_SAFE = sns.color_palette("colorblind")
COLOURS = {"classifier": _SAFE[3], "probe": _SAFE[2], "backbone": _SAFE[0], "jlt": _SAFE[4]}
MARKERS = {"classifier": "o", "probe": "s", "backbone": "^"}

SETTINGS: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    **fontsizes.iclr2024(default_smaller=1),
    "font.family": "serif",
    "font.serif": ["STIXGeneral", "DejaVu Serif"],  # like Times, and ships with Matplotlib
    "text.parse_math": False,  # a dollar sign in a name is text
    "pdf.fonttype": 42,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "patch.edgecolor": "black",
    "patch.force_edgecolor": False,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.0,
    **{f"{axis}tick.major.{k}": v for axis in "xy" for k, v in (("width", 0.6), ("size", 2.5))},
    **{f"{axis}tick.labelsize": 7 for axis in "xy"},
    "legend.fontsize": 7,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this. The user's own settings neither apply nor change."""
    with mpl.style.context(["default", SETTINGS]):
        yield


class Picture(Figure):
    """A figure that pyplot never hears of, and that Jupyter shows."""

    def png(self, dpi: int) -> bytes:
        return self._saved(format="png", dpi=dpi, metadata={"Software": None})

    def pdf(self) -> bytes:
        return self._saved(format="pdf", metadata={"CreationDate": None, "Creator": None})

    def _saved(self, **options: Any) -> bytes:
        buffer = io.BytesIO()
        with styled():
            # Each pass of the layout moves the axes a little, so settle them once.
            if self.get_constrained_layout():
                self.draw_without_rendering()
                self.draw_without_rendering()
                self.set_layout_engine("none")
            self.savefig(buffer, **options)
        return buffer.getvalue()

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return {"image/png": base64.b64encode(self.png(150)).decode(), "text/plain": "<Figure>"}


def picture(height: float, width: float = WIDTH) -> Picture:
    return Picture(figsize=(width, height))
