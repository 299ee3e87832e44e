"""AdamW that moves as little through memory as it can, which is what a step costs on a CPU."""

import inspect
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw

from jlt_nb.speed.cpu.memory import release_freed_memory

MOMENTS = ("exp_avg", "exp_avg_sq")


class AdamW(torch.optim.AdamW):
    """Fused AdamW, with torch's own state, and one shortcut.

    A parameter with a sparse gradient skips the rows of tokens that have never occurred: their
    moments are zero, so their whole update is weight decay, which is applied every few steps.
    """

    DECAY_EVERY = 32
    RELEASE_EVERY = 64  # batches differ in size, so the blocks that they free pile up unused

    def __init__(self, groups: Iterable[Any], **options: Any) -> None:
        super().__init__(groups, fused=True, **options)
        self._steps = 0

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add a group. A weight that is in another group already moves to the new one."""
        given = param_group["params"]
        param_group["params"] = [given] if isinstance(given, Tensor) else list(given)
        moving = {id(weight) for weight in param_group["params"]}
        for group in self.param_groups:
            group["params"] = [weight for weight in group["params"] if id(weight) not in moving]
        super().add_param_group(param_group)

    def backward(self, loss: Tensor) -> None:
        """`loss.backward()`, with sparse gradients where nothing but `step` will read them."""
        weights = self._unwatched_weights()
        for weight in weights:
            vars(weight)["takes_sparse_gradient"] = True
        try:
            loss.backward()
        finally:
            for weight in weights:
                vars(weight).pop("takes_sparse_gradient", None)

    def _unwatched_weights(self) -> list[Tensor]:
        """The weights whose gradient no hook sees, and no wrapper around `step`."""
        is_wrapped = "step" in vars(self) and not hasattr(self.step, "_wrapped_by_lr_sched")
        if is_wrapped or self._optimizer_step_pre_hooks or self._optimizer_step_post_hooks:
            return []
        return [
            weight
            for group in self.param_groups
            for weight in group["params"]
            if weight.is_cpu and not (weight._backward_hooks or weight._post_accumulate_grad_hooks)
        ]

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.grad.is_sparse:
                    self._step_rows(weight, weight.grad.coalesce(), group)
                    weight.grad = None
                elif weight.grad is not None and "rows" in self.state[weight]:
                    self._cover_all_rows(weight)
        # torch wraps each class's `step` in the step hooks, so `super()` could run them again.
        inspect.unwrap(torch.optim.AdamW.step)(self)
        self._steps += 1
        if self._steps % self.RELEASE_EVERY == 0:
            release_freed_memory()

    def _cover_all_rows(self, weight: Tensor) -> None:
        """Give every row its moments, for a run that began on a CPU and resumes on a GPU."""
        state = self.state[weight]
        rows = state.pop("rows")
        for moment in MOMENTS:
            state[moment] = torch.zeros_like(weight).index_copy_(0, rows, state[moment])

    def _step_rows(self, weight: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        """One AdamW step on the rows of all tokens that have occurred so far."""
        state = self.state[weight]
        tokens = gradient.indices()[0]
        if not state:
            empty = weight.new_zeros(0, weight.shape[1])
            state.update(step=torch.tensor(0.0), rows=tokens[:0], exp_avg=empty, exp_avg_sq=empty)
        if "rows" not in state:  # the run began on a GPU
            state["rows"] = torch.arange(len(weight))
        new = tokens[~torch.isin(tokens, state["rows"])]
        if len(new):
            state["rows"] = torch.cat([state["rows"], new])
            for moment in MOMENTS:
                state[moment] = nn.functional.pad(state[moment], (0, 0, 0, len(new)))
        rows = state["rows"]
        place = torch.empty(len(weight), dtype=torch.long)
        place[rows] = torch.arange(len(rows))
        used = weight.index_select(0, rows)
        dense = torch.zeros_like(used).index_copy_(0, place[tokens], gradient.values())
        adamw(
            [used],
            [dense],
            [state["exp_avg"]],
            [state["exp_avg_sq"]],
            [],
            [state["step"]],
            fused=True,
            amsgrad=False,
            maximize=False,
            eps=group["eps"],
            lr=group["lr"],
            beta1=group["betas"][0],
            beta2=group["betas"][1],
            weight_decay=group["weight_decay"],
        )
        if state["step"] % self.DECAY_EVERY == 0:
            decay = float(np.float32(1 - group["lr"] * group["weight_decay"]))
            weight.mul_(decay**self.DECAY_EVERY)
        weight.index_copy_(0, rows, used)
