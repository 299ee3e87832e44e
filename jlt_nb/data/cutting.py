"""Cutting a corpus into a stream: choosing each task's rows, and saying what was left out."""

from jlt_nb.config.settings import Settings
from jlt_nb.data.corpus import (
    Corpus,
    Placements,
    Texts,
    count_rows,
    hold_out,
    listed,
    normalized_texts,
    of_task,
    shuffled,
)
from jlt_nb.data.stream import Example, Stream, Task
from jlt_nb.data.task_plans import TaskPlan, plan_tasks, stream_classes
from jlt_nb.errors import UserError

TaskTexts = tuple[Texts, Texts]  # a task's training texts, and the texts that it is scored on


def cut(corpus: Corpus, settings: Settings) -> Stream:
    """The stream that the settings make of a corpus."""
    notes = list(corpus.notes)
    plans = plan_tasks(corpus, settings, notes)
    classes = stream_classes(corpus, plans, settings)
    if settings.score_on == "validation":
        texts = _scored_on_validation(plans, notes)
    else:
        texts = [(_training_texts(plan), plan.corpus.test) for plan in plans]
    tasks = _tasks(plans, texts, classes, settings)

    scored_labels = {row.label for task in tasks for row in task.test}
    unscored = [name for label, name in enumerate(classes) if label not in scored_labels]
    if unscored:
        notes.append(f"These classes are learnt, but have no rows to score: {listed(unscored)}.")
    whole = _size_before_cutting(corpus, settings.shares_labels)
    departures = [
        *corpus.departures,
        *_class_departures(corpus, plans, classes, whole[0], settings),
        *_row_departures(tasks, texts, settings),
    ]
    return Stream(
        name=settings.dataset,
        classes=tuple(classes),
        label_texts=tuple(corpus.classes[name] for name in classes),
        tasks=tuple(tasks),
        relations=corpus.relations,
        source=corpus.source,
        departures=tuple(departures),
        whole=whole,
        notes=tuple(dict.fromkeys(notes)),
        columns=tuple((role, tuple(names)) for role, names in corpus.columns.items()),
        pair_columns=corpus.pair_columns,
    )


def _training_texts(plan: TaskPlan) -> Texts:
    train = plan.corpus.train
    return {label: train[label] for label in plan.labels if label in train}


def _scored_on_validation(plans: list[TaskPlan], notes: list[str]) -> list[TaskTexts]:
    """Score each task on the data's validation rows, or else on held-out training rows."""
    corpora = {plan.name: plan.corpus for plan in plans}  # unnamed tasks share one corpus
    validation = {name: _usable_validation(corpus, name, notes) for name, corpus in corpora.items()}
    placements: Placements = {}
    texts = []
    for plan in plans:
        train = _training_texts(plan)
        scored = validation[plan.name]
        if not scored:
            train, scored = hold_out(train, "validation", task=plan.name, placements=placements)
        texts.append((train, scored))
    return texts


def _usable_validation(corpus: Corpus, task: str, notes: list[str]) -> Texts | None:
    """The data's validation rows, or None if they repeat its test rows."""
    validation = normalized_texts(corpus.validation or {})
    test = normalized_texts(corpus.test)
    if validation and test and (validation <= test or test <= validation):
        notes.append(
            f"The validation rows{of_task(task)} repeat the test rows, "
            "so a held-out fifth of the training rows is scored in their place."
        )
        return None
    overlap = len(validation & test)
    if overlap:
        notes.append(f"Validation texts{of_task(task)} that are also test texts: {overlap:,}.")
    return corpus.validation


def _tasks(
    plans: list[TaskPlan], texts: list[TaskTexts], classes: list[str], settings: Settings
) -> list[Task]:
    tasks = []
    start = 0
    for index, plan in enumerate(plans):
        if settings.shares_labels:
            block = range(len(classes))
        else:
            block = range(start, start + len(plan.labels))
            start = block.stop
        train_texts, scored_texts = texts[index]
        train = _examples(train_texts, classes, block, settings.train_per_class)
        test = _examples(scored_texts, classes, block, settings.test_per_class)
        title = f"Task {index + 1} ({plan.name or listed(plan.labels)})"
        if not train:
            raise UserError(f"{title} has no training rows.")
        if not test:
            raise UserError(f"{title} has no scored rows.")
        tasks.append(Task(index, block, tuple(plan.labels), train, test, plan.name))
    return tasks


def _examples(
    texts: Texts, classes: list[str], block: range, per_class: int | None
) -> tuple[Example, ...]:
    """The rows of the classes in `block`. A class with over `per_class` gives a fixed sample."""
    examples = []
    for label in block:
        name = classes[label]
        class_texts = texts.get(name, [])
        if per_class and per_class < len(class_texts):
            class_texts = shuffled(class_texts, name)[:per_class]
        examples += [Example(text, label) for text in class_texts]
    return tuple(examples)


def _size_before_cutting(corpus: Corpus, shares_labels: bool) -> tuple[int, int, int]:
    """Count the corpus's classes, training rows and test rows."""
    parts = list(corpus.tasks.values()) or [corpus]
    class_count = sum(len(part.classes) for part in parts)
    if shares_labels:
        class_count = len(corpus.classes)
    train_count = sum(count_rows(part.train) for part in parts)
    test_count = sum(count_rows(part.test) for part in parts)
    return class_count, train_count, test_count


def _class_departures(
    corpus: Corpus,
    plans: list[TaskPlan],
    classes: list[str],
    whole_class_count: int,
    settings: Settings,
) -> list[str]:
    """How the stream's tasks and classes differ from the corpus's standard ones."""
    departures = []
    if len(plans) < len(corpus.tasks):
        departures.append(f"{len(plans)} of {len(corpus.tasks)} tasks")
    if len(classes) < whole_class_count:
        departures.append(f"{len(classes)} of {whole_class_count} classes")
    if corpus.classes_per_task:
        sizes = [len(plan.labels) for plan in plans]
        departures += _size_departures(sizes, corpus.classes_per_task, settings.first_task)
    if not corpus.tasks and classes != list(corpus.classes)[: len(classes)]:
        departures.append("classes not in the standard order")
    return departures


def _size_departures(sizes: list[int], usual_size: int, first_task: int | None) -> list[str]:
    """How the tasks' sizes differ from a benchmark's. A smaller last task is no departure."""
    departures = []
    if first_task and first_task != usual_size:
        departures.append(f"{first_task} classes in the first task")
    if first_task:
        sizes = sizes[1:]
    largest = max(sizes, default=usual_size)
    if largest != usual_size:
        departures.append(f"{largest} classes a task, not {usual_size}")
    elif any(size < largest for size in sizes[:-1]):
        departures.append("tasks of unequal sizes")
    return departures


def _row_departures(tasks: list[Task], texts: list[TaskTexts], settings: Settings) -> list[str]:
    """Which rows were left out, or scored in place of the test rows."""
    train_available = 0
    scored_available = 0
    for task, (train, scored) in zip(tasks, texts, strict=True):
        train_available += sum(len(train.get(name, [])) for name in task.names)
        scored_available += sum(len(scored.get(name, [])) for name in task.names)
    departures = []
    if sum(len(task.train) for task in tasks) < train_available:
        departures.append(f"at most {settings.train_per_class} training rows a class")
    if sum(len(task.test) for task in tasks) < scored_available:
        departures.append(f"at most {settings.test_per_class} scored rows a class")
    if settings.score_on == "validation":
        departures.append("scored on validation rows")
    return departures
