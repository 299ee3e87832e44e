"""JSON and JSON Lines, in the shapes in which people and pandas save tables."""

import json
from itertools import islice
from typing import Any

from jlt_nb.data.files import limits
from jlt_nb.data.files.reading import parse_json
from jlt_nb.data.files.table import JsonFloat, NumberedRow, Table
from jlt_nb.data.files.text_files import TextFile
from jlt_nb.errors import UserError

MAX_KEYS = 1000


def read_json(file: TextFile, notes: list[str]) -> list[Table]:
    """Read a file as JSON Lines or as one JSON value. Its content decides, and not its suffix."""
    if _is_json_lines(file):
        return [_json_lines(file)]
    value = parse_json(file.text(), file.name, parse_float=str)
    if isinstance(value, dict):
        return _tables_in_object(value, file.name, notes)
    if not isinstance(value, list):
        value = [value]
    return [_records(_numbered(value), file.name)]


def _is_json_lines(file: TextFile) -> bool:
    """Whether the first line is a whole JSON value, and more follows it."""
    lines = list(islice((line for line in file.lines() if line.strip()), 2))
    if len(lines) < 2:
        return False
    try:
        json.loads(lines[0])
    except (ValueError, RecursionError):
        return False
    return True


def _json_lines(file: TextFile) -> Table:
    limits.check_lines(file.name, file.lines())
    records = []
    for number, line in enumerate(file.lines(), start=1):
        if line.strip():
            place = f"{file.name}, line {number},"
            records.append((number, parse_json(line.rstrip("\n"), place, parse_float=JsonFloat)))
    return _records(records, file.name, unit="line")


def _tables_in_object(value: dict[str, Any], name: str, notes: list[str]) -> list[Table]:
    """An object holds pandas' `split` form, lists of records, columns, or just one record."""
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):
        if not all(isinstance(row, list) for row in value["data"]):
            raise UserError(f"{name}: each entry of `data` must be a list of cells.")
        return [_table(name, value["columns"], value["data"])]
    if any(map(_is_list_of_records, value.values())):
        return _tables_by_key(value, name, notes)
    if isinstance(value.get("train"), list):
        raise UserError(
            f"{name}: the rows under 'train' are not objects, so their values have no "
            'names. Save them as {"text": …, "label": …}. For CLINC150\'s data_full.json, set '
            "`dataset: clinc150`, which reads $JLT_DATA/clinc150/data_full.json."
        )
    columns = [_column_values(column) for column in value.values()]
    if all(isinstance(column, list) and len(column) == len(columns[0]) for column in columns):
        return [_table(name, list(value), list(zip(*columns, strict=True)))]
    return [_records(_numbered([value]), name)]


def _is_list_of_records(value: Any) -> bool:
    return isinstance(value, list) and len(value) > 0 and isinstance(value[0], dict)


def _tables_by_key(value: dict[str, Any], name: str, notes: list[str]) -> list[Table]:
    """A table for each list of records. If there are several, their keys name their splits."""
    tables = {}
    for key, part in value.items():
        if _is_list_of_records(part):
            tables[key] = _records(_numbered(part), f"{name} [{key}]")
        elif part and isinstance(part, list | dict):
            notes.append(f"{name}: left out {key!r}, which is not a list of objects.")
    if len(tables) == 1:
        return list(tables.values())
    return [table._replace(split=key) for key, table in tables.items()]


def _column_values(column: Any) -> Any:
    """pandas saves a column as an object, with the row numbers as its keys."""
    if isinstance(column, dict):
        return list(column.values())
    return column


def _numbered(rows: list[Any]) -> list[tuple[int, Any]]:
    return list(enumerate(rows, start=1))


def _table(name: str, columns: list[Any], rows: list[Any]) -> Table:
    limits.check_rows(name, rows)
    return Table(name, [str(column) for column in columns], _numbered(rows))


def _records(records: list[tuple[int, Any]], name: str, unit: str = "row") -> Table:
    """A table of numbered JSON objects, with a column for every key that any of them has."""
    for number, record in records:
        if not isinstance(record, dict):
            raise UserError(f'{name}, {unit} {number}: expected {{"text": …, "label": …}}.')
    columns = list(dict.fromkeys(key for _, record in records for key in record))
    if len(columns) > MAX_KEYS:
        raise UserError(f"{name} has {len(columns):,} different keys; the limit is {MAX_KEYS:,}.")
    limits.check(name, rows=len(records), cells=len(records) * len(columns))
    rows: list[NumberedRow] = [
        (number, [record.get(column) for column in columns]) for number, record in records
    ]
    return Table(name, columns, rows, unit=unit)
