"""Linear layers with a faster product, and embeddings whose gradient can be sparse.

In any backward pass but the optimizer's own, they give the gradients that torch's layers give.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from jlt_nb.speed.cpu import products
from jlt_nb.speed.cpu.memory import (
    keep_freed_memory,
    move_to_huge_pages,
    recycled,
    release_freed_memory,
)
from jlt_nb.speed.cpu.products import product

MANY_WEIGHTS = 2**17  # a smaller layer gains nothing
MANY_OUTPUTS = 2**14  # as only an LM head has


def speed_up(network: nn.Module) -> None:
    """Give a network on a CPU the faster layers. Their weights and their results do not change."""
    if any(weight.is_cpu for weight in network.parameters()):
        keep_freed_memory()
    for layer in network.modules():
        if type(layer) is nn.Linear and layer.weight.is_cpu:
            if layer.weight.numel() >= MANY_WEIGHTS:
                layer.__class__ = FastLinear
        elif isinstance(layer, nn.Embedding) and layer.weight.is_cpu:
            layer.__class__ = _fast_embedding(type(layer))  # type: ignore[arg-type]
    for weight in network.parameters():
        if weight.is_cpu:
            weight.data = weight.data.clone()  # or the checkpoint's file would stay mapped
            move_to_huge_pages(weight)
    release_freed_memory()


@contextmanager
def cached_weight_casts(network: nn.Module) -> Iterator[None]:
    """For passes in which no weight changes or takes a gradient. Each is cast to bfloat16 once."""
    layers = []
    if products.USE_ONEDNN and products.HAS_BFLOAT16:
        layers = [layer for layer in network.modules() if isinstance(layer, FastLinear)]
    for layer in layers:
        layer.is_steady = True
    try:
        yield
    finally:
        for layer in layers:
            vars(layer).pop("is_steady")
            vars(layer).pop("steady_product", None)


def skip_unused_embeddings(embeddings: nn.Module, skips: bool) -> None:
    """Say whether the optimizer may leave out the embeddings of tokens that have never occurred."""
    if isinstance(embeddings, FastEmbedding):
        embeddings.skips_rows = skips


class FastLinear(nn.Linear):
    """The same function as `nn.Linear`."""

    is_steady = False
    steady_product: Callable[[Tensor], Tensor] | None = None

    def forward(self, input: Tensor) -> Tensor:
        if not input.is_cpu or not input.numel() or _in_torch_func():
            return super().forward(input)
        rows = input.reshape(-1, input.shape[-1])
        if torch.is_autocast_enabled("cpu"):
            rows = rows.to(torch.get_autocast_dtype("cpu"))
        with torch.autocast("cpu", enabled=False):
            if rows.dtype == torch.bfloat16 and self.is_steady:
                if self.steady_product is None:
                    self.steady_product = products.bfloat16_layer(self.weight, self.bias)
                output = self.steady_product(rows)
            else:
                output = _Linear.apply(rows, self.weight, self.bias)
        return output.view(*input.shape[:-1], -1)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        weight = weight.to(rows.dtype)
        context.save_for_backward(rows, weight)
        output = product(rows, weight)
        if bias is not None:
            output.add_(bias)
        return output

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight = context.saved_tensors
        (gradient,) = gradients
        for_rows, for_weight, for_bias = context.needs_input_grad
        return (
            product(gradient, weight.T) if for_rows else None,
            _weight_gradient(gradient, rows) if for_weight else None,
            gradient.sum(dim=0) if for_bias else None,
        )


def _weight_gradient(gradient: Tensor, rows: Tensor) -> Tensor:
    """An LM head's is a step's largest block by far, so it has the same memory at every step."""
    shape = torch.Size([gradient.shape[1], rows.shape[1]])
    if shape[0] < MANY_OUTPUTS or rows.dtype != torch.float32 or torch.is_grad_enabled():
        return product(gradient.T, rows.T)
    return torch.mm(gradient.T, rows, out=recycled(shape))


class FastEmbedding(nn.Embedding):
    """The same function as `nn.Embedding`."""

    skips_rows = False  # if so, the optimizer's backward pass gives it a sparse gradient

    def forward(self, input: Tensor) -> Tensor:
        is_special = self.sparse or self.max_norm or self.scale_grad_by_freq
        if is_special or not self.skips_rows or not input.is_cpu or _in_torch_func():
            return super().forward(input)
        padding = -1 if self.padding_idx is None else self.padding_idx
        return _Embedding.apply(input, self.weight, padding)


@cache
def _fast_embedding(kind: type) -> type:
    """The fast form of an embedding's class. Some architectures have a subclass that scales."""
    if issubclass(kind, FastEmbedding):
        return kind
    if kind is nn.Embedding:
        return FastEmbedding
    return type(kind.__name__, (kind, FastEmbedding), {"__module__": kind.__module__})


class _Embedding(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, ids: Tensor, weight: Tensor, padding: int) -> Tensor:
        context.weight = weight
        context.padding = padding
        context.save_for_backward(ids)
        return nn.functional.embedding(ids, weight)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (ids,) = context.saved_tensors
        is_sparse = getattr(context.weight, "takes_sparse_gradient", False)  # see AdamW.backward
        gradient = torch.ops.aten.embedding_backward(
            gradients[0], ids, len(context.weight), context.padding, False, is_sparse
        )
        return None, gradient, None


def _in_torch_func() -> bool:
    """`torch.func` needs torch's own layers."""
    return torch._C._are_functorch_transforms_active()
