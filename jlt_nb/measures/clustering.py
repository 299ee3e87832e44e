"""The backbone level: cluster the test features, and compare clusters with classes."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score
from sklearn.metrics.cluster import contingency_matrix
from sklearn.mixture import GaussianMixture

from jlt_nb.measures.deep_clustering import deep_clusters
from jlt_nb.scores import Features

SEED = 42  # the same at every checkpoint
NEIGHBOURS = 10


def clustering(
    test: Features, algorithm: str, *, til: bool, gmm_dims: int | None, cap: int | None
) -> list[dict[str, float]]:
    """Each task's ACC, ARI and NMI. All tasks are clustered together; in TIL, each on its own.

    In DIL a label has a cluster for each task that it is in, and a row may fall in any of them.
    """
    groups = test.by_task() if til else [test]
    scores = []
    for group in groups:
        _, row_classes = _task_classes(group.labels, group.tasks)
        rows = group.where(sampled(row_classes, cap))
        class_labels, _ = _task_classes(rows.labels, rows.tasks)
        cluster_ids = clusters(rows.values, len(class_labels), algorithm, gmm_dims)
        scores += cluster_scores(rows.labels, cluster_ids, rows.tasks)
    return scores


def _task_classes(labels: np.ndarray, tasks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Treat each (label, task) as a class. Returns each class's label, and each row's class."""
    pairs, row_classes = np.unique(np.stack([labels, tasks], axis=1), axis=0, return_inverse=True)
    return pairs[:, 0], row_classes


def sampled(labels: np.ndarray, cap: int | None) -> np.ndarray:
    """The rows to cluster. Of more than `cap` rows, take equally many from each class, seeded."""
    if cap is None or len(labels) <= cap:
        return np.arange(len(labels))
    order = np.random.default_rng(SEED).permutation(len(labels))
    classes = np.unique(labels)
    per_class = max(cap // len(classes), 1)
    samples = [order[labels[order] == label][:per_class] for label in classes]
    return np.sort(np.concatenate(samples))


def clusters(values: np.ndarray, k: int, algorithm: str, gmm_dims: int | None) -> np.ndarray:
    """A cluster id for each row."""
    distinct, ids = np.unique(values, axis=0, return_inverse=True)
    if len(distinct) <= k:
        return ids
    if k == 1:
        return np.zeros(len(values), dtype=int)
    with warnings.catch_warnings():
        # Well-separated classes disconnect the graph, and collapsed ones give too few clusters.
        # Both are results, and the scores show them.
        warnings.filterwarnings("ignore", "Graph is not fully connected")
        warnings.filterwarnings("ignore", "Number of distinct clusters", ConvergenceWarning)
        return ALGORITHMS[algorithm](values, k, gmm_dims)


def _spectral(values: np.ndarray, k: int, _: int | None) -> np.ndarray:
    neighbours = min(NEIGHBOURS, len(values) - 1)
    return SpectralClustering(
        k, affinity="nearest_neighbors", n_neighbors=neighbours, random_state=SEED
    ).fit_predict(values.astype(np.float64))


def _gmm(values: np.ndarray, k: int, dims: int | None) -> np.ndarray:
    values = values.astype(np.float64)  # float32 covariances are often not positive definite
    if dims and dims < min(values.shape):
        values = PCA(dims, random_state=SEED).fit_transform(values)
    return GaussianMixture(k, covariance_type="full", random_state=SEED).fit_predict(values)


ALGORITHMS: dict[str, Callable[[np.ndarray, int, int | None], np.ndarray]] = {
    "kmeans": lambda x, k, _: KMeans(k, n_init=10, random_state=SEED).fit_predict(x),
    "gmm": _gmm,
    "spectral": _spectral,
    "agglomerative": lambda x, k, _: AgglomerativeClustering(k, linkage="ward").fit_predict(x),
    "deep": lambda x, k, _: deep_clusters(x, k, SEED),
}


def cluster_scores(
    labels: np.ndarray, cluster_ids: np.ndarray, tasks: np.ndarray
) -> list[dict[str, float]]:
    """Match clusters to classes once, on all rows. Then score each task's rows, in percent."""
    class_labels, _ = _task_classes(labels, tasks)
    cluster_ids = _renumbered(cluster_ids)
    # If a cluster is matched to a (task, label) pair, its rows of that label count, from any task.
    hits = contingency_matrix(labels, cluster_ids)[_renumbered(class_labels)]
    classes, matched_clusters = linear_sum_assignment(hits, maximize=True)
    cluster_labels = np.full(cluster_ids.max() + 1, -1)
    cluster_labels[matched_clusters] = class_labels[classes]
    predicted = cluster_labels[cluster_ids]
    if len(class_labels) > len(np.unique(labels)):  # in DIL, the clusters of one label count as one
        cluster_ids = _renumbered(predicted)
    scores = []
    for task in np.unique(tasks):
        true = labels[tasks == task]
        ids = cluster_ids[tasks == task]
        shares = {"acc": np.mean(predicted[tasks == task] == true)}
        if len(np.unique(true)) > 1:  # against a single class, ARI and NMI say nothing
            shares["ari"] = adjusted_rand_score(true, ids)
            shares["nmi"] = normalized_mutual_info_score(true, ids, average_method="geometric")
        scores.append({name: 100 * float(value) for name, value in shares.items()})
    return scores


def _renumbered(ids: np.ndarray) -> np.ndarray:
    """The ids as 0, 1, 2 and so on, in the same order."""
    return np.unique(ids, return_inverse=True)[1]
