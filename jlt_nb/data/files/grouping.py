"""From tables to a corpus: checking the rows, and grouping them by task, split and class."""

from collections import defaultdict

from jlt_nb.config.settings import Settings
from jlt_nb.data import pairs
from jlt_nb.data.corpus import Corpus, Placements, Texts, hold_out, normalized_texts
from jlt_nb.data.files.labels import settle_labels
from jlt_nb.data.files.names import natural_order, split_named
from jlt_nb.data.files.reading import Reading
from jlt_nb.data.files.rows import Row, read_rows
from jlt_nb.data.files.table import MAX_CELL_CHARACTERS, Table
from jlt_nb.data.relations import has_markers
from jlt_nb.errors import UserError

MAX_CLASSES = 10_000  # and as many tasks
PROBLEMS_IN_A_MESSAGE = 10

Splits = dict[str | None, Texts]  # one task's texts by split; under None if the data gives none


def corpus_from_tables(
    tables: list[Table], source: str, settings: Settings, reading: Reading
) -> Corpus:
    """Make one corpus of a dataset's tables. `source` says in words what they were read from."""
    rows: list[Row] = []
    problems: list[str] = []
    column_names: dict[str, list[str]] = {}
    for table in tables:
        columns = reading.finder.find(table, reading.notes)
        rows += read_rows(table, columns, reading.header, problems, reading.notes)
        for role, column in columns.by_role():
            names = column_names.setdefault(role, [])
            if table.columns[column] not in names:
                names.append(table.columns[column])
    rows = settle_labels(rows, settings, reading.notes)
    _check_rows(rows, settings, problems)
    if not rows:
        raise UserError(f"{source} has no rows.")

    tasks = _task_corpora(rows)
    source += _describe_splits(tasks, reading.notes)
    # If the data names no tasks, all of its rows are in one task whose name is empty.
    unnamed_task = tasks.pop("", Corpus("", {}, {}, {}))
    labels = sorted({row.label for row in rows}, key=natural_order)
    pair_columns: tuple[str, ...] = ()
    if isinstance(settings.text_column, tuple):
        pair_columns = settings.text_column
    return Corpus(
        source=source,
        classes={label: label for label in labels},
        train=unnamed_task.train,
        test=unnamed_task.test,
        validation=unnamed_task.validation,
        relations=not pair_columns and all(has_markers(row.text) for row in rows),
        departures=["not one of the paper's datasets"],
        notes=reading.notes,
        tasks=tasks,
        columns=column_names,
        pair_columns=pair_columns,
    )


def _check_rows(rows: list[Row], settings: Settings, problems: list[str]) -> None:
    """Raise one error that lists the `problems` found so far, and those of these rows."""
    # Each class and each task, with its first row. In TIL, every task has classes of its own.
    classes: dict[tuple[str, str], Row] = {}
    tasks: dict[tuple[str, str], Row] = {}
    for row in rows:
        problem = _row_problem(row, settings)
        if problem:
            problems.append(problem)
            continue
        scope = ""
        if settings.tells_task:
            scope = row.task
        classes.setdefault((scope, row.label), row)
        tasks.setdefault(("", row.task), row)
        if len(tasks) > MAX_CLASSES:
            raise UserError(f"{row.place}: over {MAX_CLASSES:,} tasks. Is that the task column?")
        if len(classes) > MAX_CLASSES:
            raise UserError(f"{row.place}: over {MAX_CLASSES:,} classes. Is that the label column?")
    problems += _case_differences("labels", classes)
    problems += _case_differences("tasks", tasks)

    lines = list(dict.fromkeys(problems))
    if len(lines) > PROBLEMS_IN_A_MESSAGE:
        others = len(lines) - PROBLEMS_IN_A_MESSAGE
        lines = [*lines[:PROBLEMS_IN_A_MESSAGE], f"… and {others:,} more"]
    if lines:
        raise UserError("\n".join(lines))


def _row_problem(row: Row, settings: Settings) -> str | None:
    if not row.label:
        return f"{row.place}: the label is empty"
    if len(row.texts) > 1:
        if not all(row.texts):
            return f"{row.place}: a text of the pair is empty"
        if any(pairs.SEPARATOR in text for text in row.texts):
            return (
                f"{row.place}: a text contains the control character U+001F, "
                "which is reserved for separating the texts of a pair"
            )
    if not all(row.texts):
        return f"{row.place}: the text is empty"
    if settings.task_column and not row.task:
        return f"{row.place}: the task is empty"
    is_whole_file = not row.table.unit
    if max(map(len, row.texts)) > MAX_CELL_CHARACTERS and not is_whole_file:
        return f"{row.place}: the text is over {MAX_CELL_CHARACTERS:,} characters"
    if row.split is not None and split_named(row.split) is None:
        place = row.place
        if row.table.split:
            place = row.table.name
        return f"{place}: the split {row.split!r} is not train, validation or test"
    return None


def _case_differences(kind: str, first_rows: dict[tuple[str, str], Row]) -> list[str]:
    """Describe the names that differ only in case. The keys are a scope and a name within it."""
    spellings: dict[tuple[str, str], list[str]] = defaultdict(list)
    for (scope, name), row in first_rows.items():
        spellings[scope, name.casefold()].append(f"{name!r} ({row.place})")
    return [
        f"The {kind} {' and '.join(names)} differ only in case"
        for names in spellings.values()
        if len(names) > 1
    ]


def _task_corpora(rows: list[Row]) -> dict[str, Corpus]:
    """A corpus for each task, by name, with training and test rows."""
    splits_by_task: dict[str, Splits] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        texts = splits_by_task[row.task][split_named(row.split or "")]
        texts.setdefault(row.label, []).append(row.text)
    placements = _given_placements(list(splits_by_task.values()))
    return {task: _task_corpus(splits, task, placements) for task, splits in splits_by_task.items()}


def _given_placements(splits_of_tasks: list[Splits]) -> Placements:
    """Where the tasks that come split have their texts. Copies in other tasks follow them."""
    placements: Placements = {}
    for splits in splits_of_tasks:
        scored = splits.get("test") or splits.get("validation")
        if scored:
            placements |= dict.fromkeys(normalized_texts(scored), True)
            placements |= dict.fromkeys(normalized_texts(splits.get("train", {})), False)
    return placements


def _task_corpus(splits: Splits, task: str, placements: Placements) -> Corpus:
    """One task's corpus. Its `source` says only how it was split, as the end of a sentence."""
    classes = {name: name for texts in splits.values() for name in texts}
    train = splits.get("train") or splits.get(None) or {}
    validation = splits.get("validation")
    test = splits.get("test")
    if test and validation:
        return Corpus(", with its validation rows set aside", classes, train, test, validation)
    if test:
        return Corpus("", classes, train, test)
    if validation:
        return Corpus(", tested on its validation rows", classes, train, test=validation)
    train, test = hold_out(train, "test", task=task, placements=placements)
    return Corpus(", in a seeded 80/20 split", classes, train, test)


def _describe_splits(tasks: dict[str, Corpus], notes: list[str]) -> str:
    """How the tasks were split, as the end of a sentence. If they differ, `notes` says it."""
    descriptions = {corpus.source for corpus in tasks.values()}
    if len(descriptions) == 1:
        return descriptions.pop()
    for name, corpus in tasks.items():
        if corpus.source:
            notes.append(f"Read the task {name!r}{corpus.source}.")
    return ""
