"""How settings cut a corpus into a stream of tasks."""

import itertools
import json
import random
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from jlt_nb.config.settings import Settings
from jlt_nb.data.corpus import Corpus, Placements, Texts, hold_out, listed, of_task, shuffled
from jlt_nb.data.stream import Example, Stream, Task, normalized
from jlt_nb.errors import UserError, unknown

OWN_DATA_TASKS = 5


class Part(NamedTuple):
    """What one task is made of."""

    name: str  # empty unless the data names its tasks
    labels: list[str]
    corpus: Corpus


def cut(corpus: Corpus, settings: Settings) -> Stream:
    notes, dil = list(corpus.notes), settings.shares_labels
    parts = _named_tasks(corpus, settings, notes) if corpus.tasks else _blocks(corpus, settings)
    if settings.tasks and settings.tasks > len(parts):
        raise UserError(f"{settings.tasks} tasks were asked for, but there are {len(parts)}.")
    parts = parts[: settings.tasks]
    _check_sharing(parts, settings.scenario, notes)
    _check_training_rows(parts, dil)
    classes = [label for part in parts for label in part.labels]
    if dil:
        classes = [name for name in _order(corpus, settings.class_order) if name in set(classes)]
    validation = {}
    if settings.score_on == "validation":
        corpora = {part.name: part.corpus for part in parts}
        validation = {name: _validation(own, name, notes) for name, own in corpora.items()}

    tasks, start, capped = [], 0, set()
    sides: Placements = {}
    limits = {"training": settings.train_per_class, "scored": settings.test_per_class}
    for index, (name, labels, own) in enumerate(parts):
        block = range(len(classes)) if dil else range(start, start := start + len(labels))
        train, test = {label: own.train[label] for label in labels if label in own.train}, own.test
        if settings.score_on == "validation":
            given = validation[name]
            train, test = (
                (train, given)
                if given
                else hold_out(train, "validation", task=name, placements=sides)
            )
        splits = []
        for (split, limit), texts in zip(limits.items(), (train, test), strict=True):
            rows = []
            for number in block:
                kept = texts.get(classes[number], [])
                if limit and limit < len(kept):
                    kept = shuffled(kept, classes[number])[:limit]
                    capped.add(split)
                rows += [Example(text, number) for text in kept]
            if not rows:
                raise UserError(f"Task {index + 1} ({name or listed(labels)}) has no {split} rows.")
            splits.append(tuple(rows))
        tasks.append(Task(index, block, tuple(labels), splits[0], splits[1], name))

    scored = {row.label for task in tasks for row in task.test}
    if unscored := [name for number, name in enumerate(classes) if number not in scored]:
        notes.append(f"These classes are learnt, but have no rows to score: {listed(unscored)}.")
    corpora_read = list(corpus.tasks.values()) or [corpus]
    whole = len(corpus.classes) if dil else sum(len(own.classes) for own in corpora_read)
    departures = list(corpus.departures)
    if len(parts) < len(corpus.tasks):
        departures.append(f"{len(parts)} of {len(corpus.tasks)} tasks")
    if len(classes) < whole:
        departures.append(f"{len(classes)} of {whole} classes")
    if corpus.classes_per_task not in (None, most := max(len(part.labels) for part in parts)):
        departures.append(f"{most} classes a task, not {corpus.classes_per_task}")
    elif corpus.classes_per_task and any(len(part.labels) < most for part in parts[:-1]):
        departures.append("tasks of unequal sizes")
    if not corpus.tasks and classes != list(corpus.classes)[: len(classes)]:
        departures.append("classes not in the standard order")
    departures += [
        f"at most {n} {split} rows a class" for split, n in limits.items() if split in capped
    ]
    if settings.score_on == "validation":
        departures.append("scored on validation rows")
    return Stream(
        settings.dataset,
        tuple(classes),
        tuple(corpus.classes[name] for name in classes),
        tuple(tasks),
        corpus.relations,
        corpus.source,
        tuple(departures),
        (
            whole,
            sum(len(rows) for own in corpora_read for rows in own.train.values()),
            sum(len(rows) for own in corpora_read for rows in own.test.values()),
        ),
        tuple(dict.fromkeys(notes)),
        tuple((role, tuple(names)) for role, names in corpus.columns.items()),
    )


def _blocks(corpus: Corpus, settings: Settings) -> list[Part]:
    """Tasks for a corpus that names none: its classes, in order, in blocks."""
    if settings.shares_labels or settings.task_order is not None:
        asked = "scenario dil" if settings.shares_labels else "task_order"
        raise UserError(
            f"{asked} needs data that names its tasks, by task_column or as a folder of datasets. "
            f"The tasks of {settings.dataset} are cut from its classes."
        )
    lists: Any = settings.class_order
    if _nested(lists):
        if settings.classes_per_task or not all(lists):
            raise UserError(
                "Each list in class_order is a task, so none may be empty, "
                "and classes_per_task does not apply."
            )
        _order(corpus, tuple(itertools.chain(*lists)))
        return [Part("", list(labels), corpus) for labels in lists]
    order = _order(corpus, settings.class_order)
    ends = itertools.accumulate(_task_sizes(corpus, settings, len(order)), initial=0)
    return [Part("", order[start:end], corpus) for start, end in itertools.pairwise(ends)]


def _named_tasks(corpus: Corpus, settings: Settings, notes: list[str]) -> list[Part]:
    asked = settings.class_order
    if settings.classes_per_task or isinstance(asked, int) or _nested(asked):
        setting = "classes_per_task" if settings.classes_per_task else "this class_order"
        raise UserError(
            f"The data names its tasks, so {setting} does not apply. Choose tasks with task_order "
            "or tasks, and labels with one list in class_order."
        )
    order, parts = _order(corpus, asked), []
    names = _chosen(settings.task_order, list(corpus.tasks), "task")
    if others := [name for name in corpus.tasks if name not in names]:
        notes.append(f"Left out the tasks {listed(others)}: not in task_order.")
    for name in names:
        own = corpus.tasks[name]
        parts.append(Part(name, [label for label in order if label in own.classes], own))
    for part in parts[: settings.tasks]:
        if not part.labels:
            raise UserError(
                f"class_order names no label of the task {part.name!r}. "
                "Add one, or leave the task out with task_order."
            )
    return parts


def _nested(class_order: Any) -> bool:
    return isinstance(class_order, tuple) and any(isinstance(x, tuple) for x in class_order)


def _order(corpus: Corpus, asked: Any) -> list[str]:
    names = list(corpus.classes)
    if isinstance(asked, int):
        return random.Random(asked).sample(names, len(names))
    return _chosen(asked, names, "class")


def _chosen(asked: Sequence[str] | None, names: list[str], what: str) -> list[str]:
    if asked is None:
        return names
    for name in asked:
        if name not in names:
            raise unknown(f"{what} in {what}_order", name, names)
    if not asked or len(set(asked)) < len(asked):
        raise UserError(f"{what}_order must name at least one {what}, and no {what} twice.")
    return list(asked)


def _check_sharing(parts: list[Part], scenario: str, notes: list[str]) -> None:
    counts = Counter(label for part in parts for label in part.labels)
    shared = [label for label, count in counts.items() if count > 1]
    if scenario == "cil" and shared:
        owners = listed(part.name for part in parts if shared[0] in part.labels)
        raise UserError(
            f"In scenario cil each label belongs to one task, but tasks share {listed(shared)} "
            f"({shared[0]!r} is in {owners}). Use scenario til if the model is told the task, "
            "or dil if it is not and a label means the same in every task."
        )
    if scenario == "dil" and len(parts) > 1:
        if not shared:
            raise UserError("In scenario dil tasks share labels, and these share none. Use cil.")
        if alone := [p.name for p in parts if all(counts[label] == 1 for label in p.labels)]:
            notes.append(f"No other task has any label of {listed(alone)}.")


def _check_training_rows(parts: list[Part], dil: bool) -> None:
    """In DIL another task may teach a label."""
    taught = {label: None for p in parts for label in p.labels if p.corpus.train.get(label)}
    for name, corpus in {part.name: part.corpus for part in parts}.items():
        labels = [label for part in parts if part.name == name for label in part.labels]
        lacking = [x for x in labels if not (x in taught if dil else corpus.train.get(x))]
        if not lacking:
            continue
        way = "Give them training rows, or remove their rows."
        if taught and not taught.keys() & lacking:
            shown = json.dumps(list(taught), ensure_ascii=False) if len(taught) <= 200 else "[…]"
            way = f"Give them training rows, or list the others: class_order: {shown}"
        raise UserError(
            f"These classes{of_task(name)} have no training rows: {listed(lacking)}. {way}"
        )


def _validation(corpus: Corpus, task: str, notes: list[str]) -> Texts | None:
    """The given validation rows, unless scoring them would be scoring the test rows."""
    given, test = (
        {normalized(text) for rows in texts.values() for text in rows}
        for texts in (corpus.validation or {}, corpus.test)
    )
    if given and test and (given <= test or test <= given):
        notes.append(
            f"The validation rows{of_task(task)} repeat the test rows, "
            "so a held-out fifth of the training rows is scored in their place."
        )
        return None
    if both := len(given & test):
        notes.append(f"Validation texts{of_task(task)} that are also test texts: {both:,}.")
    return corpus.validation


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
