"""Domain-incremental learning: tasks that share their labels, with no task id."""

import numpy as np
import pandas as pd
import pytest
import torch
from tiny_models import TRAINING_METHODS, finished, small_options

from jlt_nb import Predictor, Run, UserError, load_stream
from jlt_nb.config.catalogue import JLT_PROTOCOLS, METHODS
from jlt_nb.measures.clustering import cluster_scores, clustering
from jlt_nb.measures.jlt.statistics import statistics_of
from jlt_nb.methods.kernel_discriminant import KernelDiscriminant
from jlt_nb.scores import Features

LABELS = {"north": ["good", "bad"], "south": ["bad", "good", "odd"], "east": ["odd", "good"]}


@pytest.fixture
def shops(small):
    """Each shop's label stands for another class of the demo corpus."""
    texts = [[row.text for row in task.train] for task in load_stream(classes_per_task=1).tasks]
    pairs = [(shop, label) for shop, labels in LABELS.items() for label in labels]
    rows = [(text, *pair) for pair, own in zip(pairs, texts, strict=False) for text in own[:8]]
    stream = {
        "dataset": pd.DataFrame(rows, columns=["text", "shop", "label"]),
        "task_column": "shop",
        "scenario": "dil",
        "classes_per_task": None,
    }
    return lambda *architecture, **changes: small(*architecture, **stream | changes)


@pytest.mark.parametrize(
    "method", [name for name in TRAINING_METHODS if METHODS[name].traits.shares_labels]
)
def test_every_method_learns_is_measured_and_resumes(shops, tmp_path, method):
    generative = METHODS[method].traits.generative
    settings = shops(
        "gpt_neox" if generative or method in ("base", "derpp") else "bert",
        method=method,
        method_options=small_options(method),
        probe=True,
        clustering=["kmeans"],
        jlt=JLT_PROTOCOLS if method in ("base", "er", "joint") else [],
    )
    whole, stopped = finished(**settings), Run(**settings, results=tmp_path)
    stopped.learn(stopped.tasks[0])
    stopped.learn(stopped.tasks[1])
    assert finished(**settings, results=tmp_path).scores.equals(whole.scores)
    final = whole.scores.query("trained == 3 and score == 'acc'")
    assert set(final.groupby(["level", "variant"])["tested"].agg(tuple)) == {(1, 2, 3)}
    assert {"classifier", "probe", "backbone"} <= set(final["level"])
    if method == "lamol_t":
        form = whole._execution.experiment.method.model.form
        assert form.opening(2)[-1] == len(form.tokenizer) + form.added_tokens - 1


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_a_predictor_that_is_told_no_task_gives_the_stored_scores(shops, tmp_path, architecture):
    run = finished(**shops(architecture, method="er", epochs=6, jlt=["anchored", "seen"]))
    assert run.stream.classes == ("bad", "good", "odd")
    assert (
        len(run._execution.experiment.method.buffer)
        == len(run._execution.experiment.jlt.state.anchors)
        == 7
    )
    for head in (None, "anchored", "seen"):
        run.predictor(head).save(tmp_path / str(head))
        predictor = Predictor.load(tmp_path / str(head))
        right = [
            np.array(predictor.predict([row.text for row in task.test]))
            == [run.stream.classes[row.label] for row in task.test]
            for task in run.tasks
        ]
        level, variant = ("jlt", head) if head else ("classifier", "")
        stored = run.scores.query("level == @level and variant == @variant and score == 'acc'")
        expected = stored.query("trained == 3")["value"].tolist()
        assert [100 * own.mean() for own in right] == pytest.approx(expected) and max(expected) > 0


@pytest.mark.parametrize("method", ["seq_star", "routed_lora", "fecam"])
def test_a_method_that_needs_each_class_in_one_task_is_refused(shops, method):
    with pytest.raises(UserError, match="in DIL the tasks share them"):
        Run(**shops(method=method))


def test_clustering_is_perfect_whether_domains_lie_apart_or_together():
    labels, tasks = np.tile(np.repeat([0, 1], 10), 2), np.repeat([0, 1], 20)
    noise = np.random.default_rng(0).normal(size=(40, 2))
    for apart in (0, 1000):
        test = Features(noise + np.stack([30 * labels, apart * tasks], axis=1), labels, tasks)
        scores = clustering(test, "agglomerative", til=False, gmm_dims=None, cap=None)
        assert scores == [pytest.approx({"acc": 100, "ari": 100, "nmi": 100})] * 2


def test_a_label_gets_no_more_clusters_than_it_has_tasks():
    labels, tasks = np.array([0, 0, 0, 1, 0, 0]), np.array([0, 0, 0, 0, 1, 1])
    # Label 0 fills three clusters, and may have two. The third goes to label 1, with its one row.
    scores = cluster_scores(labels, np.array([0, 0, 2, 2, 1, 1]), tasks)
    assert [own["acc"] for own in scores] == [75, 100]


def test_the_anchored_head_keeps_a_mean_for_each_label_of_each_task():
    first, second = torch.tensor([[0.0], [10.0]]), torch.tensor([[30.0], [20.0]])
    labels = torch.tensor([0, 1])
    head = statistics_of(first, labels).plus(statistics_of(second, labels)).head()
    chosen = head.outputs[head(torch.tensor([[1.0], [11.0], [19.0], [29.0]])).argmax(dim=1)]
    assert chosen.tolist() == [0, 1, 1, 0]  # one mean a label would put both at 15


def test_klda_taking_a_class_in_two_parts_equals_taking_it_whole():
    torch.manual_seed(0)
    h, labels = torch.randn(60, 4), torch.randint(3, (60,))
    parts, whole = (KernelDiscriminant(4, 3, 8, seed=0) for _ in range(2))
    for model, sizes in ((parts, [20, 40]), (whole, [60])):
        model.sigma.fill_(0.2)
        for own in zip(h.split(sizes), labels.split(sizes), strict=True):
            model.add(*own)
    torch.testing.assert_close(parts.state_dict(), whole.state_dict(), atol=1e-4, rtol=1e-3)
