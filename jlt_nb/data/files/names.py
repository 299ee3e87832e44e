"""Comparing and sorting the names of columns, classes, tasks and splits."""

import re
from typing import Any

SPLITS = {  # each word for a split, with our name for that split
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "dev": "validation",
}


def split_named(word: str) -> str | None:
    """The split that a word names: "train", "validation" or "test". None if it names none."""
    return SPLITS.get(word.strip().lower())


def bare_name(cell: Any) -> str:
    """A cell's letters and digits in lower case, which is how column names are compared."""
    if cell is None:
        return ""
    return re.sub(r"[\W_]+", "", str(cell)).casefold()


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key that puts `class2` before `class10`."""
    pieces = []
    for piece in re.split(r"(\d+)", name):
        if piece.isdigit():
            piece = piece.zfill(20)
        pieces.append(piece)
    return pieces, name
