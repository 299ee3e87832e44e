"""The stream as a method may see it."""

from dataclasses import replace
from typing import Any, NoReturn

from jlt_nb.data.stream import Stream, Task
from jlt_nb.errors import UserError


class Withheld(tuple):
    """Stands in for examples. Reading it raises an error."""

    message = ""

    def _refuse(self, *_: Any) -> NoReturn:
        raise UserError(self.message)

    __iter__ = __len__ = __getitem__ = __contains__ = __add__ = __radd__ = _refuse

    def __deepcopy__(self, memo: dict) -> "Withheld":
        return self


class WithheldTest(Withheld):
    message = (
        "A method cannot read test rows. To check or stop its training, hold out some of the "
        "training rows."
    )


class WithheldTraining(Withheld):
    message = (
        "A method gets each task's rows in its hooks, and cannot read another task's. Keep on "
        "`self` the rows that you need later. An upper bound such as Joint may declare "
        "`traits = Traits(sees_all_data=True)`."
    )


def without_test(task: Task) -> Task:
    return replace(task, test=WithheldTest())


def visible_stream(stream: Stream, sees_all_data: bool) -> Stream:
    tasks = [without_test(task) for task in stream.tasks]
    if not sees_all_data:
        tasks = [replace(task, train=WithheldTraining()) for task in tasks]
    return replace(stream, tasks=tuple(tasks))


def labels_of(task: Task, stream: Stream) -> list[int]:
    """The classes of which a task has examples. In DIL they may be only some of `task.classes`."""
    return [label for label in task.classes if stream.classes[label] in task.names]
