"""How `status` and `load_results` grow with a study: `python benchmarks/reading.py`.

The runs hold invented scores, in the shape of a real run's. Then a study on a model folder of
1.6 GB is planned, which hashes that folder.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import product
from pathlib import Path
from random import random

from jlt_nb import load_results, load_study
from jlt_nb.batch.jobs import plan
from jlt_nb.batch.status import status_text
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.identity import recorded_identity
from jlt_nb.results.reading import stored_runs
from jlt_nb.scores import Score

SIZES = [(250, 7), (1250, 7), (2500, 7)]  # stored runs, and tasks
CLUSTERED = product(["backbone"], ("kmeans", "spectral"), ("acc", "ari", "nmi"))
MEASURES = [("classifier", "", "acc"), ("probe", "", "acc"), *CLUSTERED]


def write_study(folder: Path, runs: int, tasks: int) -> Path:
    file = folder / "study.yaml"
    file.write_text(
        f"results: {folder}\nsettings: {{jlt: []}}\ngrid: {{seed: {list(range(runs))}}}"
    )
    like = stored_runs(Path(__file__).parents[1] / "results/full")[0].record
    cells = product(MEASURES, range(tasks + 1), range(1, tasks + 1))
    scores = [Score(*measure, t, i, 100 * random()) for measure, t, i in cells]
    for settings in load_study(file).runs:
        record = replace(like, settings=settings.stored(), measures=sorted(settings.asked()))
        record.data = like.data | {"tasks": [[]] * tasks}
        record.names = []
        record.identity = recorded_identity(record)
        run_folder = RunFolder(folder / f"{settings.name()}_{record.identity}")
        record.checksums = run_folder.write_scores(scores)
        run_folder.write_record(record)
    return file


def seconds(work: Callable[..., object], *arguments: object) -> float:
    """The best of three."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - start)
    return min(times)


def command(file: Path) -> None:
    subprocess.run(
        [sys.executable, "-m", "jlt_nb", "status", file], capture_output=True, check=True
    )


if __name__ == "__main__":
    print("| Runs | Tasks | `jlt-nb status` | Without Python's start | `load_results` |")
    for runs, tasks in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            file = write_study(Path(folder), runs, tasks)
            inside = seconds(lambda study: status_text(load_study(study)), file)
            times = seconds(command, file), inside, seconds(load_results, folder)
        cells = " | ".join(f"{duration:.2f} s" for duration in times)
        print(f"| {runs:,} | {tasks} | {cells} |", flush=True)
    for runs in (1, 2500):
        with tempfile.TemporaryDirectory() as folder:
            model = Path(folder, "model")
            model.mkdir()
            (model / "config.json").write_text("{}")
            with (model / "model.safetensors").open("wb") as weights:
                weights.truncate(1_600_000_000)
            study = load_study(
                write_study(Path(folder), 1, 7), backbone=str(model), seed=[*range(runs)]
            )
            start = time.perf_counter()
            assert len(plan(study)[0]) == runs
            print(
                f"Planning {runs:,} runs on the model folder: {time.perf_counter() - start:.1f} s"
            )
