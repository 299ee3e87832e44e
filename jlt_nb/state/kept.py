"""What a method or a JLT head keeps from one task to the next: the size of its stored state."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from torch import Tensor

from jlt_nb.data.stream import Stream
from jlt_nb.models.pretrained import Pretrained
from jlt_nb.models.rows import Row
from jlt_nb.state.writer import Writer

UNKNOWN: dict[str, int | None] = {"rows": None, "bytes": None}
NUMBER_BYTES = 8


class KeptCounter:
    """Counts the bytes in a state, and the training texts among them."""

    def __init__(self, pretrained: Pretrained, stream: Stream) -> None:
        self._pretrained = pretrained
        self._stream = stream

    def kept(self, state: Writer) -> dict[str, int | None]:
        """The model's pretrained tensors do not count, nor does an optimizer's state."""
        if state.unstorable:
            return dict(UNKNOWN)
        free = {_address(tensor) for tensor in self._pretrained_tensors()}
        sizes: dict[tuple, int] = {}
        size = 0
        for value in state.counted:
            if not isinstance(value, Tensor):
                size += _size(value)
            elif _address(value) not in free:
                sizes[_address(value)] = max(value.nbytes, sizes.get(_address(value), 0))
        return {"rows": len(self._texts(state, free)), "bytes": size + sum(sizes.values())}

    def tuned_bytes(self, trained_ids: Iterable[int]) -> int:
        """The size of the pretrained tensors that were trained."""
        sizes = {id(tensor): tensor.nbytes for tensor in self._pretrained_tensors()}
        return sum(sizes[key] for key in sizes.keys() & trained_ids)

    def _pretrained_tensors(self) -> Iterator[Tensor]:
        for module, names in self._pretrained.pretrained_tensors.items():
            tensors = module._parameters | module._buffers
            for tensor in map(tensors.get, names):
                if tensor is not None:
                    yield tensor

    def _texts(self, state: Writer, free: set[tuple]) -> set[str]:
        """The texts of rows, and the training texts that are in a string or in a list of tokens."""
        rows = {value.text for value in state.counted if isinstance(value, Row)}
        strings = {value for value in state.counted if isinstance(value, str)} - rows
        token_lists = [list(values) for values in state.integer_lists]
        for value in state.counted:
            is_integer = isinstance(value, Tensor) and not value.is_floating_point()
            if is_integer and value.ndim and value.numel() and _address(value) not in free:
                token_lists += value.reshape(-1, value.shape[-1]).tolist()
        tokenizer = self._pretrained.tokenizer
        size = len(tokenizer)
        for tokens in token_lists:
            known = [int(token) for token in tokens if 0 <= token < size]
            strings.add(tokenizer.decode(known, skip_special_tokens=True))
        return rows | self._training_texts_in(strings, already={_words(text) for text in rows})

    def _training_texts_in(self, strings: set[str], already: set[str]) -> set[str]:
        """A string may have a text in another case, or inside a prompt."""
        if not strings:
            return set()
        candidates = set(map(_words, strings)) - self._label_words
        found = candidates & self._training_texts.keys()
        rest = " | ".join(f" {words} " for words in sorted(candidates - found))
        for words in self._training_texts:  # the longest first, as a short text may be in one
            if f" {words} " in rest:
                found.add(words)
                rest = rest.replace(f" {words} ", " | ")
        return {self._training_texts[words] for words in found - already}

    @cached_property
    def _training_texts(self) -> dict[str, str]:
        """Each training text by its words, the longest first."""
        texts = [example.text for task in self._stream.tasks for example in task.train]
        return {_words(text): text for text in sorted(texts, key=len, reverse=True) if _words(text)}

    @cached_property
    def _label_words(self) -> set[str]:
        return set(map(_words, (*self._stream.classes, *self._stream.label_texts)))


def _words(text: str) -> str:
    return " ".join(re.findall(r"\w+", text.casefold()))


def _size(value: Any) -> int:
    if isinstance(value, Row):
        return _size(value.text) + NUMBER_BYTES * (len(value.ids) + len(value.targets))
    if isinstance(value, str):
        return len(value.encode("utf-8", "replace"))
    return 0 if value is None else NUMBER_BYTES


def _address(tensor: Tensor) -> tuple:
    return tensor.device, tensor.data_ptr()
