"""How well the features keep classes apart, with every row scaled to length 1.

These follow the paper's code, except where they say. Each function gives one value for each task
in `test`, and NaN where it is undefined.
"""

from collections.abc import Callable

import numpy as np
from sklearn import config_context
from sklearn.metrics import silhouette_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from jlt_nb.scores import Features

NEIGHBOURS = 10
DISTANCES_MB = 64  # in memory at once


def nearest_mean(train: Features, test: Features) -> list[float]:
    """Percent of test rows whose nearest class mean, by cosine, is their own.

    Here and in `knn`, the paper's code learns from half of the test rows, in place of `train`.
    """
    classes = np.unique(train.labels)
    means = np.stack([_unit(train.values[train.labels == c]).mean(axis=0) for c in classes])
    cosines = _unit(test.values) @ _unit(means).T
    return _accuracies(classes[cosines.argmax(axis=1)], test)


def knn(train: Features, test: Features) -> list[float]:
    """Percent right by a vote of the nearest training rows.

    Votes count by inverse distance. Unweighted votes would often tie, and a tie goes to the earlier
    task's class.
    """
    voter = KNeighborsClassifier(min(NEIGHBOURS, len(train.labels)), weights="distance")
    voter.fit(_unit(train.values), train.labels)
    return _accuracies(voter.predict(_unit(test.values)), test)


def silhouette(test: Features) -> list[float]:
    """The mean cosine silhouette of a task's classes, from −100 to 100."""
    with config_context(working_memory=DISTANCES_MB):
        return _within_tasks(lambda x, y: silhouette_score(x, y, metric="cosine"), test)


def fisher(test: Features) -> list[float]:
    """100 tr(S_between) / tr(S_total): the share of a task's variance that lies between classes."""

    def share(values: np.ndarray, labels: np.ndarray) -> float:
        within = sum(np.mean(labels == c) * values[labels == c].var(0).sum() for c in set(labels))
        return 1 - within / values.var(0).sum()

    return _within_tasks(share, test)


def _unit(values: np.ndarray) -> np.ndarray:
    # In float64, because a decoder's cosines are all so near 1 that float32 would tie them.
    return normalize(values.astype(np.float64), copy=False)


def _accuracies(chosen: np.ndarray, test: Features) -> list[float]:
    right = chosen == test.labels
    return [100 * right[test.tasks == task].mean() for task in np.unique(test.tasks)]


def _within_tasks(score: Callable[[np.ndarray, np.ndarray], float], test: Features) -> list[float]:
    """A task needs two classes, one of them with two rows, and rows that are not all alike."""
    values = []
    for task in test.by_task():
        rows = _unit(task.values)
        if 1 < len(set(task.labels)) < len(rows) and (rows != rows[0]).any():
            values.append(100 * score(rows, task.labels))
        else:
            values.append(np.nan)
    return values
