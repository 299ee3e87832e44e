"""The probe and the clusterings."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from jlt_nb.measures.clustering import cluster_scores, clustering, sampled
from jlt_nb.measures.deep_clustering import sharpened, soft_assignment
from jlt_nb.measures.probe import probe
from jlt_nb.scores import CLUSTERINGS, Features

PERFECT = pytest.approx({"acc": 100, "ari": 100, "nmi": 100})


def blobs(rows=12, classes=4, noise=0.05, seed=0):
    labels = np.repeat(np.arange(classes), rows)
    values = 5 * np.eye(classes, 40)[labels] + noise * np.random.default_rng(seed).normal(
        size=(len(labels), 40)
    )
    return Features(values.astype("float32"), labels, labels // 2)


def cluster(features, algorithm, til=False, gmm_dims=32, cap=None):
    return clustering(features, algorithm, til=til, gmm_dims=gmm_dims, cap=cap)


def test_scores_match_values_worked_by_hand():
    (scores,) = cluster_scores(np.array([0, 0, 1, 1]), np.array([5, 5, 5, 9]), np.zeros(4))
    shared = 0.5 * np.log(4 / 3) + 0.25 * np.log(2 / 3) + 0.25 * np.log(2)
    entropies = np.log(2) * -(0.75 * np.log(0.75) + 0.25 * np.log(0.25))
    assert scores == pytest.approx({"acc": 75, "ari": 0, "nmi": 100 * shared / np.sqrt(entropies)})


def test_clusters_are_matched_once_and_never_again_for_each_task():
    labels, found = np.array([0, 0, 1, 1, 2, 3]), np.array([0, 0, 1, 1, 0, 1])
    assert [s["acc"] for s in cluster_scores(labels, found, labels // 2)] == [100, 0]


@given(st.lists(st.integers(0, 5), min_size=12, max_size=12), st.permutations(range(6)))
def test_pooled_accuracy_is_the_weighted_mean_whatever_clusters_are_called(found, names):
    labels, found = np.repeat(np.arange(6), 2), np.array(found)
    first, second = cluster_scores(labels, found, (labels > 1).astype(int))
    (pooled,) = cluster_scores(labels, np.array(names)[found], np.zeros(12))
    assert pooled["acc"] == pytest.approx((4 * first["acc"] + 8 * second["acc"]) / 12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("algorithm", CLUSTERINGS)
def test_separate_classes_score_100_though_the_graph_is_disconnected(algorithm):
    assert cluster(blobs(), algorithm) == [PERFECT, PERFECT]


@pytest.mark.parametrize("algorithm", CLUSTERINGS)
def test_clustering_survives_awkward_features(algorithm):
    exact = blobs(noise=0)
    assert cluster(exact, algorithm) == [PERFECT, PERFECT]  # duplicate rows
    collapsed = cluster(exact._replace(values=exact.values * 0), algorithm)  # one cluster of four
    assert sum(task["acc"] for task in collapsed) == 50
    repeated = blobs(rows=2).where(np.repeat(np.arange(8), 6))
    for features in (blobs(rows=2), repeated):  # fewer points, or distinct points, than neighbours
        assert all(0 <= task["acc"] <= 100 for task in cluster(features, algorithm, gmm_dims=None))


def test_in_til_each_task_is_clustered_alone():
    features = blobs()
    features.values[24:] = features.values[:24]  # task 2 lies on top of task 1
    assert cluster(features, "kmeans", til=True) == [PERFECT, PERFECT]
    assert sum(task["acc"] for task in cluster(features, "kmeans")) <= 100


def test_a_task_of_one_class_has_no_ari_or_nmi():
    features = blobs()
    assert cluster(features._replace(tasks=features.labels), "kmeans") == [{"acc": 100}] * 4


def test_past_the_cap_each_class_gives_the_same_share_every_time():
    labels = np.repeat([0, 1, 2], [50, 30, 2])
    assert np.bincount(labels[sampled(labels, 30)]).tolist() == [10, 10, 2]
    assert sampled(labels, 30).tolist() == sampled(labels, 30).tolist()
    assert len(sampled(labels, 82)) == 82


def test_decs_assignment_and_target_match_values_worked_by_hand():
    q = soft_assignment(torch.tensor([[0.0], [1.0]]), torch.tensor([[0.0], [2.0]]))
    torch.testing.assert_close(q, torch.tensor([[5 / 6, 1 / 6], [0.5, 0.5]]))
    torch.testing.assert_close(sharpened(q), torch.tensor([[25 / 27, 2 / 27], [1 / 3, 2 / 3]]))


def test_the_default_probe_fits_features_on_which_the_published_one_cannot():
    def badly_conditioned(seed):
        features = blobs(seed=seed)
        return features._replace(values=features.values / 100 + 300)

    pair = badly_conditioned(0), badly_conditioned(1)
    assert probe(*pair, til=False, published=False, seed=0) == [100, 100]
    assert np.mean(probe(*pair, til=False, published=True, seed=0)) <= 50


@pytest.mark.parametrize("published", [False, True])
def test_the_probe_chooses_among_all_classes_in_cil_and_the_tasks_own_in_til(published):
    features = blobs(noise=0)  # under 128 rows
    features.values[:] *= 20
    features.values[24:] = features.values[:24]
    features = features._replace(values=np.tile(features.values, 10))
    assert probe(features, features, til=True, published=published, seed=0) == [100, 100]
    assert sum(probe(features, features, til=False, published=published, seed=0)) <= 100
