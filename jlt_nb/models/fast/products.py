"""A linear layer's products, each by whatever is fastest at it on this CPU.

torch's default is MKL, which is tuned for Intel. On AMD, few rows go to our kernels, and many go
to oneDNN if there is AVX-512, which MKL would leave unused.
"""

import functools
from types import ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

_CPU = torch.cpu.get_capabilities()
_AMD = "AMD" in _CPU.get("cpu_name", "")

USE_KERNELS = _AMD and _CPU.get("avx2", False)
USE_ONEDNN = _AMD and _CPU.get("avx512_f", False) and torch.backends.mkldnn.is_available()
HAS_BFLOAT16 = any(_CPU.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))

# Past these sizes a library catches up with the kernels. With AVX-512, oneDNN does so early.
PRODUCT_ROWS, ONEDNN_ROWS, UPDATE_ROWS = 128, 24, 256
# An unlikely token's gradient squares to a subnormal number, on which a CPU is slow. Adding this
# prevents that. It is 1e-8 of Adam's ε, so it changes a step by less than float32 can show.
NUDGE = 1e-16


def product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right.T"""
    if torch.is_grad_enabled():  # a gradient of a gradient, which only torch's own product has
        return left @ right.T
    if left.dtype == torch.bfloat16 and not HAS_BFLOAT16:
        # The hardware would also add up in float32. torch's own emulation is many times slower.
        return product(left.float(), right.float()).bfloat16()
    if left.dtype != torch.float32 or left.shape[1] != right.shape[1]:
        return left @ right.T
    few = len(left) <= (ONEDNN_ROWS if USE_ONEDNN else PRODUCT_ROWS)
    if few and suits_kernels(right):
        result = left.new_empty(len(rows := _by_threes(left)), len(right))
        _run("forward", rows, right, result)
        return result.resize_(len(left), len(right))  # a view could not be changed in place
    if few and suits_kernels(right.T):
        parts = left.new_zeros(torch.get_num_threads(), len(rows := _by_threes(left)), len(right))
        _run("backward", rows, right.T, parts)
        return parts[:, : len(left)].sum(dim=0)
    if USE_ONEDNN:
        return torch.ops.mkldnn._linear_pointwise(left.contiguous(), right, None, "none", [], "")
    return left @ right.T


def suits_kernels(weight: Tensor) -> bool:
    plain = USE_KERNELS and weight.dtype == torch.float32 and weight.is_contiguous()
    return plain and len(weight) >= 4 and weight.shape[1] % _kernels().TILE == 0


def adamw_step(
    weight: Tensor, of_outputs: Tensor, inputs: Tensor, state: dict, group: dict[str, Any]
) -> None:
    """Step along of_outputs.T @ inputs, plus the weight's own `grad` if it has one."""
    (beta1, beta2), lr, step = group["betas"], float(group["lr"]), float(state["step"])
    decay, size = 1 - lr * group["weight_decay"], lr / (1 - beta1**step)
    scale = (1 - beta2**step) ** -0.5
    rates = [beta1, 1 - beta1, beta2, 1 - beta2, decay, -size, scale, group["eps"], NUDGE]
    tiles = inputs.float().unflatten(1, (-1, _kernels().TILE)).transpose(0, 1).contiguous()
    extra = weight.new_zeros(0, 0) if weight.grad is None else weight.grad.to_dense().contiguous()
    operands = (
        of_outputs.float().contiguous(),
        tiles,
        extra,
        weight.new_tensor(rates),
    )
    _run("update", weight, state["exp_avg"], state["exp_avg_sq"], *operands)
    torch.autograd.graph.increment_version(weight)


def _by_threes(rows: Tensor) -> Tensor:
    return (pad(rows, (0, 0, 0, -len(rows) % 3)) if len(rows) % 3 else rows).contiguous()


def _run(name: str, *tensors: Tensor) -> None:
    kernels, threads = _kernels(), torch.get_num_threads()
    kernels.numba.set_num_threads(min(threads, kernels.numba.config.NUMBA_NUM_THREADS))
    arrays: list[np.ndarray] = [tensor.detach().numpy() for tensor in tensors]
    getattr(kernels, name)(*arrays)


@functools.cache
def _kernels() -> ModuleType:
    """Imported on first use. numba shares torch's OpenMP, and resets its threads as it starts."""
    threads = torch.get_num_threads()
    from jlt_nb.models.fast import kernels

    kernels.numba.get_num_threads()
    torch.set_num_threads(threads)
    return kernels
