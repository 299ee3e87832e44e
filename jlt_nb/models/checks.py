"""Trying a backbone on a few rows as it loads, so that no architecture needs a rule of its own."""

import bisect
import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from jlt_nb.errors import UserError, is_out_of_memory, warn
from jlt_nb.models.blocks import evenly_spaced
from jlt_nb.models.forms import Row
from jlt_nb.models.model import Model
from jlt_nb.models.staging import decoder_inputs
from jlt_nb.training import seeded

ROUNDING = 1e-2  # the most that it may move a state, as a share of the spread between states
LEAK = 1e-3  # a decoder's earlier states may move this much with later tokens, through routing


def ordinary_ids(tokenizer: Any, count: int) -> tuple[int, ...]:
    """Tokens that are not special, whatever the tokenizer's language."""
    special, size = set(tokenizer.all_special_ids), tokenizer.vocab_size
    ids = itertools.cycle(i for i in range(size // 2, size) if i not in special)
    return tuple(itertools.islice(ids, count))


def close(ours: Tensor, own: Tensor, within: float = ROUNDING) -> bool:
    """For [vectors, width]. Their common part does not count: it dwarfs the rest in a Pythia."""
    ours, own = ours.cpu(), own.cpu()
    return bool((ours - own).norm() <= within * (own - own.mean(dim=0)).norm())


@contextmanager
def trying(failure: str) -> Iterator[None]:
    """No gradients, and a random stream of its own. An error becomes `failure`, with its cause."""
    try:
        with torch.no_grad(), seeded(0):
            yield
    except Exception as error:
        if isinstance(error, UserError) or is_out_of_memory(error):
            raise
        cause = str(error).strip().partition("\n")[0][:200]
        raise UserError(f"{failure} ({type(error).__name__}: {cause})") from error


def passes(attempt: Callable[[], object]) -> bool:
    """Whether it neither fails nor returns False."""
    try:
        with trying(""):
            return attempt() is not False
    except UserError:
        return False


def check_vocabulary(name: str, tokenizer: Any, texts: Sequence[str]) -> None:
    """transformers makes up an empty tokenizer for a folder that has none."""
    text = " ".join(text[:200] for text in texts)
    ids = tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
    read = tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
    share = len("".join(read.split())) / len("".join(text.split()))
    message = (
        f"The tokenizer of {name} knows {share:.0%} of the characters in a sample of the texts. "
        "Its files may be missing, or it may be for another language."
    )
    if share < 0.1:
        raise UserError(message)
    if share < 0.75:
        warn(message)


def check_opening_token(name: str, tokenizer: Any) -> None:
    """An encoder's feature is its first token's state, which should be no word of the text."""
    if (
        tokenizer.cls_token_id is not None
        and tokenizer.cls_token_id not in tokenizer("a").input_ids
    ):
        raise UserError(
            f"The tokenizer of {name} declares {tokenizer.cls_token} and never adds it, so the "
            "feature would be the state of a text's first word. Give it a post-processor that adds "
            "that token or, if the model was trained without, unset its cls_token."
        )


def own_pass(network: Any, ids: Sequence[int]) -> Any:
    """One row alone, as transformers runs it."""
    row = torch.tensor([ids], device=network.get_input_embeddings().weight.device)
    more = decoder_inputs(network.config, row)
    return network(input_ids=row, attention_mask=torch.ones_like(row), use_cache=False, **more)


def own_states(backbone: Any, ids: Sequence[int]) -> Tensor:
    return own_pass(backbone, ids).last_hidden_state[0]


def look_ahead(backbone: Any, tokenizer: Any) -> float:
    """How far later tokens move earlier states, as a share of how far they move their own."""
    ids = ordinary_ids(tokenizer, 12)
    moved = own_states(backbone, ids[:8]) - own_states(backbone, ids[:4] + ids[8:])
    return float(moved[:4].norm() / moved[4:].norm())


def longest_row(backbone: Any, tokenizer: Any, length: int) -> int:
    """The most tokens that pass, up to `length`. RoBERTa has two positions fewer than it says."""

    def fails(count: int) -> bool:
        return not passes(lambda: own_states(backbone, ordinary_ids(tokenizer, count)))

    return bisect.bisect(range(1, length), False, key=fails) if fails(length) else length


class _Given(nn.Module):
    """Stands in for a backbone, and gives back what it is given as its states."""

    def __init__(self, output: type) -> None:
        super().__init__()
        self.output = output

    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Any:
        return self.output(last_hidden_state=inputs_embeds)


def own_finish(name: str, network: Any, tokenizer: Any) -> Callable[[Tensor], Tensor] | None:
    """What a decoder does to its output layer's logits, such as a cap or a scale, if anything.

    This is the model's own forward pass, with the backbone and that layer taken out.
    """
    ids, head = ordinary_ids(tokenizer, 4), network.get_output_embeddings()
    own, output = own_pass(network, ids).logits[0], own_pass(network.base_model, ids)
    raw = head(output.last_hidden_state[0]).to(own.device)
    if torch.equal(raw, own):
        return None
    hollow = {id(network.base_model): _Given(type(output)), id(head): nn.Identity()}
    shell = copy.deepcopy(network, hollow)

    def finish(logits: Tensor) -> Tensor:
        return type(shell).forward(shell, inputs_embeds=logits[None]).logits[0]

    # A predictor keeps only the linear layer, so the finish must not change the choice.
    same_choice = torch.equal(own.gather(1, raw.argmax(1, keepdim=True))[:, 0], own.amax(1))
    if not (same_choice and passes(lambda: close(finish(raw), own))):
        raise UserError(
            f"{name} does not get its logits from one linear layer on its last states, with at "
            "most a scale or a cap, so its head cannot be trained and tuned here."
        )
    return finish


def probe_width_and_batching(model: Model) -> Model:
    """Note the width of its states, and give up batching if that changes them."""
    rows, pooled = _ordinary_rows(model), model.form.mean_pooled
    with trying("The backbone fails on a row of ordinary tokens."):
        alone = [(own_states(model.backbone, row.ids), row.start) for row in rows]
        own = torch.stack([states.mean(dim=0) if pooled else states[at] for states, at in alone])
        model.width = own.shape[1]
        model.can_batch = passes(lambda: close(model.exact().states(rows), own))
        if not model.can_batch and not close(model.exact().states(rows), own):
            raise ValueError("its states differ from one pass to the next, or are not finite")
    return model


def read_at_depths(model: Model, depths: int) -> Model:
    """Let a state go on, after the feature, with the outputs of evenly spaced inner blocks."""
    model.inner_blocks, rows = evenly_spaced(model.backbone, depths), _ordinary_rows(model)
    if model.inner_blocks:
        with trying("The backbone's inner blocks cannot be read. Set the option depths to 1."):
            own = torch.cat([model.exact().states([row]) for row in rows])
            model.can_batch &= passes(lambda: close(model.exact().states(rows), own))
        model.feature_width, model.width = model.width, own.shape[1]
    return model


def _ordinary_rows(model: Model) -> list[Row]:
    ids = ordinary_ids(model.form.tokenizer, 12)
    places = (ids[:10], 9), (ids[:3] + ids[10:], 4), (ids[:4], 0)
    return [Row(own, start, (0,), 0, -1, "") for own, start in places]
