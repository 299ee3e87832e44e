"""A labelled corpus as it was read."""

import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from jlt_nb.errors import UserError

Texts = dict[str, list[str]]  # by class name

HELD_OUT = 0.2


@dataclass
class Corpus:
    source: str
    classes: dict[str, str]  # name: label text, in the standard order
    train: Texts
    test: Texts
    validation: Texts | None = None
    classes_per_task: int | None = None  # a benchmark's own
    task_sizes: list[int] | None = None  # for data that arrives already cut
    relations: bool = False
    departures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # on how the files were read
    tasks: dict[str, "Corpus"] = field(default_factory=dict)  # if named; they then hold the rows


def by_class(pairs: Iterable[Sequence[str]]) -> Texts:
    """Group (text, class name) pairs."""
    texts: Texts = defaultdict(list)
    for text, name in pairs:
        texts[name].append(text)
    return dict(texts)


def shuffled(texts: list[str], purpose: str) -> list[str]:
    """A fixed shuffle. The run's seed has no part in it, so all seeds see the same rows."""
    return random.Random(purpose).sample(texts, len(texts))


def held_out(
    texts: Texts, purpose: str, share: float = HELD_OUT, task: str = ""
) -> tuple[Texts, Texts]:
    """Split every class in two, with at least one row on each side."""
    kept, held = {}, {}
    for name, rows in texts.items():
        if len(rows) < 2:
            raise UserError(
                f"The class {name!r}{of_task(task)} has one row, which cannot be split into "
                f"training and {purpose} rows. Add rows, or remove the class."
            )
        rows, count = shuffled(rows, f"{purpose} {name}"), max(round(share * len(rows)), 1)
        kept[name], held[name] = rows[count:], rows[:count]
    return kept, held


def of_task(name: str) -> str:
    return f" of the task {name!r}" if name else ""


def some(names: Iterable[str]) -> str:
    """Up to ten names, for a message."""
    names = list(names)
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return ", ".join(map(repr, names[:10])) + more
