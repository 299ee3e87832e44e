"""What things cost beside training: `python benchmarks/costs.py [CASE ...]`.

- `predictions`: their share of a whole default run of the smallest decoder on Banking77.
- `anchored`: the memory of the anchored head's drift map, on 5,000 and on 50,000 rows a task.
- A backbone's name: `layers: all` at one checkpoint of Banking77, beside the task that led to it.
"""

import sys
import tempfile
from functools import partial

import torch
from experiments import experiment_of, seconds
from speed import measured

from jlt_nb import Run
from jlt_nb.measures.classifier import accuracy
from jlt_nb.measures.jlt.statistics import carried, statistics_of
from jlt_nb.measures.layers import layer_scores
from jlt_nb.measures.snapshot import Snapshot

FEW_MEASURES = {"probe": "published", "clustering": ["spectral"], "jlt": []}
WIDTH = 768


def accuracies(snapshot: Snapshot) -> None:
    for task in range(snapshot.tasks):
        accuracy(snapshot, task)


def predictions() -> None:
    """The run's own scoring is set against the accuracies alone, at each checkpoint."""
    with tempfile.TemporaryDirectory() as results:
        run = Run(backbone="pythia-14m", dataset="banking77", results=results)
        alone = 0.0
        for measurement in run.steps():
            snapshot = run._execution.experiment.snapshot
            afresh = Snapshot(snapshot.model, snapshot.rows, measurement.trained)
            alone += seconds(partial(accuracies, afresh))
    stages = run.record.seconds
    checkpoints = len(run.tasks) + 1
    added = stages["classifier"] - alone * checkpoints / len(run.tasks)
    whole = sum(stages.values())
    print(f"Predictions take {added:.1f} s of a run of {whole:.0f} s: {added / whole:.1%}")


def carry_statistics(rows: int) -> None:
    before = torch.randn(rows, WIDTH)
    statistics = statistics_of(before, torch.arange(rows) % 10)
    carried(statistics, before, before + 0.1 * torch.randn(rows, WIDTH), anchors=10)


def anchored() -> None:
    for rows in (5000, 50_000):
        took = measured(__file__, f"rows={rows}")
        print(
            f"The drift map on {rows:,} rows: {took['seconds']:.0f} s and {took['peak GB']:.2f} GB"
        )


def layers(backbone: str) -> None:
    experiment = experiment_of(backbone=backbone, dataset="banking77", **FEW_MEASURES)
    task = seconds(partial(experiment.learn, experiment.stream.tasks[0]))
    task += seconds(experiment.classifier_scores) + seconds(experiment.feature_scores)
    every_layer = experiment.settings.model_copy(update={"layers": "all"})
    added = seconds(lambda: list(layer_scores(experiment.snapshot, every_layer, [])))
    print(f"{backbone}: a task takes {task:.0f} s, and all layers add {added:.0f} s", flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or ["predictions", "anchored", "minilm", "pythia-14m"]:
        if case == "predictions":
            predictions()
        elif case == "anchored":
            anchored()
        elif case.startswith("rows="):
            carry_statistics(int(case.removeprefix("rows=")))
        else:
            layers(case)
