"""The paper's JLT recipe."""

import copy

import torch
from torch import Tensor, nn

from jlt_nb.catalogue import JLT_EPOCHS, JLT_LR
from jlt_nb.models.fast.optimizer import AdamW
from jlt_nb.models.model import Encoded, Model
from jlt_nb.training import fit, seeded


def tuned_head(
    model: Model, train: Encoded, batch_size: int, seed: int, epochs: int = JLT_EPOCHS
) -> nn.Module:
    """A copy of the head, tuned by AdamW to give each row's first target from its feature.

    Copying unties an LM head from the input embeddings, and leaves the model's own untouched.
    """
    head = copy.deepcopy(model.head).requires_grad_(True)
    features, targets, tasks = (
        x.to(model.device) for x in (train.features, train.targets[train.first], train.tasks)
    )

    def loss(batch: Tensor) -> Tensor:
        logits = model.logits(features[batch], tasks[batch], head)
        return nn.functional.cross_entropy(logits, targets[batch])

    with seeded(seed):
        batches = [b for _ in range(epochs) for b in torch.randperm(len(tasks)).split(batch_size)]
    fit(loss, batches, AdamW(head.parameters(), lr=JLT_LR), "JLT")
    return head.requires_grad_(False)
