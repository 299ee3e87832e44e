"""Entity markers in the texts of relation streams."""

import re
from collections.abc import Sequence

from jlt_nb.errors import UserError


def split_relation(text: str) -> tuple[str, str, str]:
    """The sentence without its markers, the head entity and the tail entity."""
    spans = [re.search(rf"\[E{n}1\](.*?)\[E{n}2\]", text, re.DOTALL) for n in (1, 2)]
    head, tail = spans
    if head is None or tail is None:
        raise UserError(f"Mark the head as [E11] … [E12] and the tail as [E21] … [E22]: {text!r}")
    return _plain(text), _plain(head[1]), _plain(tail[1])


def _plain(text: str) -> str:
    return " ".join(re.sub(r"\[E[12][12]\]", " ", text).split())


def marked(tokens: Sequence[str], head: Sequence[int], tail: Sequence[int]) -> str:
    """Join tokens, with markers around the two spans. A span is (start, end), end exclusive."""
    words = list(tokens)
    for number, (start, end) in enumerate((head, tail), start=1):
        if not 0 <= start < end <= len(words):
            raise ValueError(f"the entity span {start}..{end} is outside its sentence")
        words[start] = f"[E{number}1] {words[start]}"
        words[end - 1] = f"{words[end - 1]} [E{number}2]"
    return " ".join(words)


def has_markers(text: str) -> bool:
    return all(marker in text for marker in ("[E11]", "[E12]", "[E21]", "[E22]"))
