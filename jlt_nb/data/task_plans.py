"""Which classes each task gets: from the data's own tasks, or by dividing its classes."""

import itertools
import json
import random
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from jlt_nb.config.settings import Settings
from jlt_nb.data.corpus import Corpus, listed, of_task
from jlt_nb.data.task_sizes import task_sizes
from jlt_nb.errors import UserError, unknown

MAX_CLASSES_SUGGESTED = 200  # in the class_order that an error message offers


class TaskPlan(NamedTuple):
    """A task before its rows are chosen."""

    name: str  # empty unless the data names its tasks
    labels: list[str]
    corpus: Corpus  # where its rows come from


def plan_tasks(corpus: Corpus, settings: Settings, notes: list[str]) -> list[TaskPlan]:
    """Plan the stream's tasks, and check that they can be learnt in the run's scenario."""
    if corpus.tasks:
        plans = _named_tasks(corpus, settings, notes)
    else:
        plans = _tasks_from_classes(corpus, settings)
    if settings.tasks and settings.tasks > len(plans):
        raise UserError(f"{settings.tasks} tasks were asked for, but there are {len(plans)}.")
    plans = plans[: settings.tasks]
    _check_shared_labels(plans, settings.scenario, notes)
    _check_training_rows(plans, settings.shares_labels)
    return plans


def stream_classes(corpus: Corpus, plans: list[TaskPlan], settings: Settings) -> list[str]:
    """The stream's classes, in order. In DIL, a label that tasks share is listed once."""
    labels = [label for plan in plans for label in plan.labels]
    if not settings.shares_labels:
        return labels
    labels_used = set(labels)
    return [name for name in _class_names(corpus, settings.class_order) if name in labels_used]


def _named_tasks(corpus: Corpus, settings: Settings, notes: list[str]) -> list[TaskPlan]:
    """Tasks for data that names them, in a column or by its folders."""
    setting = _setting_that_divides_classes(settings)
    if setting:
        raise UserError(
            f"The data names its tasks, so {setting} does not apply. Choose tasks with task_order "
            "or tasks, and labels with one list in class_order."
        )
    order = _class_names(corpus, settings.class_order)
    names = _selection(settings.task_order, list(corpus.tasks), "task")
    left_out = [name for name in corpus.tasks if name not in names]
    if left_out:
        notes.append(f"Left out the tasks {listed(left_out)}: not in task_order.")
    plans = []
    for name in names:
        task_corpus = corpus.tasks[name]
        labels = [label for label in order if label in task_corpus.classes]
        plans.append(TaskPlan(name, labels, task_corpus))
    for plan in plans[: settings.tasks]:
        if not plan.labels:
            raise UserError(
                f"class_order names no label of the task {plan.name!r}. "
                "Add one, or leave the task out with task_order."
            )
    return plans


def _setting_that_divides_classes(settings: Settings) -> str | None:
    if settings.classes_per_task:
        return "classes_per_task"
    if settings.first_task:
        return "first_task"
    if isinstance(settings.class_order, int) or _lists_tasks(settings.class_order):
        return "this class_order"
    return None


def _tasks_from_classes(corpus: Corpus, settings: Settings) -> list[TaskPlan]:
    """Tasks for data that names none. Each takes the next block of classes."""
    if settings.shares_labels:
        raise _needs_named_tasks("scenario dil", settings.dataset)
    if settings.task_order is not None:
        raise _needs_named_tasks("task_order", settings.dataset)
    if _lists_tasks(settings.class_order):
        return _tasks_as_listed(corpus, settings)

    names = _class_names(corpus, settings.class_order)
    sizes = task_sizes(corpus, settings, len(names))
    if isinstance(settings.class_order, int):
        # Cut first and then shuffle, so that every seed orders the same classes.
        names = names[: sum(sizes)]
        names = random.Random(settings.class_order).sample(names, len(names))
    boundaries = itertools.accumulate(sizes, initial=0)
    return [TaskPlan("", names[start:end], corpus) for start, end in itertools.pairwise(boundaries)]


def _needs_named_tasks(setting: str, dataset: str) -> UserError:
    return UserError(
        f"{setting} needs data that names its tasks, by task_column or as a folder of datasets. "
        f"The tasks of {dataset} are cut from its classes."
    )


def _lists_tasks(class_order: Any) -> bool:
    """Whether `class_order` is a list of lists, each of which is a task."""
    return isinstance(class_order, tuple) and any(isinstance(item, tuple) for item in class_order)


def _tasks_as_listed(corpus: Corpus, settings: Settings) -> list[TaskPlan]:
    class_lists: Any = settings.class_order
    if settings.first_task:
        raise UserError("Each list in class_order is a task, so first_task does not apply.")
    if settings.classes_per_task or not all(class_lists):
        raise UserError(
            "Each list in class_order is a task, so none may be empty, "
            "and classes_per_task does not apply."
        )
    _check_selection(list(itertools.chain(*class_lists)), list(corpus.classes), "class")
    return [TaskPlan("", list(labels), corpus) for labels in class_lists]


def _class_names(corpus: Corpus, class_order: Any) -> list[str]:
    """The classes that `class_order` lists, or else all classes in their standard order."""
    if isinstance(class_order, int):
        return list(corpus.classes)
    return _selection(class_order, list(corpus.classes), "class")


def _selection(requested: Sequence[str] | None, known: list[str], kind: str) -> list[str]:
    """The tasks or classes that the user listed, or else all of them. `kind` says which."""
    if requested is None:
        return known
    _check_selection(requested, known, kind)
    return list(requested)


def _check_selection(requested: Sequence[str], known: list[str], kind: str) -> None:
    for name in requested:
        if name not in known:
            raise unknown(f"{kind} in {kind}_order", name, known)
    if not requested or len(set(requested)) < len(requested):
        raise UserError(f"{kind}_order must name at least one {kind}, and no {kind} twice.")


def _check_shared_labels(plans: list[TaskPlan], scenario: str, notes: list[str]) -> None:
    """In CIL no two tasks may share a label, and in DIL some must."""
    task_counts = Counter(label for plan in plans for label in plan.labels)
    shared = [label for label, count in task_counts.items() if count > 1]
    if scenario == "cil" and shared:
        tasks = listed(plan.name for plan in plans if shared[0] in plan.labels)
        raise UserError(
            f"In scenario cil each label belongs to one task, but tasks share {listed(shared)} "
            f"({shared[0]!r} is in {tasks}). Use scenario til if the model is told the task, "
            "or dil if it is not and a label means the same in every task."
        )
    if scenario == "dil" and len(plans) > 1:
        if not shared:
            raise UserError("In scenario dil tasks share labels, and these share none. Use cil.")
        isolated = [plan.name for plan in plans if set(plan.labels).isdisjoint(shared)]
        if isolated:
            notes.append(f"No other task has any label of {listed(isolated)}.")


def _check_training_rows(plans: list[TaskPlan], shares_labels: bool) -> None:
    """Raise if a class has no training rows. In DIL, its rows may be in any task."""
    trained = [label for plan in plans for label in plan.labels if plan.corpus.train.get(label)]
    trained_anywhere = set(trained)
    untrained_by_task: dict[str, list[str]] = {}
    for plan in plans:
        for label in plan.labels:
            if shares_labels and label in trained_anywhere:
                continue
            if not plan.corpus.train.get(label):
                untrained_by_task.setdefault(plan.name, []).append(label)
    if not untrained_by_task:
        return

    task, untrained = next(iter(untrained_by_task.items()))
    remedy = "Give them training rows, or remove their rows."
    if trained and trained_anywhere.isdisjoint(untrained):
        class_order = "[…]"
        if len(trained_anywhere) <= MAX_CLASSES_SUGGESTED:
            class_order = json.dumps(list(dict.fromkeys(trained)), ensure_ascii=False)
        remedy = f"Give them training rows, or list the others: class_order: {class_order}"
    raise UserError(
        f"These classes{of_task(task)} have no training rows: {listed(untrained)}. {remedy}"
    )
