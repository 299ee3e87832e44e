"""Settling each row's label, which can be done only once all of a dataset's rows are read."""

from collections import defaultdict

from jlt_nb.config.settings import Settings
from jlt_nb.data.corpus import of_task
from jlt_nb.data.files.multi_label import Combination, combinations_among
from jlt_nb.data.files.names import split_named
from jlt_nb.data.files.rows import Row
from jlt_nb.data.files.table import JsonFloat
from jlt_nb.errors import UserError


def settle_labels(rows: list[Row], settings: Settings, notes: list[str]) -> list[Row]:
    """The rows that have labels, each with the name of its class as its label."""
    rows = _without_unlabelled_splits(rows, notes)
    rows = _with_whole_numbers(rows)
    combinations = combinations_among(row.label for row in rows)
    if not settings.combined_labels:
        _refuse_multi_label(rows, combinations)
    return [_with_label(row, combinations.get(row.label, str(row.label))) for row in rows]


def _with_label(row: Row, label: str) -> Row:
    if label is row.label:
        return row  # a copy of every row would take memory for nothing
    return row._replace(label=label)


def _without_unlabelled_splits(rows: list[Row], notes: list[str]) -> list[Row]:
    """Leave out each split whose labels are all empty, or all -1 where no training row has -1."""
    labels_by_split: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row in rows:
        labels_by_split[row.task, row.split or "train"].add(row.label)
    placeholders = {"", "-1"}
    for (_, split), labels in labels_by_split.items():
        if split_named(split) == "train" and "-1" in labels:
            placeholders = {""}
    unlabelled = set()
    for (task, split), labels in labels_by_split.items():
        if split_named(split) != "train" and labels <= placeholders:
            notes.append(f"Left out the split {split!r}{of_task(task)}, which has no labels.")
            unlabelled.add((task, split))
    return [row for row in rows if (row.task, row.split) not in unlabelled]


def _with_whole_numbers(rows: list[Row]) -> list[Row]:
    """Read the number 5.0 in JSON Lines as the label 5, unless the data has both."""
    labels = {row.label for row in rows}
    renamed = []
    for row in rows:
        whole_number = row.label.removesuffix(".0")
        if isinstance(row.label, JsonFloat) and whole_number not in labels:
            row = row._replace(label=whole_number)
        renamed.append(row)
    return renamed


def _refuse_multi_label(rows: list[Row], combinations: dict[str, str]) -> None:
    multi_label_rows = [
        row for row in rows if isinstance(row.label, Combination) or row.label in combinations
    ]
    if not multi_label_rows:
        return
    first = multi_label_rows[0]
    raise UserError(
        f"{first.place}: {first.label!r} is several labels, so this is multi-label data "
        f"({len(multi_label_rows):,} of {len(rows):,} rows have several). A run learns one class "
        "for each row. Keep one label a row, or set `combined_labels: true` to make each "
        "combination a class of its own."
    )
