"""Linear layers that can skip tokens, and embeddings that can skip the rows of unused ones.

In any backward pass but the optimizer's own, they give the gradients that torch's layers give.
"""

from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from jlt_nb.speed.cpu import products
from jlt_nb.speed.cpu.memory import keep_freed_memory, move_to_huge_pages, release_freed_memory
from jlt_nb.speed.cpu.products import product

MANY_WEIGHTS = 2**17


class Tokens(NamedTuple):
    """Which tokens a layer computes, and whose result each token is then given."""

    computed: Tensor  # [some]
    source: Tensor  # [tokens]; an index into `computed`


# During a backward pass, these embeddings may take a sparse gradient.
sparse_weights: ContextVar[Set[Tensor]] = ContextVar("sparse_weights", default=frozenset())
# During a forward pass, the layers named here compute only some tokens.
pruned: ContextVar[dict[nn.Module, Tokens] | None] = ContextVar("pruned", default=None)
_steady: ContextVar[dict[nn.Module, Callable] | None] = ContextVar("steady", default=None)


@contextmanager
def steady_weights() -> Iterator[None]:
    """Within this no weight changes and nothing takes a gradient, so each is cast only once."""
    previous = _steady.set({} if products.USE_ONEDNN and products.HAS_BFLOAT16 else None)
    try:
        yield
    finally:
        _steady.reset(previous)


def speed_up(network: nn.Module) -> None:
    """Give a network on a CPU the faster layers. Their weights and their results stay."""
    if any(weight.is_cpu for weight in network.parameters()):
        keep_freed_memory()
    for layer in network.modules():
        if (
            type(layer) is nn.Linear
            and layer.weight.is_cpu
            and layer.weight.numel() >= MANY_WEIGHTS
        ):
            layer.__class__ = FastLinear
        elif isinstance(layer, nn.Embedding) and layer.weight.is_cpu:
            layer.__class__ = _fast_embedding(type(layer))  # type: ignore[arg-type]
    for weight in network.parameters():
        if weight.is_cpu:
            weight.data = weight.data.clone()  # or the checkpoint's file would stay mapped
            move_to_huge_pages(weight)
    release_freed_memory()


def skip_unused_rows(embeddings: nn.Module, skips: bool) -> None:
    if isinstance(embeddings, FastEmbedding):
        embeddings.skips_rows = skips


class FastLinear(nn.Linear):
    """The same function as `nn.Linear`."""

    def forward(self, input: Tensor) -> Tensor:
        if not input.is_cpu or not input.numel() or _transformed():
            return super().forward(input)
        rows, tokens = input.reshape(-1, input.shape[-1]), (pruned.get() or {}).get(self)
        if tokens:
            rows = rows.index_select(0, tokens.computed)
        if torch.is_autocast_enabled("cpu"):
            rows = rows.to(torch.get_autocast_dtype("cpu"))
        with torch.autocast("cpu", enabled=False):
            if rows.dtype == torch.bfloat16 and (layers := _steady.get()) is not None:
                if self not in layers:
                    layers[self] = products.laid_out(self.weight, self.bias)
                output = layers[self](rows)
            else:
                output = _Linear.apply(rows, self.weight, self.bias)
        if tokens:
            output = output.index_select(0, tokens.source)
        return output.view(*input.shape[:-1], -1)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        cast = weight.to(rows.dtype)
        context.save_for_backward(rows, cast)
        output = product(rows, cast)
        return output if bias is None else output.add_(bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (rows, cast), (of_outputs,) = context.saved_tensors, gradients
        for_rows, for_weight, for_bias = context.needs_input_grad
        return (
            product(of_outputs, cast.T) if for_rows else None,
            product(of_outputs.T, rows.T) if for_weight else None,
            of_outputs.sum(dim=0) if for_bias else None,
        )


class FastEmbedding(nn.Embedding):
    """The same function as `nn.Embedding`."""

    skips_rows = False  # if so, the optimizer's backward pass gives it a sparse gradient

    def forward(self, input: Tensor) -> Tensor:
        plain = not self.skips_rows or self.sparse or self.max_norm or self.scale_grad_by_freq
        if plain or not input.is_cpu or _transformed():
            return super().forward(input)
        padding = -1 if self.padding_idx is None else self.padding_idx
        return _Embedding.apply(input, self.weight, padding)


@cache
def _fast_embedding(kind: type) -> type:
    """Some architectures scale what they look up, in a subclass."""
    if issubclass(kind, FastEmbedding):
        return kind
    if kind is nn.Embedding:
        return FastEmbedding
    return type(kind.__name__, (kind, FastEmbedding), {"__module__": kind.__module__})


class _Embedding(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, ids: Tensor, weight: Tensor, padding: int) -> Tensor:
        context.weight, context.padding = weight, padding
        context.save_for_backward(ids)
        return nn.functional.embedding(ids, weight)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        size, sparse = len(context.weight), context.weight in sparse_weights.get()
        operands = (*gradients, *context.saved_tensors, size, context.padding, False, sparse)
        return None, torch.ops.aten.embedding_backward(*operands), None


def _transformed() -> bool:
    """Whether this is inside `torch.func`, which needs torch's own layers."""
    return torch._C._are_functorch_transforms_active()
