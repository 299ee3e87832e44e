"""Experience replay (Chaudhry et al. 2019, "On Tiny Episodic Memories in Continual Learning")."""

from collections.abc import Sequence

from jlt_nb.config.declarations import Count, Traits
from jlt_nb.data.stream import Task
from jlt_nb.methods.base import Method
from jlt_nb.models.rows import Row


class ER(Method):
    """From task 2 on, half of each batch is drawn from the buffer, with replacement.

    Keeps `per_class` random training rows of each class. The paper that we reproduce keeps one. The
    source paper fills a fixed budget instead.
    """

    class Options(Method.Options):
        per_class: Count = 1
        """Training examples stored for each class."""

    traits = Traits(replays=True)

    def setup(self) -> None:
        self.buffer: list[Row] = []

    def batches(self, rows: list[Row]) -> list[list[Row]]:
        if not self.buffer:
            return super().batches(rows)
        replayed = self.settings.batch_size // 2
        new_batches = self.shuffled(rows, self.settings.batch_size - replayed)
        return [batch + self.rng.choices(self.buffer, k=replayed) for batch in new_batches]

    def end_task(self, task: Task, rows: list[Row]) -> None:
        order = self.rng.sample(rows, len(rows))
        for label in sorted({row.label for row in rows}):
            class_rows = [row._replace(replayed=True) for row in order if row.label == label]
            self.buffer += class_rows[-self.options.per_class :]

    def planned_steps(self, task: Task, sizes: Sequence[int]) -> dict[str, int]:
        new_per_batch = self.settings.batch_size
        if task.index:
            new_per_batch -= self.settings.batch_size // 2
        return {"training": self.steps_over(sizes[task.index], new_per_batch)}
