"""From tables to a corpus: finding the columns by their roles, and checking each row."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from jlt_nb.config.settings import Settings
from jlt_nb.data.corpus import Corpus, Placements, Texts, hold_out, listed, of_task
from jlt_nb.data.files.reading import Table
from jlt_nb.data.files.tables import MAX_CELL_CHARACTERS, NO_HEADER, Fraction
from jlt_nb.data.files.workbooks import Lost
from jlt_nb.data.relations import has_markers
from jlt_nb.data.stream import normalized
from jlt_nb.errors import UserError

MAX_CLASSES = 10_000
USUAL_NAMES = {
    "text": "text sentence utterance query input content document message question review body",
    "label": "label category intent class target topic relation sentiment labeltext labelname",
    "split": "split set subset partition",
    "task": "task taskid taskname domain",  # used only when task_column names it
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
        self.header = settings.header
        self.used: dict[str, dict[str, None]] = {role: {} for role in USUAL_NAMES}

    def matches(self, role: str, cells: Sequence[Any]) -> list[int]:
        if given := self.given[role]:
            exact = [i for i, cell in enumerate(cells) if cell == given]
            return exact or [i for i, cell in enumerate(cells) if _plain(cell) == _plain(given)]
        names = USUAL_NAMES[role].split()
        taken = {_plain(name) for name in self.given.values() if name}
        usual = {*names, *(f"{name}s" for name in names)} - taken
        return [i for i, cell in enumerate(cells) if _plain(cell) in usual]

    def recognize(self, cells: Sequence[Any]) -> int:
        return self.header * sum(bool(self.matches(role, cells)) for role in ("text", "label"))

    def find(self, role: str, table: Table) -> int | None:
        found = self.matches(role, table.columns)
        if role == "task" and not self.given[role]:
            return None
        if role == "label" and len(found) == 2 and not self.given[role]:
            found = _spelt_out(found, table)
        if len(found) == 1:
            self.used[role][table.columns[found[0]]] = None
            return found[0]
        if role == "split" and not found and not self.given[role]:
            return None
        problem = "several columns could be" if found else "no column looks like"
        if self.given[role] and not found:
            problem = f"there is no column {self.given[role]!r} for"
        shown = ", ".join(repr(column[:40]) for column in table.columns[:30])
        if not self.header:
            first = (f"{i} {str(cell)[:40]!r}" for i, cell in enumerate(table.rows[0][1][:30], 1))
            raise UserError(
                f"{table.name}: with `header: false`, {role}_column must be a column's number. "
                f"Its first row has {', '.join(first)}."
            )
        raise UserError(
            f"{table.name}: {problem} the {role}. Its columns are {shown}. "
            f"Name the one to use with {role}_column."
            + f" {NO_HEADER}"
            * (not self.recognize(table.columns))
        )


def _spelt_out(found: list[int], table: Table) -> list[int]:
    """Of a label's number and its `label_text`, the text, if the two say the same."""
    texts = [i for i in found if _plain(table.columns[i]) in ("labeltext", "labelname")]
    pairs = {tuple(str(row[i : i + 1]) for i in found) for _, row in table.rows}
    same = all(len(set(column)) == len(pairs) for column in zip(*pairs, strict=True))
    return texts if same and texts else found


class Row(NamedTuple):
    text: str
    label: str
    split: str | None  # None where nothing says
    task: str
    table: Table
    number: int

    @property
    def place(self) -> str:
        return self.table.place(self.number)


def corpus_of(tables: list[Table], settings: Settings, source: str, notes: list[str]) -> Corpus:
    problems: list[str] = []
    columns = Columns(settings)
    rows = [row for table in tables for row in _rows(table, columns, problems, notes)]
    rows = _labelled(rows, notes)
    # JSON Lines' 5.0 is the label 5, unless the data has both.
    labels = {row.label for row in rows}
    whole = {x: x[:-2] for x in labels if x.endswith(".0") and x[:-2] not in labels}
    tasks: dict[str, dict[str | None, Texts]] = defaultdict(lambda: defaultdict(dict))
    # Each with the first row of each spelling. In TIL, a task's labels are its own.
    spellings: dict[tuple[str, ...], dict[str, Row]] = defaultdict(dict)
    classes = set()
    for row in rows:
        label, task, split = str(row.label), row.task, (row.split or "").strip().lower()
        label = whole.get(label, label) if isinstance(row.label, Fraction) else label
        if not label or not row.text:
            problems.append(f"{row.place}: the {'text' if label else 'label'} is empty")
        elif settings.task_column and not task:
            problems.append(f"{row.place}: the task is empty")
        elif len(row.text) > MAX_CELL_CHARACTERS and row.table.unit:
            problems.append(f"{row.place}: the text is over {MAX_CELL_CHARACTERS:,} characters")
        elif row.split is not None and split not in SPLITS:
            place = row.table.name if row.table.split else row.place
            problems.append(f"{place}: the split {row.split!r} is not train, validation or test")
        else:
            among = task if settings.tells_task else ""
            spellings["labels", among, label.casefold()].setdefault(label, row)
            spellings["tasks", task.casefold()].setdefault(task, row)
            tasks[task][SPLITS.get(split)].setdefault(label, []).append(row.text)
            classes.add((among, label))
        if len(classes) > MAX_CLASSES or len(tasks) > MAX_CLASSES:
            what, role = ("tasks", "task") if len(tasks) > MAX_CLASSES else ("classes", "label")
            raise UserError(f"{row.place}: over {MAX_CLASSES:,} {what}. Is that the {role} column?")
    for (what, *_), forms in spellings.items():
        if len(forms) > 1:
            shown = " and ".join(f"{form!r} ({row.place})" for form, row in forms.items())
            problems.append(f"The {what} {shown} differ only in case")
    if problems := list(dict.fromkeys(problems)):
        more = [f"… and {len(problems) - 10:,} more"] if len(problems) > 10 else []
        raise UserError("\n".join(problems[:10] + more))
    if not tasks:
        raise UserError(f"{source} has no rows.")

    sides = _given_sides(tasks)
    parts = {name: _split_up(splits, name, sides) for name, splits in tasks.items()}
    hows = {part.source for part in parts.values()}
    if len(hows) > 1:
        notes += [f"Read the task {n!r}{part.source}." for n, part in parts.items() if part.source]
    names = sorted({label for _, label in classes}, key=natural)
    only = parts.pop("", Corpus("", {}, {}, {}))
    return Corpus(
        source + (hows.pop() if len(hows) == 1 else ""),
        {name: name for name in names},
        only.train,
        only.test,
        only.validation,
        relations=all(has_markers(row.text) for row in rows),
        departures=["not one of the paper's datasets"],
        notes=notes,
        tasks=parts,
        columns={role: list(names) for role, names in columns.used.items() if names},
    )


def _rows(table: Table, columns: Columns, problems: list[str], notes: list[str]) -> Iterator[Row]:
    found = [columns.find(role, table) for role in USUAL_NAMES]
    if found[0] == found[1]:
        raise UserError("text_column and label_column are the same column.")
    if unused := [name for i, name in enumerate(table.columns) if _is_prose(table, i, found)]:
        notes.append(f"Left out the columns {listed(unused)}, which hold text too.")
    for i in columns.matches("task", table.columns):
        if i not in found and not table.task:
            name = table.columns[i]
            notes.append(f"The column {name!r} is not used. For its tasks, set task_column={name}.")
    overruled = False
    for number, row in table.rows:
        place = table.place(number)
        cells = [row[i] if i is not None and i < len(row) else None for i in found]
        text, label, split, task = (_text(cell, place) for cell in cells)
        if lost := [cell for cell in cells if isinstance(cell, Lost)]:
            problems.append(
                f"{place}: a cell holds the error {lost[0]}"
                if lost[0]
                else f"{place}: a formula has no saved value. Save the workbook from a spreadsheet"
            )
        elif len(text) < 100 and _is_header(text, label, table, found, columns):
            what = (
                "the header is repeated" if columns.header else "a header. Remove `header: false`"
            )
            problems.append(f"{place}: {what}")
        elif text.strip() or label.strip() or any(map(_plain, row)):
            if table.split is not None:
                own = SPLITS.get(table.split.strip().lower())
                overruled |= SPLITS.get(split.strip().lower(), own) != own
            given = table.split or (None if found[2] is None else split)
            label = cells[1] if isinstance(cells[1], Fraction) else label.strip()
            yield Row(text.strip(), label, given, table.task or task.strip(), table, number)
    if overruled:
        notes.append(f"{table.name} is read as {table.split} rows, whatever its split column says.")


def _is_header(
    text: str, label: str, table: Table, found: list[int | None], columns: Columns
) -> bool:
    if columns.header:
        return [_plain(text), _plain(label)] == [_plain(table.columns[i or 0]) for i in found[:2]]
    return _plain(text) in USUAL_NAMES["text"].split() and _plain(label) in ("label", "category")


def _is_prose(table: Table, column: int, used: list[int | None]) -> bool:
    """Whether a column that has no role holds words, in most of its first rows."""
    if column in used:
        return False
    cells = [row[column] for _, row in table.rows[:100] if column < len(row)]
    wordy = sum(isinstance(cell, str) and sum(map(str.isalpha, cell)) >= 8 for cell in cells)
    return wordy > len(cells) / 2


def _labelled(rows: list[Row], notes: list[str]) -> list[Row]:
    """Without the splits whose labels are withheld: all empty, or all -1 where that is no class."""
    labels: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in rows:
        labels[row.task, row.split or "train"].add(row.label.strip())
    training = {key for key in labels if SPLITS.get(key[1].strip().lower()) == "train"}
    withheld = {"", "-1"} - {label for key in training for label in labels[key] if label}
    left_out = [key for key, own in labels.items() if key not in training and own <= withheld]
    for task, split in left_out:
        notes.append(f"Left out the split {split!r}{of_task(task)}, which has no labels.")
    return [row for row in rows if (row.task, row.split) not in left_out]


def _given_sides(tasks: dict[str, dict[str | None, Texts]]) -> Placements:
    """Where only some tasks come split, the others' copies of their texts follow them."""
    sides: Placements = {}
    for splits in tasks.values():
        if scored := splits.get("test") or splits.get("validation"):
            for held, texts in ((True, scored), (False, splits.get("train", {}))):
                sides |= {normalized(text): held for rows in texts.values() for text in rows}
    return sides


def _split_up(splits: dict[str | None, Texts], task: str, sides: Placements) -> Corpus:
    """One task's rows, or all rows. Its `source` says only how they were split."""
    train, validation = splits.get("train") or splits.get(None) or {}, splits.get("validation")
    if test := splits.get("test"):
        how = ", with its validation rows set aside" if validation else ""
    elif validation:
        test, validation, how = validation, None, ", tested on its validation rows"
    else:
        train, test = hold_out(train, "test", task=task, placements=sides)
        how = ", in a seeded 80/20 split"
    names = {name: name for texts in splits.values() for name in texts}
    return Corpus(how, names, train, test, validation)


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


def natural(name: str) -> tuple:
    """Sorts `class2` before `class10`."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name
