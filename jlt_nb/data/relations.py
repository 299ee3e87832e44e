"""Entity markers in the texts of relation streams."""

import re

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
