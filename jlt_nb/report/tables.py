"""From a frame to a printed table."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from html import escape
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from jlt_nb.report.escaping import html, markdown
from jlt_nb.report.labels import MISSING, number


@dataclass
class Table:
    """A table whose entries are text. `table` makes one, and several may share one export."""

    title: str
    entries: pd.DataFrame  # its columns have one header row, or two
    text_columns: list[int]  # set flush left; the others hold numbers
    bold: np.ndarray  # a boolean for each entry
    rules: list[int]  # the rows that have a line above them
    data: pd.DataFrame  # the frame that it was made from, with its index as columns

    def headers(self) -> list[list[str]]:
        columns = self.entries.columns
        return [list(columns.get_level_values(level)) for level in range(columns.nlevels)]

    def rows(self, escaped: Callable[[str], str], bold: str) -> list[list[str]]:
        """Each entry after `escaped`. One that is bold then goes into the format `bold`."""
        rows = [[escaped(entry) for entry in row] for row in self.entries.to_numpy()]
        for row, column in np.argwhere(self.bold):
            rows[row][column] = bold.format(rows[row][column])
        return rows

    def markdown(self) -> str:
        header = [markdown(" ".join(names).strip()) for names in zip(*self.headers(), strict=True)]
        sides = [":--" if column in self.text_columns else "--:" for column in range(len(header))]
        lines = [f"| {' | '.join(row)} |" for row in (header, *self.rows(markdown, "**{}**"))]
        lines.insert(1, f"|{'|'.join(sides)}|")
        if self.title:
            lines.insert(0, f"**{markdown(self.title)}**\n")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        def line(tag: str, entries: list[str]) -> str:
            parts = []
            for column, entry in enumerate(entries):
                side = " style='text-align:left'" if column in self.text_columns else ""
                parts.append(f"<{tag}{side}>{entry}</{tag}>")
            return f"<tr>{''.join(parts)}</tr>"

        *groups, names = self.headers()
        head = [_spanning_line(row) for row in groups]
        head.append(line("th", list(map(escape, names))))
        body = [line("td", row) for row in self.rows(escape, "<b>{}</b>")]
        markup = f"<table><thead>{''.join(head)}</thead><tbody>{''.join(body)}</tbody></table>"
        return html(self.title, then=markup)

    def __repr__(self) -> str:
        return f"<Table of {len(self.entries)} rows>"


def _spanning_line(names: list[str]) -> str:
    """A row of HTML headers, in which neighbours that have the same name share one."""
    parts = [
        f"<th colspan='{len(list(columns))}' style='text-align:center'>{escape(name)}</th>"
        for name, columns in groupby(names)
    ]
    return f"<tr>{''.join(parts)}</tr>"


def table(
    frame: pd.DataFrame,
    title: str = "",
    *,
    bold: pd.DataFrame | None = None,
    groups: Iterable[Any] | None = None,
    digits: int | None = None,
) -> Table:
    """Turn a frame into a table, for `export` or for Jupyter. No text is cut.

    Args:
        frame: Numbers or text. Its index becomes the first columns, unless that only counts rows.
        title: Printed above it, where an export has several tables.
        bold: True for each entry to make bold, under the frame's labels.
        groups: A value for each row. A line is drawn wherever it changes.
        digits: After the point. By default one, or three figures in a column of small numbers.
    """
    is_bold = np.zeros(frame.shape, bool)
    if bold is not None:
        is_bold = bold.reindex(index=frame.index, columns=frame.columns).isin([True]).to_numpy()

    data = _with_index_as_columns(frame)
    from_index = data.shape[1] - frame.shape[1]
    columns = [_column_as_text(data.iloc[:, place], digits) for place in range(data.shape[1])]
    entries = pd.DataFrame(dict(enumerate(columns)), dtype=object).set_axis(data.columns, axis=1)
    text_columns = [
        place
        for place, column in enumerate(columns)
        if place < from_index or not all(map(_is_number, column))
    ]
    values = list(() if groups is None else groups)
    rules = [row for row in range(1, len(values)) if values[row] != values[row - 1]]
    is_bold = np.pad(is_bold, ((0, 0), (from_index, 0)))
    return Table(title, entries, text_columns, is_bold, rules, data)


def _is_number(entry: str) -> bool:
    """A number may have a mark, a deviation or a unit, as in "↓ 5.1 ± 0.2" and "3 MB"."""
    if entry in ("", MISSING, "unknown"):
        return True
    has_a_word = re.search(r"[^\W\d]{3}", entry)
    return bool(re.match(r"(↓ |< )?[−+-]?\d", entry)) and not has_a_word


def _with_index_as_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns are named by text, in at most two header rows."""
    columns = frame.columns
    names = [str(name) for name in columns.get_level_values(-1)]
    groups = None
    if columns.nlevels > 1:
        groups = [" ".join(map(str, label[:-1])).strip() for label in columns]

    values = frame.set_axis(range(frame.shape[1]), axis=1).reset_index(drop=True)
    index = frame.index
    if index.names != [None] or not pd.api.types.is_integer_dtype(index):
        labels = index.set_names(range(index.nlevels)).to_frame(index=False)
        values = pd.concat([labels, values], axis=1, ignore_index=True)
        names = ["" if name is None else str(name) for name in index.names] + names
        if groups is not None:
            groups = [""] * index.nlevels + groups
    if groups is None:
        return values.set_axis(names, axis=1)
    return values.set_axis(pd.MultiIndex.from_arrays([groups, names]), axis=1)


def _column_as_text(column: pd.Series, digits: int | None) -> list[str]:
    floats = [value for value in column if isinstance(value, float) and math.isfinite(value)]
    largest = max(map(abs, floats), default=0)
    texts = []
    for value in column:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            texts.append(MISSING)
        elif not isinstance(value, float):
            texts.append(str(value))
        elif digits is None and largest < 1:
            texts.append(re.sub("^-", "−", f"{value:z.3g}"))
        else:
            texts.append(number(value, 1 if digits is None else digits))
    return texts
