"""`jlt-nb estimate` beside the runs themselves: `python benchmarks/estimates.py`.

There are three unlike runs of a few minutes each. The last has uneven tasks, and long texts in its
third task only. Its texts are those of Banking77.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd
from speed import measured

from jlt_nb import load_stream, load_study
from jlt_nb.batch.costs import in_a_new_process
from jlt_nb.results.reading import stored_runs

SLICE = {"dataset": "banking77", "tasks": 3, "test_per_class": 20}
# For each of the uneven tasks: the training rows of each of its two classes, and texts to a row.
UNEVEN = [(120, 1), (4, 1), (60, 8)]


def uneven_data(file: Path) -> dict[str, Any]:
    tasks = load_stream("banking77", classes_per_task=2).tasks
    rows = []
    for task, (count, length) in zip(tasks, UNEVEN, strict=False):
        for label in task.classes:
            for split, examples in (("train", task.train), ("test", task.test)):
                texts = [example.text for example in examples if example.label == label]
                for start in range(min(count, len(texts))):
                    text = " ".join((2 * texts)[start : start + length])
                    rows.append((text, f"intent {label}", f"task {task.index}", split))
    pd.DataFrame(rows, columns=["text", "label", "task", "split"]).to_csv(file, index=False)
    return {"dataset": str(file), "task_column": "task"}


def compare(settings: dict[str, Any], folder: Path) -> None:
    study = folder / "study.yaml"
    study.write_text(json.dumps({"results": str(folder), "settings": settings}))
    (run,) = load_study(study).runs
    cost = in_a_new_process(run)
    took = measured("-m", "jlt_nb", "run", study)
    stages = stored_runs(folder)[0].record.seconds
    print(
        f"{run.name()}: estimated {cost['seconds']:.0f} s and {cost['memory'] / 1e9:.2f} GB. It "
        f"took {took['seconds']:.0f} s and {took['peak GB']:.2f} GB, of which checkpoints took "
        f"{stages['checkpoints']:.1f} s",
        flush=True,
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        runs = [
            SLICE | {"backbone": "minilm", "method": "er", "train_per_class": 40},
            SLICE | {"backbone": "pythia-14m", "method": "lamol_kd", "train_per_class": 30},
            uneven_data(Path(scratch, "uneven.csv"))
            | {"backbone": "pythia-70m", "jlt": ["anchored"]},
        ]
        for settings in runs:
            compare(settings, Path(tempfile.mkdtemp(dir=scratch)))
