"""Joint training, the reference that forgets nothing."""

from collections.abc import Sequence

from jlt_nb.config.declarations import Traits
from jlt_nb.data.stream import Task
from jlt_nb.methods.base import Method
from jlt_nb.models.rows import Row


class Joint(Method):
    """Train once on the union of all tasks, with all their classes to choose from.

    Keeps every training row until the last task arrives, and is measured only then. The paper
    gives no number of epochs for Joint. We use the setting `epochs`, as for one task.
    """

    traits = Traits(sees_all_data=True, trains_once=True)

    def setup(self) -> None:
        self.union: list[Row] = []

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        self.union += rows
        if task.index < len(self.pretrained.stream.tasks) - 1:
            return []
        return self.union

    def planned_steps(self, task: Task, sizes: Sequence[int]) -> dict[str, int]:
        if task.index < len(sizes) - 1:
            return {}
        return {"training": self.steps_over(sum(sizes))}
