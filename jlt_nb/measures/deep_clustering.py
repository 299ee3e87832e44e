"""Deep embedded clustering (Xie et al. 2016), as small as in the paper that we reproduce."""

import numpy as np
import torch
from sklearn.cluster import KMeans
from torch import Tensor, nn
from torch.nn.functional import kl_div, mse_loss

from jlt_nb.seeding import seeded
from jlt_nb.training import fit

HIDDEN = 500
BATCH = 256
PRETRAIN_EPOCHS = 10
MAX_EPOCHS = 100
REFRESH_EVERY = 10  # epochs between two updates of the target
SETTLED = 0.001  # it stops when a smaller share of the rows changes cluster


def soft_assignment(codes: Tensor, centres: Tensor) -> Tensor:
    """q_ik ∝ 1 / (1 + ‖code_i - centre_k‖²)."""
    closeness = 1 / (1 + torch.cdist(codes, centres).square())
    return closeness / closeness.sum(dim=1, keepdim=True)


def sharpened(q: Tensor) -> Tensor:
    """The target p_ik ∝ q_ik² / Σ_i q_ik."""
    weight = q.square() / q.sum(dim=0)
    return weight / weight.sum(dim=1, keepdim=True)


def deep_clusters(values: np.ndarray, k: int, seed: int) -> np.ndarray:
    """Pretrain an autoencoder, fix K-means centres among its codes, and sharpen around them."""
    x = torch.from_numpy(values).float()
    with seeded(seed):
        encoder = _two_layers(x.shape[1], k)
        decoder = _two_layers(k, x.shape[1])
        optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], fused=True)

        def batches(epochs: int) -> list[Tensor]:
            return [batch for _ in range(epochs) for batch in torch.randperm(len(x)).split(BATCH)]

        def reconstruction_loss(batch: Tensor) -> Tensor:
            return mse_loss(decoder(encoder(x[batch])), x[batch])

        def sharpening_loss(batch: Tensor) -> Tensor:
            codes = encoder(x[batch])
            log_q = soft_assignment(codes, centres).log()
            divergence = kl_div(log_q, p[batch], reduction="batchmean")
            return divergence + mse_loss(decoder(codes), x[batch])

        fit(reconstruction_loss, batches(PRETRAIN_EPOCHS), optimizer, "deep clustering")
        means = KMeans(k, n_init=20, random_state=seed).fit(encoder(x).detach().numpy())
        centres = torch.from_numpy(means.cluster_centers_)
        q = soft_assignment(encoder(x).detach(), centres)
        for _ in range(MAX_EPOCHS // REFRESH_EVERY):
            p = sharpened(q)
            before = q.argmax(dim=1)
            fit(sharpening_loss, batches(REFRESH_EVERY), optimizer, "deep clustering")
            q = soft_assignment(encoder(x).detach(), centres)
            if (q.argmax(dim=1) != before).float().mean() < SETTLED:
                break
    return q.argmax(dim=1).numpy()


def _two_layers(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs))
