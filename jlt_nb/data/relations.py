"""Entity markers in the texts of relation streams."""

import re
from collections.abc import Sequence

from jlt_nb.errors import UserError

MARKERS = ("[E11]", "[E12]", "[E21]", "[E22]")


def split_relation(text: str) -> tuple[str, str, str]:
    """Return the sentence without its markers, the head entity and the tail entity."""
    head = re.search(r"\[E11\](.*?)\[E12\]", text, re.DOTALL)
    tail = re.search(r"\[E21\](.*?)\[E22\]", text, re.DOTALL)
    if head is None or tail is None:
        raise UserError(f"Mark the head as [E11] … [E12] and the tail as [E21] … [E22]: {text!r}")
    return _without_markers(text), _without_markers(head[1]), _without_markers(tail[1])


def _without_markers(text: str) -> str:
    for marker in MARKERS:
        text = text.replace(marker, " ")
    return " ".join(text.split())


def with_markers(tokens: Sequence[str], head: Sequence[int], tail: Sequence[int]) -> str:
    """Join tokens, with markers around the two spans. A span is (start, end), end exclusive."""
    words = list(tokens)
    for number, (start, end) in enumerate((head, tail), start=1):
        if not 0 <= start < end <= len(words):
            raise ValueError(f"the entity span {start}..{end} is outside its sentence")
        words[start] = f"[E{number}1] {words[start]}"
        words[end - 1] = f"{words[end - 1]} [E{number}2]"
    return " ".join(words)


def has_markers(text: str) -> bool:
    return all(marker in text for marker in MARKERS)
