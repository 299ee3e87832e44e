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


def peak_memory(process: psutil.Popen) -> int:
    """Wait for a process, and return the most bytes that it and its children held at once."""
    peak = 0
    while process.poll() is None:
        with suppress(psutil.Error, subprocess.TimeoutExpired):
            family = [process, *process.children()]
            peak = max(peak, sum(member.memory_info().rss for member in family))
            process.wait(0.1)
    return peak


def measured(
    *words: object, check: bool = True, env: dict[str, str] | None = None
) -> dict[str, float]:
    """The wall time and peak memory of a Python command, with any JSON that it prints last."""
    command = [sys.executable, *map(str, words)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = psutil.Popen(command, stdout=output, stderr=errors, env=env)
        peak = peak_memory(process)
        values = {"seconds": time.perf_counter() - start}

        if check and process.returncode:
            errors.seek(0)
            sys.exit(errors.read())
        output.seek(0)
        lines = output.read().splitlines()

    if lines and lines[-1].startswith("{"):
        values |= json.loads(lines[-1])
    return values | {"peak GB": peak / 1e9}


def show(title: str, **sides: dict[str, float]) -> None:
    if "plain" in sides:
        ratio = sides["plain"]["seconds"] / sides["ours"]["seconds"]
        title = f"{title}: {ratio:.1f}×"
    print(title)
    for side, values in sides.items():
        entries = [f"{name} {value:.3g}" for name, value in values.items()]
        print(f"  {side}: {', '.join(entries)}", flush=True)


def main(names: list[str], folder: Path) -> None:
    def case(name: str, side: str) -> dict[str, float]:
        return measured(HERE / "cases.py", name, side, folder)

    def command(*words: object, check: bool = True) -> dict[str, float]:
        return measured("-m", "jlt_nb", *words, check=check)

    def jlt_heads(side: str, heads: int) -> dict[str, float]:
        one_head = case("jlt_head", side)
        return one_head | {"heads": heads, "seconds": heads * one_head["seconds"]}

    for name in names:
        if name == "scoring":
            case(name, "prepare")
        if name in ("decoder_step", "encoder_step", "scoring"):
            show(name, plain=case(name, "plain"), ours=case(name, "ours"))
        elif name == "whole_run":
            ours = command("run", HERE / "whole_run.yaml", f"results={folder}")
            record = json.loads(next(folder.glob("*/run.json")).read_text())
            show(name, plain=case(name, "plain"), ours=ours | record["seconds"])
        elif name == "jlt":
            plain = jlt_heads("plain", TASKS * (TASKS + 1) // 2 + TASKS - 1)
            ours = jlt_heads("ours", 2 * TASKS - 1)
            show("jlt, as one timed head times the number of heads", plain=plain, ours=ours)
        elif name == "clustering":
            show("clustering 4,500 rows in 150 classes", ours=case("clusterings", "4500,150"))
        elif name == "topic3":
            show("clustering 46,000 rows in 25 classes", ours=case("clusterings", "46000,25"))
        elif name == "rows":
            show("rows", once=case("rows", "1"), tenfold=case("rows", "10"))
        elif name == "commands":
            study = HERE.parent / "params/paper_cil_decoders.yaml"
            refusal = command("run", study, "epocs=1", check=False)
            show(name, help=command("--help"), status=command("status", study), refusal=refusal)
        else:
            sys.exit(f"Unknown case {name}. Choose from: {', '.join(CASES)}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1:] or CASES, Path(scratch))
