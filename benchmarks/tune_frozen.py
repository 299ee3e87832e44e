"""The leaderboard's frozen baselines, tuned on validation rows: `python benchmarks/tune_frozen.py`.

Their last head does not depend on how the rows are divided into tasks, so each learns all the
classes as one task, and the features are computed once. One value serves every dataset.
"""

import sys
from collections.abc import Iterator

import pandas as pd

from jlt_nb import Run, load_stream
from jlt_nb.measures.classifier import accuracy
from jlt_nb.run.experiment import Experiment

DATASETS = ("banking77", "hwu64")  # those that anchored replay was developed on
GRIDS = {
    "klda": ("sigma", [0.00015, 0.0005, 0.0015, 0.005, 0.015]),  # KLDA-E takes KLDA's best
    "fecam": ("shrinkage", [1, 3, 10, 30, 100]),
    "ranpac": ("ridge", [300, 1000, 3000]),
}


def trials(backbone: str, dataset: str) -> Iterator[tuple[str, str, float, str, float]]:
    given = {"backbone": backbone, "dataset": dataset, "dtype": "bfloat16"}
    given |= {"score_on": "validation", "classes_per_task": len(load_stream(dataset).classes)}
    features: dict = {}
    for name, (option, values) in GRIDS.items():
        run = Run(method=name, **given)
        own = Experiment(run.settings, run.stream, run._method)
        method, model = own.method, own.method.model
        model.feature_cache = features
        for value in values:
            method.options[option] = value
            model.head = method.new_head(model.width, len(run.stream.classes))
            own.learn(run.tasks[0])
            trial = name, option, value, dataset, accuracy(own.snapshot, 0)["acc"]
            print(*trial, file=sys.stderr)
            yield trial


if __name__ == "__main__":
    backbone = sys.argv[1] if sys.argv[1:] else "mpnet"
    rows = [row for dataset in DATASETS for row in trials(backbone, dataset)]
    table = pd.DataFrame(rows, columns=["method", "option", "value", "dataset", "accuracy"])
    table = table.pivot_table("accuracy", ["method", "option", "value"], "dataset")
    print(table.assign(mean=table.mean(axis=1)).round(2).to_string())
