"""PCLL (Zhao et al. 2022, "Prompt Conditioned VAE: Enhancing Generative Replay")."""

import itertools
from collections.abc import Sequence

import torch
from pydantic import Field
from torch import Tensor
from torch.distributions import Normal, kl_divergence

from jlt_nb.data.stream import Task
from jlt_nb.methods.base import split
from jlt_nb.methods.generative import GenerativeReplay
from jlt_nb.methods.vae import Latent
from jlt_nb.models.generation import generate
from jlt_nb.models.generative_forms import PcllForm
from jlt_nb.models.model import Model
from jlt_nb.models.outputs import Outputs
from jlt_nb.models.rows import Row
from jlt_nb.models.staging import to_device
from jlt_nb.training import Epochs

LM_WEIGHT = 0.5
KL_WEIGHT = 0.01
KL_RAMP = 0.9  # the share of a task's steps over which the KL term is warmed up
MIN_WORDS = 3  # in a sample


class PCLL(GenerativeReplay):
    """L = CE(label) + 0.5 CE(all tokens) + w (CE(text | u) + 0.01 b KL(q ‖ p)).

    b rises from 0 to 1 within each task.
    u is a latent, drawn from the posterior q in training and from the prior p in sampling. From
    task 2 on, each step adds the same loss on a batch of samples, with KD at τ = 1 added to every
    CE. Keeps the VAE's modules and a copy of the model from the end of the last task.

    Departures from the source paper:
    - All tasks share one prompt, `PcllForm.QUESTION`.
    - The loss weights are those of the code of Zheng et al. (2024).
    - The teacher's input embeddings get the same latent offset as the student's.
    """

    class Options(GenerativeReplay.Options):
        top_p: float = Field(0.95, gt=0, le=1)
        """Each token is drawn from the likeliest that make up this probability."""
        vae_weight: float = Field(1.0, ge=0)
        """w, the weight of the VAE's loss. At 0, sampling uses no latent."""

    decoder_form = PcllForm
    teacher: Model | None = None

    def setup(self) -> None:
        self.latent = Latent(self.pretrained.width).to(self.model.device)
        self.step = 0  # within the task
        self.steps = 1

    def begin_task(self, task: Task, rows: list[Row]) -> list[Row]:
        return rows + self.pseudo_rows(task, rows)

    def epochs(self, rows: list[Row], count: int) -> Epochs:
        """Each batch of new rows is followed by a batch of samples, which are cycled through."""
        new, pseudo = split(rows)
        epochs = super().epochs(new, count)
        self.step = 0
        self.steps = count * self._recipe.steps_for(len(epochs.drawn[0]))
        order = self.rng.sample(pseudo, len(pseudo))
        size = self.settings.batch_size

        def with_samples(batches: Sequence[list[Row]], epoch: int) -> list[list[Row]]:
            samples = itertools.islice(itertools.cycle(order), epoch * len(batches) * size, None)
            return [batch + list(itertools.islice(samples, size)) for batch in batches]

        drawn: list = [with_samples(batches, epoch) for epoch, batches in enumerate(epochs.drawn)]
        return Epochs(drawn, count, lambda: with_samples(epochs.draw(), len(drawn)))

    def loss(self, batch: list[Row]) -> Tensor:
        new, pseudo = split(batch)
        loss = self._loss(new, teacher=None)
        if pseudo:
            loss = loss + self._loss(pseudo, self.teacher)
        return loss

    def after_step(self) -> None:
        self.step += 1

    def end_task(self, task: Task, rows: list[Row]) -> None:
        self.teacher = self.model.frozen_copy()

    @torch.no_grad()
    def sample(self, tasks: list[int]) -> list[tuple[str, str] | None]:
        """Write each text from a latent, and then label it greedily without one."""
        form = self.form
        if not self.options.vae_weight:
            return self._sample_whole_rows(len(tasks))
        shift = self.latent.shift(self._prior().sample((len(tasks),))[:, 0])
        texts = self._written(len(tasks), form.room - len(form.cue), shift)
        unlabelled = [form.unlabelled_row(text) for text in texts]
        answers = generate(self.model, unlabelled, form.max_length - form.room)
        samples: list[tuple[str, str] | None] = []
        for index, (text, answer) in enumerate(zip(texts, answers, strict=True)):
            label = form.decode_answer(answer)
            is_new = texts.index(text) == index
            if label and is_new and len(text.split()) >= MIN_WORDS:
                samples.append((text, label))
            else:
                samples.append(None)
        return samples

    def _sample_whole_rows(self, count: int) -> list[tuple[str, str] | None]:
        samples: list[tuple[str, str] | None] = []
        for row in self._written(count, self.form.max_length, shift=None):
            parts = row.split(self.form.CUE)
            if len(parts) == 2:
                samples.append((parts[0].strip(), parts[1].strip()))
            else:
                samples.append(None)
        return samples

    def _written(self, count: int, length: int, shift: Tensor | None) -> list[str]:
        """Samples that continue the fixed prompt, up to `length` tokens in all."""
        prefix = self.form.prefix
        continuations = generate(
            self.model,
            [Row.opening(prefix)] * count,
            length - len(prefix),
            shift=shift,
            top_k=self.options.top_k,
            top_p=self.options.top_p,
        )
        return [self.form.decode(ids) for ids in continuations]

    def _loss(self, rows: list[Row], teacher: Model | None) -> Tensor:
        whole_rows = [self.form.language_row(row) for row in rows]
        outputs = self.model(whole_rows)
        taught = teacher(whole_rows) if teacher else None
        is_label = [position >= row.start for row in rows for position in range(len(row.ids))]
        indices = [index for index, in_label in enumerate(is_label) if in_label]
        label_positions = to_device(indices, self.model.device)
        loss = _ce_plus_kd(outputs, taught, label_positions)
        loss = loss + LM_WEIGHT * _ce_plus_kd(outputs, taught)
        if self.options.vae_weight:
            loss = loss + self.options.vae_weight * self._vae_loss(rows, teacher)
        return loss

    def _vae_loss(self, rows: list[Row], teacher: Model | None) -> Tensor:
        texts = [self.form.text_row(row) for row in rows]
        posterior = self.latent.gaussian(self.latent.posterior, *self.model.hidden(texts))
        shift = self.latent.shift(posterior.rsample())
        outputs = self.model(texts, shift)
        taught = teacher(texts, shift.detach()) if teacher else None
        divergence = kl_divergence(posterior, self._prior()).sum(dim=-1).mean()
        ramp = min(self.step / (KL_RAMP * self.steps), 1.0)
        return _ce_plus_kd(outputs, taught) + KL_WEIGHT * ramp * divergence

    def _prior(self) -> Normal:
        prompt = Row((*self.form.prefix, self.form.eos), 0, (), 0, -1, "")
        return self.latent.gaussian(self.latent.prior, *self.model.hidden([prompt]))


def _ce_plus_kd(
    outputs: Outputs, taught: Outputs | None, positions: Tensor | None = None
) -> Tensor:
    """CE at some positions or at all, and KD if there is a teacher."""
    part = slice(None) if positions is None else positions
    loss = outputs.part(part).cross_entropy()
    if taught is not None:
        loss = loss + outputs.part(part).distillation(taught.logits[part], 1)
    return loss
