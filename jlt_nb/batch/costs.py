"""The table that `jlt-nb estimate` prints."""

import multiprocessing
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from jlt_nb.batch.jobs import download_models
from jlt_nb.batch.status import duration
from jlt_nb.config.naming import told_apart
from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.report.labels import size
from jlt_nb.results.matching import run_status
from jlt_nb.results.study import Study


def _cost(settings: Settings) -> dict[str, Any]:
    from jlt_nb.run.estimate import cost_of  # which imports torch, and only the child needs that

    return cost_of(settings)._asdict()


def in_a_new_process(settings: Settings) -> dict[str, Any]:
    """The fields of a run's `Cost`."""
    download_models(settings)
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(_cost, settings).result()
    except BrokenProcessPool:
        raise UserError("Its process died. The system may have run out of memory.") from None


def print_costs(study: Study) -> int:
    """A line for each kind of unfinished run, and the total. Returns how many cannot be timed."""
    groups = defaultdict(list)
    for settings, run in study.stored():
        if run_status(settings, run) != "finished":
            groups[settings.cost_group()].append(settings)
    unfinished = sum(map(len, groups.values()))
    print(f"{len(study.runs)} runs, of which {unfinished} are unfinished.", flush=True)
    costs = []
    failed = 0
    for name, runs in zip(
        _names([runs[0] for runs in groups.values()]), groups.values(), strict=True
    ):
        try:
            cost = in_a_new_process(runs[0])
        except UserError as error:
            print(f"{name} cannot be timed: {error}", flush=True)
            failed += 1
            continue
        print(f"{len(runs)} × {name}: each {_in_words(cost)}", flush=True)
        costs += [cost] * len(runs)
    if costs:
        seconds = duration(sum(cost["seconds"] for cost in costs))
        disk = size(sum(cost["disk"] for cost in costs))
        print(f"In all, for {len(costs)} runs on one worker: {seconds} and {disk} on disk.")
    return failed


def _names(runs: list[Settings]) -> list[str]:
    unseeded = {"seed": 0, "class_order": None}
    return told_apart(
        [(run.name().rpartition("_seed")[0], run.stored() | unseeded) for run in runs]
    )


def _in_words(cost: dict[str, Any]) -> str:
    memory = f"{size(cost['memory'])} of memory"
    if cost["gpu_memory"]:
        memory += f" and {size(cost['gpu_memory'])} on the GPU"
    return (
        f"{cost['steps']:,} steps, {duration(cost['seconds'])}, {memory}, {size(cost['disk'])} on "
        f"disk and {size(cost['checkpoint'])} more while it trains"
    )
