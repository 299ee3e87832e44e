"""A labelled corpus as it was read, and how settings cut it into a stream of tasks."""

import itertools
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from jlt_nb.data.stream import Example, Stream, Task
from jlt_nb.errors import UserError, unknown
from jlt_nb.settings import Settings

Texts = dict[str, list[str]]  # by class name

HELD_OUT = 0.2
OWN_DATA_TASKS = 5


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


def by_class(pairs: Iterable[Sequence[str]]) -> Texts:
    """Group (text, class name) pairs."""
    texts: Texts = defaultdict(list)
    for text, name in pairs:
        texts[name].append(text)
    return dict(texts)


def shuffled(texts: list[str], purpose: str) -> list[str]:
    """A fixed shuffle. The run's seed has no part in it, so all seeds see the same rows."""
    return random.Random(purpose).sample(texts, len(texts))


def held_out(texts: Texts, purpose: str, share: float = HELD_OUT) -> tuple[Texts, Texts]:
    """Split every class in two, with at least one row on each side."""
    kept, held = {}, {}
    for name, rows in texts.items():
        if len(rows) < 2:
            raise UserError(
                f"The class {name!r} has one row, which cannot be split into training and "
                f"{purpose} rows. Add rows, or remove the class."
            )
        rows, count = shuffled(rows, f"{purpose} {name}"), max(round(share * len(rows)), 1)
        kept[name], held[name] = rows[count:], rows[:count]
    return kept, held


def cut(corpus: Corpus, settings: Settings) -> Stream:
    order = _order(corpus, settings.class_order)
    sizes = _task_sizes(corpus, settings, len(order))
    order = order[: sum(sizes)]
    if lacking := [name for name in order if not corpus.train.get(name)]:
        raise UserError(
            f"These classes have no training rows: {', '.join(map(repr, lacking[:10]))}."
        )
    train, test = {name: corpus.train[name] for name in order}, corpus.test
    if settings.score_on == "validation":
        train, test = (
            (train, corpus.validation) if corpus.validation else held_out(train, "validation")
        )

    def examples(texts: Texts, classes: range, limit: int | None) -> tuple[Example, ...]:
        rows = []
        for label in classes:
            own = texts.get(order[label], [])
            own = shuffled(own, order[label])[:limit] if limit and limit < len(own) else own
            rows += [Example(text, label) for text in own]
        return tuple(rows)

    tasks = []
    for index, (start, end) in enumerate(
        itertools.pairwise(itertools.accumulate(sizes, initial=0))
    ):
        classes = range(start, end)
        task = Task(
            index,
            classes,
            tuple(order[start:end]),
            examples(train, classes, settings.train_per_class),
            examples(test, classes, settings.test_per_class),
        )
        if not task.test:
            raise UserError(f"Task {index + 1} ({', '.join(task.names)}) has no rows to score.")
        tasks.append(task)

    departures = list(corpus.departures)
    if len(order) < len(corpus.classes):
        departures.append(f"{len(order)} of {len(corpus.classes)} classes")
    if corpus.classes_per_task not in (None, max(sizes)):
        departures.append(f"{max(sizes)} classes a task, not {corpus.classes_per_task}")
    if order != list(corpus.classes)[: len(order)]:
        departures.append("classes not in the standard order")
    for limit, texts, split in (
        (settings.train_per_class, train, "training"),
        (settings.test_per_class, test, "scored"),
    ):
        if limit and any(len(texts.get(name, [])) > limit for name in order):
            departures.append(f"at most {limit} {split} rows a class")
    if settings.score_on == "validation":
        departures.append("scored on validation rows")
    label_texts = tuple(corpus.classes[name] for name in order)
    rows = [sum(map(len, texts.values())) for texts in (corpus.train, corpus.test)]
    return Stream(
        settings.dataset,
        tuple(order),
        label_texts,
        tuple(tasks),
        corpus.relations,
        corpus.source,
        tuple(departures),
        (len(corpus.classes), *rows),
    )


def _order(corpus: Corpus, asked: int | tuple[str, ...] | None) -> list[str]:
    names = list(corpus.classes)
    if asked is None:
        return names
    if isinstance(asked, int):
        return random.Random(asked).sample(names, len(names))
    for name in asked:
        if name not in corpus.classes:
            raise unknown("class in class_order", name, names)
    if not asked or len(set(asked)) < len(asked):
        raise UserError("class_order must name at least one class, and no class twice.")
    return list(asked)


def _task_sizes(corpus: Corpus, settings: Settings, classes: int) -> list[int]:
    tasks, each = settings.tasks, settings.classes_per_task or corpus.classes_per_task
    if each:
        sizes = [min(each, classes - start) for start in range(0, classes, each)]
    elif corpus.task_sizes and sum(corpus.task_sizes) == classes:
        sizes = corpus.task_sizes
    else:
        count = min(tasks or max(min(OWN_DATA_TASKS, classes // 2), 1), classes)
        sizes = [classes // count + (i < classes % count) for i in range(count)]
    if tasks and tasks > len(sizes):
        raise UserError(
            f"{tasks} tasks were asked for, but {classes} classes make only {len(sizes)}"
            + (f" at {each} classes a task." if each else ".")
        )
    return sizes[:tasks]
