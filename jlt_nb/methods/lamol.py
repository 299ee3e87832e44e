"""LAMOL (Sun et al. 2020, "LAnguage MOdeling for Lifelong Language Learning")."""

from collections.abc import Sequence

from pydantic import Field
from torch import Tensor

from jlt_nb.data.stream import Task
from jlt_nb.methods.generative import GenerativeReplay
from jlt_nb.models.generation import generate
from jlt_nb.models.generative_forms import LamolForm, LamolTaskForm
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row


class LamolG(GenerativeReplay):
    """L = CE* = CE_QA + λ CE_LM, on new rows shuffled with samples of earlier tasks.

    CE_QA is the loss on the label's tokens, and CE_LM the loss on the whole row. Keeps nothing. All
    tasks share one generation token. The source paper appends a question to each text, and we do
    not. A sample's label is not checked.
    """

    class Options(GenerativeReplay.Options):
        lm_weight: float = Field(0.25, ge=0)
        """λ, the weight of the loss on generating the whole example."""

    decoder_form = LamolForm

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        return rows + self.pseudo_rows(task, rows)

    def loss(self, batch: list[Row]) -> Tensor:
        qa, lm = self.model.each(*self.both_forms(batch))
        return qa.cross_entropy() + self.options.lm_weight * lm.cross_entropy()

    def both_forms(self, rows: list[Row]) -> tuple[list[Row], list[Row]]:
        """The rows in QA form, and in LM form."""
        return rows, [self.form.language_row(row) for row in rows]

    def sample(self, tasks: list[int]) -> list[tuple[str, str] | None]:
        openings = [Row.opening(self.form.opening(task)) for task in tasks]
        room = self.form.max_length - len(openings[0].ids)
        samples = generate(self.model, openings, room, top_k=self.options.top_k)
        return [self._parse(ids) for ids in samples]

    def planned_steps(self, task: Task, sizes: Sequence[int]) -> dict[str, int]:
        """These are the steps if every sample is well formed."""
        samples = task.index * self.samples_per_task(task, sizes[task.index])
        return {"training": self.steps_over(sizes[task.index] + samples)}

    def _parse(self, ids: list[int]) -> tuple[str, str] | None:
        if ids.count(self.form.ans) != 1:
            return None
        cut = ids.index(self.form.ans)
        return self.form.decode(ids[:cut]), self.form.decode(ids[cut + 1 :])


class LamolT(LamolG):
    """LAMOL with one generation token for each task, so that each gets its share of samples."""

    decoder_form = LamolTaskForm


class DistillingLamol(LamolT):
    """What L2KD and LAMOL_KD share."""

    class Options(LamolT.Options):
        temperature: float = Field(2.0, gt=0)
        """τ, which softens both sides of the distillation."""

    teacher: Model | None = None

    def mixed_loss(self, labelled: list[Row], distilled: list[Row], teacher: Model) -> Tensor:
        """CE*(labelled) + KD*(distilled), where KD* = KD_QA + λ KD_LM.

        All the student's rows share one forward pass.
        """
        lm_weight = self.options.lm_weight
        distilled_forms = self.both_forms(distilled)
        qa, lm, *student = self.model.each(*self.both_forms(labelled), *distilled_forms)
        kd_qa, kd_lm = (
            outputs.distillation(taught.logits, self.options.temperature)
            for outputs, taught in zip(student, teacher.each(*distilled_forms), strict=True)
        )
        return qa.cross_entropy() + lm_weight * lm.cross_entropy() + kd_qa + lm_weight * kd_lm
