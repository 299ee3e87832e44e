"""The live part of a run, for the benchmarks that time or score only some stage of it."""

import time
from collections.abc import Callable
from typing import Any

import torch

from jlt_nb.config.settings import Settings
from jlt_nb.data import stream_for
from jlt_nb.run.components import Components
from jlt_nb.run.experiment import Experiment


def experiment_of(**values: Any) -> Experiment:
    settings = Settings.of(**values)
    return Experiment(Components.of(settings), stream_for(settings), {})


def now() -> float:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter()


def seconds(work: Callable[[], object]) -> float:
    start = now()
    work()
    return now() - start
