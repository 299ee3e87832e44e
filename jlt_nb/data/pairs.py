"""Pairs of texts, such as a premise and a hypothesis. An example keeps a pair as one string."""

SEPARATOR = "\x1f"  # ASCII's unit separator. A text of a pair is refused if it contains this.


def joined(first: str, second: str) -> str:
    """The `Example.text` of a pair."""
    return first + SEPARATOR + second


def parts(text: str) -> list[str]:
    """The two texts of a pair, or a list of one for a single text."""
    return text.split(SEPARATOR)
