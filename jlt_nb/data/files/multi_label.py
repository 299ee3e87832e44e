"""Recognizing multi-label data, in which a row may have several labels.

A run learns one class for each row. Such data is therefore refused, unless `combined_labels`
makes each combination of labels a class.
"""

import re
from collections.abc import Iterable

from jlt_nb.data.files.names import natural_order

LABEL_SEPARATORS = ",;|+/#"
# A list that was saved as text, by Python, NumPy or JSON.
LIST_AS_TEXT = re.compile(r"\[(.*)\]", re.DOTALL)
QUOTED_ITEM = re.compile(r"""'[^']*'|"[^"]*\"""")
NUMBERS_WITH_SPACES = re.compile(r"\d+(?:\s+\d+)+")
# In a list of these, such as [0, 1, 0], the position says which label is meant.
INDICATORS = {"0", "1", "0.0", "1.0", "False", "True"}


class Combination(str):
    """The name of a row's several labels, where the data gave them as a list."""


def label_from_list(labels: list[str]) -> str:
    """One label for a list of them. A list of one label is just that label."""
    labels = _in_standard_order(labels)
    if len(labels) > 1:
        return Combination(", ".join(labels))
    return "".join(labels)


def combinations_among(labels: Iterable[str]) -> dict[str, str]:
    """Find the labels that spell out several labels, and give each its class's name.

    Such a label is a list in brackets, or it joins names that each also occur as a label. So
    `late;broken` is one if there are rows of `late` and of `broken`, and `Sci/Tech` is not.
    Labels that differ only in the order of their parts get the same name.
    """
    labels = set(labels)
    names: dict[tuple[str, ...], str] = {}
    combinations = {}
    for label in sorted(labels):
        parts = _listed_parts(label) or _joined_parts(label, labels)
        if len(parts) > 1:
            combinations[label] = names.setdefault(tuple(_in_standard_order(parts)), label)
    return combinations


def _in_standard_order(labels: list[str]) -> list[str]:
    """Sort a row's labels and drop repeats, unless their positions carry the meaning."""
    if set(labels) <= INDICATORS:
        return labels
    return sorted(set(labels) - {""}, key=natural_order)


def _listed_parts(label: str) -> list[str]:
    """The items of a label such as `['late', 'broken']` or `[0 1]`. Empty for any other label."""
    match = LIST_AS_TEXT.fullmatch(label)
    if match is None:
        return []
    items = match[1].strip()
    if NUMBERS_WITH_SPACES.fullmatch(items):
        return items.split()
    if items.startswith(("'", '"')):
        return [item[1:-1] for item in QUOTED_ITEM.findall(items)]
    return [item.strip() for item in items.split(",")]


def _joined_parts(label: str, labels: set[str]) -> list[str]:
    """The other labels of which this one is made. Empty if it is not made of any."""
    divisions = [label.split(separator) for separator in LABEL_SEPARATORS if separator in label]
    if NUMBERS_WITH_SPACES.fullmatch(label):
        divisions.append(label.split())
    for division in divisions:
        parts = [part.strip() for part in division]
        if len(set(parts)) > 1 and all(part and part in labels for part in parts):
            return parts
    return []
