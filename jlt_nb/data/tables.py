"""Users' files as tables of text, however they were saved."""

import codecs
import csv
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from jlt_nb.data.downloads import parsed
from jlt_nb.errors import UserError

MAX_FILE_BYTES = 2 * 2**30  # also once unpacked
MAX_CELL_CHARACTERS = 100_000
HEADER_WITHIN = 50  # rows
SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")

Line = tuple[int, Sequence[Any]]
Recognizer = Callable[[Sequence[Any]], int]  # how much a row looks like the header


class Table(NamedTuple):
    name: str
    columns: list[str]
    rows: list[Line]  # each with its number in the file
    split: str | None = None  # where the file's name or key says which split it is
    unit: str = "row"


def read_tables(path: Path, recognize: Recognizer) -> list[Table]:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UserError(f"Cannot read {path.name}. Save it as one of: {', '.join(SUFFIXES)}.")
    try:
        _check_size(path, path.stat().st_size)
        if suffix == ".parquet":
            return [_parquet(path)]
        if suffix == ".xlsx":
            return _workbook(path, recognize)
        text = decoded(path.read_bytes(), path.name)
    except UserError:
        raise
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as error:
        raise UserError(f"Cannot read {path}: {error}") from None
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _json(text, path.name)
    return [_delimited(text, path.name, recognize)]


def from_arrow(table: Any, name: str, split: str | None = None) -> Table:
    """An Arrow table. The Hub stores a class as a number, and its name in the schema."""
    about = json.loads((table.schema.metadata or {}).get(b"huggingface", "{}"))
    features = about.get("info", {}).get("features", {})
    columns = []
    for column in table.column_names:
        values, feature = table[column].to_pylist(), features.get(column)
        if isinstance(feature, dict) and feature.get("names"):
            names = dict(enumerate(feature["names"]))
            values = [names.get(value) for value in values]
        columns.append(values)
    return Table(name, table.column_names, list(enumerate(zip(*columns, strict=True), 1)), split)


def decoded(data: bytes, name: str) -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte-order mark; otherwise Windows-1252."""
    encoding = json.detect_encoding(data)  # goes by the mark, or by where the zero bytes lie
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        # Valid multi-byte UTF-8 does not arise by chance, so the file mixes encodings or is cut.
        if encoding != "utf-8" or not data.decode("utf-8", "ignore").isascii():
            raise UserError(
                f"{name}, line {line}: not valid {encoding}. Save it as UTF-8."
            ) from None
        text = codecs.decode(data, "cp1252")
    return re.sub(r"\r+\n|\r", "\n", text).lstrip("\ufeff").rstrip("\x1a\0")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise UserError(f"{path.name} holds {size:,} bytes; the limit is {MAX_FILE_BYTES:,}.")


def _blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _headed(name: str, lines: Iterable[Line], recognize: Recognizer, unit: str) -> Table:
    """Find the header, which may lie under a title, and keep the rows that hold anything."""
    rows = [(number, row) for number, row in lines if not all(map(_blank, row))]
    if not rows:
        raise UserError(f"{name} is empty.")
    ranks = [_rank(row, recognize) for _, row in rows[:HEADER_WITHIN]]
    at = ranks.index(max(ranks))
    columns = ["" if cell is None else str(cell).strip() for cell in rows[at][1]]
    for number, row in rows[:at]:
        if sum(not _blank(cell) for cell in row) >= len(columns) > 1 and max(ranks)[0] < 2:
            raise UserError(
                f"{name}, {unit} {number}: a row of data above the header, or no header."
            )
    named = max(i for i, column in enumerate(columns) if column) + 1
    for number, row in rows[at + 1 :]:
        if not all(map(_blank, row[named:])):
            raise UserError(
                f"{name}, {unit} {number}: more cells than the header's {named}. "
                "Put quotes around text that holds the separator."
            )
    return Table(name, columns, rows[at + 1 :], unit=unit)


def _rank(row: Sequence[Any], recognize: Recognizer) -> tuple[int, int]:
    return recognize(row), min(sum(not _blank(cell) for cell in row), 2)


def _delimited(text: str, name: str, recognize: Recognizer) -> Table:
    top = text[:200_000].lstrip("\n").split("\n")[:HEADER_WITHIN]

    def rank(separator: str) -> tuple[int, int]:
        rows = ([cell.strip(' "') for cell in line.split(separator)] for line in top)
        return max(_rank(row, recognize) for row in rows)

    separator = max("\t,;|", key=rank)
    if rank(separator)[0] == 0:  # no column is known, so go by the first line
        separator = max("\t,;|", key=top[0].count)
    header = max(top, key=lambda line: _rank(line.replace('"', "").split(separator), recognize))
    padded = f"{separator} " in header  # otherwise a space belongs to its cell
    # Tab-separated files often hold bare quotes, so those get a second, literal reading.
    quoting: Any
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE)[: 2 if separator == "\t" else 1]:
        reader = csv.reader(
            io.StringIO(text),
            delimiter=separator,
            quoting=quoting,
            strict=True,
            skipinitialspace=padded,
        )
        lines, start = [], 1
        try:
            for row in reader:
                lines.append((start, row))
                start = reader.line_num + 1
        except csv.Error as error:
            problem = f"{name}, line {start}: {error}. Is a quote left open?"
            if "field limit" in str(error):
                problem += f" A cell may hold {MAX_CELL_CHARACTERS:,} characters."
        else:
            return _headed(name, lines, recognize, "line")
    raise UserError(problem)


def _json(text: str, name: str) -> list[Table]:
    """JSON Lines, a list of objects, columns of values, or an object holding those by split."""
    try:
        value = json.loads(text, parse_float=str)
    except (ValueError, RecursionError) as error:
        if not str(error).startswith("Extra data"):
            raise UserError(f"{name} is not valid JSON: {error}") from None
        lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
        return [
            _records([(n, parsed(line, f"{name}, line {n},")) for n, line in lines], name, "line")
        ]
    if not isinstance(value, dict):
        return [_records(list(enumerate(value if isinstance(value, list) else [value], 1)), name)]
    if isinstance(value.get("columns"), list) and isinstance(value.get("data"), list):  # pandas'
        if not all(isinstance(row, list) for row in value["data"]):
            raise UserError(f"{name}: each entry of `data` must be a list of cells.")
        return [Table(name, list(map(str, value["columns"])), list(enumerate(value["data"], 1)))]
    nested = {
        k: v for k, v in value.items() if isinstance(v, list) and v and isinstance(v[0], dict)
    }
    if nested:
        tables = [_records(list(enumerate(v, 1)), f"{name} [{k}]") for k, v in nested.items()]
        return (
            tables
            if len(tables) == 1
            else [table._replace(split=key) for table, key in zip(tables, nested, strict=True)]
        )
    columns = [list(v.values()) if isinstance(v, dict) else v for v in value.values()]
    if not all(isinstance(c, list) and len(c) == len(columns[0]) for c in columns):
        return [_records([(1, value)], name)]
    return [Table(name, list(value), list(enumerate(zip(*columns, strict=True), 1)))]


def _records(records: list[tuple[int, Any]], name: str, unit: str = "row") -> Table:
    for number, record in records:
        if not isinstance(record, dict):
            raise UserError(f'{name}, {unit} {number}: expected {{"text": …, "label": …}}.')
    columns = list({key: None for _, record in records for key in record})
    if len(columns) > 1000:
        raise UserError(f"{name} has {len(columns):,} different keys; the limit is 1,000.")
    return Table(name, columns, [(n, [r.get(c) for c in columns]) for n, r in records], unit=unit)


def _parquet(path: Path) -> Table:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(path)
    groups = (file.metadata.row_group(i) for i in range(file.num_row_groups))
    _check_size(path, sum(group.total_byte_size for group in groups))
    return from_arrow(file.read(), path.name)


def _workbook(path: Path, recognize: Recognizer) -> list[Table]:
    """The sheets that have a known header. Several must be named after their splits."""
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file:
        sheets = {}
        for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True):
            sheet.reset_dimensions()  # the stated ones may be wrong
            sheets[sheet.title] = list(enumerate(sheet.iter_rows(values_only=True), 1))
    known = {
        title: lines
        for title, lines in sheets.items()
        if any(recognize(row) and _rank(row, recognize)[1] > 1 for _, row in lines[:HEADER_WITHIN])
    } or dict(list(sheets.items())[:1])
    return [
        _headed(f"{path.name} [{title}]", lines, recognize, "row")._replace(
            split=title if len(known) > 1 else None
        )
        for title, lines in known.items()
    ]
