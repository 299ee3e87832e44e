"""Writing a figure or a table as files for a paper."""

import hashlib
import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.figure import Figure

from jlt_nb.errors import UserError
from jlt_nb.report.averaging import the_one
from jlt_nb.report.exhibit import Exhibit
from jlt_nb.report.metrics import check_belong
from jlt_nb.report.notes import basis, provenance
from jlt_nb.report.page import page_of
from jlt_nb.report.parameters import one_of, path
from jlt_nb.report.references import BIBLIOGRAPHY, bibliography
from jlt_nb.report.results import Results
from jlt_nb.report.tables import Table, table
from jlt_nb.results.writing import replacing

EXPORTED = "Exported "  # starts the line that `export` prints, which `jlt-nb figures` repeats


def export(
    figure_or_frame: Any,
    name: str,
    caption: str,
    folder: str | Path = "figures",
    *,
    venue: str = "iclr",
    columns: int = 2,
    draft: bool = False,
    data: pd.DataFrame | None = None,
    key: str = "",
    notes: Sequence[str] = (),
    code: str = "",
) -> Exhibit:
    """Write a figure or a table as NAME.tex, a float with its caption, and say where.

    A figure also gets a PDF and a PNG, and a table a CSV. Both get a Markdown file.

    Args:
        figure_or_frame: A Matplotlib figure or axes, what a seaborn function returned, a pandas
            frame or series, or one or more tables from `table`.
        name: Of the files, and of the LaTeX label after `fig:` or `tab:`.
        caption: Plain text. What LaTeX would take for a command is escaped.
        folder: Where to write. Files of that name are replaced.
        venue: The page to fit: iclr, neurips, icml or acl.
        columns: With 1, a table takes one column of a page that has two, if it fits there.
        draft: Write to a folder under `drafts` that is named by the contents, and replace nothing.
        data: The values for the CSV, in place of the table's own.
        key: Printed below a table: what its marks mean.
        notes: Paragraphs for the notebook and the Markdown file only.
        code: Lines for the reader to copy.

    Returns:
        The exhibit, which Jupyter shows.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.-]*", name):
        raise UserError(f"name cannot be {name!r}. LaTeX needs one of letters, digits, _ and -.")
    if not isinstance(caption, str):
        raise UserError(f"caption is text, and not a {type(caption).__name__}.")
    folder = path("folder", folder)
    caption = " ".join(caption.split())
    page = page_of(venue, columns)
    exhibit = Exhibit(name, caption, page, data=data, key=key, notes=list(notes), code=code)

    exhibit.tables = _as_tables(figure_or_frame)
    if not exhibit.tables:
        exhibit.figure = _as_figure(figure_or_frame)
    elif data is None:
        exhibit.data = pd.concat([printed.data for printed in exhibit.tables])

    files = exhibit.files()
    if draft:
        digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:8]
        folder = folder / "drafts" / f"{name}_{digest}"
    for suffix, contents in files.items():
        write(folder / f"{name}{suffix}", contents)
    print(f"{EXPORTED}{(folder / name).as_posix()}: {' '.join(sorted(files))}")
    return exhibit


def write(file: Path, contents: bytes) -> None:
    with replacing(file) as temporary:
        temporary.write_bytes(contents)


def _as_tables(content: Any) -> list[Table]:
    """Empty if the content is no table."""
    tables = []
    for item in content if isinstance(content, list) else [content]:
        if isinstance(item, pd.Series):
            item = item.to_frame()
        if isinstance(item, pd.DataFrame):
            item = table(item)
        if not isinstance(item, Table):
            return []
        tables.append(item)
    if tables and all(printed.entries.empty for printed in tables):
        raise UserError("The table is empty, so there is nothing to export.")
    return tables


def _as_figure(content: Any) -> Figure:
    figure = getattr(content, "figure", None)  # of a figure, of axes, or of seaborn's grids
    if type(content).__name__ == "Plot":  # of seaborn.objects, which has not been drawn yet
        figure = Figure()
        content.on(figure).plot()
    if not isinstance(figure, Figure):
        raise UserError(
            f"A {type(content).__name__} cannot be exported. Give a Matplotlib figure or axes, "
            "what a seaborn function returned, or a pandas frame."
        )
    # Jupyter would show it a second time, and close it, when the notebook's cell ends.
    pyplot = sys.modules.get("matplotlib.pyplot")
    if pyplot and "inline" in (mpl.get_backend(auto_select=False) or ""):
        pyplot.close(figure)
    return figure


class Exporter:
    """Exports the exhibits of a study, and says under each what it rests on.

    Args:
        stored: The results. Exports go to its `figures` folder.
        export: "draft" replaces nothing. "final" replaces the study's files.
        venue: The page to fit: iclr, neurips, icml or acl.
        columns: How many an exhibit spans on a page that has two: 1 or 2.

    Attributes:
        page: It makes figures of the size at which the venue prints them.
    """

    def __init__(self, stored: Results, *, export: str, venue: str, columns: int) -> None:
        self.stored = stored
        self.draft = one_of("export", export, ["draft", "final"]) == "draft"
        self.page = page_of(venue, columns)
        self._venue = venue
        self._columns = columns

    def export(
        self,
        figure_or_frame: Any,
        name: str,
        caption: str,
        runs: pd.DataFrame,
        *,
        data: pd.DataFrame | None = None,
        key: str = "",
        reading: str = "",
        missing: Iterable[str] = (),
        code: str = "",
    ) -> Exhibit:
        """Like `report.export`, for an exhibit of some stored runs.

        A final export also writes exhibits.bib, which cites what the study used.

        Args:
            figure_or_frame: As for `report.export`.
            name: Of the files.
            caption: A sentence on the runs' backbones, data and seeds is added to it.
            runs: The rows of `stored.table` that the exhibit shows.
            data: The values for the CSV.
            key: Printed below a table: what its marks mean.
            reading: What the exhibit shows, for the notes.
            missing: What it lacks, beside the study's unfinished runs.
            code: Lines for the reader to copy.
        """
        stored = self.stored
        notes = [reading]
        if not runs.empty:
            check_belong(runs, stored.table)
            caption = f"{caption} {basis(stored, runs)}"
            notes.append(provenance(stored, runs))
        lacking = [*missing, *stored.missing()]
        if lacking:
            notes.append(f"Missing: {'; '.join(lacking)}.")

        exhibit = export(
            figure_or_frame,
            name,
            caption,
            stored.figures,
            venue=self._venue,
            columns=self._columns,
            draft=self.draft,
            data=data,
            key=" ".join(key.split()),
            notes=notes,
            code=code,
        )
        if not self.draft:
            write(stored.figures / BIBLIOGRAPHY, bibliography(stored.records.values()).encode())
        return exhibit


def name_for_scenario(name: str, runs: pd.DataFrame) -> str:
    """The `name` of an exhibit of CIL, with another ending for `runs` of another scenario."""
    scenario = the_one(runs, "scenario")
    if scenario == "cil":
        return name
    return f"{name.removesuffix('_cil')}_{scenario}"
