"""A stream's examples as a model's rows, and what is lost of their texts on the way."""

from collections import Counter, defaultdict

from jlt_nb.data.stream import Stream, Task
from jlt_nb.errors import UserError, warn
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row, Rows


def rows_of(stream: Stream, model: Model) -> Rows:
    rows = {
        "train": [_training_rows(task, model) for task in stream.tasks],
        "test": [_test_rows(task, model) for task in stream.tasks],
    }
    highest = max(max(row.ids) for row in _all(rows))
    if highest >= len(model.embeddings.weight):
        raise UserError(
            f"The token {model.form.tokenizer.convert_ids_to_tokens(highest)!r} has no embedding. "
            "After adding tokens, call the model's resize_token_embeddings, and save it."
        )
    return rows


def _training_rows(task: Task, model: Model) -> list[Row]:
    return [model.form.row(text, label)._replace(task=task.index) for text, label in task.train]


def _test_rows(task: Task, model: Model) -> list[Row]:
    """The form is not told a test row's label, so no form can put it into the prompt."""
    rows = []
    for text, label in task.test:
        question = model.form.unlabelled_row(text, task.index if model.til else None)
        targets = model.form.targets[label]
        ids = question.ids + targets[:-1]
        rows.append(Row(ids, question.start, targets, task.index, label, text))
    return rows


def check_unknown_tokens(rows: Rows, model: Model, stream: Stream) -> None:
    """Raise if most of a class's texts get the same ids as another class's, because of UNK."""
    unknown = model.form.tokenizer.unk_token_id
    all_rows = _all(rows)
    collapsed = Counter[int]()
    rivals: dict[int, int] = {}
    for group in _by_input(all_rows, model.til):
        labels = {row.label for row in group}
        has_collapsed = len(labels) > 1 and len({row.text for row in group}) > 1
        if has_collapsed and unknown in group[0].first_target().ids:
            collapsed.update(row.label for row in group)
            rivals |= {label: min(labels - {label}) for label in labels}
    sizes = Counter(row.label for row in all_rows)
    for label in sorted(collapsed):
        if collapsed[label] > sizes[label] / 2:
            raise UserError(
                f"The tokenizer does not know the words of the class {stream.classes[label]!r}, so "
                f"its texts become the same inputs as those of {stream.classes[rivals[label]]!r}. "
                "Use a backbone for their language."
            )


def count_truncated(rows: Rows, model: Model, stream: Stream, is_benchmark_length: bool) -> int:
    """How many texts are truncated, with a warning if any are.

    Raise if truncation makes texts of two classes identical, unless `max_length` is the
    benchmark's own.
    """
    form = model.form
    all_rows = _all(rows)
    lengths = {row: form.length(row.text, form.class_tasks[row.label]) for row in all_rows}
    truncated = {row for row, length in lengths.items() if length > form.max_length}
    if not truncated:
        return 0
    if not is_benchmark_length:
        for group in _by_input(all_rows, model.til):
            row = next((row for row in group if row in truncated), None)
            if row is not None:
                _check_still_distinct(row, group, model, stream)
    count = sum(row in truncated for row in all_rows)
    warn(
        f"{count:,} of {len(all_rows):,} texts lose their ends to fit {form.max_length} tokens. "
        f"The longest needs {max(lengths.values()):,}."
    )
    return count


def _check_still_distinct(row: Row, alike: list[Row], model: Model, stream: Stream) -> None:
    form = model.form
    for other in alike:
        if other.label != row.label and form.untruncated(other.text) != form.untruncated(row.text):
            length = form.length(row.text, form.class_tasks[row.label])
            raise UserError(
                f"Cut to {form.max_length} tokens, texts of the classes "
                f"{stream.classes[row.label]!r} and {stream.classes[other.label]!r} are the "
                f"same input, such as {row.text[:60]!r}…, which needs {length}. "
                "Raise max_length if the backbone allows, or remove the texts' common prefix."
            )


def _by_input(rows: list[Row], til: bool) -> list[list[Row]]:
    """The rows in groups that a model cannot tell apart."""
    groups = defaultdict(list)
    for row in rows:
        groups[row.first_target().ids, row.task if til else None].append(row)
    return list(groups.values())


def _all(rows: Rows) -> list[Row]:
    return [row for tasks in rows.values() for task in tasks for row in task]
