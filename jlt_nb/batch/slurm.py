"""Submitting a study's jobs to Slurm as job arrays. `slurm_job` is what each of them runs."""

import getpass
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path
from typing import Any

from jlt_nb.batch.jobs import Job, injectable
from jlt_nb.errors import UserError
from jlt_nb.results.locks import locked
from jlt_nb.results.study import Study
from jlt_nb.results.writing import replacing

DEFAULT_ARRAY_LIMIT = 1001  # Slurm's own default for MaxArraySize
SUBMIT_LIMIT = re.compile("Max(imum)?Submit|GrpSubmit|job submit limit")  # in sbatch's refusal
MARKER = ".slurm_job"  # in a run's folder: the job that it was last submitted as
# These say how to reach the cluster. The rest describe an allocation that we may be inside.
CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")


def _output(*command: str) -> str:
    inherited = ("SLURM_", "SLURMD_", "SRUN_", "SQUEUE_")
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in CLUSTER_VARIABLES or not name.startswith(inherited)
    }
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        raise UserError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def array_limit() -> int:
    """The cluster's MaxArraySize."""
    found = re.search(r"MaxArraySize\s*=\s*(\d+)", _output("scontrol", "show", "config"))
    return max(int(found[1]), 1) if found else DEFAULT_ARRAY_LIMIT


def directive(key: str, value: Any) -> str:
    """One `#SBATCH` line. sbatch reads quotes and backslashes there, and expands nothing."""
    if not re.fullmatch(r"[a-z][\w-]*", key, re.ASCII) or not str(value).isprintable():
        raise UserError(f"The Slurm option {key!r}: {value!r} cannot be one line of a script.")
    flag = f"#SBATCH --{key.replace('_', '-')}"
    if value is True:
        return flag
    text = re.sub(r'(["\\])', r"\\\1", str(value))
    if re.fullmatch(r"[\w%@:,./+-]+", text):
        return f"{flag}={text}"
    return f'{flag}="{text}"'


def script(study: Study, runs: Path, count: int, at_once: int | None) -> str:
    wanted = study.slurm
    options = {
        "job-name": "jlt-nb",
        "time": wanted.minutes,
        "nodes": 1,
        "cpus-per-task": wanted.cpus,
        "gpus-per-node": wanted.gpus or None,
        "mem": wanted.memory_gb and f"{wanted.memory_gb}G",
        "partition": wanted.partition or None,
        "account": wanted.account or None,
        "open-mode": "append",
        "requeue": True,
        "signal": f"B:USR2@{min(90, wanted.minutes * 60 // 6)}",
        **{key.replace("_", "-"): value for key, value in wanted.extra.items()},
        "array": f"0-{count - 1}" + (f"%{at_once}" if at_once else ""),
    }
    lines = [
        directive(key, value)
        for key, value in options.items()
        if value is not None and value is not False
    ]
    job = shlex.join([sys.executable, "-u", "-m", "jlt_nb.batch.slurm_job", str(runs.resolve())])
    here = shlex.quote(str(Path.cwd()))
    return "\n".join(["#!/bin/bash", *lines, "set -e", f"cd {here}", f"exec {job}", ""])


def submit(study: Study, jobs: list[Job], at_once: int | None) -> str:
    """Submit the jobs that are not in the queue, without waiting, and say what was done."""
    if not shutil.which("sbatch"):
        raise UserError("--slurm needs sbatch. Run this on the cluster's login node.")
    with locked(study.results / "slurm" / ".lock"):
        queued = _queued_job_ids()
        new_jobs = [job for job in jobs if _last_job_id(job) not in queued]
        arrays, note = _submit_arrays(study, new_jobs, at_once)
    sentences = [f"Submitted {', '.join(arrays) or 'nothing'}."]
    if len(new_jobs) < len(jobs):
        sentences.append(f"Already queued: {len(jobs) - len(new_jobs)}.")
    if note:
        sentences.append(note)
    return " ".join([*sentences, "Follow with `jlt-nb status`."])


def _queued_job_ids() -> set[str]:
    options = ["--noheader", "--all", "--array", "--format=%F_%K", f"--user={getpass.getuser()}"]
    return set(_output("squeue", *options).split())


def _last_job_id(job: Job) -> str | None:
    marker = job.folder.path / MARKER
    return marker.read_text() if marker.exists() else None


def _submit_arrays(study: Study, jobs: list[Job], at_once: int | None) -> tuple[list[str], str]:
    """Returns the arrays' ids, and a note if a submit limit was met.

    Under such a limit, the runs that are left share as many Slurm jobs as are accepted.
    """
    size = study.slurm.max_array_size or array_limit()
    arrays: list[str] = []
    shared_jobs = None
    while jobs:
        runs = jobs if shared_jobs else jobs[:size]
        try:
            arrays.append(_submit_array(study, runs, shared_jobs or len(runs), at_once))
        except UserError as error:
            shared_jobs = (shared_jobs or len(runs)) // 2
            if not SUBMIT_LIMIT.search(str(error)) or not (shared_jobs or arrays):
                raise UserError(
                    f"{error} Arrays accepted: {', '.join(arrays) or 'none'}."
                ) from None
            if not shared_jobs:
                return arrays, f"Your submit limit leaves {len(jobs)} runs: submit again later."
            continue
        if shared_jobs:
            return arrays, f"Under your submit limit, {len(runs)} runs share {shared_jobs} jobs."
        jobs = jobs[len(runs) :]
    return arrays, ""


def _log_pattern(folder: Path) -> str:
    """Slurm expands `%` in this, unless it has a backslash. Then the jobs must share one log."""
    path = str(folder.resolve())
    if "\\" in path:
        return path.replace("\\", "\\\\") + "/jobs.log"
    return path.replace("%", "%%") + "/%A_%a.log"


def _submit_array(study: Study, jobs: list[Job], count: int, at_once: int | None) -> str:
    runs = study.results / "slurm" / f"{uuid.uuid4().hex[:12]}.json"
    content = {
        "results": str(study.results),
        "slurm": study.slurm.model_dump(),
        "jobs": count,
        "runs": [injectable(job.settings) for job in jobs],
    }
    files = {
        runs.with_suffix(".sh"): script(study, runs, count, at_once),
        runs: json.dumps(content),
    }
    for path, text in files.items():
        with replacing(path) as file:
            file.write_bytes(os.fsencode(text))
    logs = [] if "output" in study.slurm.extra else [f"--output={_log_pattern(runs.parent)}"]
    said = _output("sbatch", "--parsable", *logs, str(runs.resolve().with_suffix(".sh")))
    array = said.strip().splitlines()[-1].partition(";")[0]
    for index, job in enumerate(jobs):
        with replacing(job.folder.path / MARKER) as file:
            file.write_text(f"{array}_{index % count}")
    return array
