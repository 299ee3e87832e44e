"""Lower precisions: bfloat16, which is made safe for a backbone or refused, and TF32."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import nn

from jlt_nb.errors import UserError
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row
from jlt_nb.models.trial_passes import close, trying

# How far bfloat16 may move the features, as a share of their spread.
HARMLESS = 0.05
TOLERATED = 0.1


@contextmanager
def tf32_products(wanted: bool) -> Iterator[None]:
    """Turn a GPU's TF32 products on or off, and leave torch's switches as they were."""
    products = torch.backends.cuda.matmul
    before = products.fp32_precision
    if wanted == (before == "tf32"):
        yield
        return
    # torch has an older switch and a newer one. Setting the older sets both, so that they agree.
    products.allow_tf32 = wanted
    try:
        yield
    finally:
        products.allow_tf32 = not wanted
        products.fp32_precision = before


def needs_float32_attention(model: Model, rows: Sequence[Row], name: str) -> bool:
    """Try bfloat16, and keep the model's attention in float32 if that is needed.

    Pythia's queries and keys are so large that bfloat16's rounding distorts its attention.
    """
    with trying(f"{name} cannot run in bfloat16 here."):
        exact = model.sharing_backbone(autocast=False).states(rows)
        if close(model.states(rows), exact, HARMLESS):
            return False
        keep_attention_in_float32(model.backbone)
        if close(model.states(rows), exact, TOLERATED):
            return True
    raise UserError(
        f"bfloat16 moves the features of {name} by over {TOLERATED:.0%} of their spread, even with "
        "attention in float32. Use dtype float32."
    )


def keep_attention_in_float32(module: nn.Module) -> None:
    if not type(module).__name__.endswith("Attention"):
        for child in module.children():
            keep_attention_in_float32(child)
    elif _suspend_autocast not in module._forward_pre_hooks.values():
        module.register_forward_pre_hook(_suspend_autocast)
        module.register_forward_hook(_resume_autocast, always_call=True)


def _suspend_autocast(module: Any, inputs: Any) -> None:
    module._autocast = {kind: torch.is_autocast_enabled(kind) for kind in ("cpu", "cuda", "mps")}
    for kind in module._autocast:
        torch.set_autocast_enabled(kind, False)


def _resume_autocast(module: Any, inputs: Any, output: Any) -> None:
    for kind, was_enabled in vars(module).pop("_autocast").items():
        torch.set_autocast_enabled(kind, was_enabled)
