"""The tensors of a state, and which of them share memory."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

ALIGNMENT = 16  # bytes; a multiple of every dtype's size

Overlap = list[tuple[str, int, list[int]]]  # each tensor's key, offset in bytes, and strides


class TensorTable:
    """Each distinct tensor once, under a key."""

    def __init__(self) -> None:
        self.by_key: dict[str, Tensor] = {}
        self._keys: dict[tuple, str] = {}
        self._owners: dict[str, set[int]] = defaultdict(set)

    def add(self, tensor: Tensor, owner: Any) -> str:
        """`owner` is the object in the state: the tensor itself, or an array that it views."""
        layout = (tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride())
        key = self._keys.setdefault(layout, str(len(self._keys)))
        self.by_key.setdefault(key, tensor.detach())
        self._owners[key].add(id(owner))
        return key

    def size(self) -> int:
        """In bytes."""
        return sum(tensor.nbytes for tensor in self.by_key.values())

    def overlaps(self) -> list[Overlap]:
        """The groups of tensors in which writing to one changes another, as with slices."""
        keys = [
            key
            for key, tensor in self.by_key.items()
            if tensor.numel() and not _is_expanded(tensor)
        ]
        keys.sort(key=lambda key: (str(self.by_key[key].device), self.by_key[key].data_ptr()))
        groups: list[list[str]] = []
        device = None
        end = 0
        for key in keys:
            tensor = self.by_key[key]
            if tensor.device != device or tensor.data_ptr() >= end:
                groups.append([])
                device = tensor.device
                end = 0
            groups[-1].append(key)
            end = max(end, tensor.data_ptr() + _span(tensor, list(tensor.stride())))
        shared = [group for group in groups if len(group) > 1 or len(self._owners[group[0]]) > 1]
        return [self._overlap(group) for group in shared]

    def _overlap(self, keys: list[str]) -> Overlap:
        first = self.by_key[keys[0]].data_ptr()
        start = first - first % ALIGNMENT
        tensors = {key: self.by_key[key] for key in keys}
        return [
            (key, tensor.data_ptr() - start, list(tensor.stride()))
            for key, tensor in tensors.items()
        ]


def overlapping(
    overlap: Overlap, tensors: dict[str, Tensor], device: torch.device
) -> dict[str, Tensor]:
    """Copies of the tensors of a group, which share memory as the originals did."""
    size = max(offset + _span(tensors[key], strides) for key, offset, strides in overlap)
    memory = torch.zeros(size + -size % ALIGNMENT, dtype=torch.uint8, device=device)
    views = {}
    for key, offset, strides in overlap:
        tensor = tensors[key]
        typed = memory.view(tensor.dtype)
        views[key] = typed.as_strided(tensor.shape, strides, offset // tensor.itemsize).copy_(
            tensor
        )
    return views


def _span(tensor: Tensor, strides: list[int]) -> int:
    """The bytes from a tensor's first entry to the end of its last."""
    last = sum((size - 1) * stride for size, stride in zip(tensor.shape, strides, strict=True))
    return (last + 1) * tensor.itemsize


def _is_expanded(tensor: Tensor) -> bool:
    return any(
        size > 1 and not stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
    )
