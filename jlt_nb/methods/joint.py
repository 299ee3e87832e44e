"""Joint training, the reference that forgets nothing."""

from jlt_nb.data.stream import Task
from jlt_nb.methods.base import Method
from jlt_nb.models.forms import Row


class Joint(Method):
    """Train once on the union of all tasks, with every head active.

    Stores every training row until the last task arrives, and is measured only then. The paper
    gives no epoch count for it, so it takes the per-task one.
    """

    def setup(self) -> None:
        self.union: list[Row] = []

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        self.union += rows
        return self.union if task is self.pretrained.stream.tasks[-1] else []
