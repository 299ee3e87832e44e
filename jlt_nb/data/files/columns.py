"""Finding the columns that hold a table's texts, labels, splits and tasks.

Those four are the roles that a column can have.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jlt_nb.config.settings import Settings
from jlt_nb.data.corpus import listed
from jlt_nb.data.files.names import bare_name
from jlt_nb.data.files.split_flags import flagged_split, holds_flags
from jlt_nb.data.files.table import Table, cell_at
from jlt_nb.errors import UserError

LABEL_TEXT_NAMES = ("labeltext", "labelname")
USUAL_NAMES = {  # without case or punctuation; their plurals count too
    "text": (
        *("text", "sentence", "utterance", "query", "input", "content"),
        *("document", "message", "question", "review", "body"),
    ),
    "label": (
        *("label", "category", "intent", "class", "target", "topic", "relation", "sentiment"),
        *LABEL_TEXT_NAMES,
    ),
    "split": ("split", "set", "subset", "partition"),
    "task": ("task", "taskid", "taskname", "domain"),  # used only if task_column names it
}
NO_HEADER_HINT = "If it has no header, set `header: false`, and give its columns by number."
COLUMNS_IN_A_MESSAGE = 30
CHARACTERS_IN_A_MESSAGE = 40  # of each column's name


class Columns(NamedTuple):
    """The positions of the columns that one table uses."""

    texts: tuple[int, ...]  # two for a pair of texts
    label: int
    split: int | None
    task: int | None
    split_if_true: str | None  # set if the split column holds true and false

    def by_role(self) -> list[tuple[str, int]]:
        """Each column that is used, after its role."""
        roles = [("text", column) for column in self.texts]
        roles.append(("label", self.label))
        if self.split is not None:
            roles.append(("split", self.split))
        if self.task is not None:
            roles.append(("task", self.task))
        return roles


class ColumnFinder:
    """Finds each role's column by the name that the user gave, or else by its usual names."""

    def __init__(self, settings: Settings) -> None:
        self.header = settings.header
        self.given = {role: _names(getattr(settings, f"{role}_column")) for role in USUAL_NAMES}
        # A column that the user named for one role is no candidate for another.
        self._taken = {bare_name(name) for names in self.given.values() for name in names}
        self._usual = {}
        for role, names in USUAL_NAMES.items():
            plurals = [f"{name}s" for name in names]
            self._usual[role] = {*names, *plurals} - self._taken

    def roles_named(self, row: Sequence[Any]) -> int:
        """How many of the roles text and label a row names, if it is read as the header."""
        if not self.header:
            return 0
        return sum(1 for role in ("text", "label") if self._candidates(role, row))

    def could_be_label(self, column_name: str) -> bool:
        return bool(self._candidates("label", [column_name]))

    def find(self, table: Table, notes: list[str]) -> Columns:
        """Find a table's columns, and note those that are left out but may matter."""
        texts = self._text_columns(table)
        label = self._label_column(table)
        if label in texts:
            raise UserError("text_column and label_column are the same column.")
        split = self._split_column(table, notes)
        task = None
        if self.given["task"]:
            task = self._only("task", table, self._candidates("task", table.columns))
        columns = Columns(texts, label, split, task, _split_if_true(table, split))
        self._note_unused(table, columns, notes)
        return columns

    def _candidates(self, role: str, header: Sequence[Any]) -> list[int]:
        if self.given[role]:
            return [column for name in self.given[role] for column in _positions(name, header)]
        usual_names = self._usual[role]
        return [column for column, cell in enumerate(header) if bare_name(cell) in usual_names]

    def _text_columns(self, table: Table) -> tuple[int, ...]:
        if not self.given["text"]:
            return (self._only("text", table, self._candidates("text", table.columns)),)
        columns = tuple(
            self._only("text", table, _positions(name, table.columns), name)
            for name in self.given["text"]
        )
        if len(set(columns)) < len(columns):
            raise UserError("text_column names the same column twice. A pair needs two columns.")
        return columns

    def _label_column(self, table: Table) -> int:
        """Of a label's number and its `label_text`, the text is taken if the two agree."""
        candidates = self._candidates("label", table.columns)
        if len(candidates) == 2 and not self.given["label"]:
            label_texts = [
                column
                for column in candidates
                if bare_name(table.columns[column]) in LABEL_TEXT_NAMES
            ]
            if label_texts and _agree(table, *candidates):
                candidates = label_texts
        return self._only("label", table, candidates)

    def _split_column(self, table: Table, notes: list[str]) -> int | None:
        candidates = self._candidates("split", table.columns)
        if self.given["split"]:
            return self._only("split", table, candidates)
        if not candidates:
            candidates = self._flag_columns(table, notes)
        if not candidates:
            return None
        return self._only("split", table, candidates)

    def _flag_columns(self, table: Table, notes: list[str]) -> list[int]:
        """The columns such as `is_train`, which give the split as true or false."""
        columns = []
        for column, name in enumerate(table.columns):
            split = flagged_split(name)
            if split is None or bare_name(name) in self._taken or not holds_flags(table, column):
                continue
            if split == "validation":  # `is_valid` may just as well mean that a row is correct
                notes.append(
                    f"The column {name!r} is not used. "
                    f"If it marks the validation rows, set split_column={name}."
                )
            else:
                columns.append(column)
        return columns

    def _only(self, role: str, table: Table, candidates: list[int], name: str = "") -> int:
        """The one candidate for a role. `name` says which text of a pair is looked for."""
        if len(candidates) == 1:
            return candidates[0]
        if not self.header:
            raise UserError(
                f"{table.name}: with `header: false`, {role}_column must be a column's number. "
                f"Its first row has {_first_row(table)}."
            )
        if candidates:
            problem = f"several columns could be the {role}"
        elif self.given[role]:
            problem = f"there is no column {name or self.given[role][0]!r} for the {role}"
        else:
            problem = f"no column looks like the {role}"
        names = map(_excerpt, table.columns[:COLUMNS_IN_A_MESSAGE])
        sentences = [
            f"{table.name}: {problem}.",
            f"Its columns are {', '.join(names)}.",
            f"Name the one to use with {role}_column.",
        ]
        if role == "text" and not self.given["text"]:
            sentences.append("For a pair of texts, name two: text_column=[a,b].")
        if not self.roles_named(table.columns):
            sentences.append(NO_HEADER_HINT)
        raise UserError(" ".join(sentences))

    def _note_unused(self, table: Table, columns: Columns, notes: list[str]) -> None:
        used = {column for _, column in columns.by_role()}
        prose_names = [
            name
            for column, name in enumerate(table.columns)
            if column not in used and _holds_prose(table, column)
        ]
        if prose_names:
            notes.append(f"Left out the columns {listed(prose_names)}, which hold text too.")
        for column in self._candidates("task", table.columns):
            if column not in used and not table.task:
                name = table.columns[column]
                notes.append(
                    f"The column {name!r} is not used. For its tasks, set task_column={name}."
                )


def _names(setting: str | tuple[str, ...] | None) -> tuple[str, ...]:
    """The column names in a setting: none, one, or the two of a pair."""
    if not setting:
        return ()
    if isinstance(setting, str):
        return (setting,)
    return setting


def _positions(name: str, header: Sequence[Any]) -> list[int]:
    """Where a name is in a header. Case and punctuation are ignored, unless it is there exactly."""
    exact = [column for column, cell in enumerate(header) if cell == name]
    if exact:
        return exact
    return [column for column, cell in enumerate(header) if bare_name(cell) == bare_name(name)]


def _agree(table: Table, first: int, second: int) -> bool:
    """Whether each value of one column always goes with the same value of the other."""
    value_pairs = {(str(cell_at(row, first)), str(cell_at(row, second))) for _, row in table.rows}
    first_values = {value for value, _ in value_pairs}
    second_values = {value for _, value in value_pairs}
    return len(first_values) == len(second_values) == len(value_pairs)


def _split_if_true(table: Table, column: int | None) -> str | None:
    """For a split column of true and false, the split that true stands for."""
    if column is None:
        return None
    name = table.columns[column]
    split = flagged_split(name)
    if split is None and table.split is None and holds_flags(table, column):
        raise UserError(
            f"{table.name}: the column {name!r} gives the split as true or false, but its name "
            "does not say which rows are true. Rename it is_train or is_test."
        )
    return split


def _holds_prose(table: Table, column: int) -> bool:
    """Whether most of a column's first 100 cells are text with at least 8 letters."""
    cells = [row[column] for _, row in table.rows[:100] if column < len(row)]
    texts = [cell for cell in cells if isinstance(cell, str)]
    prose_count = sum(sum(map(str.isalpha, text)) >= 8 for text in texts)
    return prose_count > len(cells) / 2


def _first_row(table: Table) -> str:
    """The first row's cells after their column numbers, for a message."""
    if not table.rows:
        return "no cells"
    _, row = table.rows[0]
    cells = enumerate(row[:COLUMNS_IN_A_MESSAGE], start=1)
    return ", ".join(f"{number} {_excerpt(cell)}" for number, cell in cells)


def _excerpt(cell: Any) -> str:
    return repr(str(cell)[:CHARACTERS_IN_A_MESSAGE])
