"""Experience replay (Chaudhry et al. 2019, "On Tiny Episodic Memories in Continual Learning")."""

from jlt_nb.data.stream import Task
from jlt_nb.methods.base import Method
from jlt_nb.models.forms import Row, one_per_class


class ER(Method):
    """From task 2 on, half of each batch is drawn from the buffer, with replacement.

    Stores one random training row of each class, for good. That is the transfer paper's buffer;
    the source paper fills a fixed budget instead.
    """

    def setup(self) -> None:
        self.buffer: list[Row] = []

    def batches(self, rows: list[Row]) -> list[list[Row]]:
        if not self.buffer:
            return super().batches(rows)
        replayed = self.settings.batch_size // 2
        new = self.shuffled(rows, self.settings.batch_size - replayed)
        return [batch + self.rng.choices(self.buffer, k=replayed) for batch in new]

    def end_task(self, task: Task, rows: list[Row]) -> None:
        self.buffer += one_per_class(rows, self.rng)
