"""Scoring a user's code, with nothing in its input that gives an answer away.

It gets no label, and no task outside TIL. Rows are sorted by their token ids, with all tasks mixed,
so a row's place and its batch reveal nothing either. A decoder writes its label itself.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import cast

import torch
from torch import Tensor, nn

from jlt_nb.errors import UserError, is_out_of_memory
from jlt_nb.models.encoded import Encoded
from jlt_nb.models.forms import DecoderForm
from jlt_nb.models.generation import generate
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row
from jlt_nb.models.trial_passes import close
from jlt_nb.origin import cause_of


@contextmanager
def _explaining_failures() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if isinstance(error, UserError) or is_out_of_memory(error):
            raise
        raise UserError(
            f"The model failed while it was being scored: {cause_of(error)}. There a row's `label` "
            "and `targets` are None, and so is its `task` outside TIL."
        ) from error


def text_order(rows: Sequence[Row]) -> list[int]:
    return sorted(range(len(rows)), key=lambda index: (rows[index].ids, rows[index].text))


def encode(model: Model, rows: Sequence[Row]) -> Encoded:
    """Like `Model.encode`. A decoder's test rows must end at their first target."""
    order = text_order(rows)
    with _explaining_failures():
        states = model.infer([rows[index].blind(model.til) for index in order])
    sizes = [len(rows[index].targets) for index in order]
    by_row = dict(zip(order, states.split(sizes), strict=True))
    return Encoded.of(torch.cat([by_row[index] for index in range(len(rows))]), rows)


def choose(
    model: Model,
    order: Tensor,
    features: Tensor,
    task: int | None,
    head: nn.Module | None,
    seen: int | Tensor,
) -> Tensor:
    """Like `Model.choose`, but the head gets the features in this `order`."""
    if isinstance(seen, Tensor):
        seen = seen[order]
    with _explaining_failures():
        return model.choose(features[order], task, head, seen)[order.argsort()]


def written(model: Model, rows: Sequence[Row], head: nn.Module | None) -> list[tuple[int, ...]]:
    """Each row's greedy answer, with EOS appended.

    An answer that reaches the length limit is longer than every label, so it matches none.
    """
    form = cast(DecoderForm, model.form)
    order = text_order(rows)
    prompts = [rows[index].first_target().blind(model.til) for index in order]
    with _explaining_failures():
        continuations = generate(model, prompts, max(map(len, form.targets)), head=head)
    by_row = dict(zip(order, continuations, strict=True))
    return [(*by_row[index], form.eos) for index in range(len(rows))]


def check_same_output_alone(
    model: Model, rows: Sequence[Row], scored: Tensor, head: nn.Module | None = None
) -> None:
    """Raise if a row's output while it is scored differs from its output when it is alone.

    `scored` holds the features that were computed in batches. A predictor that is given one text
    at a time must give the same answers.
    """
    tasks = torch.tensor([row.task if model.til else 0 for row in rows], device=model.device)

    def outputs(features: Tensor, batch_size: int) -> list[Tensor]:
        batches = features.to(model.device).split(batch_size)
        pairs = zip(batches, tasks.split(batch_size), strict=True)
        logits = torch.cat([model.logits(batch, batch_tasks, head) for batch, batch_tasks in pairs])
        return [features.nan_to_num(), logits.nan_to_num(neginf=0.0).cpu()]

    def outputs_alone() -> list[Tensor]:
        questions = [
            model.form.unlabelled_row(row.text, row.task if model.til else None) for row in rows
        ]
        return outputs(torch.cat([model.infer([question]) for question in questions]), 1)

    def agree(first: list[Tensor], second: list[Tensor]) -> bool:
        pairs = zip(first, second, strict=True)
        return all(close(a, b) or torch.allclose(a, b, 1e-4, 1e-5) for a, b in pairs)

    with _explaining_failures(), model.inference():
        together = outputs(scored, len(rows))
        alone = outputs_alone()
        # A model that draws at random does not even agree with itself, and is let through.
        if not agree(together, alone) and agree(alone, outputs_alone()):
            subject = "The model" if head is None else "A JLT head"
            raise UserError(
                f"{subject} gives a test text one output while it is scored, and another when it "
                "gets that text alone. So its scores would not be its predictor's. "
                "Its output must not depend on a batch's other rows, on padding, on a row's label, "
                "or on its task outside TIL."
            )
