"""The one training loop."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.optim import Optimizer

from jlt_nb.errors import UserError
from jlt_nb.progress_bars import progress_bar
from jlt_nb.speed import Graphs

# Reading a loss makes the host wait for a GPU, so there the losses are read many at a time.
READ_EVERY = {"cpu": 1, "cuda": 50, "mps": 50}


class Recipe(NamedTuple):
    """How gradients become a step. The defaults are the paper's. See docs/settings.md."""

    schedule: str = "constant"
    warmup: float = 0.0
    max_grad_norm: float | None = None
    accumulation: int = 1

    def steps_for(self, batches: int) -> int:
        return math.ceil(batches / self.accumulation)

    def rate_factor(self, steps: int) -> Callable[[int], float] | None:
        """The factor on the learning rates, as a function of the step. None means always 1."""
        if self.schedule == "constant" and not self.warmup:
            return None
        from transformers import get_scheduler

        name = self.schedule.replace("constant", "constant_with_warmup")
        stand_in = torch.optim.SGD([torch.zeros(1)])
        scheduler = get_scheduler(name, stand_in, math.ceil(self.warmup * steps), steps)
        return scheduler.lr_lambdas[0]


PAPER_RECIPE = Recipe()


@dataclass
class Epochs:
    """Each epoch's list of batches. `drawn` has the lists so far, and `draw()` makes the next."""

    drawn: list[Sequence[Any]]
    count: int = 1
    draw: Callable[[], Sequence[Any]] = list

    def __iter__(self) -> Iterator[Sequence[Any]]:
        for epoch in range(self.count):
            if epoch == len(self.drawn):
                self.drawn.append(self.draw())
            yield self.drawn[epoch]


@dataclass
class Loop:
    """The state of a running `fit`. A `Saver` checkpoints it, and restores it on resuming."""

    name: str
    optimizer: Optimizer
    epochs: Epochs
    losses: list[float] = field(default_factory=list)  # one for each step that has been read
    unread_losses: list[Tensor] = field(default_factory=list)

    def read_losses(self) -> None:
        """Raises `UserError` at the first loss that is not finite."""
        if not self.unread_losses:
            return
        values = torch.stack(self.unread_losses).tolist()
        self.unread_losses.clear()
        for value in values:
            self.losses.append(value)
            if not math.isfinite(value):
                raise UserError(
                    f"The loss is {value} at {self.name}, step {len(self.losses)}. "
                    "Try a lower lr, or dtype float32. In a loss of your own, note that a class "
                    "which the model has not met has logit -inf."
                )


class Saver(Protocol):
    """What lets a loop be stopped between two steps, and go on later."""

    def watching(self, loop: Loop) -> AbstractContextManager[None]:
        """Wraps the whole loop. On entry, it restores an interrupted `loop`."""

    def after_step(self, loop: Loop) -> None: ...


def fit(
    loss: Callable[[Any], Tensor],
    batches: Sequence[Any] | Epochs,
    optimizer: Optimizer,
    name: str,
    *,
    recipe: Recipe = PAPER_RECIPE,
    after_step: Callable[[Sequence[Any]], None] | None = None,
    saver: Saver | None = None,
    graphs: Graphs | None = None,
) -> list[float]:
    """Minimize `loss` over the batches, and return each step's loss.

    A step takes `recipe.accumulation` batches, which `after_step` is then given.
    """
    epochs = batches if isinstance(batches, Epochs) else Epochs([batches])
    loop = Loop(name, optimizer, epochs)
    with saver.watching(loop) if saver else nullcontext():
        done = len(loop.losses)  # above 0 if the saver has just restored an interrupted loop
        total = epochs.count * recipe.steps_for(len(next(iter(epochs))))
        rate_factor = recipe.rate_factor(total)
        steps = itertools.islice(enumerate(_steps(epochs, recipe.accumulation)), done, None)
        with progress_bar(steps, name, total, done) as bar:
            try:
                for number, step_batches in bar:
                    passes = partial(_compute_gradients, loss, step_batches, optimizer, graphs)
                    value = graphs.step(passes) if graphs else passes()
                    loop.unread_losses.append(value)
                    if len(loop.unread_losses) >= READ_EVERY[value.device.type]:
                        loop.read_losses()
                        bar.set_postfix_str(f"loss {loop.losses[-1]:.3f}", refresh=False)
                    if recipe.max_grad_norm:
                        torch.nn.utils.clip_grad_norm_(weights_of(optimizer), recipe.max_grad_norm)
                    if rate_factor:
                        _scaled_step(optimizer, rate_factor(min(number, total - 1)))
                    else:
                        optimizer.step()
                    optimizer.zero_grad()
                    if after_step:
                        after_step(step_batches)
                    if saver:
                        saver.after_step(loop)
            finally:
                loop.read_losses()  # also after an error, which an unread NaN may have caused
    return loop.losses


def weights_of(optimizer: Optimizer) -> list[Tensor]:
    return [weight for group in optimizer.param_groups for weight in group["params"]]


def _steps(epochs: Epochs, accumulation: int) -> Iterator[Sequence[Any]]:
    """The batches of each step. An epoch's last step may have fewer."""
    for batches in epochs:
        for start in range(0, len(batches), accumulation):
            yield batches[start : start + accumulation]


def _compute_gradients(
    loss: Callable[[Any], Tensor],
    batches: Sequence[Any],
    optimizer: Optimizer,
    graphs: Graphs | None,
) -> Tensor:
    """Give the weights the gradient of the batches' mean loss, and return that loss."""
    # Our own AdamW has a faster backward pass. Any other optimizer gets torch's.
    backward = getattr(optimizer, "backward", Tensor.backward)
    optimizer.zero_grad()  # a method's own backward pass may have left gradients
    shares = []
    for batch in batches:
        if graphs:
            graphs.next_batch()
        share = loss(batch)
        if len(batches) > 1:
            share = share / len(batches)
        backward(share)
        shares.append(share.detach().squeeze())
    return sum(shares[1:], start=shares[0])


def _scaled_step(optimizer: Optimizer, factor: float) -> None:
    """Scale the rates for one step only, so that a method can still set them itself."""
    rates = [group["lr"] for group in optimizer.param_groups]
    for group in optimizer.param_groups:
        group["lr"] = group["lr"] * factor
    optimizer.step()
    for group, rate in zip(optimizer.param_groups, rates, strict=False):
        group["lr"] = rate
