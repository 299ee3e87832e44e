"""Choosing the reader for a file."""

from pathlib import Path

from jlt_nb.data.files.arrow import from_arrow, read_parquet
from jlt_nb.data.files.delimited import read_delimited
from jlt_nb.data.files.json_files import read_json
from jlt_nb.data.files.plain_text import FASTTEXT_LABEL, TREC_LABEL, read_labelled_lines
from jlt_nb.data.files.reading import Reading, opening
from jlt_nb.data.files.table import Table
from jlt_nb.data.files.text_files import TextFile
from jlt_nb.data.files.workbooks import read_workbook
from jlt_nb.errors import UserError

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *JSON_SUFFIXES, ".parquet", ".xlsx")
LINE_SUFFIXES = (".label", ".train", ".valid", ".dev", ".test")  # TREC's and fastText's
SUFFIXES = TABLE_SUFFIXES + LINE_SUFFIXES


def read_tables(path: Path, reading: Reading, prefix: str = "") -> list[Table]:
    """The tables in one file. In messages, `prefix` stands before the file's name."""
    name = prefix + path.name
    suffix = path.suffix.lower()
    if suffix and suffix not in SUFFIXES:
        raise UserError(f"Cannot read {name}. Save it as one of: {', '.join(TABLE_SUFFIXES)}.")
    with opening(path):
        if suffix == ".parquet":
            return [from_arrow(read_parquet(path, reading.finder.could_be_label), name)]
        if suffix == ".xlsx":
            return read_workbook(path, name, reading)

    file = TextFile(path, name, reading.encoding)
    reading.notes.extend(file.encoding_notes())
    if suffix in JSON_SUFFIXES:
        return read_json(file, reading.notes)
    first_line = "".join(file.opening_lines(1)).lstrip()
    if reading.header and FASTTEXT_LABEL.search(first_line):
        return [read_labelled_lines(file, FASTTEXT_LABEL)]
    if suffix == ".label" and TREC_LABEL.search(first_line):
        return [read_labelled_lines(file, TREC_LABEL)]
    return [read_delimited(file, reading)]
