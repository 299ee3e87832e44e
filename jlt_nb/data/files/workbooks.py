"""Excel workbooks."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jlt_nb.data.files import limits
from jlt_nb.data.files.headers import HEADER_WITHIN_ROWS, header_score, table_from_rows
from jlt_nb.data.files.reading import Reading
from jlt_nb.data.files.sheet_errors import mark_error
from jlt_nb.data.files.table import ErrorCell, NumberedRow, Table, has_content

# Writers escape only control characters and the underscore. openpyxl has already unescaped the
# underscore in shared strings, so its `unescape` would spoil a text such as `photo_x1024_`.
ESCAPED_CHARACTER = re.compile("_x(00[01][0-9A-Fa-f]|005[Ff])_")

Sheets = dict[str, list[NumberedRow]]  # by title


def read_workbook(path: Path, name: str, reading: Reading) -> list[Table]:
    """A table for each sheet of data. If there are several, their titles name their splits."""
    sheets = _sheet_values(path)
    titles = [title for title, rows in sheets.items() if _holds_data(rows, reading)]
    if not titles:
        titles = list(sheets)[:1]  # so that the error lists the first sheet's columns
    for title, rows in sheets.items():
        row_count = sum(any(map(has_content, row)) for _, row in rows)
        if title not in titles and row_count:
            reading.notes.append(
                f"{name}: left out the sheet {title!r} ({row_count:,} rows), "
                "which has no header that names a text or a label."
            )
    tables = []
    for title in titles:
        table = table_from_rows(f"{name} [{title}]", sheets[title], reading, "row")
        if len(titles) > 1:
            table = table._replace(split=title)
        tables.append(table)
    return tables


def _holds_data(rows: list[NumberedRow], reading: Reading) -> bool:
    """Whether a sheet has a known header or, under `header: false`, a row of several cells."""
    for _, row in rows[:HEADER_WITHIN_ROWS]:
        score = header_score(row, reading.finder)
        if score.has_several_cells and (score.roles_named or not reading.header):
            return True
    return False


def _sheet_values(path: Path) -> Sheets:
    """Every cell's value. For a formula, that is the result which the spreadsheet saved."""
    with zipfile.ZipFile(path) as archive:
        limits.check(path.name, bytes=sum(member.file_size for member in archive.infolist()))
    as_typed = _sheet_cells(path, data_only=False)
    as_computed = as_typed
    if any(cell.data_type == "f" for cell in _all_cells(as_typed)):
        as_computed = _sheet_cells(path, data_only=True)
    sheets: Sheets = {}
    for title, typed_rows in as_typed.items():
        sheets[title] = []
        for (number, typed), (_, computed) in zip(typed_rows, as_computed[title], strict=True):
            sheets[title].append((number, list(map(_value, typed, computed))))
    return sheets


def _sheet_cells(path: Path, *, data_only: bool) -> Sheets:
    """openpyxl's cells. With `data_only` a formula gives its saved result, and not its source."""
    import openpyxl

    sheets: Sheets = {}
    cell_count = 0  # gaps count too: one cell in the last column makes a row of 16,384
    with path.open("rb") as file:
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=data_only):
            sheet.reset_dimensions()  # the stated ones may be wrong
            sheets[sheet.title] = []
            for number, row in enumerate(sheet.iter_rows(), start=1):
                cell_count += len(row)
                limits.check(path.name, rows=number, cells=cell_count)
                if row:
                    sheets[sheet.title].append((number, row))
    # A workbook stores a repeated text once, so its texts may be far larger than the file.
    texts = (cell.value for cell in _all_cells(sheets) if isinstance(cell.value, str))
    limits.check(path.name, bytes=sum(map(len, texts)))
    return sheets


def _all_cells(sheets: Sheets) -> Iterator[Any]:
    for rows in sheets.values():
        for _, row in rows:
            yield from row


def _value(typed: Any, computed: Any) -> Any:
    """One cell's value, from the cell as it was typed and as it was computed."""
    # The type is "f" for a formula, "e" for an error, and "str" for a formula that gives text.
    has_result = computed.value is not None or computed.data_type == "str"
    if typed.data_type == "f" and not has_result:
        return ErrorCell("")
    if computed.data_type == "e":
        return ErrorCell(computed.value or "")
    if isinstance(computed.value, str):
        text = ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), computed.value)
        return mark_error(text)
    return computed.value
