"""What a run will cost here. Its steps are counted, and a small real run is timed.

The small run has a share of each class's rows, and the stream's longest texts. It learns two tasks,
each for a few steps, and is measured as the whole run would be.
"""

import gc
import math
import random
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from time import time
from typing import Any, NamedTuple

import psutil
import torch

from jlt_nb.config.settings import Settings
from jlt_nb.data import stream_for
from jlt_nb.data.stream import Example, Stream, Task
from jlt_nb.run.components import Components
from jlt_nb.run.experiment import Experiment
from jlt_nb.run.measuring import scored_points
from jlt_nb.run.step_timer import StepTimer, seconds_of
from jlt_nb.speed import release_freed_memory
from jlt_nb.state.writer import Writer

PASS_SECONDS = 20.0  # for the small run's rows to pass through the backbone once
TRIED_ROWS = 200  # from which that time is judged
LEAST_PER_CLASS = 2
TRAINED_TASKS = 2  # the second stands for all that follow the first


class Cost(NamedTuple):
    steps: int
    seconds: float
    memory: int  # bytes, at the peak
    gpu_memory: int
    disk: int  # bytes that stay
    checkpoint: int  # bytes, while it trains


class WholeRun(NamedTuple):
    """What is known of the whole run once its model is loaded."""

    stream: Stream
    steps: list[dict[str, int]]  # for each task, by loop
    row_lengths: list[float]  # the mean of each task's training rows, in tokens
    longest_texts: list[str]
    start_seconds: float
    pass_seconds: float


def cost_of(settings: Settings) -> Cost:
    """Call in a new process, whose age and peak memory count as the run's start-up and memory."""
    warnings.simplefilter("ignore")  # about the small run's scores
    components = Components.of(settings)
    whole = _whole_run(components)
    gc.collect()
    release_freed_memory()
    share = min(PASS_SECONDS / whole.pass_seconds, 1.0)
    small = Experiment(components, _small_stream(whole, share), components.versioned(None))
    steps, seconds = _timed(small, whole)
    writer = Writer(small.state.context())
    small.state.add_to(writer)
    checkpoint = writer.tensors.size()
    snapshots = _snapshot_bytes(small, whole.stream)
    memory = _peak_memory() + round((1 - share) * snapshots / _checkpoint_count(small))
    gpu_memory = 0
    if torch.cuda.is_initialized():
        gpu_memory = torch.cuda.max_memory_allocated()
        memory += checkpoint  # which is copied to the host
    disk = snapshots if settings.keep_snapshots else 0
    if settings.keep_model:
        disk += checkpoint
    return Cost(steps, whole.start_seconds + seconds, memory, gpu_memory, disk, checkpoint)


def _whole_run(components: Components) -> WholeRun:
    stream = stream_for(components.settings)
    experiment = Experiment(components, stream, components.versioned(None))
    start_seconds = time() - psutil.Process().create_time()
    training_rows = [row for rows in experiment.rows["train"] for row in rows]
    all_rows = training_rows + [row for rows in experiment.rows["test"] for row in rows]
    tried = [row.first_target() for row in _sample(all_rows, TRIED_ROWS)]
    with experiment.working():
        experiment.snapshot.encode(tried[:LEAST_PER_CLASS])  # the first pass is slow
        pass_seconds = seconds_of(experiment.snapshot.encode, tried) * len(all_rows) / len(tried)
    longest = sorted(training_rows, key=lambda row: len(row.ids))[-components.settings.batch_size :]
    lengths = [fmean(len(row.ids) for row in rows) for rows in experiment.rows["train"]]
    texts = [row.text for row in longest]
    return WholeRun(stream, experiment.planned_steps(), lengths, texts, start_seconds, pass_seconds)


def _sample(items: Sequence[Any], count: int) -> list[Any]:
    return random.Random(0).sample(items, min(count, len(items)))


def _small_stream(whole: WholeRun, share: float) -> Stream:
    tasks = []
    for task in whole.stream.tasks:
        train = _share_of(task.train, share)
        if task.index < TRAINED_TASKS:
            train += tuple(Example(text, train[0].label) for text in whole.longest_texts)
        tasks.append(replace(task, train=train, test=_share_of(task.test, share)))
    return replace(whole.stream, tasks=tuple(tasks))


def _share_of(examples: Sequence[Example], share: float) -> tuple[Example, ...]:
    chosen = []
    for label in sorted({example.label for example in examples}):
        of_class = [example for example in examples if example.label == label]
        chosen += _sample(of_class, max(math.ceil(share * len(of_class)), LEAST_PER_CLASS))
    return tuple(chosen)


def _timed(small: Experiment, whole: WholeRun) -> tuple[int, float]:
    """The steps and the seconds of the whole run, after its start."""
    tasks = small.stream.tasks
    trains_once = small.settings.traits.trains_once
    scale = _row_count(whole.stream.tasks) / _row_count(tasks)
    seconds = scale * (seconds_of(small.classifier_scores) + seconds_of(small.feature_scores))
    steps = 0
    trained_tasks = tasks if trains_once else tasks[:TRAINED_TASKS]
    for task in trained_tasks:
        # The last of them stands for itself and for all that follow it.
        end = len(tasks) if task is trained_tasks[-1] else task.index + 1
        stood_for = whole.stream.tasks[task.index : end]
        task_scale = sum(len(other.train) for other in stood_for) / len(task.train)
        timer = StepTimer(whole.longest_texts)
        other_seconds = (
            seconds_of(small.prepare) + seconds_of(small.learn, task, timer) - timer.seconds
        )
        seconds += task_scale * other_seconds
        for other in stood_for:
            for loop, count in _steps_of(other, task, timer, small, whole).items():
                steps += count
                seconds += count * timer.step_seconds(loop, whole.row_lengths[other.index])
        if not trains_once or task is tasks[-1]:
            scoring = seconds_of(small.classifier_scores) + seconds_of(small.feature_scores)
            seconds += scale * len(stood_for) * (scoring + seconds_of(small.jlt_scores))
    return steps, seconds + scale * _seconds_of_further_heads(small)


def _steps_of(
    task: Task, small_task: Task, timer: StepTimer, small: Experiment, whole: WholeRun
) -> dict[str, int]:
    """A user's method may train on more or fewer batches than its parent plans."""
    planned = whole.steps[task.index]
    if ":" not in small.settings.method:
        return planned
    small_planned = small.planned_steps()[small_task.index]
    return {
        loop: round(count * timer.full_steps.get(loop, 0) / small_planned[loop])
        for loop, count in planned.items()
        if small_planned.get(loop)
    }


def _seconds_of_further_heads(small: Experiment) -> float:
    """After the last task, a head that is told the task is fitted again for each old one."""
    tasks = len(small.stream.tasks)
    if small.trained == tasks:
        return 0.0
    seconds = 0.0
    for name in filter(small.jlt.is_per_task, small.settings.jlt):
        heads = tasks - 1
        if small.settings.jlt_full_matrix and name == "per_task":
            heads = (tasks - 1) * (tasks - 2) // 2
        small.jlt_snapshot.forget_computed()
        seconds += heads * seconds_of(small.model_and_head, name, small.stream.tasks[0])
    return seconds


def _row_count(tasks: Sequence[Task]) -> int:
    return sum(len(task.train) + len(task.test) for task in tasks)


def _checkpoint_count(experiment: Experiment) -> int:
    return len(scored_points(experiment.settings, experiment.stream))


def _snapshot_bytes(small: Experiment, stream: Stream) -> int:
    """Of the features after every task. A run's other files are small."""
    rows = sum(len(task.test) for task in stream.tasks)
    if small.snapshot.has_all("train"):
        rows += sum(len(task.train) for task in stream.tasks)
    model = small.snapshot.model
    bytes_per_row = 4 * (model.feature_width or model.width) + 16  # with a label and a task
    return _checkpoint_count(small) * rows * bytes_per_row


def _peak_memory() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
