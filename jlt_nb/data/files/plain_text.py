"""Layouts without columns: labelled lines, texts beside their labels, and a file for each text."""

import re
from pathlib import Path

from jlt_nb.data.files import limits
from jlt_nb.data.files.reading import Reading
from jlt_nb.data.files.table import NumberedRow, Table
from jlt_nb.data.files.text_files import TextFile
from jlt_nb.errors import UserError

COLUMNS = ["text", "label"]
FASTTEXT_LABEL = re.compile(r"(?<!\S)__label__([^\s,]+)(?:\s*,)?")
TREC_LABEL = re.compile(r"^(\w+:\w+)\s")


def read_labelled_lines(file: TextFile, label_pattern: re.Pattern) -> Table:
    """Each line is a text with its label in it. The label cell lists all labels that it has."""
    limits.check_lines(file.name, file.lines())
    rows: list[NumberedRow] = []
    for number, line in enumerate(file.lines(), start=1):
        if line.strip():
            text = label_pattern.sub("", line).removesuffix("\n")
            rows.append((number, (text, label_pattern.findall(line))))
    return Table(file.name, COLUMNS, rows, unit="line")


def read_line_for_line(text_path: Path, label_path: Path, reading: Reading, prefix: str) -> Table:
    """Two files, in which each line's label is on the same line of the other."""
    texts = _lines(text_path, reading, prefix)
    labels = _lines(label_path, reading, prefix)
    if len(texts) != len(labels):
        raise UserError(
            f"{text_path.parent}: {text_path.name} has {len(texts):,} lines, "
            f"and {label_path.name} {len(labels):,}."
        )
    rows = enumerate(zip(texts, labels, strict=True), start=1)
    return Table(prefix + text_path.name, COLUMNS, list(rows), unit="line")


def _lines(path: Path, reading: Reading, prefix: str) -> list[str]:
    file = TextFile(path, prefix + path.name, reading.encoding)
    limits.check_lines(file.name, file.lines())
    reading.notes.extend(file.encoding_notes())
    return file.text().rstrip("\n").split("\n")


def read_documents(paths: list[Path], reading: Reading, prefix: str) -> list[Table]:
    """Each file is one text, and the name of its folder is its class."""
    tables = []
    notes_by_encoding: dict[str, list[str]] = {}  # one example of each encoding is enough
    for path in paths:
        label = path.parent.name
        file = TextFile(path, f"{prefix}{label}/{path.name}", reading.encoding)
        tables.append(Table(file.name, COLUMNS, [(1, (file.text(), label))], unit=""))
        if not notes_by_encoding.get(file.encoding):
            notes_by_encoding[file.encoding] = file.encoding_notes()
    for notes in notes_by_encoding.values():
        reading.notes.extend(notes)
    return tables
