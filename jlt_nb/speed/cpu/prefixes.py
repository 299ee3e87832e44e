"""The keys and values of a decoder's passes, so that it can write on without reading again."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

LEAST_ROOM = 2**28  # bytes; a larger backbone gets the room that its gradients take in training

recording: ContextVar["Prefixes | None"] = ContextVar("recording", default=None)
reusing: ContextVar["Prefixes | None"] = ContextVar("reusing", default=None)


class Prefixes:
    """What trees computed for each prefix. It is valid until the backbone changes."""

    def __init__(self, backbone: nn.Module) -> None:
        self._room = max(LEAST_ROOM, sum(weight.nbytes for weight in backbone.parameters()))
        self._numbers: dict[tuple[int, int], int] = {}  # by its parent's, and its last token
        self._entries: dict[int, Tensor] = {}  # each is [layers, 2, heads, size]

    def recorded(self) -> AbstractContextManager:
        """Within this, trees give the states that they always do, and are remembered."""
        return self._as(recording)

    def reused(self) -> AbstractContextManager:
        """Within this, a tree computes only its other tokens."""
        return self._as(reusing)

    @contextmanager
    def _as(self, role: ContextVar) -> Iterator[None]:
        previous = role.set(self)
        try:
            yield
        finally:
            role.reset(previous)

    def numbers(self, ids: Sequence[int], parents: Sequence[int]) -> list[int]:
        """For each node of a tree, a number that its prefix has in every tree."""
        found: list[int] = []
        for token, parent in zip(ids, parents, strict=True):
            key = found[parent] if parent >= 0 else -1, token
            found.append(self._numbers.setdefault(key, len(self._numbers)))
        return found

    def __contains__(self, number: int) -> bool:
        return number in self._entries

    def keep(self, numbers: Sequence[int], cache: Any) -> None:
        layers = [torch.cat([layer.keys, layer.values]) for layer in cache.layers]
        entries = torch.stack([own.permute(2, 0, 1, 3) for own in layers], dim=1)
        self._room -= entries.nbytes
        if self._room >= 0:
            self._entries.update(zip(numbers, entries.unbind(), strict=True))

    def cache_of(self, numbers: Sequence[int]) -> Any:
        from transformers import DynamicCache

        cache, entries = DynamicCache(), torch.stack([self._entries[n] for n in numbers])
        for layer, own in enumerate(entries.permute(1, 2, 3, 0, 4)):
            cache.update(own[:1], own[1:], layer)
        return cache


def cache_name(backbone: nn.Module) -> str:
    """Of its argument and its output. transformers renamed them during version 5."""
    renamed = "cache" in inspect.signature(backbone.forward).parameters
    return "cache" if renamed else "past_key_values"
