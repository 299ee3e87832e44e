"""Training a head on fixed states, which takes thousands of tiny steps."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from jlt_nb.errors import UserError
from jlt_nb.speed import has_graphs, steps_from_cuda_graph, subnormals_flushed
from jlt_nb.training import fit

PADDING = -1  # in a batch of positions


def train_head(
    logits: Callable[[Tensor], Tensor],
    targets: Tensor,
    batches: Sequence[Tensor],
    optimizer: torch.optim.Optimizer,
    name: str,
    speedups: bool,
) -> None:
    """Minimize the cross-entropy of `logits(positions)`. A batch is a tensor of positions.

    On a GPU the batches are padded to one size, so that one CUDA graph can take every step.
    """
    device = targets.device

    def loss(positions: Tensor) -> Tensor:
        batch_targets = targets[positions].masked_fill(positions == PADDING, PADDING)
        return cross_entropy(logits(positions), batch_targets, ignore_index=PADDING)

    if not (speedups and has_graphs(device)):
        with subnormals_flushed(speedups):
            fit(loss, [batch.to(device) for batch in batches], optimizer, name)
        return
    for group in optimizer.param_groups:
        group["capturable"] = device.type == "cuda"
    padded = nn.utils.rnn.pad_sequence(list(batches), batch_first=True, padding_value=PADDING)
    steps_from_cuda_graph(loss, padded.to(device), optimizer)
    if not all(weight.isfinite().all() for weight in optimizer.state):
        raise UserError(f"The weights of {name} are not finite. Try dtype float32.")
