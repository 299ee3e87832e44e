"""What things cost beside training: `python benchmarks/costs.py [estimate] [BACKBONE ...]`.

`estimate` sets `jlt-nb estimate` against the runs themselves, and gives their checkpoints' share.
A backbone times the predictions and `layers: all` at one checkpoint of the whole of Banking77,
beside a task with the default measures and with few.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from speed import measured

from jlt_nb import load_study
from jlt_nb.batch.costs import in_a_new_process
from jlt_nb.results.reading import stored_runs

STUDY = Path(__file__).with_name("costs.yaml")
FEW_MEASURES = {"probe": "published", "clustering": ["spectral"], "jlt": []}


def estimate() -> None:
    for settings in load_study(STUDY).runs:
        _, expected, memory, *_ = in_a_new_process(settings)
        with tempfile.TemporaryDirectory() as folder:
            only = ["--only", f"backbone={settings.backbone}"]
            took = measured("-m", "jlt_nb", "run", STUDY, f"results={folder}", *only)
            stages = stored_runs(folder)[0].record.seconds
        print(
            f"{settings.name()}: estimated {expected:.0f} s and {memory / 1e9:.2f} GB, took "
            f"{took['seconds']:.0f} s and {took['peak GB']:.2f} GB, of which checkpoints "
            f"{stages['checkpoints']:.1f} s",
            flush=True,
        )


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measures(backbone: str) -> None:
    """After a whole task. A decoder that has trained for less writes shorter wrong answers."""
    from jlt_nb import Run
    from jlt_nb.measures.classifier import accuracy
    from jlt_nb.measures.layers import layer_scores
    from jlt_nb.run.experiment import Experiment

    run = Run(backbone=backbone, dataset="banking77")
    own = Experiment(run.settings, run.stream, run._method)
    own.prepare()
    training = seconds(lambda: own.learn(run.tasks[0]))

    def afresh(work: Callable[[], object]) -> float:
        own._take_snapshot(1)
        return seconds(work)

    ways = lambda: [accuracy(own.snapshot, t.index) for t in run.tasks], own.classifier_scores
    passing, predicting = np.median([[afresh(way) for way in ways] for _ in range(3)], axis=0)
    features = seconds(lambda: own.snapshot.features("train"))
    task = training + passing + features
    default = task + seconds(own.feature_scores) + seconds(own.jlt_scores)
    own.settings = run.settings.model_copy(update=FEW_MEASURES)
    own.snapshot.shared.clear()
    few = task + seconds(own.feature_scores)
    every = own.settings.model_copy(update={"layers": "all"})
    layers = seconds(lambda: list(layer_scores(own.snapshot, every, [])))
    print(
        f"{backbone}: a task takes {default:.0f} s with the default measures, and "
        f"{few:.0f} s with few. Predictions add {predicting - passing:.1f} s, and those few at all "
        f"layers {layers:.0f} s",
        flush=True,
    )


if __name__ == "__main__":
    for case in sys.argv[1:] or ["estimate", "minilm", "pythia-14m"]:
        estimate() if case == "estimate" else measures(case)
