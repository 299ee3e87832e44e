"""What things cost beside training: `python benchmarks/costs.py [CASE ...]`.

`estimate` sets `jlt-nb estimate` against the runs themselves, and gives their checkpoints' share.
`predictions` gives their share of a whole default run of the smallest decoder on Banking77.
A backbone's name times `layers: all` at one checkpoint of the whole of Banking77, beside a task
with the default measures and with few.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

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


def predictions() -> None:
    """At each checkpoint, the run's own scoring is set against the accuracies alone."""
    from jlt_nb import Run
    from jlt_nb.measures.classifier import accuracy
    from jlt_nb.measures.snapshot import Snapshot
    from jlt_nb.run.experiment import Experiment

    scores, alone, both = Experiment.classifier_scores, [], []

    def timed(own: Experiment) -> Any:
        afresh = Snapshot(own.snapshot.model, own.snapshot.rows, own.snapshot.trained)
        alone.append(seconds(lambda: [accuracy(afresh, task) for task in range(afresh.tasks)]))
        start, result = time.perf_counter(), scores(own)
        both.append(time.perf_counter() - start)
        return result

    with tempfile.TemporaryDirectory() as to, patch.object(Experiment, "classifier_scores", timed):
        run = Run(backbone="pythia-14m", dataset="banking77", results=to)
        whole = seconds(run.finish) - sum(alone)
    added = sum(both) - sum(alone)
    print(f"Predictions take {added:.1f} s of a run of {whole:.0f} s: {added / whole:.2%}")


def layers(backbone: str) -> None:
    from jlt_nb import Run
    from jlt_nb.measures.classifier import accuracy
    from jlt_nb.measures.layers import layer_scores
    from jlt_nb.run.experiment import Experiment

    run = Run(backbone=backbone, dataset="banking77")
    own = Experiment(run.settings, run.stream, run._method)
    own.prepare()
    training = seconds(lambda: own.learn(run.tasks[0]))
    own._take_snapshot(1)
    passing = seconds(lambda: [accuracy(own.snapshot, task.index) for task in run.tasks])
    features = seconds(lambda: own.snapshot.features("train"))
    task = training + passing + features
    default = task + seconds(own.feature_scores) + seconds(own.jlt_scores)
    own.settings = run.settings.model_copy(update=FEW_MEASURES)
    own.snapshot.shared.clear()
    few = task + seconds(own.feature_scores)
    every = own.settings.model_copy(update={"layers": "all"})
    added = seconds(lambda: list(layer_scores(own.snapshot, every, [])))
    print(
        f"{backbone}: a task takes {default:.0f} s with the default measures, and "
        f"{few:.0f} s with few. Those few at all layers add {added:.0f} s",
        flush=True,
    )


if __name__ == "__main__":
    named = {"estimate": estimate, "predictions": predictions}
    for case in sys.argv[1:] or [*named, "minilm", "pythia-14m"]:
        named[case]() if case in named else layers(case)
