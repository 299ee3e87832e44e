"""Exhibits as LaTeX floats, and one document that inputs them all."""

import itertools
import unicodedata
from pathlib import Path
from typing import NamedTuple

from jlt_nb.report.escaping import latex, needs_xelatex
from jlt_nb.report.latex.tabulars import WIDE_GAP, Grid, height
from jlt_nb.report.page import Page
from jlt_nb.report.tables import Table

INCH = 72.27  # points
SIZES = (9, 8, 7)  # of a table's text; the largest that fits is taken
FLOAT_MARGINS = 50  # points of a page that go to the space around a float and its caption
MARK = "% Exported by jlt-nb."  # starts each export, so that the document inputs no other file


def figure_float(name: str, caption: str, width: float, tall: float, page: Page) -> str:
    """A figure of this size in inches. It keeps that size, unless the page has no room for it."""
    spans_columns = page.has_two_columns and width > page.column + 0.01
    kind = "figure*" if spans_columns else "figure"
    room = page.text if spans_columns else page.column
    free_height = page.height - (height(caption, room * INCH, page.points) + FLOAT_MARGINS) / INCH
    width *= min(1, free_height / tall)
    fitting = rf"\ifdim {width:.3f}in>\linewidth\linewidth\else {width:.3f}in\fi"
    lines = [
        f"{MARK} It needs graphicx. Keep the PDF beside this file.",
        rf"\begin{{{kind}}}[tp]",
        r"\centering",
        r"\ifx\CurrentFilePath\empty\else\graphicspath{{\CurrentFilePath/}}\fi",
        rf"\resizebox{{{fitting}}}{{!}}{{\includegraphics{{{name}.pdf}}}}",
        _caption(caption, "fig", name),
        rf"\end{{{kind}}}",
    ]
    return "\n".join(lines) + "\n"


class Layout(NamedTuple):
    inches: float  # the width that it may take
    size: int
    sources: list[str]  # its tabulars and its key
    on_one_page: bool
    unwrapped: bool


def _layout(
    tables: list[Table], caption: str, key: str, page: Page, inches: float, size: int
) -> Layout:
    room = inches * INCH - 0.1
    grids = [Grid(list(alike), size, room) for _, alike in itertools.groupby(tables, Table.headers)]
    width = min(room, max(grid.width(block, WIDE_GAP) for grid in grids for block in grid.blocks))
    key_width = max(width, 0.6 * room)
    words = height(caption, room, page.points) + height(key, key_width, size)
    tallest = page.height * INCH - words - FLOAT_MARGINS

    titled = len(tables) > 1 or bool(tables[0].title)
    tabulars = [tabular for grid in grids for tabular in grid.tabulars(width, tallest, titled)]
    sources = [tabular.source for tabular in tabulars]
    if key:
        sources.append(rf"\parbox{{{key_width:.1f}pt}}{{\raggedright {latex(key)}}}")
    on_one_page = sum(tabular.height for tabular in tabulars) <= tallest
    return Layout(inches, size, sources, on_one_page, all(grid.fits for grid in grids))


def _best_layout(tables: list[Table], caption: str, key: str, page: Page) -> Layout:
    """One page matters most, then that nothing wraps, and then a narrow float and a large font."""
    layouts = {}
    for inches, size in itertools.product((page.width, page.text), SIZES):
        layout = _layout(tables, caption, key, page, inches, size)
        layouts[size] = layout
        if layout.on_one_page and layout.unwrapped:
            return layout
    # What is left spans the page.
    for size in SIZES[1:]:
        if layouts[size].on_one_page:
            return layouts[size]
    unwrapped = [layout for layout in layouts.values() if layout.unwrapped]
    return next(iter(unwrapped), layouts[SIZES[1]])


def table_float(name: str, caption: str, tables: list[Table], key: str, page: Page) -> str:
    """One float, in a column if it fits there. A table taller than the page is a longtable."""
    layout = _best_layout(tables, caption, key, page)
    size = layout.size
    font = rf"\fontsize{{{size}}}{{{1.2 * size:.1f}}}\selectfont\setlength{{\tabcolsep}}{{0pt}}"

    if layout.on_one_page:
        kind = "table*" if layout.inches > page.column else "table"
        lines = [
            f"{MARK} It needs booktabs.",
            rf"\begin{{{kind}}}[tp]",
            _caption(caption, "tab", name),
            rf"\medskip\centering{font}",
            "\n\\par\\medskip\n".join(layout.sources),
            rf"\end{{{kind}}}",
        ]
    else:
        # The tabulars differ in their columns, so each is a row of the longtable.
        lines = [
            f"{MARK} It needs booktabs and longtable.",
            r"\onecolumn" if page.has_two_columns else r"\clearpage",
            r"{\setlength{\LTcapwidth}{\linewidth}",
            r"\begin{longtable}{@{}c@{}}",
            _caption(caption, "tab", name) + r" \\*",
            *(f"{font}%\n{source} \\\\ \\noalign{{\\medskip}}" for source in layout.sources),
            r"\end{longtable}}",
        ]
        if page.has_two_columns:
            lines.append(r"\twocolumn")
    return "\n".join(lines) + "\n"


def _caption(caption: str, kind: str, name: str) -> str:
    return rf"\caption{{{latex(caption)}}}\label{{{kind}:{name}}}"


def document(exports: list[Path], page: Page, bibliography: Path | None = None) -> str:
    """A document with the venue's page and font, to be compiled in the exports' folder."""
    text = "".join(path.read_text("utf-8", errors="replace") for path in exports)
    engine = "xelatex" if needs_xelatex(text) else "pdflatex or xelatex"
    options = f"{page.points}pt"
    if page.has_two_columns:
        options += ",twocolumn"
    geometry = f"{page.paper},textwidth={page.text}in,textheight={page.height}in,centering"

    lines = [
        f"% Compile with {engine}, in this folder. Run bibtex too, for the references.",
        rf"\documentclass[{options}]{{article}}",
        rf"\usepackage[{geometry}]{{geometry}}",
    ]
    if page.has_two_columns:
        lines.append(rf"\setlength{{\columnsep}}{{{page.text - 2 * page.column:.3f}in}}")
    lines += [
        r"\usepackage{booktabs,graphicx,iftex,longtable}",
        r"\ifPDFTeX",
        r"  \usepackage[T1]{fontenc}\usepackage{times}",
        r"\else",
        r"  \usepackage{fontspec}\setmainfont{TeX Gyre Termes}",
        r"  \tracinglostchars=3 % a letter that the font lacks is an error, and not a gap",
    ]
    if any(unicodedata.east_asian_width(character) in "WF" for character in set(text)):
        lines.append(r"  \usepackage{xeCJK}")
    lines += [r"\fi", r"\sloppy", r"\begin{document}"]
    lines += [rf"\input{{{path.name}}}\clearpage" for path in exports]
    if bibliography:
        lines.append(
            rf"\nocite{{*}}\bibliographystyle{{plain}}\bibliography{{{bibliography.stem}}}"
        )
    lines.append(r"\end{document}")
    return "\n".join(lines) + "\n"
