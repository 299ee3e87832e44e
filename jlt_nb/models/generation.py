"""Continuing prompts. A model's own generation defaults are never read."""

from collections.abc import Generator, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from jlt_nb.models.forms import DecoderForm
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row
from jlt_nb.progress_bars import progress_bar

PROMPTS_PER_PASS = 64


def generate(
    model: Model,
    prompts: Sequence[Row],
    max_new: int,
    *,
    top_k: int = 1,
    top_p: float = 1.0,
    shift: Tensor | None = None,
    head: nn.Module | None = None,
) -> list[list[int]]:
    """Each prompt's continuation, without its EOS. It is greedy unless `top_k` is above 1.

    `shift` [prompts, width] is added to every input embedding.
    """
    eos = cast(DecoderForm, model.form).eos
    # A user's code may expect whole rows, which is what training gives it.
    uses_cache = model.extractor.traits.supports_kv_cache and not model.runs_user_code()
    continuations: list[list[int]] = [[] for _ in prompts]
    with model.inference():
        for start in progress_bar(range(0, len(prompts), PROMPTS_PER_PASS), "writing"):
            part = slice(start, start + PROMPTS_PER_PASS)
            batch = prompts[part]
            batch_shift = None if shift is None else shift[part]
            if uses_cache:
                ids = [row.ids for row in batch]
                steps = model.extractor.continuation(model.backbone, ids, batch_shift)
            else:
                steps = _whole_rows(model, batch, batch_shift, eos)
            tasks = torch.tensor([row.task if model.til else 0 for row in batch])
            unfinished = torch.arange(len(batch))
            latest_tokens = None
            for _ in range(max_new):
                states = next(steps) if latest_tokens is None else steps.send(latest_tokens)
                states = states[unfinished].to(model.device)
                logits = model.logits(states, tasks[unfinished].to(model.device), head)
                tokens = model.as_head(head).outputs_at(_pick(logits, top_k, top_p)).cpu()
                unfinished = unfinished[tokens != eos]
                tokens = tokens[tokens != eos]
                if not len(unfinished):
                    break
                for index, token in zip(unfinished.tolist(), tokens.tolist(), strict=True):
                    continuations[start + index].append(token)
                latest_tokens = torch.full((len(batch),), eos).index_copy_(0, unfinished, tokens)
    return continuations


def _whole_rows(
    model: Model, rows: Sequence[Row], shift: Tensor | None, eos: int
) -> Generator[Tensor, Tensor, None]:
    """Like `FeatureExtractor.continuation`, but each step computes the unfinished rows again."""
    rows = list(rows)
    states = model.states(rows, shift)
    while True:
        tokens = yield states
        unfinished = (tokens != eos).nonzero().flatten().tolist()
        for index in unfinished:
            ids = (*rows[index].ids, int(tokens[index]))
            rows[index] = rows[index]._replace(ids=ids, start=len(ids) - 1)
        unfinished_shift = None if shift is None else shift[unfinished]
        states = states.clone()
        states[unfinished] = model.states([rows[index] for index in unfinished], unfinished_shift)


def _pick(logits: Tensor, top_k: int, top_p: float) -> Tensor:
    """A column of each row: the best, or a sample from the best."""
    if top_k == 1:
        return logits.argmax(dim=-1)
    best, columns = logits.topk(min(top_k, logits.shape[-1]))
    probabilities = best.softmax(dim=-1)
    is_in_nucleus = probabilities.cumsum(dim=-1) - probabilities < top_p
    return columns.gather(1, (probabilities * is_in_nucleus).multinomial(1)).squeeze(1)
