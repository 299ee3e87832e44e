"""Keeping the memory that training steps reuse, and giving back the rest."""

import ctypes
import mmap
import os
import platform
import weakref
from functools import cache

import torch
from torch import Tensor

HUGE_PAGE = 2**21
_TRIM_THRESHOLD, _MMAP_MAX = -1, -4  # from malloc.h
_spare_blocks: dict[torch.Size, Tensor] = {}


@cache
def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"


def _may_tune() -> bool:
    return _has_glibc() and not os.environ.get("JLT_DEFAULT_MALLOC")


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, where it would map and zero fresh pages at every step."""
    if _may_tune():
        ctypes.CDLL(None).mallopt(_MMAP_MAX, 0)
        ctypes.CDLL(None).mallopt(_TRIM_THRESHOLD, 2**31 - 1)


def release_freed_memory() -> None:
    """Give freed blocks back to the system, since the next stage may have no use for them."""
    _spare_blocks.clear()
    if _may_tune():
        ctypes.CDLL(None).malloc_trim(0)


def recycled(shape: torch.Size) -> Tensor:
    """An empty float32 tensor, in the memory of the last one of its shape that nothing uses now.

    malloc would put small blocks into a freed large one, and so take new memory for the next.
    """
    block = _spare_blocks.pop(shape, None)
    if block is None:
        block = torch.empty(shape, dtype=torch.float32, device="cpu")
    array = block.numpy()  # it lives as long as any view of the tensor that is returned
    weakref.finalize(array, _spare_blocks.__setitem__, shape, block)
    return torch.from_numpy(array)


def move_to_huge_pages(tensor: Tensor) -> None:
    """Move a weight onto huge pages. Every step reads all of it, and few pages mean few misses."""
    if tensor.nbytes < HUGE_PAGE or tensor.data_ptr() % HUGE_PAGE == 0 or not _may_tune():
        return
    pages = mmap.mmap(-1, tensor.nbytes + HUGE_PAGE, flags=mmap.MAP_PRIVATE)
    start = -torch.frombuffer(pages, dtype=torch.uint8).data_ptr() % HUGE_PAGE
    try:
        pages.madvise(mmap.MADV_HUGEPAGE, start, tensor.nbytes)
    except OSError:  # a kernel built without them
        return
    moved = torch.frombuffer(pages, dtype=tensor.dtype, count=tensor.numel(), offset=start)
    tensor.data = moved.view(tensor.shape).copy_(tensor.data)
    if tensor.nbytes >= 32 * HUGE_PAGE:  # an LM head's old block is too large to be reused
        release_freed_memory()
