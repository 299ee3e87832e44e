"""Numbers under 1e-38, on which an Intel CPU is many times slower.

A confident softmax gives most of a vocabulary such gradients, and AdamW squares them. Beside
AdamW's eps they move no weight.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def subnormals_flushed(wanted: bool) -> Iterator[None]:
    """Treat those numbers as zero. torch can set that only for the calling thread."""
    was_flushing = sys.float_info.min / 2 == 0
    torch.set_flush_denormal(wanted or was_flushing)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
