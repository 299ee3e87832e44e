"""The keys and values of a decoder's passes, so that it can write on without reading again."""

import inspect
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

if TYPE_CHECKING:
    from jlt_nb.models.forms import Row

LEAST_ROOM = 2**28  # bytes; a larger backbone gets the room that its gradients take in training
TOKENS_PER_PASS = 4096  # known or new

recording: ContextVar["Prefixes | None"] = ContextVar("recording", default=None)


class Prefixes:
    """What trees computed for some rows, until the backbone changes. It is false if none did."""

    def __init__(self, backbone: Any, rows: Sequence["Row"]) -> None:
        self._backbone, self._tokens = backbone, sum(len(row.ids) for row in rows)
        self._room = max(LEAST_ROOM, sum(weight.nbytes for weight in backbone.parameters()))
        self._entries: dict[int, Tensor] = {}  # for each layer, [2, tokens, heads, size]
        self._used = 0
        self._read: dict[str, tuple[tuple[int, ...], np.ndarray]] = {}  # a text's ids and entries

    def __bool__(self) -> bool:
        return bool(self._read)

    @contextmanager
    def recorded(self) -> Iterator[None]:
        """Within this, trees give the states that they always do, and are remembered."""
        previous = recording.set(self)
        try:
            yield
        finally:
            recording.reset(previous)

    def keeping(self, rows: Sequence["Row"], paths: Sequence[list[int]]) -> dict[str, Any]:
        """The backbone's arguments for a tree of these rows, which is kept if there is room."""
        start, end = self._used, self._used + max(map(max, paths)) + 1
        layers = self._backbone.config.num_hidden_layers

        def keep(layer: int, *pair: Tensor) -> Sequence[Tensor]:
            _, heads, _, size = pair[0].shape
            if layer not in self._entries:  # in float32, since Pythia's keys are too large to round
                fitting = self._room // (layers * 2 * heads * size * torch.float32.itemsize)
                self._entries[layer] = torch.empty(2, min(self._tokens, fitting), heads, size)
            if end <= self._entries[layer].shape[1]:
                for place, own in zip(self._entries[layer], pair, strict=True):
                    place[start:end] = own[0].transpose(0, 1)
                if layer == 0:
                    self._used = end
                    for row, path in zip(rows, paths, strict=True):
                        self._read[row.text] = row.ids, np.add(path, start)
            return pair

        return _cache(self._backbone, keep)

    def states(self, rows: Sequence["Row"]) -> Tensor:
        """The states at the rows' target positions. What a row begins with is not read again."""
        known = [self._known(row) for row in rows]
        new = [len(row.ids) - len(own) for row, own in zip(rows, known, strict=True)]
        states = {}
        order = sorted(range(len(rows)), key=lambda i: (new[i], len(known[i])))
        for count, alike in itertools.groupby(order, key=new.__getitem__):
            group = list(alike)
            size = max(1, TOKENS_PER_PASS // (count + len(known[group[-1]])))
            for batch in (group[at : at + size] for at in range(0, len(group), size)):
                ids = torch.tensor([rows[i].ids[-count:] for i in batch])
                for i, own in zip(batch, self._after([known[i] for i in batch], ids), strict=True):
                    first = rows[i].start - len(known[i])
                    states[i] = own[first : first + len(rows[i].targets)]
        return torch.cat([states[i] for i in range(len(rows))]).float()

    def _known(self, row: "Row") -> np.ndarray:
        """The entries of its first tokens, short of any whose state is wanted."""
        ids, entries = self._read.get(row.text, ((), np.arange(0)))
        shared = min(row.start, len(ids))
        while ids[:shared] != row.ids[:shared]:
            shared -= 1
        return entries[:shared]

    def _after(self, known: Sequence[np.ndarray], ids: Tensor) -> Tensor:
        """The states [rows, tokens, width] of `ids`, where each row follows its known entries."""
        lengths, count = torch.tensor([len(own) for own in known]), ids.shape[1]
        longest = int(lengths.max())
        real = torch.arange(longest + count) < lengths[:, None]
        index = torch.zeros_like(real, dtype=torch.long)
        index[real] = torch.from_numpy(np.concatenate(known))
        related = real[:, None].repeat(1, count, 1)
        related[..., longest:] = torch.ones(count, count, dtype=torch.bool).tril()

        def joined(layer: int, *pair: Tensor) -> Iterator[Tensor]:
            for entries, new in zip(self._entries[layer], pair, strict=True):
                whole = entries.index_select(0, index.flatten()).unflatten(0, index.shape)
                whole[:, longest:] = new.transpose(1, 2)
                yield whole.transpose(1, 2)

        return self._backbone(
            input_ids=ids,
            position_ids=lengths[:, None] + torch.arange(count),
            attention_mask=additive(related)[:, None],
            **_cache(self._backbone, joined),
        ).last_hidden_state


def additive(related: Tensor) -> Tensor:
    """An attention mask that is finite in bfloat16 too."""
    return torch.where(related, 0.0, torch.finfo(torch.bfloat16).min)


def _cache(backbone: Any, attended: Callable[..., Iterable[Tensor]]) -> dict[str, Any]:
    """Arguments under which each layer attends to `attended(layer, keys, values)`.

    transformers' own cache would copy every key and value twice.
    """
    from transformers import DynamicCache

    cache = DynamicCache()
    cache.update = lambda keys, values, layer, *_, **__: tuple(attended(layer, keys, values))
    return {"use_cache": True, cache_name(backbone): cache}


def cache_name(backbone: Any) -> str:
    """Of its argument and its output. transformers renamed them during version 5."""
    renamed = "cache" in inspect.signature(backbone.forward).parameters
    return "cache" if renamed else "past_key_values"
