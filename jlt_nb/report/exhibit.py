"""A figure or a table with its caption, as Jupyter shows it and as its files hold it."""

import base64
import io
import textwrap
from dataclasses import dataclass, field
from html import escape
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from PIL import Image

from jlt_nb.report.escaping import html, markdown, needs_xelatex, spreadsheet
from jlt_nb.report.latex.floats import figure_float, table_float
from jlt_nb.report.page import Page
from jlt_nb.report.style import rendered
from jlt_nb.report.tables import Table

DPI = 300
XELATEX = "% It needs XeLaTeX or LuaLaTeX, and a font that has its letters.\n"


@dataclass
class Exhibit:
    """What `export` returns. It has a figure, or else tables.

    Args:
        name: Of its files and of its LaTeX label.
        caption: Printed with it.
        page: The venue's.
        figure: A Matplotlib figure.
        tables: Printed one below another.
        data: The values that are drawn or printed, for the CSV.
        key: Printed below the tables: what their marks mean.
        notes: Paragraphs for the notebook and the Markdown file only.
        code: Lines for the reader to copy.
    """

    name: str
    caption: str
    page: Page
    figure: Figure | None = None
    tables: list[Table] = field(default_factory=list)
    data: pd.DataFrame | None = None
    key: str = ""
    notes: list[str] = field(default_factory=list)
    code: str = ""

    def paragraphs(self) -> list[str]:
        return [text for text in (self.key, self.caption, *self.notes) if text]

    def files(self) -> dict[str, bytes]:
        """The contents for each suffix, which are the same bytes every time."""
        files = {".md": self._markdown().encode()}
        if self.data is not None:
            files[".csv"] = _csv(self.data).encode()
        if self.figure is None:
            tex = table_float(self.name, self.caption, self.tables, self.key, self.page)
        else:
            files[".pdf"] = rendered(self.figure, "pdf")
            files[".png"] = rendered(self.figure, "png", DPI)
            # A user's figure is cropped to what it holds, so only the file has its size.
            width, height = Image.open(io.BytesIO(files[".png"])).size
            tex = figure_float(self.name, self.caption, width / DPI, height / DPI, self.page)
        if needs_xelatex(tex):
            first_line, rest = tex.split("\n", 1)
            tex = f"{first_line}\n{XELATEX}{rest}"
        files[".tex"] = tex.encode()
        return files

    def _markdown(self) -> str:
        blocks = [table.markdown() for table in self.tables]
        blocks += [markdown(paragraph) for paragraph in self.paragraphs()]
        if self.code:
            blocks.append(textwrap.indent(self.code.rstrip(), "    "))
        return "\n\n".join(blocks) + "\n"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        parts = [table._repr_html_() for table in self.tables]
        if self.figure is not None:
            png = base64.b64encode(rendered(self.figure, "png", dpi=150)).decode()
            parts.append(f"<img alt='{escape(self.caption)}' src='data:image/png;base64,{png}'>")
        code = f"<pre>{escape(self.code)}</pre>" if self.code else ""
        parts.append(html(*self.paragraphs(), then=code))
        return {"text/html": "".join(parts), "text/plain": repr(self)}

    def __repr__(self) -> str:
        return "\n".join(self.paragraphs())


def _csv(data: pd.DataFrame) -> str:
    """Numbers have six figures, so that the last bit of a sum does not change the file."""
    safe = data.map(spreadsheet).rename(columns=spreadsheet)
    return safe.to_csv(index=False, lineterminator="\n", float_format=_six_figures)


def _six_figures(value: float) -> str:
    if value.is_integer():
        return f"{value:z.0f}"
    return f"{value:.6g}"
