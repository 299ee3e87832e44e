"""One side of one case: `python cases.py CASE SIDE FOLDER` prints its timings as JSON."""

import json
import random
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from experiments import experiment_of, seconds
from plain import PlainDecoder, PlainEncoder, batches

from jlt_nb import load_stream, load_study
from jlt_nb.config.catalogue import location
from jlt_nb.config.settings import CLUSTER_CAP, GMM_DIMS
from jlt_nb.measures.classifier import accuracy
from jlt_nb.measures.clustering import clustering
from jlt_nb.measures.jlt.tuned import tuned_head
from jlt_nb.run.experiment import Experiment
from jlt_nb.scores import CLUSTERINGS, Features

TASK = {"dataset": "clinc150", "tasks": 1, "train_per_class": 12, "test_per_class": 30}
STEPS, WARM_UP = 10, 2


def ours(backbone: str, **values: object) -> Experiment:
    experiment = experiment_of(backbone=backbone, **TASK | values)
    experiment.method.model.seen.fill_(1)
    return experiment


def step(side: str, backbone: str, plain: type) -> dict[str, float]:
    """The mean step, on the same batches. Ours is split into its three stages."""
    stream = load_stream(**TASK)
    order = batches(random.Random(0).sample(range(120), 120))[: WARM_UP + STEPS]
    if side == "plain":
        model, rows = plain(location(backbone), stream), stream.tasks[0].train
        took = [seconds(lambda b=b: model.step([rows[i] for i in b])) for b in order]
        return {"seconds": np.mean(took[WARM_UP:])}
    experiment, marks = ours(backbone), []
    method, rows = experiment.method, experiment.rows["train"][0]
    optimizer = method.optimizers[0]
    method.model.train()
    for batch in order:
        marks.append([time.perf_counter()])
        loss = method.loss([rows[i] for i in batch])
        marks[-1].append(time.perf_counter())
        marks[-1].append(marks[-1][-1] + seconds(partial(optimizer.backward, loss)))
        marks[-1].append(marks[-1][-1] + seconds(optimizer.step) + seconds(optimizer.zero_grad))
    stages = np.diff(marks[WARM_UP:]).mean(axis=0)
    return {
        "seconds": stages.sum(),
        **dict(zip(("forward", "backward", "optimizer"), stages, strict=True)),
    }


def decoder_step(side: str, folder: Path) -> dict[str, float]:
    return step(side, "pythia-70m", PlainDecoder)


def encoder_step(side: str, folder: Path) -> dict[str, float]:
    return step(side, "bert-base", PlainEncoder)


def scoring(side: str, folder: Path) -> dict[str, float]:
    """A task's 300 test rows, on a model that has learnt it and so stops at EOS."""
    stream, trained = load_stream(**TASK), str(folder / "trained")
    if side == "prepare":
        experiment, plain = (
            ours("pythia-70m", epochs=2, batch_size=8, lr=5e-5),
            PlainDecoder(location("pythia-70m"), stream),
        )
        experiment.learn(stream.tasks[0])
        plain.model.base_model.load_state_dict(experiment.method.model.backbone.state_dict())
        plain.model.get_output_embeddings().load_state_dict(
            experiment.method.model.head.state_dict()
        )
        plain.model.save_pretrained(trained)
        plain.tokenizer.save_pretrained(trained)
        return {}
    found = {}
    if side == "plain":
        model, rows = PlainDecoder(trained, stream), list(stream.tasks[0].test)
        model.score(rows[:4])  # each side's first pass reads the weights from disk
        found["generating"] = seconds(lambda: found.update(accuracy=model.score(rows)))
        return found | {"seconds": found["generating"] + seconds(lambda: model.features(rows))}
    snapshot = ours(trained).snapshot
    snapshot.model.choose(snapshot.model.encode(snapshot.rows["test"][0][:4]).states, 0)
    found["backbone"] = seconds(lambda: snapshot.of("test", 0))
    head = seconds(lambda: found.update(accuracy=accuracy(snapshot, 0)["acc"]))
    return found | {"seconds": found["backbone"] + head}


def whole_run(side: str, folder: Path) -> dict[str, float]:
    """The baseline's side only, which its caller times. Ours is the `jlt-nb` command."""
    (settings,) = load_study(Path(__file__).with_name("whole_run.yaml")).runs
    stream = load_stream(**settings.stored())
    PlainDecoder(location(settings.backbone), stream).run(stream, settings.epochs)
    return {}


def jlt_head(side: str, folder: Path) -> dict[str, float]:
    """Tuning one head on 40 rows. Its cost does not depend on the checkpoint or the features."""
    if side == "plain":
        model, features = (
            PlainDecoder(location("pythia-70m"), load_stream(**TASK)),
            torch.randn(40, 512),
        )
        return {"seconds": seconds(lambda: model.tuned_head(features, torch.arange(40) % 10))}
    snapshot = ours("pythia-70m", train_per_class=4).snapshot
    train = snapshot.of("train", 0)
    torch.optim.AdamW([torch.zeros(1)])  # the first one imports much, as the baseline's already has
    return {"seconds": seconds(lambda: tuned_head(snapshot.model, train, 4, 0))}


def clusterings(side: str, folder: Path) -> dict[str, float]:
    """`side` is `rows,classes`. Simulated classes overlap in 48 of 768 dimensions, plus noise."""
    rows, classes = map(int, side.split(","))
    rng, labels = np.random.default_rng(0), np.arange(rows) % classes
    latent = rng.normal(size=(classes, 48))[labels] + rng.normal(size=(rows, 48))
    values = latent @ rng.normal(size=(48, 768)) / 7 + 0.3 * rng.normal(size=(rows, 768))
    test = Features(values.astype("float32"), labels, labels // 5)
    took = {
        name: seconds(
            lambda n=name: clustering(test, n, til=False, gmm_dims=GMM_DIMS, cap=CLUSTER_CAP)
        )
        for name in CLUSTERINGS
    }
    return {"seconds": sum(took.values()), **took}


def rows(side: str, folder: Path) -> dict[str, float]:
    """Reading a CSV of 20,000 × `side` rows, and a run on Pythia-14m with 100 × `side` rows."""
    table = pd.DataFrame({"text": [f"this is sentence {i}" for i in range(20_000 * int(side))]})
    table.assign(label=table.index % 50).to_csv(folder / "rows.csv")
    reading = seconds(lambda: load_stream(folder / "rows.csv"))
    sizes = {"train_per_class": 10 * int(side), "test_per_class": 3 * int(side)}
    experiment = ours("pythia-14m", epochs=1, **sizes)
    experiment.method.optimizers[0].zero_grad()  # leave its imports out of the timing
    training = seconds(lambda: experiment.learn(experiment.stream.tasks[0]))
    measuring = seconds(lambda: (experiment.classifier_scores(), experiment.feature_scores()))
    return {
        "seconds": reading + training + measuring,
        "reading": reading,
        "training": training,
        "measuring": measuring,
    }


if __name__ == "__main__":
    case, side, folder = sys.argv[1:]
    print(json.dumps(globals()[case](side, Path(folder))))
