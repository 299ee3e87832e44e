"""Splits that are given as true or false, in a column such as `is_train` or `is_test`."""

import re
from typing import Any

from jlt_nb.data.files.names import SPLITS, bare_name
from jlt_nb.data.files.table import Table, cell_at, is_blank

FLAG_NAME = re.compile(f"(?:is|in|for)?({'|'.join(SPLITS)})(?:set|split|data)?")
FLAGS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), False),
}


def flagged_split(column_name: str) -> str | None:
    """The split that `true` stands for in a column of this name, or None."""
    match = FLAG_NAME.fullmatch(bare_name(column_name))
    if match is None:
        return None
    return SPLITS[match[1]]


def holds_flags(table: Table, column: int) -> bool:
    """Whether a column holds true and false, in any usual spelling, and nothing else."""
    cells = [cell_at(row, column) for _, row in table.rows]
    flags = {_flag(cell) for cell in cells if not is_blank(cell)}
    return bool(flags) and None not in flags


def split_from_flag(cell: str, split_if_true: str) -> str:
    """The split of a row. A cell that is no flag is returned as it is."""
    flag = _flag(cell)
    if flag is None:
        return cell
    if flag:
        return split_if_true
    if split_if_true == "train":
        return "test"
    return "train"


def _flag(cell: Any) -> bool | None:
    return FLAGS.get(str(cell).strip().lower())
