"""From tables to a corpus: finding the text, label and split columns, and checking each row."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from jlt_nb.data.corpus import Corpus, Texts, held_out
from jlt_nb.data.relations import has_markers
from jlt_nb.data.tables import MAX_CELL_CHARACTERS, Table
from jlt_nb.errors import UserError
from jlt_nb.settings import Settings

MAX_CLASSES = 10_000
USUAL_NAMES = {
    "text": "text sentence utterance query input content document message question review body",
    "label": "label category intent class target topic relation sentiment labeltext labelname",
    "split": "split set subset partition",
}
SPLITS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("test", "testing"), "test"),
    **dict.fromkeys(("validation", "valid", "val", "dev"), "validation"),
}


class Columns:
    """Finds each role's column by the name that the user gave, or else by its usual names."""

    def __init__(self, settings: Settings) -> None:
        self.given = {role: getattr(settings, f"{role}_column") for role in USUAL_NAMES}

    def matches(self, role: str, cells: Sequence[Any]) -> list[int]:
        if given := self.given[role]:
            exact = [i for i, cell in enumerate(cells) if cell == given]
            return exact or [i for i, cell in enumerate(cells) if _plain(cell) == _plain(given)]
        names = USUAL_NAMES[role].split()
        taken = {_plain(name) for name in self.given.values() if name}
        usual = {*names, *(f"{name}s" for name in names)} - taken
        return [i for i, cell in enumerate(cells) if _plain(cell) in usual]

    def recognize(self, cells: Sequence[Any]) -> int:
        return sum(bool(self.matches(role, cells)) for role in ("text", "label"))

    def find(self, role: str, table: Table) -> int | None:
        found = self.matches(role, table.columns)
        if len(found) == 1:
            return found[0]
        if role == "split" and not found and not self.given[role]:
            return None
        problem = "several columns could be" if found else "no column looks like"
        if self.given[role] and not found:
            problem = f"there is no column {self.given[role]!r} for"
        listed = ", ".join(repr(column[:40]) for column in table.columns[:30])
        raise UserError(
            f"{table.name}: {problem} the {role}. Its columns are {listed}. "
            f"Name the one to use with {role}_column."
        )


def corpus_of(tables: list[Table], columns: Columns, source: str) -> Corpus:
    splits: dict[str | None, Texts] = defaultdict(lambda: defaultdict(list))
    spellings: dict[str, dict[str, str]] = defaultdict(dict)  # each with its first place
    problems: list[str] = []
    for table in tables:
        found = [columns.find(role, table) for role in USUAL_NAMES]
        header = [_plain(table.columns[i]) for i in found[:2] if i is not None]
        for number, row in table.rows:
            place = f"{table.name}, {table.unit} {number}"
            text, label, split = (
                _text(row[i], place) if i is not None and i < len(row) else "" for i in found
            )
            if table.split is not None:
                split = table.split
            if not (text.strip() or label.strip()) and not any(_plain(cell) for cell in row):
                continue
            if not label.strip() or not text.strip():
                problems.append(f"{place}: the {'text' if label.strip() else 'label'} is empty")
            elif len(text) > MAX_CELL_CHARACTERS:
                problems.append(f"{place}: the text is over {MAX_CELL_CHARACTERS:,} characters")
            elif len(text) < 100 and [_plain(text), _plain(label)] == header:
                problems.append(f"{place}: the header is repeated")
            elif (split or found[2] is not None) and split.strip().lower() not in SPLITS:
                problems.append(f"{place}: the split {split!r} is not train, validation or test")
            else:
                spellings[label.strip().casefold()].setdefault(label, place)
                splits[SPLITS.get(split.strip().lower())][label.strip()].append(text.strip())
            if len(spellings) > MAX_CLASSES:
                raise UserError(f"{place}: over {MAX_CLASSES:,} classes. Is that the label column?")
    for forms in spellings.values():
        if len(forms) > 1:
            listed = " and ".join(f"{label!r} ({place})" for label, place in forms.items())
            problems.append(f"The labels {listed} differ only in case or surrounding space")
    if problems:
        more = [f"… and {len(problems) - 10:,} more"] if len(problems) > 10 else []
        raise UserError("\n".join(problems[:10] + more))
    if not splits:
        raise UserError(f"{source} has no rows.")
    return _split_up(splits, source)


def _split_up(splits: dict[str | None, Texts], source: str) -> Corpus:
    names = sorted({name for texts in splits.values() for name in texts}, key=_natural)
    train, validation = splits.get("train") or splits.get(None) or {}, splits.get("validation")
    if test := splits.get("test"):
        source += ", with its validation rows set aside" if validation else ""
    elif validation:
        test, validation, source = validation, None, f"{source}, tested on its validation rows"
    else:
        (train, test), source = held_out(train, "test"), f"{source}, in a seeded 80/20 split"
    texts = (text for split in splits.values() for rows in split.values() for text in rows)
    return Corpus(
        source,
        {name: name for name in names},
        train,
        test,
        validation,
        relations=all(map(has_markers, texts)),
        departures=["not one of the paper's datasets"],
    )


def _text(cell: Any, place: str) -> str:
    if cell is None or cell != cell:  # NaN
        return ""
    if isinstance(cell, list | dict | bytes):
        raise UserError(f"{place}: expected one text or label, not a {type(cell).__name__}.")
    if isinstance(cell, float) and cell.is_integer():  # how a spreadsheet holds a whole number
        cell = int(cell)
    text = unicodedata.normalize("NFC", str(cell)).replace("\r\n", "\n").replace("\xa0", " ")
    text = text.rstrip("\0")  # the padding of fixed-width exports
    return text if text.isascii() else text.encode(errors="replace").decode()  # lone surrogates


def _plain(cell: Any) -> str:
    return "" if cell is None else re.sub(r"[\W_]+", "", str(cell)).casefold()


def _natural(name: str) -> tuple:
    """Sorts `class2` before `class10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name
