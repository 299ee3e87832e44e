"""What the generative-replay methods share: how many samples to draw, and their tally."""

from typing import Any

from pydantic import Field

from jlt_nb.config.declarations import Count, Traits
from jlt_nb.data.stream import Task
from jlt_nb.methods.base import Method
from jlt_nb.models.rows import Row
from jlt_nb.models.withholding import labels_of

SAMPLES_SHOWN = 5


class GenerativeReplay(Method):
    """Keeps no real row. Samples of the earlier tasks are generated before each task."""

    class Options(Method.Options):
        sample_ratio: float = Field(0.2, ge=0)
        """γ, the samples to generate, as a share of the new task's examples."""
        top_k: Count = 20
        """Each token is drawn from the k likeliest."""

    traits = Traits(needs_decoder=True, generative=True, own_form=True)

    @property
    def form(self) -> Any:
        return self.model.form

    def sample(self, tasks: list[int]) -> list[tuple[str, str] | None]:
        """For each entry, a text and label from that task, or None for a malformed sample."""
        raise NotImplementedError

    def samples_per_task(self, task: Task, rows: int) -> int:
        """⌊⌊γN⌋ / (t - 1)⌋, for the t-th task with N rows."""
        # Rounding first keeps 0.29 × 100 from becoming 28.
        return int(round(self.options.sample_ratio * rows, 6)) // max(task.index, 1)

    def pseudo_rows(self, task: Task, rows: list[Row]) -> list[Row]:
        """Generate samples of each earlier task, and keep the well-formed ones."""
        count = self.samples_per_task(task, len(rows))
        tasks = [earlier for earlier in range(task.index) for _ in range(count)]
        samples = self.sample(tasks) if tasks else []
        kept = [(tasks[index], *sample) for index, sample in enumerate(samples) if sample]
        stream = self.pretrained.stream
        real_labels = {
            stream.label_texts[label]: label
            for earlier in stream.tasks[: task.index]
            for label in labels_of(earlier, stream)
        }
        self.notes["samples"] = {
            "asked": len(tasks),
            "well_formed": len(kept),
            "real_label": sum(label in real_labels for _, _, label in kept),
            "examples": [[text, label] for _, text, label in kept[:SAMPLES_SHOWN]],
        }
        pseudo_rows = []
        for earlier, text, label in kept:
            targets = self.form.answer(label)
            row = self.form.row_with_targets(text, targets, earlier, real_labels.get(label, -1))
            pseudo_rows.append(row._replace(replayed=True))
        return pseudo_rows
