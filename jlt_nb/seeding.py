"""The global random generators of torch, NumPy and Python."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch


@contextmanager
def seeded(*keys: int) -> Iterator[None]:
    """Seed the generators from `keys`, and put them back as they were afterwards.

    Every stage of a run has its own keys. So measuring cannot change what training draws, and a
    run that resumes between two tasks needs no saved generator.
    """
    states = generator_states()
    seed = int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])
    try:
        torch.manual_seed(seed)
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        yield
    finally:
        set_generator_states(states)


def generator_states() -> dict[str, Any]:
    name, keys, *position = np.random.get_state()  # noqa: NPY002
    states = {
        "cpu": torch.get_rng_state(),
        "numpy": (name, np.asarray(keys).tolist(), *position),
        "random": random.getstate(),
    }
    for device in _accelerators():
        states[str(device)] = torch.get_device_module(device).get_rng_state(device)
    return states


def set_generator_states(states: dict[str, Any]) -> None:
    torch.set_rng_state(states["cpu"])
    np.random.set_state(states["numpy"])  # noqa: NPY002
    random.setstate(states["random"])
    for device in _accelerators():
        if str(device) in states:
            torch.get_device_module(device).set_rng_state(states[str(device)], device)


def _accelerators() -> list[torch.device]:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None:
        return []
    indices = range(torch.accelerator.device_count())
    return [torch.device(accelerator.type, index) for index in indices]
