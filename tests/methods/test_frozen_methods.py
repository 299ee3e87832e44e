"""SEQ*, KLDA and KLDA-E."""

from collections import Counter

import pytest
import torch
from tiny_models import finished, identical, weights

from jlt_nb.methods.kernel_discriminant import Ensemble, KernelDiscriminant
from jlt_nb.models.heads import LinearHead
from jlt_nb.models.model import Model

FEW = {"features": 64}


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_seq_star_freezes_the_backbone_after_its_warm_up_and_each_head_after_its_task(
    live, architecture
):
    experiment = live(architecture, method="seq_star")
    model = experiment.method.model
    pretrained = weights(model.backbone)
    experiment.learn(experiment.tasks[0])
    backbone, heads = weights(model.backbone), [weights(head) for head in model.head.heads]
    experiment.learn(experiment.tasks[1])
    assert not identical(pretrained, backbone) and identical(backbone, weights(model.backbone))
    same = [identical(old, weights(new)) for old, new in zip(heads, model.head.heads, strict=True)]
    assert same == [True, False, False]  # the future head trains too


@pytest.mark.parametrize("standardize", [False, True])
def test_seq_stars_softmax_covers_all_tasks(live, standardize):
    options = {"standardize": standardize, "cosine": False}
    experiment = live(method="seq_star", learnt=1, method_options=options)
    method, rows = experiment.method, experiment.rows["train"][1]
    method.begin_task(experiment.tasks[1], rows)
    first, h = (method.model.encode(r).features for r in (experiment.rows["train"][0], rows))
    h = (h - first.mean(0)) / first.std(0, correction=0) if standardize else h
    logits = torch.cat([head(h) for head in method.heads.heads], dim=1)
    expected = torch.nn.functional.cross_entropy(logits, torch.tensor([row.label for row in rows]))
    torch.testing.assert_close(method.loss(rows), expected)


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
@pytest.mark.parametrize("standardize", [False, True])
def test_cosine_heads_score_angles_and_export_the_same_choices(live, architecture, standardize):
    options = {"cosine": True, "standardize": standardize}
    heads = live(architecture, 2, method="seq_star", method_options=options).method.heads
    weight = torch.cat([head.weight for head in heads.heads])
    torch.manual_seed(0)
    h = torch.randn(200, weight.shape[1])
    expected = torch.cosine_similarity(((h - heads.centre) / heads.scale)[:, None], weight, dim=-1)
    torch.testing.assert_close(heads(h), expected)
    assert torch.equal(LinearHead.of_task_heads(heads, 6)(h).argmax(1), expected.argmax(1))


@pytest.mark.parametrize(("method", "options", "passes"), [("seq_star", {}, 2), ("klda_e", FEW, 1)])
def test_a_frozen_backbone_is_measured_once_and_transfers_nothing(
    small, monkeypatch, method, options, passes
):
    """SEQ* has two backbones: the pretrained one, and the warmed-up one."""
    calls, states = Counter(), Model.states

    def counting(self, rows, shift=None):
        calls.update(() if self.training else (row for row in rows if row.text))
        return states(self, rows, shift)

    monkeypatch.setattr(Model, "states", counting)
    run = finished(
        **small(method=method, method_options=options, probe=True, clustering=["kmeans"])
    )
    tests = {example.text for task in run.tasks for example in task.test}
    assert {count for row, count in calls.items() if row.text in tests} == {passes}
    assert max(calls.values()) == passes + 1  # the method reads its training rows itself
    assert run.transfer().loc["backbone (K-means ACC)", ["BWT", "FWT"]].tolist() == [0, 0]


def test_klda_pools_the_bare_text_and_scores_an_unseen_task_zero(live):
    experiment = live("bert", 1, method="klda", method_options=FEW, jlt=["per_task"])
    model, row = experiment.method.model, experiment.rows["test"][0][0]
    hidden = model.backbone(input_ids=torch.tensor([model.form.tokenizer(row.text)["input_ids"]]))
    torch.testing.assert_close(
        experiment.snapshot.of("test", 0).features[0], hidden.last_hidden_state[0].mean(0)
    )
    assert [score.value for score in experiment.classifier_scores()[0]][1:] == [0, 0]
    assert experiment.settings.jlt == () and experiment.method.notes["sigma"] > 0


def discriminant(features=40, seed=0):
    member = KernelDiscriminant(6, 4, features, seed)
    member.sigma.fill_(0.3)
    return member


def blobs(rows):
    torch.manual_seed(0)
    labels = torch.arange(rows) % 4
    return torch.randn(4, 6)[labels] + 0.5 * torch.randn(rows, 6), labels


@pytest.mark.parametrize("rows", [12, 28, 400], ids=["low rank", "singular", "full rank"])
def test_klda_scores_by_the_pseudo_inverse_in_any_class_order(rows):
    h, labels = blobs(rows)
    member = discriminant()
    for label in (2, 0, 3, 1):
        member.add(h[labels == label], labels[labels == label])
    phi = member.expanded(h).double()
    means = torch.stack([phi[labels == k].mean(0) for k in range(4)])
    inverse = torch.linalg.pinv((phi - means[labels]).T @ (phi - means[labels]), rtol=40 * 2**-23)
    gaps = phi[:, None] - means
    expected = -torch.einsum("nkd,de,nke->nk", gaps, inverse, gaps)
    torch.testing.assert_close(
        member(h).log_softmax(1), expected.log_softmax(1).float(), atol=0.02, rtol=0.01
    )


@pytest.mark.parametrize("smallest", [1e-2, 1e-4, 1e-6])
def test_klda_keeps_every_eigenvalue_of_an_invertible_scatter(smallest):
    member, spectrum = discriminant(), torch.linspace(smallest, 1, 40)
    member.scatter, member.means, member.counts = (
        spectrum.diag(),
        torch.ones(4, 40),
        torch.full((4,), 50),
    )
    torch.testing.assert_close(member._solve(), (1 / spectrum)[:, None].expand(-1, 4))


def test_repeated_rows_do_not_pass_for_an_invertible_scatter():
    h, labels = blobs(28)
    once, repeated = discriminant(), discriminant()
    once.add(h, labels)
    repeated.add(h.repeat(10, 1), labels.repeat(10))
    torch.testing.assert_close(10 * repeated(h), once(h), atol=0.05, rtol=0.01)


@pytest.mark.parametrize("copies", [1, 7])
def test_klda_takes_the_nearest_mean_when_no_class_has_any_spread(copies):
    (h, labels), member = blobs(40), discriminant()
    member.add(h[:4].repeat(copies, 1), labels[:4].repeat(copies))
    nearest = torch.cdist(member.expanded(h), member.expanded(h[:4])).argmin(dim=1)
    assert member(h).argmax(dim=1).equal(nearest) and len(nearest.unique()) == 4


def test_random_features_approach_the_kernel():
    h, _ = blobs(8)
    phi = discriminant(features=4000).expanded(h)
    torch.testing.assert_close(
        phi @ phi.T, (-0.3 * torch.cdist(h, h) ** 2).exp(), atol=0.06, rtol=0
    )


@pytest.mark.parametrize("count", [1, 3])
def test_the_ensemble_averages_its_members_softmax(count):
    h, labels = blobs(60)
    members = [discriminant(seed=seed) for seed in range(count)]
    for member in members:
        member.add(h, labels)
    expected = torch.stack([member(h).softmax(1) for member in members]).mean(0)
    torch.testing.assert_close(Ensemble(members)(h).exp(), expected)
