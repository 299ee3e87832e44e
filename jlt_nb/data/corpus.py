"""A labelled corpus, before it is cut into tasks, and the seeded splits that we make of it."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from jlt_nb.data.stream import normalized
from jlt_nb.errors import UserError

Texts = dict[str, list[str]]  # the texts of each class, by the class's name
Placements = dict[str, bool]  # whether each normalized text is held out

HELD_OUT_SHARE = 0.2
NAMES_IN_A_MESSAGE = 10


@dataclass
class Corpus:
    """A dataset's texts, by split and class."""

    source: str  # what was read, in words
    classes: dict[str, str]  # each class's name and label text, in the standard order
    train: Texts
    test: Texts
    validation: Texts | None = None
    classes_per_task: int | None = None  # a benchmark's usual number
    task_sizes: list[int] | None = None  # classes in each task, for data that arrives already cut
    relations: bool = False  # whether the texts hold entity markers
    departures: list[str] = field(default_factory=list)  # from the paper's data
    notes: list[str] = field(default_factory=list)  # on how the files were read
    # If the data names its tasks, each has a corpus here, and the splits above are empty.
    tasks: dict[str, "Corpus"] = field(default_factory=dict)
    columns: dict[str, list[str]] = field(default_factory=dict)  # the columns used, by role
    pair_columns: tuple[str, ...] = ()  # the two text columns, if the texts are pairs


def by_class(rows: Iterable[Sequence[str]]) -> Texts:
    """Group rows of (text, class name) by class."""
    texts: Texts = defaultdict(list)
    for text, name in rows:
        texts[name].append(text)
    return dict(texts)


def count_rows(texts: Texts) -> int:
    return sum(len(class_texts) for class_texts in texts.values())


def normalized_texts(texts: Texts) -> set[str]:
    return {normalized(text) for class_texts in texts.values() for text in class_texts}


def shuffled(texts: list[str], seed: str) -> list[str]:
    """Shuffle by `seed` alone. The run's seed has no part in it, so all runs see the same rows."""
    return random.Random(seed).sample(texts, len(texts))


def hold_out(
    texts: Texts,
    split: str,
    share: float = HELD_OUT_SHARE,
    task: str = "",
    placements: Placements | None = None,
) -> tuple[Texts, Texts]:
    """Hold out a share of every class. All copies of a text stay together, whatever their classes.

    Args:
        texts: The texts to divide.
        split: What the held-out rows are for, "test" or "validation". It seeds the shuffle.
        share: The fraction of each class to hold out.
        task: The task's name, for error messages.
        placements: Where other tasks put their texts. The texts placed here are added to it.

    Returns:
        The training texts and the held-out texts.
    """
    if placements is None:
        placements = {}
    train, held_out = {}, {}
    for name, class_texts in texts.items():
        rows = shuffled(class_texts, f"{split} {name}")
        copies = Counter(map(normalized, rows))
        _place(copies, share, placements)
        train[name] = [text for text in rows if not placements[normalized(text)]]
        held_out[name] = [text for text in rows if placements[normalized(text)]]
        if len(copies) < 2 or not train[name]:
            raise UserError(
                f"The class {name!r}{of_task(task)} has {_too_few(copies)}, which cannot be split "
                f"into training and {split} rows. Add rows, or remove the class."
            )
    return train, held_out


def _place(copies: Counter[str], share: float, placements: Placements) -> None:
    """Place those texts of one class that have no place yet. `copies` counts each text's rows."""
    unplaced = [text for text in copies if text not in placements]
    has_training_text = any(placements.get(text) is False for text in copies)
    if unplaced and not has_training_text:
        placements[unplaced.pop()] = False
    rows_to_hold_out = max(round(share * copies.total()), 1)
    rows_to_hold_out -= sum(count for text, count in copies.items() if placements.get(text))
    for text in unplaced:
        placements[text] = rows_to_hold_out > 0
        rows_to_hold_out -= copies[text]


def _too_few(copies: Counter[str]) -> str:
    """What a class that cannot be split has, in words."""
    if copies.total() < 2:
        return "one row"
    if len(copies) < 2:
        return "only copies of one text"
    return "only texts that other classes hold out"


def of_task(name: str) -> str:
    """The words that name a task in a message. They are empty if the task has no name."""
    if not name:
        return ""
    return f" of the task {name!r}"


def listed(names: Iterable[str]) -> str:
    """The first few names in quotes, and a count of the rest, for a message."""
    names = list(names)
    text = ", ".join(map(repr, names[:NAMES_IN_A_MESSAGE]))
    if len(names) > NAMES_IN_A_MESSAGE:
        text += f" and {len(names) - NAMES_IN_A_MESSAGE:,} more"
    return text
