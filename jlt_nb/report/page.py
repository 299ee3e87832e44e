"""A venue's page, and figures of the size at which it prints them."""

import math
from typing import Any, NamedTuple

from matplotlib.axes import Axes

from jlt_nb.report.parameters import one_of
from jlt_nb.report.style import Picture, picture

TALLEST_SHARE = 0.75  # of the page's height, which leaves room for a caption


class Page(NamedTuple):
    """Lengths are in inches, from each venue's LaTeX style file."""

    paper: str
    points: int  # the body's font size
    text: float  # the width of the text
    column: float
    height: float
    narrow: bool = False  # exhibits take one of two columns, where they fit

    @property
    def has_two_columns(self) -> bool:
        return self.column < self.text

    @property
    def width(self) -> float:
        """What an exhibit may take."""
        return self.column if self.narrow else self.text

    def figure(self, height: float, width: float | None = None) -> Picture:
        """An empty figure, as tall as asked if the page has room. By default it has `width`."""
        return picture(min(height, TALLEST_SHARE * self.height), width or self.width)

    def panels(self, count: int, height: float, **shared: Any) -> tuple[Picture, list[Axes]]:
        """A figure with so many panels, each `height` tall. `shared` goes to `Figure.subplots`."""
        if self.narrow and count <= 4:  # more would be too small in one column
            columns = 1
            width = self.column
        else:
            columns = 2 if count == 4 else min(count, 3)
            width = self.text * (0.6 if count == 1 else 1)
        rows = math.ceil(count / columns)
        figure = self.figure(rows * height, width)
        panels = list(figure.subplots(rows, columns, squeeze=False, **shared).flat)
        for spare in panels[count:]:
            spare.remove()
        return figure, panels[:count]


VENUES = {
    "iclr": Page("letterpaper", 10, 5.5, 5.5, 9.0),
    "neurips": Page("letterpaper", 10, 5.5, 5.5, 9.0),
    "icml": Page("letterpaper", 10, 6.75, 3.25, 9.0),
    "acl": Page("a4paper", 11, 6.299, 3.031, 9.7),
}


def page_of(venue: Any, columns: Any) -> Page:
    page = VENUES[one_of("venue", venue, list(VENUES))]
    in_one_column = one_of("columns", columns, [1, 2]) == 1
    return page._replace(narrow=in_one_column and page.has_two_columns)
