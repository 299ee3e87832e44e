"""Time the baseline and jlt_nb side by side: `python benchmarks/speed.py [CASE ...]`.

Each side has a process of its own, so that its peak memory is its own. Run it on an idle machine.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

HERE = Path(__file__).parent
TASKS = 15  # of the stream over which JLT's heads are counted


def measured(
    *words: object, check: bool = True, env: dict[str, str] | None = None
) -> dict[str, float]:
    """What a Python command prints as JSON, its wall time, and the peak memory of its processes."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = psutil.Popen(
            [sys.executable, *map(str, words)], stdout=output, stderr=errors, env=env
        )
        while process.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children())))
                process.wait(0.1)
        wall = time.perf_counter() - start
        output.seek(0), errors.seek(0)
        if check and process.returncode:
            sys.exit(errors.read())
        last = (output.read().splitlines() or [""])[-1]
    return {"seconds": wall, **(json.loads(last) if last[:1] == "{" else {}), "peak GB": peak / 1e9}


def show(title: str, **sides: dict[str, float]) -> None:
    ratio = (
        f": {sides['plain']['seconds'] / sides['ours']['seconds']:.1f}×" if "plain" in sides else ""
    )
    print(f"{title}{ratio}")
    for side, values in sides.items():
        print(f"  {side}: {', '.join(f'{k} {v:.3g}' for k, v in values.items())}", flush=True)


def main(names: list[str], folder: Path) -> None:
    def case(name: str, side: str) -> dict[str, float]:
        return measured(HERE / "cases.py", name, side, folder)

    def command(*words: object, check: bool = True) -> dict[str, float]:
        return measured("-m", "jlt_nb", *words, check=check)

    for name in names:
        if name == "scoring":
            case(name, "prepare")
        if name in ("decoder_step", "encoder_step", "scoring"):
            show(name, plain=case(name, "plain"), ours=case(name, "ours"))
        elif name == "whole_run":
            ours = command("run", HERE / "whole_run.yaml", f"results={folder}")
            stages = json.loads(next(folder.glob("*/run.json")).read_text())["seconds"]
            show(name, plain=case(name, "plain"), ours=ours | stages)
        elif name == "jlt":
            heads = {"plain": TASKS * (TASKS + 1) // 2 + TASKS - 1, "ours": 2 * TASKS - 1}
            one = {side: case("jlt_head", side) for side in heads}
            show(
                "jlt, as one timed head times the number of heads",
                **{
                    side: one[side] | {"heads": count, "seconds": count * one[side]["seconds"]}
                    for side, count in heads.items()
                },
            )
        elif name == "clustering":
            show("clustering 4,500 rows in 150 classes", ours=case("clusterings", "4500,150"))
        elif name == "topic3":
            show("clustering 46,000 rows in 25 classes", ours=case("clusterings", "46000,25"))
        elif name == "rows":
            show("rows", once=case("rows", "1"), tenfold=case("rows", "10"))
        elif name == "commands":
            study = HERE.parent / "params/paper_cil_decoders.yaml"
            refused = command("run", study, "epocs=1", check=False)
            show(name, help=command("--help"), status=command("status", study), refusal=refused)
        else:
            sys.exit(f"Unknown case {name}. Choose from: {', '.join(CASES)}.")


CASES = [
    "commands",
    "decoder_step",
    "scoring",
    "encoder_step",
    "jlt",
    "clustering",
    "topic3",
    "rows",
    "whole_run",
]

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or CASES, Path(scratch))
