"""How many classes each task has, for data that does not name its tasks."""

from jlt_nb.config.settings import Settings
from jlt_nb.data.corpus import Corpus
from jlt_nb.errors import UserError

DEFAULT_TASKS = 5  # for data that has no usual number of classes a task


def task_sizes(corpus: Corpus, settings: Settings, class_count: int) -> list[int]:
    """How many classes each task has. `tasks` may leave some of the `class_count` unused."""
    classes_per_task = settings.classes_per_task or corpus.classes_per_task
    if settings.first_task:
        later_sizes = _later_sizes(corpus, settings, class_count, settings.first_task)
        sizes = [settings.first_task, *later_sizes]
    elif classes_per_task:
        sizes = _fixed_sizes(class_count, classes_per_task)
    elif corpus.task_sizes and sum(corpus.task_sizes) == class_count:
        sizes = corpus.task_sizes
    else:
        sizes = _even_sizes(class_count, settings.tasks or _default_count(class_count))

    if settings.tasks and settings.tasks > len(sizes):
        problem = (
            f"{settings.tasks} tasks were asked for, "
            f"but {class_count} classes make only {len(sizes)}"
        )
        if classes_per_task:
            problem += f" at {classes_per_task} classes a task"
        if settings.first_task:
            problem += f", with {settings.first_task} in the first task"
        raise UserError(f"{problem}.")
    return sizes[: settings.tasks]


def _later_sizes(
    corpus: Corpus, settings: Settings, class_count: int, first_task: int
) -> list[int]:
    """The sizes of the tasks that follow a first task of `first_task` classes."""
    remaining = class_count - first_task
    if remaining < 1:
        raise UserError(
            f"first_task is {first_task}, but there are {class_count} classes, "
            "so none is left for a later task."
        )
    classes_per_task = settings.classes_per_task or corpus.classes_per_task
    if classes_per_task:
        sizes = _fixed_sizes(remaining, classes_per_task)
    elif corpus.task_sizes:
        raise UserError(
            f"{settings.dataset} is already cut into tasks. "
            "To cut it again with first_task, set classes_per_task too."
        )
    elif settings.tasks == 1:
        raise UserError("With tasks: 1 the only task has every class. Remove first_task.")
    elif settings.tasks:
        sizes = _even_sizes(remaining, settings.tasks - 1)
    else:
        sizes = _even_sizes(remaining, min(_default_count(remaining), DEFAULT_TASKS - 1))
    if first_task < sizes[0]:
        raise UserError(
            f"first_task is for a first task that is larger than the rest, but it is {first_task} "
            f"and the second task would have {sizes[0]} classes. "
            "Raise first_task, or make the later tasks smaller with classes_per_task."
        )
    return sizes


def _default_count(class_count: int) -> int:
    """The default number of tasks, or fewer if a task would otherwise have only one class."""
    return max(min(DEFAULT_TASKS, class_count // 2), 1)


def _fixed_sizes(class_count: int, classes_per_task: int) -> list[int]:
    """Tasks of the given size. The last may be smaller."""
    starts = range(0, class_count, classes_per_task)
    return [min(classes_per_task, class_count - start) for start in starts]


def _even_sizes(class_count: int, task_count: int) -> list[int]:
    """Divide the classes as evenly as possible, with the larger tasks first and none empty."""
    task_count = min(task_count, class_count)
    size, larger_tasks = divmod(class_count, task_count)
    return [size + 1] * larger_tasks + [size] * (task_count - larger_tasks)
