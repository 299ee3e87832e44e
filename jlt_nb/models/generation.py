"""Continuing prompts. A checkpoint's own generation defaults are never read."""

import inspect
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from jlt_nb.models.heads import LinearHead
from jlt_nb.models.model import Model

PROMPTS_PER_PASS = 64


def generate(
    model: Model,
    prompts: Sequence[Sequence[int]],
    max_new: int,
    *,
    top_k: int = 1,
    top_p: float = 1.0,
    shift: Tensor | None = None,
    head: nn.Module | None = None,
    task: int = 0,
) -> list[list[int]]:
    """Each prompt's continuation, without its EOS. Greedy unless `top_k` is above 1.

    `shift` [prompts, width] is added to every input embedding. `task` matters only in TIL.
    """
    eos = model.form.tokenizer.eos_token_id
    results: list[list[int]] = [[] for _ in prompts]
    device = model.embeddings.weight.device
    # transformers renamed this argument during version 5.
    renamed = "cache" in inspect.signature(model.backbone.forward).parameters
    cache_name = "cache" if renamed else "past_key_values"
    with model.inference():
        for start in range(0, len(prompts), PROMPTS_PER_PASS):
            batch = prompts[start : start + PROMPTS_PER_PASS]
            longest = max(map(len, batch))
            ids = torch.tensor([[eos] * (longest - len(p)) + list(p) for p in batch], device=device)
            real = torch.tensor([[0] * (longest - len(p)) + [1] * len(p) for p in batch]).to(device)
            going = torch.arange(len(batch))
            cache = None
            for _ in range(max_new):
                embeddings = model.embeddings(ids)
                if shift is not None:
                    embeddings = embeddings + shift[start : start + len(batch), None].to(device)
                with model.precision():
                    output = model.backbone(
                        inputs_embeds=embeddings,
                        attention_mask=real,
                        position_ids=(real.cumsum(dim=1) - 1).clamp(min=0)[:, -ids.shape[1] :],
                        use_cache=True,
                        **{cache_name: cache},
                    )
                states = output.last_hidden_state[going, -1].float().to(model.device)
                tasks = torch.full((len(going),), task, device=model.device)
                tokens = _pick(model.logits(states, tasks, head), top_k, top_p)
                tokens = (head.outputs[tokens] if isinstance(head, LinearHead) else tokens).cpu()
                going, tokens = going[tokens != eos], tokens[tokens != eos]
                if not len(going):
                    break
                for index, token in zip(going.tolist(), tokens.tolist(), strict=True):
                    results[start + index].append(token)
                ids = torch.full((len(batch), 1), eos, device=device)
                ids[going, 0] = tokens.to(device)
                real, cache = nn.functional.pad(real, (0, 1), value=1), output[cache_name]
    return results


def _pick(logits: Tensor, top_k: int, top_p: float) -> Tensor:
    if top_k == 1:
        return logits.argmax(dim=-1)
    best, tokens = logits.topk(min(top_k, logits.shape[-1]))
    chance = best.softmax(dim=-1)
    chance = chance * (chance.cumsum(dim=-1) - chance < top_p)
    return tokens.gather(1, chance.multinomial(1)).squeeze(1)
