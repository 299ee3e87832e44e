"""Today's code against the first release's: `python benchmarks/release.py [CASE ...]`.

The two sides take turns, a few seconds each, so that a busy host slows both alike.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from speed import measured

HERE = Path(__file__).resolve().parent
RELEASE = "1153307"
# The backbone, the dtype, and each stage's rounds. One more round, the first, is not counted.
RACES = {
    "pythia-70m": ("pythia-70m", "float32", {"step": 20, "scoring": 10, "head": 3}),
    "roberta-base": ("roberta-base", "float32", {"step": 12}),
    "pythia-410m": ("pythia-410m", "float32", {"step": 4}),
    "bfloat16": ("pythia-70m", "bfloat16", {"step": 2}),  # for a CPU that has it
}
FIRST_TASK = """
import json, sys, jlt_nb
run = jlt_nb.Run(backbone="pythia-70m", dataset="banking77", device="cpu", results=sys.argv[1])
print(next(run.steps()), file=sys.stderr)
own = run.scores.query("trained == 1 and tested == 1 and score == 'acc'")
print(json.dumps(run.record.seconds | dict(zip(own.level + "/" + own.variant, own.value))))
"""


def race(name: str, sides: dict[str, dict[str, str]]) -> None:
    backbone, dtype, stages = RACES[name]
    command = [sys.executable, HERE / "stages.py", backbone, dtype]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with ExitStack() as stack:
        workers = [
            stack.enter_context(subprocess.Popen(command, env=env, **pipes))
            for env in sides.values()
        ]
        for stage, rounds in stages.items():
            took = [[ask(worker, f"{stage} {n}") for worker in workers] for n in range(rounds + 1)]
            old, new = map(statistics.mean, zip(*took[1:], strict=True))
            ratios = sorted(before / now for before, now in took[1:])
            print(
                f"{name} {stage}: release {old:.3g} s, now {new:.3g} s, {old / new:.2f}× "
                f"(rounds {ratios[0]:.2f} to {ratios[-1]:.2f})",
                flush=True,
            )


def ask(worker: subprocess.Popen, request: str) -> float:
    print(request, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def first_task(sides: dict[str, dict[str, str]]) -> None:
    """The full-size run with its default measures, up to its first checkpoint, side after side."""
    for side, env in sides.items():
        with tempfile.TemporaryDirectory() as results:
            values = measured("-P", "-c", FIRST_TASK, results, env=env)
        print(
            f"first_task, {side}: {json.dumps({k: round(v, 2) for k, v in values.items()})}",
            flush=True,
        )


if __name__ == "__main__":
    cases = [*RACES, "first_task"]
    if unknown := set(sys.argv[1:]) - set(cases):
        sys.exit(f"Unknown case {unknown.pop()}. Choose from: {', '.join(cases)}.")
    with tempfile.TemporaryDirectory() as released:
        archive = subprocess.check_output(["git", "archive", RELEASE, "jlt_nb"], cwd=HERE.parent)
        subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
        roots = {"release": released, "now": str(HERE.parent)}
        both = {side: os.environ | {"PYTHONPATH": root} for side, root in roots.items()}
        for case in sys.argv[1:] or cases:
            race(case, both) if case in RACES else first_task(both)
