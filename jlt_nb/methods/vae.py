"""The small modules of PCLL's conditional VAE.

The language model serves as both the VAE's encoder and its decoder.
"""

import torch
from torch import Tensor, nn
from torch.distributions import Normal

LATENT_SCALE = 0.1


class Latent(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = nn.Linear(width, 1, bias=False)
        self.prior = nn.Linear(width, 2 * width)  # the mean, then the log-variance
        self.posterior = nn.Linear(width, 2 * width)
        self.projection = nn.Linear(width, width, bias=False)
        # Pythia's states have entries in the hundreds. Under the usual initialization the
        # variances overflow, so both Gaussians start as N(0, I).
        for weight in (*self.prior.parameters(), *self.posterior.parameters()):
            nn.init.zeros_(weight)

    def gaussian(self, layer: nn.Linear, hidden: Tensor, is_token: Tensor) -> Normal:
        """Pool [rows, tokens, width] over the tokens, and map that to a diagonal Gaussian."""
        attention = nn.functional.gelu(self.attention(hidden)).squeeze(-1)
        shares = attention.masked_fill(~is_token, -torch.inf).softmax(dim=-1)
        mean, log_variance = layer((shares[..., None] * hidden).sum(dim=1)).chunk(2, dim=-1)
        return Normal(mean, (log_variance / 2).exp(), validate_args=False)

    def shift(self, latent: Tensor) -> Tensor:
        """0.1 W u, which is added to every input embedding."""
        return LATENT_SCALE * self.projection(latent)
