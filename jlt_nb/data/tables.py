"""Users' files as tables of text, however they were saved."""

import csv
import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from jlt_nb.data import limits, workbooks
from jlt_nb.data.downloads import parsed
from jlt_nb.errors import UserError

MAX_CELL_CHARACTERS = 100_000
HEADER_WITHIN = 50  # rows
SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
# Given every encoding to choose from, chardet misreads ordinary Windows-1252.
ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be "
    "cp1252 cp1251 cp1250 iso8859-2 mac-roman gb18030 big5hkscs cp932 euc_jis_2004 cp949"
)

Line = tuple[int, Sequence[Any]]
Recognizer = Callable[[Sequence[Any]], int]  # how much a row looks like the header


class Reading(NamedTuple):
    """How to read a dataset's files, and the notes that the reading leaves."""

    recognize: Recognizer
    encoding: str | None
    notes: list[str]


class Fraction(str):
    """A number with a point in JSON Lines, as it is spelt there."""


class Table(NamedTuple):
    name: str
    columns: list[str]
    rows: list[Line]  # each with its number in the file
    split: str | None = None  # where the file's name or key says which split it is
    unit: str = "row"
    task: str = ""  # where its folder says which task it is


def read_tables(path: Path, reading: Reading, prefix: str = "") -> list[Table]:
    name, suffix = prefix + path.name, path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UserError(f"Cannot read {name}. Save it as one of: {', '.join(SUFFIXES)}.")
    with _opening(path):
        if suffix == ".parquet":
            return [from_arrow(limits.parquet(path), name)]
        if suffix == ".xlsx":
            return _workbook(path, name, reading)
    text = text_of(path, reading, name)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _json(text, name, reading.notes)
    return [_delimited(text, name, reading)]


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


def text_of(path: Path, reading: Reading, name: str) -> str:
    """A file's text, in the encoding that the user gave or that chardet finds."""
    with _opening(path):
        data = path.read_bytes()
    options: dict[str, Any] = {"max_bytes": len(data) + 1, "compat_names": False}
    encoding = (
        reading.encoding
        or chardet.detect(data, include_encodings=ENCODINGS.split(), **options)["encoding"]
    )
    remedy = "Name its encoding with `encoding`, or save it as UTF-8."
    if encoding is None:
        raise UserError(f"{name} does not look like text. {remedy}")
    try:
        text = data.decode(encoding)
    except LookupError:
        raise UserError(f"Unknown encoding {encoding!r}. Use a name such as cp1250.") from None
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        raise UserError(f"{name}, line {line}: not valid {encoding}. {remedy}") from None
    if not encoding.lower().startswith("utf") and (found := re.search(r"[^\0-\x7f].{0,40}", text)):
        sample = text[max(found.start() - 20, 0) : found.start()].rpartition("\n")[2] + found[0]
        reading.notes.append(
            f"{name} was read as {encoding}{'' if reading.encoding else ', which is a guess'}: "
            f"{sample.strip()!r}. If that looks wrong, set `encoding`."
        )
    return re.sub(r"\r+\n|\r", "\n", text).lstrip("\ufeff").rstrip("\x1a\0")


@contextmanager
def _opening(path: Path) -> Iterator[None]:
    damaged = (ValueError, LookupError, SyntaxError, EOFError, zipfile.BadZipFile, zlib.error)
    try:
        limits.check(path.name, bytes=path.stat().st_size)
        yield
    except UserError:
        raise
    except (OSError, *damaged) as error:
        raise UserError(f"Cannot read {path}: {error}") from None


def _blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _holds_anything(row: Sequence[Any]) -> bool:
    return any(not _blank(cell) or isinstance(cell, workbooks.Lost) for cell in row)


def _headed(name: str, lines: Iterable[Line], reading: Reading, unit: str) -> Table:
    """Find the header, which may lie under a title, and keep the rows that hold anything."""
    rows = [(number, row) for number, row in lines if _holds_anything(row)]
    if all(_blank(cell) for _, row in rows[:HEADER_WITHIN] for cell in row):
        raise UserError(f"{name} is empty.")
    ranks = [_rank(row, reading.recognize) for _, row in rows[:HEADER_WITHIN]]
    at = ranks.index(max(ranks))
    columns = ["" if cell is None else str(cell).strip() for cell in rows[at][1]]
    for number, row in rows[:at]:
        if sum(not _blank(cell) for cell in row) >= len(columns) > 1 and max(ranks)[0] < 2:
            raise UserError(
                f"{name}, {unit} {number}: a row of data above the header, or no header."
            )
    if at:
        reading.notes.append(f"{name}: left out what is above the header ({unit} {rows[at][0]}).")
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


def _delimited(text: str, name: str, reading: Reading) -> Table:
    recognize = reading.recognize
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
            continue
        if quoting == csv.QUOTE_NONE:
            reading.notes.append(f"{name}: quotes are read as text, since they do not pair up.")
        elif stray := _stray_quote(text, lines, separator):
            problem = (
                f'{name}, line {stray}: a quote (") joins several rows into one. Put quotes around '
                "that text and double its own; or, if it is one row, save the file as JSON."
            )
            continue
        return _headed(name, lines, reading, "line")
    raise UserError(problem)


def _stray_quote(text: str, rows: Sequence[Line], separator: str) -> int | None:
    """The first line of a row that seems to be several, joined by two quotes in their texts.

    Each of its lines has a whole row's cells, and several have a value, such as a label, that the
    same column holds elsewhere.
    """
    long = [(number, row) for number, row in rows if "\n" in "".join(row)]
    if not long:
        return None
    lines = text.split("\n")
    seen = {pair for _, row in rows for pair in enumerate(row) if pair[1].strip()}
    for number, row in long:
        own = lines[number - 1 : number + "".join(row).count("\n")]
        apart = [line.split(separator) for line in own if line.strip()]
        if all(len(cells) == len(row) for cells in apart):
            known = (sum((i, cells[i]) in seen for cells in apart) for i in range(len(row)))
            if max(known) > max(len(apart) / 4, 1):
                return number
    return None


def _json(text: str, name: str, notes: list[str]) -> list[Table]:
    """JSON Lines, a list of objects, columns of values, or an object holding those by split."""
    try:
        value = json.loads(text, parse_float=str)
    except (ValueError, RecursionError) as error:
        if not str(error).startswith("Extra data"):
            raise UserError(f"{name} is not valid JSON: {error}") from None
        lines = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
        records = [(n, parsed(row, f"{name}, line {n},", parse_float=Fraction)) for n, row in lines]
        return [_records(records, name, "line")]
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
        for key, other in value.items():
            if key not in nested and other and isinstance(other, list | dict):
                notes.append(f"{name}: left out {key!r}, which is not a list of objects.")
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
    limits.check(name, cells=len(records) * len(columns))
    return Table(name, columns, [(n, [r.get(c) for c in columns]) for n, r in records], unit=unit)


def _workbook(path: Path, name: str, reading: Reading) -> list[Table]:
    """The sheets that have a known header. Several must be named after their splits."""
    sheets = workbooks.sheets(path)
    known = [
        title
        for title, lines in sheets.items()
        if any(
            reading.recognize(row) and _rank(row, reading.recognize)[1] > 1
            for _, row in lines[:HEADER_WITHIN]
        )
    ] or list(sheets)[:1]
    for title, lines in sheets.items():
        if title not in known and (count := sum(_holds_anything(row) for _, row in lines)):
            reading.notes.append(
                f"{name}: left out the sheet {title!r} ({count:,} rows), "
                "which has no header that names a text or a label."
            )
    return [
        _headed(f"{name} [{title}]", sheets[title], reading, "row")._replace(
            split=title if len(known) > 1 else None
        )
        for title in known
    ]
