"""A linear layer's product, by whatever is fastest at it on this CPU.

torch's default is MKL, which leaves AVX-512 unused on AMD. oneDNN uses it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

_CPU = torch.cpu.get_capabilities()
_AMD = "AMD" in _CPU.get("cpu_name", "")

USE_ONEDNN = _AMD and _CPU.get("avx512_f", False) and torch.backends.mkldnn.is_available()
HAS_BFLOAT16 = any(_CPU.get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))


def product(left: Tensor, right: Tensor) -> Tensor:
    """left @ right.T"""
    if torch.is_grad_enabled():  # a gradient of a gradient, which only torch's own product has
        return left @ right.T
    if left.dtype == torch.bfloat16 and not HAS_BFLOAT16:
        # The hardware would also add up in float32. torch's own emulation is many times slower.
        return product(left.float(), right.float()).bfloat16()
    if left.dtype != torch.float32 or left.shape[1] != right.shape[1]:
        return left @ right.T
    if USE_ONEDNN:
        return torch.ops.mkldnn._linear_pointwise(left.contiguous(), right, None, "none", [], "")
    return left @ right.T


def bfloat16_layer(weight: Tensor, bias: Tensor | None) -> Callable[[Tensor], Tensor]:
    """A linear layer in bfloat16, with its weight put once into the order that oneDNN reads."""
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.bfloat16(), None)
    if bias is not None:
        bias = bias.bfloat16()
    return lambda rows: torch.ops.mkldnn._linear_pointwise(rows, packed, bias, "none", [], "")


class FastMatmul(TorchFunctionMode):
    """Within this, `@` between two matrices that need no gradient is `product`."""

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.matmul and all(map(_is_plain_matrix, args)):
            with torch.no_grad():
                return product(args[0], args[1].T.contiguous())
        return func(*args, **kwargs or {})


def _is_plain_matrix(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.ndim == 2 and tensor.numel() > 0 and not tensor.requires_grad
