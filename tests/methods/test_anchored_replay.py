"""Anchored replay: its loss, its head, and what it may see."""

import math

import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from tiny_models import assert_reloads, finished, identical, weights
from torch.optim.optimizer import register_optimizer_step_pre_hook
from transformers import AutoModel

from jlt_nb import Predictor, Run, UserError
from jlt_nb.methods.anchored_replay import SHARPNESS
from jlt_nb.models.random_feature_head import RandomFeatureHead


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
        rows = spoilt._execution.experiment.rows["train"][task.index]
        rows[:] = [row._replace(ids=(9,) * len(row.ids), text="garbage") for row in rows]
    assert clean.scores.equals(spoilt.scores)
    assert identical(
        *(run._execution.experiment.method.model.state_dict() for run in (clean, spoilt))
    )
    assert clean.kept()["rows kept"].tolist() == [2, 4, 6]


@pytest.mark.parametrize("shrinkage", [0.3, 1])
def test_the_loss_is_a_softmax_over_all_class_means_plus_the_drift(live, ours, shrinkage):
    settings = ours(drift_weight=3, loss_shrinkage=shrinkage, depths=1)
    del settings["backbone"]
    experiment = live("bert", 1, **settings)
    method, (old, new, _) = experiment.method, experiment.rows["train"]
    model, batch = method.model, new[:2] + method.anchors
    moments = model.encode(old).features.double()

    def standard(rows):
        return (model.encode(rows).features - moments.mean(0)) / moments.std(0, correction=0)

    by_class = standard(old + new).view(4, 5, 32)
    means = by_class.mean(dim=1)
    covariance = (by_class - means[:, None]).flatten(0, 1).T.cov(correction=0)
    sphere = torch.eye(32) * covariance.trace() / 32
    values, vectors = torch.linalg.eigh((1 - shrinkage) * covariance + shrinkage * sphere)
    whitening, before = vectors / values.sqrt(), standard(batch)
    method.begin_task(experiment.tasks[1], new)
    with torch.no_grad():
        model.embeddings.weight.mul_(1.5)
    now, centre = standard(batch), means.mean(dim=0)
    pair = ((own - centre) @ whitening for own in (now[:, None], means))
    logits = SHARPNESS * torch.cosine_similarity(*pair, dim=-1)
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor([2, 2, 0, 1]))
    drift = ((now - before) @ whitening).square().mean()
    assert drift > 0.01
    model.train()
    torch.testing.assert_close(
        method.loss(batch).double(), expected + 3 * drift, atol=1e-3, rtol=1e-3
    )


@pytest.mark.parametrize(("decay", "shape"), [(True, [6, 5, 4, 3, 2, 1]), (False, [6] * 6)])
def test_the_rate_falls_within_a_task_and_is_lower_after_the_first(ours, decay, shape):
    run, rates = Run(**ours(later_rate=0.5, decay=decay) | {"lr": 6e-3, "batch_size": 4}), []
    hook = register_optimizer_step_pre_hook(
        lambda optimizer, *_: rates.append(1000 * optimizer.param_groups[0]["lr"])
    )
    with hook:
        run.finish()
    assert rates == pytest.approx(shape + [rate / 2 for rate in shape] * 2)


def test_untrained_it_is_a_discriminant_on_all_the_rows(ours):
    experiment = finished(**ours(trained_tasks=0, shrinkage=0.3))._execution.experiment
    model = experiment.method.model
    train, test = (model.encode(sum(experiment.rows[split], [])) for split in ("train", "test"))
    expanded = [model.head.expanded(own.features).double().numpy() for own in (train, test)]
    plain = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.3).fit(expanded[0], train.labels)
    chosen = model.head(test.features).argmax(dim=1)
    assert chosen.tolist() == plain.predict(expanded[1]).tolist()


@pytest.mark.parametrize("architecture", ["bert", "mpnet", "gpt_neox", "llama", "gpt2"])
@pytest.mark.parametrize("mean_pooled", [True, False])
def test_its_head_reads_evenly_spaced_blocks_and_the_measures_only_the_last(
    ours, tiny, architecture, mean_pooled
):
    deep = {"backbone": tiny(architecture, num_hidden_layers=6)}
    run = finished(**ours(depths=3, mean_pooled=mean_pooled) | deep)
    model, rows = run._execution.experiment.method.model, run._execution.experiment.rows["test"][0]
    states = model.encode(rows).features
    assert run.features(3).values[: len(rows)] == pytest.approx(states[:, :32].numpy(), abs=1e-5)
    for row, state in zip(rows, states, strict=True):
        layers = model.backbone(torch.tensor([row.ids]), output_hidden_states=True).hidden_states
        tokens = torch.cat([layers[depth][0] for depth in (6, 2, 4)], dim=1)
        own = tokens.mean(dim=0) if mean_pooled else tokens[row.start]
        torch.testing.assert_close(state, own, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("share", "blocks"), [(0.25, "45"), (0.1, "5"), (1, "012345")])
def test_only_the_top_blocks_train_and_they_are_counted(ours, tiny, share, blocks):
    given = ours(trained_share=share) | {"backbone": tiny("gpt_neox", num_hidden_layers=6)}
    before = weights(AutoModel.from_pretrained(given["backbone"]))
    run = finished(**given)
    after = weights(run._execution.experiment.method.model.backbone)
    moved = [name for name in after if not torch.equal(before[name], after[name])]
    assert {name.split(".")[1] for name in moved if name.startswith("layers.")} == set(blocks)
    assert ("embed_in.weight" in moved) == (share == 1)
    assert set(run.kept()["bytes tuned"]) == {sum(after[name].nbytes for name in moved)}


def test_the_backbone_stops_after_trained_tasks(ours):
    run, stages = Run(**ours(trained_tasks=2)), []
    for task in run.tasks:
        run.learn(task)
        stages.append(weights(run._execution.experiment.method.model.backbone))
    assert [identical(*stages[:2]), identical(*stages[1:])] == [False, True]


@pytest.mark.parametrize(("carry", "moved"), [(True, True), (False, False)])
def test_old_means_follow_the_features(live, ours, carry, moved):
    """Training is replaced by a shift of every feature, which the drift map must find exactly."""
    settings = ours(features=0, carry=carry, depths=1)
    del settings["backbone"]
    experiment = live("bert", 1, **settings)
    method, (old, new, _) = experiment.method, experiment.rows["train"]
    method.begin_task(experiment.tasks[1], new)
    with torch.no_grad():
        method.model.backbone.encoder.layer[-1].output.LayerNorm.bias += 1
    method.end_task(experiment.tasks[1], new)
    truth = method.model.head.expanded(method.model.encode(old).features).view(2, 5, 32).mean(dim=1)
    assert torch.allclose(method.statistics.means[:2].float(), truth, atol=1e-3) == moved


def test_the_lifted_features_tend_to_their_kernel():
    head = RandomFeatureHead.drawn(4, [0], random_features=100_000, sigma=2, seed=0)
    first, second = head.expanded(torch.tensor([[1.0, 0, 0, 1], [1, 1, 0, 0]]))
    assert float(first @ second) == pytest.approx(1 / 4 + math.exp(-2 * 2 / 8), abs=0.01)


@pytest.mark.parametrize(("architecture", "mean_pooled"), [("bert", True), ("gpt_neox", False)])
def test_its_predictor_is_saved_and_gives_the_stored_scores(
    ours, tmp_path, architecture, mean_pooled
):
    run = finished(**ours(architecture, mean_pooled=mean_pooled))
    assert_reloads(run, tmp_path)
    predictor, rows = Predictor.load(tmp_path), run.tasks[0].test
    predicted = predictor.predict([row.text for row in rows])
    hits = [
        name == run.stream.classes[row.label] for name, row in zip(predicted, rows, strict=True)
    ]
    stored = run.scores.query("trained == 3 and tested == 1 and score == 'acc'")["value"].item()
    assert 100 * sum(hits) / len(hits) == pytest.approx(stored)


@pytest.mark.parametrize("scenario", ["cil", "til"])
def test_skipping_the_tasks_that_its_head_lacks_changes_no_score(ours, monkeypatch, scenario):
    quick = finished(**ours(), scenario=scenario)
    monkeypatch.setattr(RandomFeatureHead, "knows_any", lambda *_: True)
    assert quick.scores.equals(finished(**ours(), scenario=scenario).scores)


def test_jlt_in_training_is_refused(ours):
    with pytest.raises(UserError, match="needs a head that trains"):
        Run(**ours(), jlt_in_training=True)
