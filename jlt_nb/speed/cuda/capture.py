"""Capturing CUDA graphs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor

ROUNDING = 1e-3  # how far a replayed result may lie from an eager one, as a share of its norm


def has_graphs(device: torch.device) -> bool:
    return device.type == "cuda"


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    """One serves all recordings, because cuBLAS keeps a workspace for each stream that it meets."""
    return torch.cuda.Stream(device)


@contextmanager
def on_recording_stream(device: torch.device) -> Iterator[None]:
    """A capture may not use the default stream."""
    stream = _recording_stream(device)
    stream.wait_stream(torch.cuda.current_stream(device))
    try:
        with torch.cuda.stream(stream):
            yield
    finally:
        torch.cuda.current_stream(device).wait_stream(stream)


@contextmanager
def capturing(graph: torch.cuda.CUDAGraph, pool: Any, device: torch.device) -> Iterator[None]:
    """`torch.cuda.graph`, without its garbage collection and its emptying of the cache."""
    torch.cuda.synchronize(device)
    try:
        graph.capture_begin(pool)
        try:
            yield
        finally:
            graph.capture_end()
    except RuntimeError:
        # A capture that cannot end leaves the generator in capture mode, where dropout fails.
        generator = torch.cuda.default_generators[device.index or 0]
        generator.graphsafe_set_state(generator.clone_state())
        raise


@contextmanager
def generator_kept(device: torch.device) -> Iterator[None]:
    """Put the device's generator back afterwards, so that a trial changes no dropout mask."""
    state = torch.cuda.get_rng_state(device)
    try:
        yield
    finally:
        torch.cuda.set_rng_state(state, device)


def agree(replayed: Sequence[Tensor], eager: Sequence[Tensor]) -> bool:
    pairs = zip(replayed, eager, strict=True)
    return all(bool((first - second).norm() <= ROUNDING * second.norm()) for first, second in pairs)
