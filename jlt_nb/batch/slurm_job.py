"""One job of a Slurm array: `python -m jlt_nb.batch.slurm_job RUNS.json`."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

from jlt_nb.batch.jobs import Job, plan
from jlt_nb.batch.local import THREAD_VARIABLES, run_locally
from jlt_nb.config.settings import Settings
from jlt_nb.config.study import Slurm
from jlt_nb.results.study import Study


class NearTheLimit(KeyboardInterrupt):
    """Slurm has given notice that the job's time is nearly up."""


def _give_notice(*_: Any) -> None:
    raise NearTheLimit


def _stored_work(jobs: list[Job]) -> list[tuple[Path, int]]:
    """Each checkpoint and table of scores, with when it was written."""
    names = ("checkpoint.safetensors", "within_task.safetensors", "scores.csv")
    files = (file for job in jobs for name in names for file in job.folder.path.rglob(name))
    return [(file, file.stat().st_mtime_ns) for file in files]


def main(file: Path) -> int:
    env = os.environ
    content = json.loads(file.read_bytes())
    slurm = Slurm(**content["slurm"])
    results = Path(content["results"])
    share = content["runs"][int(env["SLURM_ARRAY_TASK_ID"]) :: content["jobs"]]
    runs = tuple(Settings.of(**values) for values in share)
    jobs: list[Job] = []
    work_at_start: list[tuple[Path, int]] = []
    env.update(dict.fromkeys(THREAD_VARIABLES, env.get("SLURM_CPUS_PER_TASK", str(slurm.cpus))))
    # An interrupted run is partial. This process hears first, and stops its kernel itself.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    signal.signal(signal.SIGUSR2, _give_notice)
    try:
        jobs, blocked = plan(Study(file.stem, results, results, runs, None, slurm))
        work_at_start = _stored_work(jobs)
        for name, cause in blocked:
            print(f"{name} cannot start: {cause}")
        failed = len(blocked) + (run_locally(jobs, 1) if jobs else 0)
        # A job that found another process at work has done nothing, which is no success.
        return int(failed > 0 or not all(job.is_done() for job in jobs))
    except NearTheLimit:
        if int(env.get("SLURM_RESTART_COUNT", 0)) >= slurm.max_requeues * len(runs):
            print("Out of time, and of max_requeues. Submit again to go on.")
            return 1
        if _stored_work(jobs) == work_at_start:
            print("Out of time before any checkpoint, so a requeue would not help. Raise minutes.")
            return 1
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        print("Out of time. The job is requeued, and goes on from its last checkpoint.")
        job = f"{env['SLURM_ARRAY_JOB_ID']}_{env['SLURM_ARRAY_TASK_ID']}"
        return subprocess.run(["scontrol", "requeue", job]).returncode
    except KeyboardInterrupt:
        print("Cancelled or pre-empted. The run is partial, and can go on from its checkpoint.")
        return 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
