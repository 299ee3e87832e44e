"""A small model's whole training step, optimizer included, replayed from one CUDA graph."""

from collections.abc import Callable

import torch
from torch import Tensor

from jlt_nb.speed.cuda.capture import agree, capturing, on_recording_stream


def steps_from_cuda_graph(
    loss: Callable[[Tensor], Tensor], batches: Tensor, optimizer: torch.optim.Optimizer
) -> None:
    """Take one step for each row of `batches`. If the graph fails, take them eagerly.

    The optimizer must be capturable, and the loss must draw nothing at random.
    """
    batch = batches[0].clone()  # the graph reads its input from here

    def step() -> None:
        optimizer.zero_grad()
        loss(batch).backward()
        optimizer.step()

    with on_recording_stream(batch.device):
        step()  # the warm-up, which also makes the optimizer's state
        take_step = _checked_replay(step, optimizer, batch.device) or step
        for next_batch in batches[1:]:
            batch.copy_(next_batch)
            take_step()
        torch.cuda.synchronize(batch.device)  # the graph's memory is freed on returning


def _checked_replay(
    step: Callable[[], None], optimizer: torch.optim.Optimizer, device: torch.device
) -> Callable[[], None] | None:
    """A function that replays the step, if that moves the weights as an eager step does."""
    weights = [weight.data for weight in optimizer.state]
    moments = [moment for state in optimizer.state.values() for moment in state.values()]

    def tried(take_step: Callable[[], None]) -> list[Tensor]:
        """How a step would move the weights. It is undone."""
        before = [tensor.clone() for tensor in weights + moments]
        try:
            take_step()
            return list(torch._foreach_sub(weights, before[: len(weights)]))
        finally:
            torch._foreach_copy_(weights + moments, before)

    graph = torch.cuda.CUDAGraph()
    try:
        eager = tried(step)
        optimizer.zero_grad()
        with capturing(graph, torch.cuda.graph_pool_handle(), device):
            step()
        if agree(tried(graph.replay), eager):
            return graph.replay
    except RuntimeError:
        pass
    return None
