"""How classes are ordered and divided into tasks."""

import random

import pandas as pd
import pytest

from jlt_nb import UserError, load_stream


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
        ("demo", {"tasks": 2, "first_task": 8}),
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


@pytest.mark.parametrize("class_order", [None, 3])
@pytest.mark.parametrize(
    ("dataset", "settings", "sizes"),
    [
        ("demo", {"first_task": 8}, [8, 4, 4, 4]),
        ("demo", {"first_task": 10}, [10, 4, 4, 2]),
        ("demo", {"first_task": 10, "classes_per_task": 5}, [10, 5, 5]),
        ("demo", {"first_task": 10, "tasks": 2}, [10, 4]),
        ("demo", {"first_task": 10, "tasks": 1}, [10]),
        (table(20), {"first_task": 10}, [10, 3, 3, 2, 2]),
        (table(7), {"first_task": 4}, [4, 3]),
        (table(20), {"first_task": 10, "tasks": 4}, [10, 4, 3, 3]),
        (table(20), {"first_task": 10, "classes_per_task": 2, "tasks": 3}, [10, 2, 2]),
    ],
)
def test_the_first_task_has_its_own_size(dataset, settings, sizes, class_order):
    stream = load_stream(dataset, class_order=class_order, **settings)
    assert [len(task.classes) for task in stream.tasks] == sizes
    assert len(set(stream.classes)) == sum(sizes)
    for task in stream.tasks:
        assert {row.label for row in task.train} == set(task.classes)


def test_a_large_first_task_is_a_departure_from_a_benchmark():
    standard = load_stream("demo")
    assert load_stream("demo", first_task=8).departures == (
        *standard.departures,
        "8 classes in the first task",
    )
    assert load_stream("demo", first_task=8, classes_per_task=2).departures[1:] == (
        "8 classes in the first task",
        "2 classes a task, not 4",
    )
    assert load_stream("demo", first_task=4).summary() == standard.summary()


@pytest.mark.parametrize(
    ("dataset", "settings", "message"),
    [
        ("demo", {"first_task": 20}, "20 classes, so none is left"),
        ("demo", {"first_task": 2}, "it is 2 and the second task would have 4"),
        ("demo", {"first_task": 12, "tasks": 4}, "make only 3 .* with 12 in the first task"),
        (table(6), {"first_task": 4, "tasks": 4}, "make only 3, with 4 in the first task"),
        (table(6), {"first_task": 4, "tasks": 1}, "the only task has every class"),
        (table(6), {"first_task": 2, "class_order": [[0, 1], [2]]}, "first_task does not apply"),
        (
            table(6).assign(shop=list("aaabbb") * 2),
            {"first_task": 3, "task_column": "shop"},
            "names its tasks, so first_task does not apply",
        ),
    ],
)
def test_a_first_task_that_cannot_apply_is_refused(dataset, settings, message):
    with pytest.raises(UserError, match=message):
        load_stream(dataset, **settings)
