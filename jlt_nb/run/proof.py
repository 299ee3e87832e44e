"""Proving that a checkpoint of a user's method has lost nothing.

A run keeps the losses of the steps just after its checkpoint. A resumed run takes those steps
again, and must get the same losses.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from torch import Tensor

from jlt_nb.errors import UserError
from jlt_nb.results.folder import PROOFS, RunFolder
from jlt_nb.state.writer import Writer

STEPS = 8
# How far two losses may differ, as a share of their size.
ON_THE_SAME_CPU = 1e-5
ELSEWHERE = 1e-2  # a GPU, or another machine, rounds in other ways


class NotRepeated(UserError):
    """A resumed run has not repeated what the stopped one did."""


def summary_of(state: Writer) -> list[float]:
    """Numbers that change if a state does. They serve where a task has too few steps."""
    tensors = [value for value in state.counted if isinstance(value, Tensor)]
    sizes = sorted(float(tensor.detach().float().abs().nansum()) for tensor in tensors)
    return [len(state.counted), *sizes]


class Proofs:
    """The file of a run's proofs, each under the digest of its checkpoint."""

    def __init__(self, folder: RunFolder, machine: dict[str, Any]) -> None:
        self._folder = folder
        self._machine = machine
        self._proofs: dict[str, Any] = {}
        with suppress(OSError, ValueError):
            self._proofs = dict(json.loads(folder.read(PROOFS)))

    def __contains__(self, digest: str | None) -> bool:
        return digest in self._proofs

    def add(self, digest: str, losses: Sequence[float], summary: list[float] | None) -> None:
        self._proofs[digest] = {
            "losses": list(losses),
            "summary": summary,
            "machine": self._machine,
        }
        self._folder.write(PROOFS, json.dumps(self._proofs).encode())

    def steps_of(self, digest: str) -> int | None:
        """How many steps a checkpoint's proof takes. None stands for the rest of the task."""
        proof = self._proofs[digest]
        return None if proof["summary"] else len(proof["losses"])

    def check(self, digest: str, losses: Sequence[float], summary: list[float] | None) -> None:
        """Raises `NotRepeated` unless these are the numbers that followed the checkpoint."""
        proof = self._proofs[digest]
        is_same_cpu = proof["machine"] == self._machine and self._machine["is_cpu"]
        tolerance = ON_THE_SAME_CPU if is_same_cpu else ELSEWHERE
        if not _are_close(losses, proof["losses"], tolerance):
            raise NotRepeated("The steps after the checkpoint now have other losses.")
        if proof["summary"] and not _are_close(summary or [], proof["summary"], tolerance):
            raise NotRepeated("The task after the checkpoint now leads to another state.")


def _are_close(first: Sequence[float], second: Sequence[float], tolerance: float) -> bool:
    return len(first) == len(second) and np.allclose(first, second, tolerance, tolerance / 100)
