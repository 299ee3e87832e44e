"""Users' files as tables of text, however they were saved."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jlt_nb.data.files import limits, plain_text, workbooks
from jlt_nb.data.files.reading import Line, Reading, Recognizer, Table, opening, parse_json, text_of
from jlt_nb.errors import UserError

MAX_CELL_CHARACTERS = 100_000
HEADER_WITHIN = 50  # rows
SUFFIXES = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".xlsx")
LINE_SUFFIXES = (".label", ".train", ".valid", ".dev", ".test")  # TREC's and fastText's
SEPARATORS = "\t,;|"
NO_HEADER = "If it has no header, set `header: false`, and give its columns by number."


class Fraction(str):
    """A number with a point in JSON Lines, as it is spelt there."""


def read_tables(path: Path, reading: Reading, prefix: str = "") -> list[Table]:
    name, suffix = prefix + path.name, path.suffix.lower()
    if suffix not in (*SUFFIXES, *LINE_SUFFIXES, ""):
        raise UserError(f"Cannot read {name}. Save it as one of: {', '.join(SUFFIXES)}.")
    with opening(path):
        if suffix == ".parquet":
            return [from_arrow(limits.read_parquet(path), name)]
        if suffix == ".xlsx":
            return _workbook(path, name, reading)
    text = text_of(path, reading, name)
    if suffix in (".json", ".jsonl", ".ndjson"):
        return _json(text, name, reading.notes)
    first = text[:200_000].lstrip().partition("\n")[0]
    if reading.header and plain_text.FASTTEXT.search(first):
        return [plain_text.labelled_lines(text, name, plain_text.FASTTEXT)]
    if suffix == ".label" and plain_text.TREC.search(first):
        return [plain_text.labelled_lines(text, name, plain_text.TREC)]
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


def _blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def _holds_anything(row: Sequence[Any]) -> bool:
    return any(not _blank(cell) or isinstance(cell, workbooks.Lost) for cell in row)


def _headed(name: str, lines: Iterable[Line], reading: Reading, unit: str) -> Table:
    """Find the header, which may lie under a title, and keep the rows that hold anything."""
    rows = [(number, row) for number, row in lines if _holds_anything(row)]
    if all(_blank(cell) for _, row in rows[:HEADER_WITHIN] for cell in row):
        raise UserError(f"{name} is empty.")
    if not reading.header:
        return _numbered(name, rows, unit)
    ranks = [_rank(row, reading.recognize) for _, row in rows[:HEADER_WITHIN]]
    at = ranks.index(max(ranks))
    columns = ["" if cell is None else str(cell).strip() for cell in rows[at][1]]
    for number, row in rows[:at]:
        if sum(not _blank(cell) for cell in row) >= len(columns) > 1 and max(ranks)[0] < 2:
            raise UserError(f"{name}, {unit} {number}: a row of data above the header. {NO_HEADER}")
    if at:
        reading.notes.append(f"{name}: left out what is above the header ({unit} {rows[at][0]}).")
    named = max(i for i, column in enumerate(columns) if column) + 1
    for number, row in rows[at + 1 :]:
        if not all(map(_blank, row[named:])):
            raise UserError(
                f"{name}, {unit} {number}: more cells than the header's {named}. "
                f"Put quotes around text that holds the separator. {NO_HEADER * (not ranks[at][0])}"
            )
    return Table(name, columns, rows[at + 1 :], unit=unit)


def _numbered(name: str, rows: list[Line], unit: str) -> Table:
    """With no header to go by, the usual row says how many columns there are."""
    widths = [max(i for i, cell in enumerate(row, 1) if _holds_anything([cell])) for _, row in rows]
    usual = Counter(widths).most_common(1)[0][0]
    ragged = unit == "line" and len({len(row) for _, row in rows}) > 1
    for (number, row), width in zip(rows, widths, strict=True):
        if ragged and width > usual:
            raise UserError(
                f"{name}, line {number}: {len(row)} cells, where most rows have {usual}. "
                "Put quotes around text that holds the separator."
            )
    return Table(name, [str(i + 1) for i in range(max(widths))], rows, unit=unit)


def _rank(row: Sequence[Any], recognize: Recognizer) -> tuple[int, int]:
    return recognize(row), min(sum(not _blank(cell) for cell in row), 2)


def _delimited(text: str, name: str, reading: Reading) -> Table:
    recognize = reading.recognize
    top = text[:200_000].lstrip("\n").split("\n")[:HEADER_WITHIN]

    def rank(separator: str) -> tuple[int, int]:
        rows = ([cell.strip(' "') for cell in line.split(separator)] for line in top)
        return max(_rank(row, recognize) for row in rows)

    separator = max(SEPARATORS, key=rank)
    if rank(separator)[0] == 0:  # no column is known, so go by which makes the rows most alike
        separator = max(SEPARATORS, key=lambda own: _alike(top, own))
    header = max(top, key=lambda line: _rank(line.replace('"', "").split(separator), recognize))
    padded = reading.header and f"{separator} " in header  # otherwise a space belongs to its cell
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
        marked = [(number, list(map(workbooks.marking_errors, row))) for number, row in lines]
        return _headed(name, marked, reading, "line")
    raise UserError(problem)


def _alike(lines: list[str], separator: str) -> int:
    """How many lines have the commonest number of separators outside quotes, other than none."""
    counts = Counter(re.sub('"[^"]*"', "", line).count(separator) for line in lines)
    return max((count for size, count in counts.items() if size), default=0)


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
        records = [
            (n, parse_json(row, f"{name}, line {n},", parse_float=Fraction)) for n, row in lines
        ]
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
    if isinstance(value.get("train"), list):
        raise UserError(
            f"{name}: the rows under 'train' are not objects, so their values have no "
            'names. Save them as {"text": …, "label": …}. For CLINC150\'s data_full.json, set '
            "`dataset: clinc150`, which reads $JLT_DATA/clinc150/data_full.json."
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
            (reading.recognize(row) or not reading.header) and _rank(row, reading.recognize)[1] > 1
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
