"""Continuing prompts. A checkpoint's own generation defaults are never read."""

from collections.abc import Generator, Sequence

import torch
from torch import Tensor, nn

from jlt_nb.models.checks import close, ordinary_ids, passes
from jlt_nb.models.forms import Row
from jlt_nb.models.heads import LinearHead
from jlt_nb.models.model import Model
from jlt_nb.speed import cache_name
from jlt_nb.training import progress

PROMPTS_PER_PASS = 64

# Yields each prompt's last state, and is sent each prompt's next token.
Steps = Generator[Tensor, Tensor, None]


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
    """Each prompt's continuation, without its EOS. Greedy unless `top_k` is above 1.

    `shift` [prompts, width] is added to every input embedding.
    """
    eos = model.form.tokenizer.eos_token_id
    results: list[list[int]] = [[] for _ in prompts]
    with model.inference():
        plain = not model.runs_user_code()  # which may expect whole rows, as training gives it
        if plain and model.supports_kv_cache is None:
            model.supports_kv_cache = passes(lambda: _cache_agrees(model.exact()))
        for start in progress(range(0, len(prompts), PROMPTS_PER_PASS), "writing"):
            part = slice(start, start + PROMPTS_PER_PASS)
            batch, own_shift = prompts[part], None if shift is None else shift[part]
            steps = (_cached if plain and model.supports_kv_cache else _afresh)(
                model, batch, own_shift
            )
            tasks = torch.tensor([row.task if model.til else 0 for row in batch])
            going, latest = torch.arange(len(batch)), None
            for _ in range(max_new):
                states = (next(steps) if latest is None else steps.send(latest))[going]
                logits = model.logits(states, tasks[going].to(model.device), head)
                tokens = _pick(logits, top_k, top_p)
                tokens = (head.outputs[tokens] if isinstance(head, LinearHead) else tokens).cpu()
                going, tokens = going[tokens != eos], tokens[tokens != eos]
                if not len(going):
                    break
                for index, token in zip(going.tolist(), tokens.tolist(), strict=True):
                    results[start + index].append(token)
                latest = torch.full((len(batch),), eos).index_copy_(0, going, tokens)
    return results


def _cached(model: Model, rows: Sequence[Row], shift: Tensor | None) -> Steps:
    """Padded on the left, and each step computes only the new token."""
    eos, device = model.form.tokenizer.eos_token_id, model.embeddings.weight.device
    # transformers renamed this argument during version 5.
    name, cache = cache_name(model.backbone), None
    prompts = [row.ids for row in rows]
    longest = max(map(len, prompts))
    ids = torch.tensor([[eos] * (longest - len(p)) + list(p) for p in prompts])
    real = torch.tensor([[0] * (longest - len(p)) + [1] * len(p) for p in prompts]).to(device)
    while True:
        embeddings = model.embeddings(ids.to(device))
        with model.precision():
            output = model.backbone(
                inputs_embeds=embeddings
                if shift is None
                else embeddings + shift[:, None].to(device),
                attention_mask=real,
                position_ids=(real.cumsum(dim=1) - 1).clamp(min=0)[:, -ids.shape[1] :],
                use_cache=True,
                **{name: cache},
            )
        ids = (yield output.last_hidden_state[:, -1].float().to(model.device))[:, None]
        real, cache = nn.functional.pad(real, (0, 1), value=1), output[name]


def _afresh(model: Model, rows: Sequence[Row], shift: Tensor | None) -> Steps:
    """Each step computes whole rows, as training does, of those that have not ended."""
    rows, states = list(rows), model.states(rows, shift)
    while True:
        tokens = yield states
        going = (tokens != model.form.tokenizer.eos_token_id).nonzero().flatten().tolist()
        for i in going:
            rows[i] = rows[i]._replace(ids=(*rows[i].ids, int(tokens[i])), start=len(rows[i].ids))
        states = states.clone()
        states[going] = model.states(
            [rows[i] for i in going], shift if shift is None else shift[going]
        )


def _cache_agrees(model: Model) -> bool:
    ids = ordinary_ids(model.form.tokenizer, 10)
    ways = (
        way(model, [Row.opening(ids[:6]), Row.opening(ids[6:8])], None)
        for way in (_cached, _afresh)
    )
    cached, afresh = (torch.cat([next(way), way.send(torch.tensor(ids[8:]))]) for way in ways)
    return close(cached, afresh)


def _pick(logits: Tensor, top_k: int, top_p: float) -> Tensor:
    if top_k == 1:
        return logits.argmax(dim=-1)
    best, tokens = logits.topk(min(top_k, logits.shape[-1]))
    chance = best.softmax(dim=-1)
    chance = chance * (chance.cumsum(dim=-1) - chance < top_p)
    return tokens.gather(1, chance.multinomial(1)).squeeze(1)
