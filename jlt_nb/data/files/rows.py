"""Taking each row's text, label, split and task out of a table's cells."""

import unicodedata
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jlt_nb.data import pairs
from jlt_nb.data.files.columns import USUAL_NAMES, Columns
from jlt_nb.data.files.multi_label import label_from_list
from jlt_nb.data.files.names import bare_name, split_named
from jlt_nb.data.files.sheet_errors import is_error
from jlt_nb.data.files.split_flags import split_from_flag
from jlt_nb.data.files.table import ErrorCell, JsonFloat, Table, cell_at
from jlt_nb.errors import UserError

LIST_TYPES = (list, tuple, set, frozenset, np.ndarray)
MAX_HEADER_CHARACTERS = 100  # a longer text is not compared with the header


class Row(NamedTuple):
    texts: tuple[str, ...]  # two for a pair
    label: str
    split: str | None  # as the data spells it, or None if the data gives no split
    task: str
    table: Table
    number: int

    @property
    def text(self) -> str:
        """The row's `Example.text`."""
        if len(self.texts) == 2:
            return pairs.joined(*self.texts)
        return self.texts[0]

    @property
    def place(self) -> str:
        return self.table.place(self.number)


def read_rows(
    table: Table, columns: Columns, has_header: bool, problems: list[str], notes: list[str]
) -> list[Row]:
    """A table's rows, without the empty ones. A row that cannot be read adds to `problems`."""
    used_columns = [column for _, column in columns.by_role()]
    rows = []
    for number, cells in table.rows:
        row = _row(table, number, cells, columns)
        problem = _spreadsheet_error(row, [cell_at(cells, column) for column in used_columns])
        if problem is None:
            problem = _stray_header(row, columns, has_header)
        if problem:
            problems.append(f"{row.place}: {problem}")
        elif any(row.texts) or row.label or any(map(bare_name, cells)):
            rows.append(row)
    if table.split:
        return _with_split_of_table(rows, table.name, table.split, notes)
    return rows


def _row(table: Table, number: int, cells: Sequence[Any], columns: Columns) -> Row:
    place = table.place(number)
    texts = tuple(_text(cell_at(cells, column), place).strip() for column in columns.texts)
    label = _label(cell_at(cells, columns.label), place)
    split = None
    if columns.split is not None:
        split = _text(cell_at(cells, columns.split), place)
        if columns.split_if_true:
            split = split_from_flag(split, columns.split_if_true)
    task = table.task or _text(cell_at(cells, columns.task), place).strip()
    return Row(texts, label, split, task, table, number)


def _with_split_of_table(rows: list[Row], name: str, split: str, notes: list[str]) -> list[Row]:
    """The split in a file's or sheet's name overrules a split column."""
    splits_in_column = {split_named(row.split or "") for row in rows}
    if splits_in_column - {None, split_named(split)}:
        notes.append(f"{name} is read as {split} rows, whatever its split column says.")
    return [row._replace(split=split) for row in rows]


def _spreadsheet_error(row: Row, used_cells: list[Any]) -> str | None:
    """Describe the first error value in a row's cells, if it has one.

    The readers of sheets and text tables have marked theirs. A label or a task is checked in
    every format, since a table may have passed through a spreadsheet before it became JSON.
    """
    for name in (row.label, row.task):
        if is_error(name):
            return f"a cell holds the error {name}"
    for cell in used_cells:
        if isinstance(cell, ErrorCell) and cell:
            return f"a cell holds the error {cell}. If that is a real text, save the table as JSON"
        if isinstance(cell, ErrorCell):
            return "a formula has no saved value. Save the workbook from a spreadsheet"
    return None


def _stray_header(row: Row, columns: Columns, has_header: bool) -> str | None:
    """Describe the problem if a row of data is really a header."""
    if len(row.texts[0]) >= MAX_HEADER_CHARACTERS:
        return None
    text = bare_name(row.texts[0])
    label = bare_name(row.label)
    if has_header:
        names = row.table.columns
        if text == bare_name(names[columns.texts[0]]) and label == bare_name(names[columns.label]):
            return "the header is repeated"
    elif text in USUAL_NAMES["text"] and label in ("label", "category"):
        return "a header. Remove `header: false`"
    return None


def _label(cell: Any, place: str) -> str:
    if isinstance(cell, JsonFloat):
        return cell  # its spelling is settled once all labels are known
    if isinstance(cell, LIST_TYPES):
        return label_from_list([_text(item, place).strip() for item in cell])
    return _text(cell, place).strip()


def _text(cell: Any, place: str) -> str:
    """A cell as text, in one form for each accent, line end and space."""
    if isinstance(cell, (*LIST_TYPES, dict, bytes)):
        raise UserError(f"{place}: expected one text or label, not a {type(cell).__name__}.")
    if cell is None or cell != cell:  # NaN is not equal to itself
        return ""
    if isinstance(cell, float) and cell.is_integer():  # how a spreadsheet holds a whole number
        cell = int(cell)
    text = unicodedata.normalize("NFC", str(cell))
    text = text.replace("\r\n", "\n").replace("\xa0", " ")
    text = text.rstrip("\0")  # the padding of fixed-width exports
    if text.isascii():
        return text
    return text.encode(errors="replace").decode()  # half of a surrogate pair becomes "?"
