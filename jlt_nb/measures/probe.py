"""The probe: a new linear layer on the frozen features of all tasks, future ones included."""

import numpy as np
import torch
from torch import Tensor, nn

from jlt_nb.measures.linear import fit_linear
from jlt_nb.measures.small_steps import train_head
from jlt_nb.models.heads import LinearHead
from jlt_nb.scores import Features
from jlt_nb.seeding import seeded

PUBLISHED_EPOCHS = 20
PUBLISHED_BATCH_SIZE = 128


def probe(
    train: Features,
    test: Features,
    *,
    til: bool,
    published: bool,
    seed: int,
    device: torch.device | None = None,
    speedups: bool = True,
) -> list[float]:
    """Each task's accuracy in percent, choosing among all classes or, in TIL, among the task's.

    The probe is a logistic regression or, if `published`, the one of Zheng et al. (2024), which the
    paper that we reproduce uses.
    """
    groups = [(train, test)]
    if til:
        groups = list(zip(train.by_task(), test.by_task(), strict=True))
    accuracies = []
    for train_rows, test_rows in groups:
        features = torch.from_numpy(train_rows.values).to(device)
        labels = torch.from_numpy(train_rows.labels).to(device)
        if published:
            head = _published(features, labels, seed, speedups).cpu()
        else:
            head = fit_linear(features, labels, of_classes=True).cpu()
        predicted = head.outputs_at(head(torch.from_numpy(test_rows.values)).argmax(dim=-1))
        is_right = predicted.numpy() == test_rows.labels
        for task in np.unique(test_rows.tasks):
            accuracies.append(100 * float(is_right[test_rows.tasks == task].mean()))
    return accuracies


def _published(features: Tensor, labels: Tensor, seed: int, speedups: bool) -> LinearHead:
    """Zheng et al.'s recipe: raw features, no bias, and Adam at 1e-3."""
    outputs, targets = labels.unique(return_inverse=True)
    with seeded(seed):
        layer = nn.Linear(features.shape[1], len(outputs), bias=False).to(features.device)
        orders = [torch.randperm(len(labels)) for _ in range(PUBLISHED_EPOCHS)]
    batches = [batch for order in orders for batch in order.split(PUBLISHED_BATCH_SIZE)]
    optimizer = torch.optim.Adam(layer.parameters(), lr=1e-3)
    train_head(
        lambda rows: layer(features[rows]), targets, batches, optimizer, "the probe", speedups
    )
    return LinearHead(layer.weight, features.new_zeros(len(outputs)), outputs, of_classes=True)
