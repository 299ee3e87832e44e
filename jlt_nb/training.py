"""The one fit loop, and its optimizer."""

import ctypes
import functools
import os
import platform
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adamw import adamw
from tqdm.auto import tqdm

from jlt_nb.errors import UserError

Batch = TypeVar("Batch")

BACKBONE_DECAY, HEAD_DECAY = 5e-4, 0.01


def fit(
    loss: Callable[[Batch], Tensor],
    batches: Sequence[Batch],
    optimizer: "torch.optim.Optimizer",
    title: str,
    after_step: Callable[[Batch], None] = lambda batch: None,
) -> None:
    """Take one optimizer step per batch. A loss that is not finite stops before its step."""
    with tqdm(batches, desc=title, leave=False, disable=not shows_bars(), delay=0.5) as steps:
        for step, batch in enumerate(steps, start=1):
            value = loss(batch)
            if not value.isfinite():
                raise UserError(
                    f"The loss is {value.item()} at {title}, step {step} of {len(batches)}. "
                    "Try a lower lr, or dtype float32."
                )
            value.backward()
            optimizer.step()
            optimizer.zero_grad()
            after_step(batch)
            steps.set_postfix_str(f"loss {value.item():.3f}", refresh=False)


def shows_bars() -> bool:
    """Bars are for a terminal or a live notebook, not for a log or an executed copy."""
    if os.environ.get("JLT_PLAIN_PROGRESS"):
        return False
    return "ipykernel" in sys.modules or sys.stderr.isatty()


class AdamW(torch.optim.AdamW):
    """Fused AdamW that skips the embedding rows of tokens that have never occurred.

    Such a row has zero moments, so its whole update is weight decay, which is applied in arrears.
    It applies to any parameter with a sparse gradient. On a CPU at batch 4, a step's time goes
    largely to moving these rows through memory.
    """

    DECAY_EVERY = 32

    def __init__(self, groups: Iterable[Any], **options: Any) -> None:
        super().__init__(groups, fused=True, **options)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and weight.grad.is_sparse:
                    self._step_rows(weight, group)
                    weight.grad = None
                elif weight.grad is not None and "rows" in self.state[weight]:
                    self._cover_all_rows(weight)
        super().step()

    def _cover_all_rows(self, weight: Tensor) -> None:
        """For a run that began on a CPU and resumes on a GPU."""
        state = self.state[weight]
        rows = state.pop("rows")
        for moment in ("exp_avg", "exp_avg_sq"):
            state[moment] = torch.zeros_like(weight).index_copy_(0, rows, state[moment])

    def _step_rows(self, weight: Tensor, group: dict[str, Any]) -> None:
        assert weight.grad is not None
        gradient, state = weight.grad.coalesce(), self.state[weight]
        tokens = gradient.indices()[0]
        if not state:
            empty = weight.new_zeros(0, weight.shape[1])
            state.update(step=torch.tensor(0.0), rows=tokens[:0], exp_avg=empty, exp_avg_sq=empty)
        if "rows" not in state:  # the run began on a GPU
            state["rows"] = torch.arange(len(weight))
        new = tokens[~torch.isin(tokens, state["rows"])]
        if len(new):
            state["rows"] = torch.cat([state["rows"], new])
            for moment in ("exp_avg", "exp_avg_sq"):
                state[moment] = nn.functional.pad(state[moment], (0, 0, 0, len(new)))
        rows = state["rows"]
        place = torch.empty(len(weight), dtype=torch.long)
        place[rows] = torch.arange(len(rows))
        used = weight.index_select(0, rows)
        dense = torch.zeros_like(used).index_copy_(0, place[tokens], gradient.values())
        adamw(
            [used], [dense], [state["exp_avg"]], [state["exp_avg_sq"]], [], [state["step"]],
            fused=True, amsgrad=False, maximize=False, eps=group["eps"], lr=group["lr"],
            beta1=group["betas"][0], beta2=group["betas"][1], weight_decay=group["weight_decay"],
        )  # fmt: skip
        if state["step"] % self.DECAY_EVERY == 0:
            decay = float(np.float32(1 - group["lr"] * group["weight_decay"]))
            weight.mul_(decay**self.DECAY_EVERY)
        weight.index_copy_(0, rows, used)


@contextmanager
def seeded(*keys: int) -> Iterator[None]:
    """Run with torch's generators seeded from `keys`, and put them back afterwards.

    Every stage has a stream of its own. So measuring cannot move training's, and a resumed run
    needs no saved generator.
    """
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    devices = range(torch.accelerator.device_count()) if accelerator else []
    with torch.random.fork_rng(devices, device_type=accelerator.type if accelerator else "cpu"):
        torch.manual_seed(int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0]))
        yield


@functools.cache
def keep_freed_memory() -> None:
    """Have glibc reuse large blocks, where it would map and zero fresh pages at every step."""
    if platform.libc_ver()[0] == "glibc" and not os.environ.get("JLT_DEFAULT_MALLOC"):
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_max, 0)
        mallopt(trim_threshold, 2**31 - 1)
