"""A figure or a table with its caption, as Jupyter shows it and as it is exported."""

import base64
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jlt_nb.catalogue import CLUSTERINGS
from jlt_nb.report.escaping import html, html_table, latex, markdown, spreadsheet
from jlt_nb.report.labels import LEVELS, MISSING, algorithm_title
from jlt_nb.report.style import Picture
from jlt_nb.store import replacing


class Panel(NamedTuple):
    """One printed table. Its cells are text, and its columns may have two header rows."""

    title: str
    cells: pd.DataFrame
    text_columns: int = 1  # set flush left, before the numbers
    rules: tuple[int, ...] = ()  # the rows that have a line above them
    prose: bool = False  # the last column wraps


def changes(values: Iterable[Any]) -> tuple[int, ...]:
    """The places where a value differs from the one before it, for a panel's rules."""
    return tuple(i for i, (a, b) in enumerate(itertools.pairwise(values), start=1) if a != b)


def measure_panel(title: str, cells: pd.DataFrame) -> Panel:
    """Text whose index is level, variant and score, with the measures in the paper's order."""

    def place(measure: tuple[str, str, str]) -> tuple:
        level, algorithm = measure[0], measure[1].partition("_")[0]
        return LEVELS.index(level), level == "backbone" and CLUSTERINGS.index(algorithm), measure

    measures = sorted(cells.index, key=place)
    rows = [[m[0], algorithm_title(m[1]), m[2].upper(), *cells.loc[m]] for m in measures]
    frame = pd.DataFrame(rows, columns=["Level", "Form", "Score", *cells.columns]).fillna(MISSING)
    return Panel(title, frame, 3, changes(m[0] == "backbone" and m[1] for m in measures))


@dataclass
class Exhibit:
    caption: str
    data: pd.DataFrame = field(default_factory=pd.DataFrame)  # what is drawn or printed
    figure: Picture | None = None
    panels: list[Panel] = field(default_factory=list)
    reading: str = ""
    scale: str = ""
    missing: list[str] = field(default_factory=list)

    def notes(self) -> list[str]:
        missing = f"Missing: {'; '.join(self.missing)}." if self.missing else ""
        return [note for note in (self.caption, self.reading, self.scale, missing) if note]

    def export(self, stem: str | Path) -> list[str]:
        """Write the files under exactly this name. Returns their names."""
        return write(Path(stem), self.files())

    def files(self) -> dict[str, bytes]:
        """The contents for each suffix, the same bytes every time."""
        files: dict[str, bytes] = {}
        if self.figure is not None or self.panels:
            table = self.data.round(4).map(spreadsheet).to_csv(index=False, lineterminator="\n")
            files = {".csv": table.encode(), ".md": self._markdown().encode()}
        if self.panels:
            files[".tex"] = self._latex().encode()
        if self.figure is not None:
            files |= {".pdf": self.figure.pdf(), ".png": self.figure.png(300)}
        return files

    def _markdown(self) -> str:
        blocks = []
        for panel in self.panels:
            header = [
                " ".join(filter(None, column)) for column in zip(*_headers(panel), strict=True)
            ]
            rows = [
                f"| {' | '.join(map(markdown, row))} |" for row in (header, *panel.cells.values)
            ]
            rows.insert(1, "|" + "".join("--:|" if a == "r" else ":--|" for a in _alignment(panel)))
            blocks += [f"**{markdown(panel.title)}**", "\n".join(rows)]
        return "\n\n".join([*blocks, *map(markdown, self.notes())]) + "\n"

    def _latex(self) -> str:
        lines = ["% Needs the booktabs and graphicx packages."]
        for number, panel in enumerate(self.panels):
            caption = f"{panel.title}. {self.caption}" if number == 0 else f"{panel.title}."
            notes = " ".join(n for n in self.notes() if n not in (self.caption, self.reading))
            below = (
                rf"\par\smallskip\parbox{{\linewidth}}{{\scriptsize\raggedright {latex(notes)}}}"
            )
            lines += [
                r"\begin{table}[htbp]",
                rf"\caption{{{latex(caption)}}}",
                r"\smallskip\centering\footnotesize\setlength{\tabcolsep}{4pt}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                *_tabular(panel),
                "}",
                *([below] if notes and number == 0 else []),
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        parts = [html_table(panel.cells, panel.title, index=False) for panel in self.panels]
        if self.figure is not None:
            png = base64.b64encode(self.figure.png(150)).decode()
            parts.append(f"<img alt='{escape(self.caption)}' src='data:image/png;base64,{png}'>")
        parts.append(html(*self.notes()))
        return {"text/html": "".join(parts), "text/plain": "\n".join(self.notes())}


def write(stem: Path, files: dict[str, bytes]) -> list[str]:
    for suffix, contents in files.items():
        with replacing(Path(f"{stem}{suffix}")) as file:
            file.write_bytes(contents)
    return [f"{stem.name}{suffix}" for suffix in files]


def _headers(panel: Panel) -> list[list[str]]:
    columns = panel.cells.columns
    return [list(columns.get_level_values(level)) for level in range(columns.nlevels)]


def _alignment(panel: Panel) -> list[str]:
    columns = ["l"] * panel.text_columns + ["r"] * (panel.cells.shape[1] - panel.text_columns)
    return [*columns[:-1], r"p{0.42\linewidth}"] if panel.prose else columns


def _tabular(panel: Panel) -> list[str]:
    def row(cells: Any) -> str:
        return " & ".join(r"$A_T$" if cell == "A_T" else latex(cell) for cell in cells) + r" \\"

    *groups, header = _headers(panel)
    lines = [rf"\begin{{tabular}}{{{''.join(_alignment(panel))}}}", r"\toprule"]
    for names in groups:
        spans = [(name, len(list(run))) for name, run in itertools.groupby(names)]
        lines.append(
            " & ".join(rf"\multicolumn{{{n}}}{{c}}{{{latex(t)}}}" for t, n in spans) + r" \\"
        )
        ends = zip(spans, itertools.accumulate(n for _, n in spans), strict=True)
        lines.append("".join(rf"\cmidrule(lr){{{end - n + 1}-{end}}}" for (t, n), end in ends if t))
    lines.append(row(header))
    for number, cells in enumerate(panel.cells.values):
        lines += [r"\midrule", row(cells)] if number in (0, *panel.rules) else [row(cells)]
    return [*lines, r"\bottomrule", r"\end{tabular}%"]
