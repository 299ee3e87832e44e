"""Trying a backbone on a few rows as it loads, so that no architecture needs a rule of its own."""

import bisect
import copy
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from jlt_nb.errors import UserError, first_line, is_out_of_memory
from jlt_nb.models import staging
from jlt_nb.models.extractor import BackboneTraits, FeatureExtractor
from jlt_nb.models.rows import Row
from jlt_nb.seeding import seeded

ROUNDING = 1e-2  # the most that rounding may move states, as a share of the spread between them


def ordinary_ids(tokenizer: Any, count: int) -> tuple[int, ...]:
    """Tokens that are not special, whatever the tokenizer's language."""
    special = set(tokenizer.all_special_ids)
    upper_half = range(tokenizer.vocab_size // 2, tokenizer.vocab_size)
    ids = itertools.cycle(token for token in upper_half if token not in special)
    return tuple(itertools.islice(ids, count))


def close(states: Tensor, reference: Tensor, within: float = ROUNDING) -> bool:
    """Whether two sets of vectors differ by at most `within` times the reference's spread.

    The spread is taken around the mean, because Pythia's states share a huge offset.
    """
    states = states.cpu()
    reference = reference.cpu()
    spread = (reference - reference.mean(dim=0)).norm()
    return bool((states - reference).norm() <= within * spread)


@contextmanager
def trying(failure: str) -> Iterator[None]:
    """Run without gradients, and with a fixed seed. An error becomes `failure`, with its cause."""
    try:
        with torch.no_grad(), seeded(0):
            yield
    except Exception as error:
        if isinstance(error, UserError) or is_out_of_memory(error):
            raise
        raise UserError(f"{failure} ({type(error).__name__}: {first_line(error)})") from error


def succeeds(attempt: Callable[[], object]) -> bool:
    """Whether an attempt neither fails nor returns False."""
    try:
        with trying(""):
            return attempt() is not False
    except UserError:
        return False


def plain_pass(network: Any, ids: Sequence[int]) -> Any:
    """One row alone, as transformers runs it."""
    row = torch.tensor([ids], device=network.get_input_embeddings().weight.device)
    more = staging.decoder_inputs(network.config, row)
    return network(input_ids=row, attention_mask=torch.ones_like(row), use_cache=False, **more)


def plain_states(backbone: Any, ids: Sequence[int]) -> Tensor:
    return plain_pass(backbone, ids).last_hidden_state[0]


def look_ahead(backbone: Any, tokenizer: Any) -> float:
    """Change a row's second half, and see how much the first half's states change.

    The result is relative to the second half's change. It is 0 for a causal model.
    """
    ids = ordinary_ids(tokenizer, 12)
    moved = plain_states(backbone, ids[:8]) - plain_states(backbone, ids[:4] + ids[8:])
    return float(moved[:4].norm() / moved[4:].norm())


def longest_row(backbone: Any, tokenizer: Any, length: int) -> int:
    """The longest row that runs without an error, up to `length` tokens.

    It is found by trial, because RoBERTa has two positions fewer than its config says.
    """

    def fails(count: int) -> bool:
        return not succeeds(lambda: plain_states(backbone, ordinary_ids(tokenizer, count)))

    if not fails(length):
        return length
    return bisect.bisect(range(1, length), False, key=fails)


def checked_extractor(
    backbone: Any, tokenizer: Any, *, is_decoder: bool, speedups: bool = True
) -> FeatureExtractor:
    """An extractor for a backbone, which uses only the shortcuts that leave its states alone."""
    rows = _ordinary_rows(tokenizer)
    pad_token = tokenizer.pad_token_id or 0
    if pad_token >= len(backbone.get_input_embeddings().weight):  # added to the tokenizer alone
        pad_token = 0
    with trying("The backbone fails on a row of ordinary tokens."):
        alone = [plain_states(backbone, row.ids) for row in rows]
        if not close(plain_states(backbone, rows[0].ids), alone[0]):
            raise ValueError("its states differ from one pass to the next, or are not finite")
    width = alone[0].shape[-1]
    extractor = FeatureExtractor(BackboneTraits(width), pad_token, speedups=speedups)
    can_batch = succeeds(lambda: _batches_agree(extractor, backbone, rows, alone))
    has_cache = is_decoder and succeeds(lambda: _cache_agrees(extractor, backbone, tokenizer))
    return replace(extractor, traits=BackboneTraits(width, can_batch, has_cache))


def with_inner_blocks(
    extractor: FeatureExtractor, backbone: Any, tokenizer: Any, blocks: Sequence[str]
) -> FeatureExtractor:
    """An extractor that concatenates the outputs of these blocks to each state."""
    deep = replace(extractor, inner_blocks=tuple(blocks), inner_width=0, autocast=False)
    if not blocks:
        return replace(deep, autocast=extractor.autocast)
    rows = _ordinary_rows(tokenizer)
    with trying("The backbone's inner blocks cannot be read."):
        alone = [_padded_states(deep, backbone, [row])[0] for row in rows]
    can_batch = deep.traits.can_batch and succeeds(
        lambda: _batches_agree(deep, backbone, rows, alone)
    )
    return replace(
        deep,
        traits=replace(deep.traits, can_batch=can_batch),
        inner_width=alone[0].shape[-1] - deep.traits.width,
        autocast=extractor.autocast,
    )


def _ordinary_rows(tokenizer: Any) -> list[Row]:
    """Three rows of unequal lengths that begin alike."""
    ids = ordinary_ids(tokenizer, 12)
    return [
        Row(ids[:10], 9, (0,), 0, -1, ""),
        Row(ids[:3] + ids[10:], 4, (0,), 0, -1, ""),
        Row(ids[:4], 0, (0,), 0, -1, ""),
    ]


def _padded_states(extractor: FeatureExtractor, backbone: Any, rows: list[Row]) -> Tensor:
    width = max(len(row.ids) for row in rows)
    batch = staging.collated(tuple(rows), extractor.pad_token, width, torch.device("cpu"))
    return extractor.token_states(backbone, batch.ids, batch.is_token)


def _batches_agree(
    extractor: FeatureExtractor, backbone: Any, rows: list[Row], alone: list[Tensor]
) -> bool:
    """Whether a padded batch and a packed one both give the states in `alone`."""

    def features(states: Sequence[Tensor]) -> Tensor:
        return torch.stack([states[index][row.start] for index, row in enumerate(rows)])

    padded = _padded_states(extractor, backbone, rows)
    unpadded = [padded[index, : len(row.ids)] for index, row in enumerate(rows)]
    if not (
        close(torch.cat(unpadded), torch.cat(alone)) and close(features(unpadded), features(alone))
    ):
        return False
    packed = extractor.packed_states(backbone, rows)
    return packed is None or close(packed, features(alone))


def _cache_agrees(extractor: FeatureExtractor, backbone: Any, tokenizer: Any) -> bool:
    """Whether two steps with the key-value cache give the states of whole rows."""
    ids = ordinary_ids(tokenizer, 10)
    steps = extractor.continuation(backbone, [ids[:6], ids[6:8]])
    cached = torch.cat([next(steps), steps.send(torch.tensor(ids[8:]))])
    whole_rows = ids[:6], ids[6:8], (*ids[:6], ids[8]), (*ids[6:8], ids[9])
    return close(cached, torch.stack([plain_states(backbone, row)[-1] for row in whole_rows]))


class _PassThrough(nn.Module):
    """Stands in for a backbone, and returns its input as its states."""

    def __init__(self, output_class: type) -> None:
        super().__init__()
        self.output_class = output_class

    def forward(self, *_: Any, inputs_embeds: Tensor, **__: Any) -> Any:
        return self.output_class(last_hidden_state=inputs_embeds)


def find_logit_transform(
    name: str, network: Any, tokenizer: Any
) -> Callable[[Tensor], Tensor] | None:
    """What a decoder does to its output layer's logits, such as a cap or a scale, if anything.

    The returned function runs the decoder's `forward`, without the backbone and the output layer.
    """
    ids = ordinary_ids(tokenizer, 4)
    head = network.get_output_embeddings()
    final = plain_pass(network, ids).logits[0]
    output = plain_pass(network.base_model, ids)
    raw = head(output.last_hidden_state[0]).to(final.device)
    if torch.equal(raw, final):
        return None
    stand_ins = {id(network.base_model): _PassThrough(type(output)), id(head): nn.Identity()}
    shell = copy.deepcopy(network, stand_ins)

    def transform(logits: Tensor) -> Tensor:
        return type(shell).forward(shell, inputs_embeds=logits[None]).logits[0]

    # A predictor keeps only the linear layer, so the transform must not change the choice.
    same_choice = torch.equal(final.gather(1, raw.argmax(1, keepdim=True))[:, 0], final.amax(1))
    if not (same_choice and succeeds(lambda: close(transform(raw), final))):
        raise UserError(
            f"{name} does not get its logits from one linear layer on its last states, with at "
            "most a scale or a cap, so its head cannot be trained and tuned here."
        )
    return transform
