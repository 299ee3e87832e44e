"""A table of cells: the form to which every file format is brought."""

from collections.abc import Sequence
from typing import Any, NamedTuple

MAX_CELL_CHARACTERS = 100_000

NumberedRow = tuple[int, Sequence[Any]]  # a row's number in its file, and its cells


class Table(NamedTuple):
    name: str  # for messages
    columns: list[str]
    rows: list[NumberedRow]
    split: str | None = None  # if the name of its file, sheet or key gives one
    unit: str = "row"  # what the row numbers count; empty if the whole file is one row
    task: str = ""  # if its folder gives one

    def place(self, number: int) -> str:
        """Where a row is, for a message."""
        if not self.unit:
            return self.name
        return f"{self.name}, {self.unit} {number}"


class ErrorCell(str):
    """A spreadsheet's error, such as #NAME?. It is empty for a formula with no saved value."""


class JsonFloat(str):
    """A number with a decimal point in JSON Lines, as the file spells it."""


def cell_at(row: Sequence[Any], column: int | None) -> Any:
    """A row's cell, or None if there is no such column or the row is too short."""
    if column is None or column >= len(row):
        return None
    return row[column]


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def count_filled(row: Sequence[Any]) -> int:
    """How many of a row's cells are not blank."""
    return sum(not is_blank(cell) for cell in row)


def has_content(cell: Any) -> bool:
    """Whether a cell holds anything. A formula with no saved value counts, though it is blank."""
    return isinstance(cell, ErrorCell) or not is_blank(cell)
