"""The leaderboard's frozen baselines, tuned on validation rows.

    python benchmarks/tune_frozen.py BACKBONE [CONTENDER ...]

Their last head does not depend on how the rows are divided into tasks. So each learns all the
classes as one task, and the features are computed once. One value serves every dataset.
"""

import sys
from collections.abc import Iterator
from typing import Any

import pandas as pd
from experiments import experiment_of

from jlt_nb import load_stream

DATASETS = ("banking77", "hwu64")  # those that anchored replay was developed on
RIDGES = [100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000]
# Each contender's method, its fixed options, the option to tune, and that option's values.
CONTENDERS: dict[str, tuple[str, dict[str, Any], str, list[float]]] = {
    "klda": ("klda", {}, "sigma", [0.00015, 0.0005, 0.0015, 0.005, 0.015, 0.05]),  # for KLDA-E too
    "fecam": ("fecam", {}, "shrinkage", [1, 3, 10, 30, 100]),
    "ranpac": ("ranpac", {}, "ridge", RIDGES),
    "deep_ranpac": ("ranpac", {"depths": 4}, "ridge", RIDGES),
}


def trials(backbone: str, dataset: str, contender: str) -> Iterator[tuple[float, float]]:
    """Each value of the contender's option, and its accuracy."""
    name, options, option, values = CONTENDERS[contender]
    classes = len(load_stream(dataset).classes)
    experiment = experiment_of(
        backbone=backbone,
        dataset=dataset,
        method=name,
        method_options=options,
        dtype="bfloat16",
        score_on="validation",
        classes_per_task=classes,
    )
    method: Any = experiment.method
    method.task_number = 1
    train = experiment.snapshot.of("train", 0)
    validation = experiment.snapshot.of("test", 0)
    for value in values:
        method.options[option] = value
        head = method.new_head(method.model.width, classes)
        method.add(head, train.features, train.labels)
        is_right = head(validation.features).argmax(dim=1) == validation.labels
        yield value, 100 * float(is_right.float().mean())


if __name__ == "__main__":
    backbone, *contenders = sys.argv[1:]
    for contender in contenders or CONTENDERS:
        table = pd.DataFrame({name: dict(trials(backbone, name, contender)) for name in DATASETS})
        table["mean"] = table.mean(axis=1)
        print(f"{contender}, {CONTENDERS[contender][2]}\n{table.round(2)}\n", flush=True)
