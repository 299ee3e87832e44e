"""Finding every weight that a method holds, so that it is trained, whenever it was made."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from types import SimpleNamespace
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from jlt_nb.errors import UserError, warn
from jlt_nb.models.heads import TaskHeads
from jlt_nb.models.model import Model
from jlt_nb.models.rows import Row
from jlt_nb.models.withholding import Withheld
from jlt_nb.origin import is_user_module
from jlt_nb.speed import AdamW
from jlt_nb.training import weights_of


def is_plain_class(kind: type) -> bool:
    """Whether this is a user's class whose instances keep all their state in `__dict__`."""
    if kind is SimpleNamespace:
        return True
    stateless = ("object", "ABC", "Generic", "Dataset")
    bases = [base for base in kind.__mro__ if base.__name__ not in stateless or base is kind]
    return all(
        is_user_module(base.__module__) and not vars(base).get("__slots__") for base in bases
    )


def is_trainable(value: Any) -> bool:
    return isinstance(value, Tensor) and value.requires_grad and value.is_leaf


def contents_of(
    values: Iterable[Any], is_skipped: Callable[[Any], bool] = lambda value: False
) -> Iterator[Any]:
    """The values and all that is inside them, apart from numbers, text and rows."""
    waiting = deque(values)
    met = set()
    while waiting:
        value = waiting.popleft()
        if value is None or isinstance(value, int | float | str | Row | Withheld):
            continue
        if id(value) not in met and not is_skipped(value):
            met.add(id(value))
            yield value
            waiting += _parts(value)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, nn.Module):
        parts = list(value.parameters())
        # torch does not look for weights in a plain list, where a user may have put some.
        kinds = {type(module) for module in value.modules()}
        kinds_to_search = {
            kind for kind in kinds if kind is Model or is_user_module(kind.__module__)
        }
        for module in value.modules():
            if type(module) in kinds_to_search:
                parts += [part for name, part in vars(module).items() if name != "_modules"]
        return parts
    if isinstance(value, dict):
        # Plain `dict.values`, so that this search does not mark every option as used by the method.
        return list(dict.values(value))
    if isinstance(value, list | tuple | set | deque):
        return list(value)
    if is_plain_class(type(value)):
        return list(vars(value).values())
    return []


def learning_parts(method: Any) -> list[Any]:
    """All that a method holds, except teachers. A module in eval mode is taken for a teacher."""

    def is_teacher(value: Any) -> bool:
        return isinstance(value, nn.Module) and not value.training and value is not method.model

    return list(contents_of(vars(method).values(), is_teacher))


def trainable_sizes(method: Any) -> dict[int, int]:
    """The number of entries in each weight that learns, by the weight's id."""
    return {id(part): part.numel() for part in learning_parts(method) if is_trainable(part)}


def move_to_device_and_clear_grads(method: Any, device: torch.device) -> None:
    """Move the trainable parts to the run's device, and clear their gradients."""
    for part in learning_parts(method):
        tensors = []
        if is_trainable(part):
            tensors = [part]
        elif isinstance(part, nn.Module):
            # A model's `seen` is read on the host, which must not wait for a GPU.
            seen = part.seen if isinstance(part, Model) else None
            tensors = [
                *part.parameters(),
                *(buffer for buffer in part.buffers() if buffer is not seen),
            ]
        for tensor in tensors:
            tensor.grad = None
            if tensor.device.type != device.type:  # what is spread over several GPUs stays so
                tensor.data = tensor.data.to(device)


def checked_loss(method: Any) -> Callable[[list[Row]], Tensor]:
    """Wrap a user's `loss`: check its result, and add any new weights to the optimizer."""
    is_first_step = True

    def loss_of(batch: list[Row]) -> Tensor:
        nonlocal is_first_step
        loss = method.loss(batch)
        if not (isinstance(loss, Tensor) and loss.numel() == 1 and loss.requires_grad):
            raise UserError(
                f"{type(method).__name__}.loss must return a tensor of one number that depends on "
                f"trainable weights. It returned {loss!r:.80}."
            )
        add_new_weights(method)
        if is_first_step and isinstance(method.optimizers[0], AdamW):
            _check_weights_behind(loss, method)
        is_first_step = False
        return loss

    return loss_of


def _optimized(values: Iterable[Any]) -> set[Tensor]:
    """The weights of the optimizers among these values."""
    optimizers = [value for value in values if isinstance(value, Optimizer)]
    return {weight for optimizer in optimizers for weight in weights_of(optimizer)}


def add_new_weights(method: Any) -> None:
    """Give the method's optimizer each trainable weight that no optimizer has yet."""
    optimizer = method.optimizers[0]
    if not isinstance(optimizer, AdamW):  # a user who has swapped in another manages its weights
        return
    parts = learning_parts(method)
    groups = optimizer.param_groups
    known = set(weights_of(optimizer))
    # A weight that another optimizer trains is taken out of this one, unless it is the model's.
    elsewhere = _optimized(part for part in parts if part is not optimizer)
    if elsewhere:
        elsewhere -= set(method.model.parameters())
        for group in groups:
            group["params"] = [weight for weight in group["params"] if weight not in elsewhere]
    heads = class_head_weights(method.model)
    for weight in filter(is_trainable, parts):
        if weight not in known and weight not in elsewhere:
            is_head = weight in heads and len(groups) > 1
            groups[1 if is_head else 0]["params"].append(weight)


def class_head_weights(model: Model) -> set[Tensor]:
    """The weights that train at `head_lr`. An LM head's do not."""
    if isinstance(model.head, TaskHeads):
        return set(model.head.parameters())
    return set()


def _parameters_behind(loss: Tensor) -> set[nn.Parameter]:
    waiting: list[Any] = [loss.grad_fn]
    nodes = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in nodes:
            nodes.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    leaves = [getattr(node, "variable", None) for node in nodes]
    return {leaf for leaf in leaves if isinstance(leaf, nn.Parameter)}


def _check_weights_behind(loss: Tensor, method: Any) -> None:
    """Warn if the loss depends on a weight that is not trained, or on a teacher's that is."""
    behind = _parameters_behind(loss)
    parts = learning_parts(method)
    optimized = _optimized(parts)

    untrained = behind - optimized
    if untrained:
        start = "The loss depends on weights that are not trained"
        if name := _attribute_holding(untrained, method):
            warn(
                f"{start}, in self.{name}: a module in eval mode is taken for a teacher. "
                "Call its .train(), or freeze it."
            )
        else:
            warn(
                f"{start}: {type(method).__name__} does not hold them. "
                "Assign them to self, or freeze them."
            )

    trained_in_eval_mode = (behind & optimized) - set(filter(is_trainable, parts))
    if name := _attribute_holding(trained_in_eval_mode, method):
        warn(
            f"self.{name} is in eval mode, but is trained, because it was made before the first "
            "step. Freeze it if it is a teacher. Otherwise call its .train()."
        )


def _attribute_holding(weights: set[Any], method: Any) -> str | None:
    """The name of the method's first attribute that holds any of these weights."""
    if not weights:
        return None
    for name, value in vars(method).items():
        if weights.intersection(filter(is_trainable, contents_of([value]))):
            return name
    return None
