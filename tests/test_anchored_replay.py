"""Anchored replay: its loss, its head, and what it may see."""

import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from tiny_models import finished, identical, weights

from jlt_nb import Run
from jlt_nb.methods.anchored_replay import SHARPNESS


@pytest.fixture
def ours(small):
    def values(architecture="bert", **options):
        own = {"method": "anchored_replay", "method_options": {"features": 16} | options}
        return small(architecture, test_per_class=10, epochs=2, **own)

    return values


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_it_reads_no_old_row_but_its_anchors(ours, architecture):
    clean, spoilt = finished(**ours(architecture)), Run(**ours(architecture))
    for task in spoilt.tasks:
        spoilt.learn(task)
        spoilt.measure(task)
        rows = spoilt._experiment.rows["train"][task.index]
        rows[:] = [row._replace(ids=(9,) * len(row.ids), text="garbage") for row in rows]
    assert clean.scores.equals(spoilt.scores)
    assert identical(*(run._experiment.method.model.state_dict() for run in (clean, spoilt)))
    assert clean.kept()["rows kept"].tolist() == [2, 4, 6]


def test_the_loss_is_a_softmax_over_all_class_means_plus_the_drift(live, ours):
    settings = ours(drift_weight=3)
    del settings["backbone"]
    experiment = live("bert", 1, **settings)
    method, rows = experiment.method, experiment.rows["train"][1]
    model, old = method.model, method.statistics.means[:, :32].float() * 32**0.5
    batch = rows[:2] + method.anchors

    def places(some):
        return (model.encode(some).features - model.head.centre) / model.head.scale

    means = torch.cat([old, places(rows).view(2, 5, 32).mean(dim=1)])
    before = places(batch)
    method.begin_task(experiment.tasks[1], rows)
    with torch.no_grad():
        model.embeddings.weight.mul_(1.5)
    now, centre = places(batch), means.mean(dim=0)
    cosines = torch.cosine_similarity((now - centre)[:, None], means - centre, dim=-1)
    expected = torch.nn.functional.cross_entropy(SHARPNESS * cosines, torch.tensor([2, 2, 0, 1]))
    drift = (now - before).square().mean()
    assert drift > 0.01
    torch.testing.assert_close(method.loss(batch), expected + 3 * drift, atol=1e-3, rtol=1e-3)


def test_untrained_it_is_a_discriminant_on_all_the_rows(ours):
    run = finished(**ours(trained_tasks=0, shrinkage=0.3))
    head, (train, test) = (
        run._experiment.method.model.head,
        (run.features(3, split) for split in ("train", "test")),
    )
    lifted = [head.lift(torch.from_numpy(own.values)).double().numpy() for own in (train, test)]
    plain = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(lifted[0], train.labels)
    chosen = head(torch.from_numpy(test.values)).argmax(dim=1)
    assert chosen.tolist() == plain.predict(lifted[1]).tolist()


def test_the_backbone_stops_after_trained_tasks(ours):
    run, stages = Run(**ours(trained_tasks=2)), []
    for task in run.tasks:
        run.learn(task)
        stages.append(weights(run._experiment.method.model.backbone))
    assert [identical(*stages[:2]), identical(*stages[1:])] == [False, True]
