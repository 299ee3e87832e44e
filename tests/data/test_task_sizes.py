"""How classes are ordered and divided into tasks."""

import random

import pandas as pd
import pytest

from jlt_nb import load_stream


def table(class_count):
    labels = list(range(class_count)) * 2
    return pd.DataFrame({"text": [f"row {i}" for i in range(len(labels))], "label": labels})


def rows(stream):
    return {
        (split, row.text, stream.classes[row.label])
        for task in stream.tasks
        for split in ("train", "test")
        for row in getattr(task, split)
    }


@pytest.mark.parametrize(
    ("dataset", "cut"),
    [
        ("demo", {"tasks": 2}),
        ("demo", {"tasks": 3, "classes_per_task": 2, "train_per_class": 3}),
        ("demo", {"tasks": 2, "score_on": "validation"}),
        (table(30), {"tasks": 2, "classes_per_task": 4}),
    ],
)
def test_seeds_order_the_same_classes_of_a_cut_stream(dataset, cut):
    standard = load_stream(dataset, **cut)
    streams = [load_stream(dataset, class_order=seed, **cut) for seed in (1, 2, 3)]
    assert len({stream.classes for stream in streams}) == 3
    for stream in streams:
        assert rows(stream) == rows(standard)


def test_a_seed_keeps_the_order_that_stored_runs_of_a_whole_stream_have():
    standard = load_stream("demo")
    stream = load_stream("demo", class_order=1)
    assert list(stream.classes) == random.Random(1).sample(standard.classes, 20)
    assert stream.digest().startswith("15b0a515e730")
    assert load_stream("demo", class_order=1, tasks=5).digest() == stream.digest()
