"""Heads, which turn a backbone's states into logits."""

from collections.abc import Callable, Container, Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, normalize


class Head:
    """What a model asks of any head. By default, column k of the logits is class k."""

    over_tokens = False  # its outputs are the vocabulary's tokens, and not classes
    needs_mask = True  # in CIL, the model must hide the columns of classes that it has not met

    def logits(self, states: Tensor, active_tasks: Container[int]) -> Tensor:
        return self(states)  # type: ignore[operator]

    def columns_of(self, mask: Tensor) -> Tensor:
        """A mask over all classes or tokens, as a mask over this head's columns."""
        return mask

    def outputs_at(self, columns: Tensor) -> Tensor:
        """The class or the token that each of these columns stands for."""
        return columns

    def knows_any(self, labels: Sequence[int]) -> bool:
        """False if it is certain never to choose any of these classes."""
        return True


class PlainHead(Head):
    """Any other module as a head, such as a decoder's LM head or a user's own layer."""

    def __init__(
        self, module: nn.Module, over_tokens: bool, transform: Callable[[Tensor], Tensor] | None
    ) -> None:
        self.module = module
        self.over_tokens = over_tokens
        self.needs_mask = not over_tokens  # an LM head may write anything
        self.transform = transform

    def logits(self, states: Tensor, active_tasks: Container[int]) -> Tensor:
        logits = self.module(states)
        if self.over_tokens and self.transform:
            return self.transform(logits)
        return logits


class TaskHeads(Head, nn.Module):
    """One linear head with bias for each task. Their logits are concatenated in class order."""

    centre: Tensor
    scale: Tensor
    cosine = False  # if so, a logit is the cosine of the state and the class's weights

    def __init__(self, width: int, sizes: Sequence[int]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(nn.Linear(width, size) for size in sizes)
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("scale", torch.ones(width))

    def forward(self, states: Tensor, active_tasks: Container[int] | None = None) -> Tensor:
        """Only the heads of `active_tasks` get a gradient, so AdamW leaves the others alone."""
        states = (states - self.centre) / self.scale
        if self.cosine:
            states = normalize(states)
        parts = []
        for task, head in enumerate(self.heads):
            if self.cosine:
                logits = linear(states, normalize(head.get_parameter("weight")))
            else:
                logits = head(states)
            if active_tasks is not None and task not in active_tasks:
                logits = logits.detach()
            parts.append(logits)
        return torch.cat(parts, dim=-1)

    def logits(self, states: Tensor, active_tasks: Container[int]) -> Tensor:
        return self(states, active_tasks)

    def standardize(self, features: Tensor) -> None:
        centre, scale = moments(features)
        self.centre = centre.to(self.centre.device)
        self.scale = scale.to(self.scale.device)


class LinearHead(Head, nn.Module):
    """A fixed linear map that scores only `outputs`, which are some classes or some tokens.

    An entry of -1 in `outputs` marks a column that matches no class.
    """

    weight: Tensor  # [outputs, width]
    bias: Tensor
    outputs: Tensor
    of_classes: Tensor  # one bool: true if `outputs` are classes, false if they are tokens
    needs_mask = False  # it has only the outputs that it was fitted on

    def __init__(
        self, weight: Tensor, bias: Tensor, outputs: Tensor, of_classes: bool | Tensor
    ) -> None:
        super().__init__()
        self.register_buffer("weight", weight.detach().float())
        self.register_buffer("bias", bias.detach().float())
        self.register_buffer("outputs", outputs)
        self.register_buffer("of_classes", torch.as_tensor(of_classes))
        self.over_tokens = not bool(of_classes)

    def forward(self, states: Tensor) -> Tensor:
        return linear(states, self.weight, self.bias)

    def columns_of(self, mask: Tensor) -> Tensor:
        return mask[..., self.outputs] & (self.outputs >= 0)

    def outputs_at(self, columns: Tensor) -> Tensor:
        return self.outputs[columns]

    @classmethod
    def of_layer(cls, layer: nn.Linear, outputs: int, of_classes: bool) -> "LinearHead":
        """The first `outputs` of a layer."""
        weight = layer.weight[:outputs]
        bias = weight.new_zeros(len(weight)) if layer.bias is None else layer.bias[:outputs]
        return cls(weight, bias, torch.arange(len(weight), device=weight.device), of_classes)

    @classmethod
    def of_task_heads(cls, head: TaskHeads, classes: int) -> "LinearHead":
        """The first `classes` outputs of task heads, as one map that makes the same choices."""
        weight = torch.cat([layer.get_parameter("weight") for layer in head.heads])[:classes]
        bias = torch.cat([layer.get_parameter("bias") for layer in head.heads])[:classes]
        if head.cosine:  # the state's length scales all logits alike, so it changes no choice
            weight = normalize(weight)
            bias = torch.zeros_like(bias)
        weight = weight / head.scale
        bias = bias - weight @ head.centre
        return cls(weight, bias, torch.arange(classes, device=weight.device), True)


class UserHead(Head, nn.Module):
    """The module that a user's JLT head has fitted. An output that it lacks has logit -inf."""

    def __init__(self, module: nn.Module, width: int, outputs: int, over_tokens: bool) -> None:
        super().__init__()
        self.module = module
        self.width = width  # the module reads state[:width]
        self.outputs = outputs
        self.over_tokens = over_tokens
        self.needs_mask = not over_tokens

    def forward(self, states: Tensor) -> Tensor:
        logits = self.module(states[:, : self.width])
        return nn.functional.pad(logits, (0, self.outputs - logits.shape[1]), value=-torch.inf)


def moments(features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean and standard deviation of each column. A constant column gets a deviation of 1."""
    deviation = features.std(dim=0, correction=0)
    return features.mean(dim=0), deviation.where(deviation > 1e-6, 1.0)
