"""Stored runs with invented scores whose transfer is known, for testing reports."""

import hashlib
import itertools
from pathlib import Path

import numpy as np
import yaml

from jlt_nb.config.catalogue import known_kind
from jlt_nb.config.settings import Settings
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.identity import identity
from jlt_nb.results.predictions_file import row_columns
from jlt_nb.results.record import Record
from jlt_nb.scores import NO_CLASS, Features, Score, measure_entry, variant_of

TASKS = 4
TRAINING_TEXTS = 400
# Each measure's score before a task is learnt, just after, and later.
STAGES = {
    ("classifier", "", "acc"): (0, 95, 5),
    ("probe", "", "acc"): (88, 90, 89),
    ("backbone", "spectral", "acc"): (60, 75, 65),
    ("backbone", "kmeans", "acc"): (50, 70, 55),
    ("jlt", "per_task", "first_token"): (0, 96, 90),
    ("jlt", "anchored", "acc"): (0, 92, 80),
}
FURTHER = (70, 90, 80)  # for each of `measures`. A user's has them, and its noise, times TINY
TINY = 1e-6
SIZES = {"pythia-14m": 1.4e7, "pythia-70m": 7e7, "pythia-160m": 1.6e8, "pythia-410m": 4e8}


def invent(
    results,
    noise=0.0,
    *,
    n_tasks=TASKS,
    stages=None,
    right=None,
    reported=None,
    snapshots=False,
    **values,
):
    """Store a run with these settings, and return its folder.

    Args:
        noise: The standard deviation of each score.
        stages: Changes to `STAGES`. A measure that is None there is left out.
        right: For each task, whether the head gets each test text right at the end. The run then
            has predictions, and its last scores follow from them.
        reported: What the method reports after each task.
    """
    settings = Settings.of(**{"dataset": "clinc150"} | values)
    rng = np.random.default_rng(int(identity(settings), 16))
    folder = RunFolder(Path(results, f"{settings.name()}_{identity(settings)}"))
    n_tasks = len(right) if right else n_tasks

    scores = _scores(settings, STAGES | (stages or {}), n_tasks, noise, rng)
    checksums = {}
    if right:
        for task, texts in enumerate(right, start=1):
            scores["classifier", "", "acc", n_tasks, task] = 100 * np.mean(texts)
        columns = row_columns([[task] * len(texts) for task, texts in enumerate(right)])
        columns[str(n_tasks)] = np.where(np.concatenate(right), columns["label"], NO_CLASS)
        checksums |= folder.write_predictions(columns)
    checksums |= folder.write_scores(Score(*place, value) for place, value in scores.items())

    if snapshots:
        labels = np.repeat(np.arange(n_tasks), 6)
        for trained in range(n_tasks + 1):
            places = rng.normal(size=(len(labels), 5)) + labels[:, None]
            folder.write_features(trained, "test", Features(places, labels, labels))

    texts = 0 if settings.method == "base" else n_tasks
    report = {"kept": {"rows": texts, "bytes": 3000 * texts}} | (reported or {})
    size = SIZES.get(settings.backbone.removesuffix("-deduped"), 1e8)
    record = Record(
        settings.stored(),
        status="finished",
        measures=sorted(settings.asked()),
        checksums=checksums,
        data=_data(settings, n_tasks),
        model={
            "id": settings.backbone,
            "kind": known_kind(settings.backbone) or "encoder",
            "parameters": int(size),
        },
        method=[report] * n_tasks,
        hardware={"device": "cpu"},
        seconds={"training": 10.0 * len(settings.method) + 2 * settings.seed, "loading": 99.0},
    )
    folder.write_record(record)
    return folder


def _scores(settings, stages, n_tasks, noise, rng):
    measures = [(measure, values, 1) for measure, values in stages.items() if values]
    for name in settings.measures:
        measure = ("backbone", variant_of(name), measure_entry(variant_of(name)).score)
        measures.append((measure, FURTHER, TINY if ":" in name else 1))
    if "replay" in settings.jlt:
        measures.append((("jlt", "replay", "acc"), FURTHER, 1))

    scores = {}
    for measure, values, unit in measures:
        for trained, tested in itertools.product(range(n_tasks + 1), range(1, n_tasks + 1)):
            value = values[np.sign(trained - tested) + 1] + noise * rng.normal()
            scores[*measure, trained, tested] = unit * value
    return scores


def _data(settings, n_tasks):
    classes = [f"class_{task}" for task in range(n_tasks)]
    data = {
        "source": "invented",
        "departures": ["invented"],
        "train": TRAINING_TEXTS,
        "test": 24,
        "classes": classes,
        "tasks": [[name] for name in classes],
    }
    if settings.task_column:  # shops that share two labels
        labels = ["bad", "good"]
        data["classes"] = labels if settings.scenario == "dil" else labels * n_tasks
        data["tasks"] = [labels] * n_tasks
        data["task_names"] = list(settings.task_order or ("books", "toys", "food", "games"))
        data["departures"] = []
    data["whole"] = {"classes": len(data["classes"]), "train": TRAINING_TEXTS, "test": 24}
    cut = [getattr(settings, key) for key in Settings.marked("data")]
    return data | {"hash": hashlib.sha256(repr((data, cut)).encode()).hexdigest()}


def invent_study(folder, grid, **keys):
    """Write `s.yaml` in a folder, and a noisy run for each of its entries."""
    for block in grid:
        settings = {key: values for key, values in block.items() if key != "name"}
        for values in itertools.product(*settings.values()):
            invent(folder / "results/s", noise=4, **dict(zip(settings, values, strict=True)))
    content = {"settings": {"dataset": "clinc150"}, "grid": grid, **keys}
    (folder / "s.yaml").write_text(yaml.safe_dump(content))


def first_two_features(checkpoints):
    """In place of UMAP, which takes long to compile."""
    return {
        trained: features._replace(values=features.values[:, :2] / 5)
        for trained, features in checkpoints.items()
    }
