"""Finding the header among the rows of a sheet or a text table."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from jlt_nb.data.files.columns import NO_HEADER_HINT, ColumnFinder
from jlt_nb.data.files.reading import Reading
from jlt_nb.data.files.table import NumberedRow, Table, count_filled, has_content
from jlt_nb.errors import UserError

HEADER_WITHIN_ROWS = 50
QUOTING_HINT = "Put double quotes around text that holds the separator."


class HeaderScore(NamedTuple):
    """How much a row looks like a header. The row with the greatest score is taken."""

    roles_named: int  # of the two roles text and label
    has_several_cells: bool  # unlike a title


def header_score(row: Sequence[Any], finder: ColumnFinder) -> HeaderScore:
    return HeaderScore(finder.roles_named(row), count_filled(row) > 1)


def table_from_rows(name: str, rows: list[NumberedRow], reading: Reading, unit: str) -> Table:
    """Make a table of the rows under the header, without the empty ones."""
    rows = [(number, row) for number, row in rows if any(map(has_content, row))]
    if not any(count_filled(row) for _, row in rows[:HEADER_WITHIN_ROWS]):
        raise UserError(f"{name} is empty.")
    if reading.header:
        return _with_header(name, rows, reading, unit)
    return _without_header(name, rows, unit)


def _with_header(name: str, rows: list[NumberedRow], reading: Reading, unit: str) -> Table:
    """The header need not be the first row: a title may stand above it."""
    scores = [header_score(row, reading.finder) for _, row in rows[:HEADER_WITHIN_ROWS]]
    best_score = max(scores)
    position = scores.index(best_score)
    header_number, header = rows[position]
    columns = [_column_name(cell) for cell in header]
    table = Table(name, columns, rows[position + 1 :], unit=unit)

    header_is_doubtful = best_score.roles_named < 2 and len(columns) > 1
    for number, row in rows[:position]:
        if header_is_doubtful and count_filled(row) >= len(columns):
            raise UserError(
                f"{table.place(number)}: a row of data above the header. {NO_HEADER_HINT}"
            )
    if position > 0:
        reading.notes.append(f"{name}: left out what is above the header ({unit} {header_number}).")

    width = _width(columns)
    for number, row in table.rows:
        if count_filled(row[width:]):
            message = f"{table.place(number)}: more cells than the header's {width}. {QUOTING_HINT}"
            if not best_score.roles_named:
                message += f" {NO_HEADER_HINT}"
            raise UserError(message)
    return table


def _without_header(name: str, rows: list[NumberedRow], unit: str) -> Table:
    """Name the columns by their numbers. The most common width stands in for a header's."""
    widths = [_width(row) for _, row in rows]
    usual_width = Counter(widths).most_common(1)[0][0]
    lines_differ_in_cells = unit == "line" and len({len(row) for _, row in rows}) > 1
    for (number, row), width in zip(rows, widths, strict=True):
        if lines_differ_in_cells and width > usual_width:
            raise UserError(
                f"{name}, line {number}: {len(row)} cells, where most rows have {usual_width}. "
                f"{QUOTING_HINT}"
            )
    columns = [str(number) for number in range(1, max(widths) + 1)]
    return Table(name, columns, rows, unit=unit)


def _column_name(cell: Any) -> str:
    if cell is None:
        return ""
    return str(cell).strip()


def _width(row: Sequence[Any]) -> int:
    """The number of cells up to the last one that holds anything."""
    return max(number for number, cell in enumerate(row, start=1) if has_content(cell))
