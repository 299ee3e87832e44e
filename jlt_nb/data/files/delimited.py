"""Text tables, whose cells are separated by commas, semicolons, tabs or bars."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from jlt_nb.data.files import limits
from jlt_nb.data.files.columns import ColumnFinder
from jlt_nb.data.files.headers import HEADER_WITHIN_ROWS, HeaderScore, header_score, table_from_rows
from jlt_nb.data.files.reading import Reading
from jlt_nb.data.files.sheet_errors import mark_error
from jlt_nb.data.files.table import MAX_CELL_CHARACTERS, NumberedRow, Table, count_filled
from jlt_nb.data.files.text_files import TextFile
from jlt_nb.errors import UserError

SEPARATORS = "\t,;|"
USUAL_QUOTE = '"'
OTHER_QUOTES = "'`|~^"
QUOTE_WITHIN_LINES = 1000  # how far to look for a cell in one of the other quotes


class Dialect(NamedTuple):
    separator: str
    quote: str | None  # None reads every quote as text
    space_after_separator: bool  # if so, that space is not part of the next cell


class QuotingError(UserError):
    """The file cannot be read with the quote character that was tried."""


def read_delimited(file: TextFile, reading: Reading) -> Table:
    """Read a text table, with the first of its likely quote characters that fits the whole file."""
    errors = []
    for dialect in _likely_dialects(file, reading):
        try:
            rows = _read_rows(file, dialect)
        except QuotingError as error:
            errors.append(error)
            continue
        if dialect.quote is None:
            reading.notes.append(
                f"{file.name}: quotes are read as text, since they do not pair up."
            )
        elif dialect.quote != USUAL_QUOTE:
            reading.notes.append(f"{file.name}: its quote character is taken to be {dialect.quote}")
        return table_from_rows(file.name, rows, reading, "line")
    raise UserError(str(errors[0]))


def _likely_dialects(file: TextFile, reading: Reading) -> list[Dialect]:
    """The dialects to try, most likely first. They differ only in their quote character."""
    lines = file.opening_lines(QUOTE_WITHIN_LINES)
    top = lines[:HEADER_WITHIN_ROWS] or [""]
    separator = _find_separator(top, reading.finder)
    header = max(top, key=lambda line: _line_score(line, separator, reading.finder))
    space_after_separator = reading.header and f"{separator} " in header

    quotes: list[str | None] = [
        quote for quote in OTHER_QUOTES if _is_used_as_quote(quote, lines, separator)
    ]
    quotes.append(USUAL_QUOTE)
    if separator == "\t":  # such files often have no quoting, and bare quotes in their texts
        quotes.append(None)
    return [Dialect(separator, quote, space_after_separator) for quote in quotes]


def _line_score(line: str, separator: str, finder: ColumnFinder) -> HeaderScore:
    cells = [cell.strip(' "') for cell in line.split(separator)]
    return header_score(cells, finder)


def _find_separator(lines: list[str], finder: ColumnFinder) -> str:
    """The separator that gives the best header, or else the most rows of one width."""
    scores = {
        separator: max(_line_score(line, separator, finder) for line in lines)
        for separator in SEPARATORS
    }
    best = max(SEPARATORS, key=scores.__getitem__)
    if scores[best].roles_named:
        return best
    return max(SEPARATORS, key=lambda separator: _lines_of_usual_width(lines, separator))


def _lines_of_usual_width(lines: list[str], separator: str) -> int:
    """How many lines have the most common number of cells, among those that have several."""
    separator_counts = Counter(re.sub('"[^"]*"', "", line).count(separator) for line in lines)
    del separator_counts[0]
    return max(separator_counts.values(), default=0)


def _is_used_as_quote(quote: str, lines: list[str], separator: str) -> bool:
    """Whether the lines show that `quote` encloses cells, and is not just part of some texts.

    They do if every line has a cell in such quotes. They also do if one such cell needs its
    quotes, because it holds the separator, or a doubled quote as in `'it''s'`.
    """
    if quote == separator:
        return False
    # What stands within the usual quotes is text, so it is no evidence.
    text = _quoted_cell(USUAL_QUOTE, separator).sub("", "\n".join(lines))
    quoted_cell = _quoted_cell(quote, separator)
    cells_by_line = [quoted_cell.findall(line) for line in text.split("\n") if separator in line]
    for cells in cells_by_line:
        if any(separator in cell or quote in cell.strip(quote) for cell in cells):
            return True
    return len(cells_by_line) > 0 and all(cells_by_line)


def _quoted_cell(quote: str, separator: str) -> re.Pattern:
    """A pattern for a whole cell in quotes. Its group is what stands between them."""
    quote = re.escape(quote)
    separator = re.escape(separator)
    cell_start = f"(?:^|(?<={separator})) ?"
    content = f"(?:[^{quote}]|{quote}{quote})+"
    cell_end = f"(?={separator}|$)"
    return re.compile(f"{cell_start}{quote}({content}){quote}{cell_end}", re.MULTILINE)


def _read_rows(file: TextFile, dialect: Dialect) -> list[NumberedRow]:
    """All rows, or a `QuotingError` if the dialect's quote character does not fit the file."""
    limits.check_rows(file.name, (row for _, row in _parse(file, dialect)))
    rows: list[NumberedRow] = [
        (number, list(map(mark_error, row))) for number, row in _parse(file, dialect)
    ]
    if dialect.quote is not None:
        _check_no_rows_joined(file, rows, dialect)
    if dialect.quote not in (None, USUAL_QUOTE):
        _check_one_width(file, rows, dialect)
    return rows


def _parse(file: TextFile, dialect: Dialect) -> Iterator[NumberedRow]:
    """Each row, with the number of its first line."""
    quoting: Any = csv.QUOTE_MINIMAL
    if dialect.quote is None:
        quoting = csv.QUOTE_NONE
    reader = csv.reader(
        file.lines(),
        delimiter=dialect.separator,
        quotechar=dialect.quote,
        quoting=quoting,
        skipinitialspace=dialect.space_after_separator,
        strict=True,
    )
    number = 1
    try:
        for row in reader:
            if row:
                yield number, row
            number = reader.line_num + 1
    except csv.Error as error:
        problem = (
            f"the quotes ({dialect.quote}) do not pair up. Either a quote is left open, or the "
            "file has another way of quoting. A cell that starts with a quote must end with one, "
            "and a quote inside it must be doubled."
        )
        if "field limit" in str(error):
            problem = f"a cell is over {MAX_CELL_CHARACTERS:,} characters, or a quote is left open."
        raise QuotingError(f"{file.name}, line {number}: {problem}") from None


def _check_one_width(file: TextFile, rows: list[NumberedRow], dialect: Dialect) -> None:
    """Raise unless all rows below any title have one width. An unusual quote must give that."""
    usual_width = Counter(len(row) for _, row in rows).most_common(1)[0][0]
    is_below_title = False
    for number, row in rows:
        if len(row) == usual_width:
            is_below_title = True
        elif is_below_title and count_filled(row):
            raise QuotingError(
                f"{file.name}, line {number}: with {dialect.quote} as the quote character this row "
                f"has {len(row)} cells, where most rows have {usual_width}. "
                "Save the file with double quotes around its texts."
            )


def _check_no_rows_joined(file: TextFile, rows: list[NumberedRow], dialect: Dialect) -> None:
    """Raise if a row of several lines seems to be several rows, joined by two stray quotes.

    It seems so if each of its lines has a whole row's cells, and several of those lines have a
    value, such as a label, that the same column holds in other rows.
    """
    multiline_rows = [(number, row) for number, row in rows if "\n" in "".join(row)]
    if not multiline_rows:
        return
    lines = file.text().split("\n")
    known_values = {
        (column, cell) for _, row in rows for column, cell in enumerate(row) if cell.strip()
    }
    for number, row in multiline_rows:
        line_count = "".join(row).count("\n") + 1
        row_lines = lines[number - 1 : number - 1 + line_count]
        split_lines = [line.split(dialect.separator) for line in row_lines if line.strip()]
        if any(len(cells) != len(row) for cells in split_lines):
            continue
        for column in range(len(row)):
            known_count = sum((column, cells[column]) in known_values for cells in split_lines)
            if known_count > max(len(split_lines) / 4, 1):
                raise QuotingError(
                    f"{file.name}, line {number}: a quote ({dialect.quote}) joins several rows "
                    "into one. Put quotes around that text, and double the quotes inside it. "
                    "If it really is one row, save the file as JSON."
                )
