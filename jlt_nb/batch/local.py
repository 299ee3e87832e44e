"""Executing a study's jobs on this machine."""

import itertools
import os
import queue
import sys
from concurrent.futures import ThreadPoolExecutor, wait

from tqdm import tqdm

from jlt_nb.batch.jobs import Job
from jlt_nb.batch.kernels import Kernels
from jlt_nb.errors import UserError
from jlt_nb.models.gpus import visible_gpus
from jlt_nb.results.record import Record

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def usable_cpus() -> int:
    """Not every cluster binds a job to the CPUs that it was given."""
    count = os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        count = len(os.sched_getaffinity(0))
    allocated = os.environ.get("SLURM_CPUS_PER_TASK", "")
    if allocated.isdigit():
        return min(count, int(allocated))
    return count


def worker_environments(workers: int) -> list[dict[str, str]]:
    """Each worker's share of the threads, and a GPU in turn. Oversubscribed torch is very slow."""
    if workers == 1 and "SLURM_CPUS_PER_TASK" not in os.environ:
        return [{}]
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    all_threads = int(allowed) if allowed.isdigit() else usable_cpus()
    threads = max(all_threads // workers, 1)
    environments = [dict.fromkeys(THREAD_VARIABLES, str(threads)) for _ in range(workers)]
    if workers > 1:
        for environment, gpu in zip(environments, itertools.cycle(visible_gpus()), strict=False):
            environment["CUDA_VISIBLE_DEVICES"] = gpu
    return environments


def environment_of(job: Job, workers_environment: dict[str, str]) -> dict[str, str]:
    """A run that names its GPU, or is spread over all of them, sees them all."""
    environment = dict(workers_environment)
    if job.settings.device == "spread" or ":" in job.settings.device:
        environment.pop("CUDA_VISIBLE_DEVICES", None)
    return environment


def run_locally(jobs: list[Job], workers: int) -> int:
    """Execute every job, whatever happens to the others. Returns how many failed."""
    kernels = Kernels()
    free = queue.SimpleQueue[dict[str, str]]()
    workers = min(workers, len(jobs))
    for environment in worker_environments(workers):
        free.put(environment)

    def work(job: Job) -> bool:
        environment = free.get()
        try:
            return job.execute(kernels, environment_of(job, environment))
        finally:
            free.put(environment)

    failed = 0
    pool = ThreadPoolExecutor(workers)
    progress = _ProgressDisplay(jobs)
    try:
        waiting = {pool.submit(work, job): job for job in jobs}
        while waiting:
            done, _ = wait(waiting, timeout=0.5)
            for future, job in waiting.items():
                if future.running() or future in done:
                    progress.look_at(job)
            for future in done:
                job = waiting.pop(future)
                try:
                    if not future.result():
                        progress.say(job, "left to the process that is already working on it")
                except UserError as error:
                    failed += 1
                    progress.say(job, f"failed: {error}")
    finally:
        kernels.stop()
        pool.shutdown(cancel_futures=True)
        progress.bar.close()
    return failed


class _ProgressDisplay:
    """Follows each run.json: a bar in a terminal, and a plain line for each task in a log."""

    def __init__(self, jobs: list[Job]) -> None:
        records = {job.folder: job.folder.latest_record() or Record({}) for job in jobs}
        self._updated_at_start = {folder: record.updated for folder, record in records.items()}
        self._shown = {folder: record.trained for folder, record in records.items()}
        self.bar = tqdm(
            total=sum(job.tasks for job in jobs),
            initial=sum(self._shown.values()),
            unit="task",
            disable=not sys.stderr.isatty(),
            leave=False,
        )

    def look_at(self, job: Job) -> None:
        record = job.folder.latest_record()
        if record is None or record.updated == self._updated_at_start[job.folder]:
            return
        shown = self._shown[job.folder]
        self._shown[job.folder] = record.trained
        self.bar.set_description(job.settings.name())
        self.bar.update(record.trained - shown)  # which is negative if the run has started again
        if self.bar.disable:
            for task in range(shown + 1, record.trained + 1):
                self.say(job, f"task {task}/{job.tasks} done")

    def say(self, job: Job, text: str) -> None:
        self.bar.write(f"{job.folder.path.name}: {text}")
        sys.stdout.flush()
