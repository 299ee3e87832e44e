"""Submitting a study's jobs to Slurm as job arrays."""

import re
import shutil
import subprocess

import submitit

from jlt_nb.batch.jobs import Job
from jlt_nb.batch.kernels import Kernels
from jlt_nb.batch.local import THREAD_VARIABLES
from jlt_nb.errors import UserError
from jlt_nb.study import Study

DEFAULT_ARRAY_LIMIT = 1001  # Slurm's own default for MaxArraySize


class Requeueable:
    """submitit requeues a callable with `checkpoint`. The run then resumes from its own folder."""

    def __call__(self, job: Job, cpus: int) -> None:
        job.execute(Kernels(), dict.fromkeys(THREAD_VARIABLES, str(cpus)))

    def checkpoint(self, job: Job, cpus: int) -> submitit.helpers.DelayedSubmission:
        return submitit.helpers.DelayedSubmission(self, job, cpus)


def array_limit() -> int:
    """The cluster's MaxArraySize."""
    if not shutil.which("scontrol"):
        return DEFAULT_ARRAY_LIMIT
    shown = subprocess.run(["scontrol", "show", "config"], capture_output=True, text=True)
    found = re.search(r"MaxArraySize\s*=\s*(\d+)", shown.stdout)
    return max(int(found[1]), 1) if found else DEFAULT_ARRAY_LIMIT


def submit(study: Study, jobs: list[Job], at_once: int | None) -> list[str]:
    """Submit without waiting. Returns the ids of the arrays."""
    if not shutil.which("sbatch"):
        raise UserError("--slurm needs sbatch. Run this on the cluster's login node.")
    wanted = study.slurm
    executor = submitit.SlurmExecutor(study.results / "slurm", max_num_timeout=wanted.max_requeues)
    resources = {
        "job_name": "jlt-nb",
        "time": wanted.minutes,
        "cpus_per_task": wanted.cpus,
        "gpus_per_node": wanted.gpus,
        "mem": wanted.memory_gb and f"{wanted.memory_gb}G",
        "partition": wanted.partition,
        "account": wanted.account,
        "array_parallelism": at_once,
        "signal_delay_s": min(90, wanted.minutes * 60 // 6),
        "additional_parameters": wanted.extra,
    }
    executor.update_parameters(**{key: value for key, value in resources.items() if value})
    size = wanted.max_array_size or array_limit()
    ids: list[str] = []
    for start in range(0, len(jobs), size):
        array = jobs[start : start + size]
        try:
            submitted = executor.map_array(Requeueable(), array, [wanted.cpus] * len(array))
        except submitit.core.utils.FailedJobError as error:
            raise UserError(
                f"sbatch refused an array, after accepting {', '.join(ids) or 'none'}: {error}"
            ) from None
        ids.append(submitted[0].job_id.partition("_")[0])
    return ids
