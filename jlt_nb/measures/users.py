"""Calling a user's measure, so that it changes nothing else and its faults are named."""

import inspect
import math
import reprlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from numbers import Real
from typing import Any

import numpy as np
import torch

from jlt_nb.errors import UserError
from jlt_nb.origin import cause_of
from jlt_nb.scores import Features
from jlt_nb.seeding import seeded


def user_measure_values(
    name: str, function: Callable, train: Features, test: Features, trained: int, seed: int
) -> list[float]:
    """One finite number for each task."""
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code:
        name += f" ({code.co_filename}, line {code.co_firstlineno})"
    when = f"after task {trained}" if trained else "on the pretrained model"
    try:
        with isolated(seed):  # one seed for all tasks, so scores change only if features do
            values = _as_lists(function(deepcopy(train), deepcopy(test)))
    except Exception as error:
        raise UserError(f"The measure {name} failed {when}. {cause_of(error)}") from error
    tasks = len(np.unique(test.tasks))
    are_numbers = isinstance(values, list) and all(isinstance(value, Real) for value in values)
    if not (are_numbers and len(values) == tasks and all(map(math.isfinite, values))):
        raise UserError(
            f"The measure {name} must return a list of {tasks} finite numbers, one for "
            f"each task, learnt or not. It returned {reprlib.repr(values)} {when}."
        )
    return [float(value) for value in values]


def _as_lists(value: Any) -> Any:
    """Arrays, tensors and generators as lists, and their scalars as Python's."""
    if isinstance(value, list | tuple | range | Iterator):
        return [_as_lists(item) for item in value]
    if hasattr(value, "tolist"):
        return value.tolist()
    return value


@contextmanager
def isolated(*seed_keys: int) -> Iterator[None]:
    """Seed the global generators, and afterwards put back the global state that training reads."""
    with ExitStack() as stack, seeded(*seed_keys), torch.enable_grad():
        stack.callback(torch.set_default_dtype, torch.get_default_dtype())
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        yield
