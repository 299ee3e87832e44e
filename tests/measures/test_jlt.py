import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from tiny_models import finished, identical, weights

from jlt_nb import Method, Predictor, Run, UserError
from jlt_nb.config.catalogue import JLT_PROTOCOLS
from jlt_nb.measures.classifier import accuracy
from jlt_nb.measures.jlt import heads as jlt
from jlt_nb.measures.jlt import regressed
from jlt_nb.measures.jlt.statistics import Constants, carried, statistics_of, typical_rows
from jlt_nb.measures.jlt.tuned import tuned_head

ALL = list(JLT_PROTOCOLS)


def test_tuning_a_tied_head_leaves_the_whole_model_bit_identical(live):
    experiment = live("llama", 2, jlt=[name for name in ALL if name != "per_task_untrained"])
    model = experiment.method.model
    assert model.head.weight is model.embeddings.weight
    before = weights(model)
    assert experiment.jlt_scores()
    assert not torch.equal(
        experiment.jlt.head("per_task", experiment.snapshot, 0).weight, model.head.weight
    )
    assert identical(before, weights(model))


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_with_no_epochs_jlt_is_the_untuned_head(live, architecture):
    snapshot = live(architecture, 1, epochs=5).snapshot
    head = tuned_head(snapshot.model, snapshot.of("train", 0), 4, seed=0, epochs=0)
    assert accuracy(snapshot, 0, head) == accuracy(snapshot, 0)


def test_tuning_is_adamw_on_the_first_token(live):
    snapshot = live().snapshot
    train, plain = snapshot.of("train", 0), snapshot.model.frozen_copy().head.requires_grad_(True)
    first = torch.tensor([row.targets[0] for row in snapshot.rows["train"][0]])
    optimizer = torch.optim.AdamW(plain.parameters(), lr=5e-4)
    for _ in range(3):
        torch.nn.functional.cross_entropy(plain(train.features), first).backward()
        optimizer.step()
        optimizer.zero_grad()
    torch.testing.assert_close(tuned_head(snapshot.model, train, 10, seed=0).weight, plain.weight)


@pytest.mark.parametrize(
    ("architecture", "method", "anchors"),
    [("bert", "base", 1), ("gpt_neox", "er", 1), ("gpt_neox", "base", 0)],
)
def test_a_fair_protocol_never_reads_an_old_row_again(small, architecture, method, anchors):
    settings = small(
        architecture, method=method, jlt=ALL, anchors=anchors, test_per_class=10, epochs=3
    )
    clean, spoilt = finished(**settings), Run(**settings)
    for task in spoilt.tasks:
        spoilt.learn(task)
        spoilt.measure(task)
        rows = spoilt._execution.experiment.rows["train"][task.index]
        rows[:] = [
            row._replace(ids=(9 + i,) * len(row.ids), text="garbage") for i, row in enumerate(rows)
        ]
    fair = ~clean.scores["variant"].isin(["per_task", "per_task_label", "seen"])
    assert clean.scores[fair].equals(spoilt.scores[fair])
    seen = clean.scores["variant"] == "seen"
    assert not clean.scores[seen].equals(spoilt.scores[seen])
    assert len(spoilt._execution.experiment.jlt.state.anchors) == 6 * anchors


@pytest.mark.parametrize("protocol", [name for name in ALL if name != "per_task_untrained"])
def test_one_head_scores_every_task_unless_the_protocol_is_told_the_task(
    live, monkeypatch, protocol
):
    heads = []
    monkeypatch.setattr(jlt, "accuracy", lambda snapshot, task, head: heads.append(head) or {})
    live("bert", 3, jlt=[protocol]).jlt_scores()
    assert len(heads) == 3
    assert len(set(heads)) == (3 if protocol.startswith("per_task") else 1)


def test_the_lean_matrix_has_the_full_ones_transfer(small):
    lean, full = (
        finished(**small("bert", jlt=["per_task"], jlt_full_matrix=on)) for on in (False, True)
    )
    assert len(lean.scores.merge(full.scores)) == len(lean.scores) == len(full.scores) - 1
    assert lean.transfer()[["A_T", "BWT", "FWT"]].equals(full.transfer()[["A_T", "BWT", "FWT"]])


def test_replay_uses_the_methods_own_buffer(small):
    experiment = finished(**small(method="er", jlt=["replay"]))._execution.experiment
    assert experiment.jlt.state.buffer == experiment.method.buffer


def keeping(choose):
    """A method whose buffer, after each task, is `choose` of all the rows so far."""

    class Keeper(Method):
        def setup(self):
            self.met, self.buffer = [], []

        def end_task(self, task, rows):
            self.met += rows
            self.buffer = choose(self.met)

    return Keeper


def first_of_each(rows, count):
    labels = sorted({row.label for row in rows})
    return [row for label in labels for row in [r for r in rows if r.label == label][:count]]


@pytest.mark.parametrize(
    ("choose", "rows", "saw"),
    [
        (lambda met: first_of_each(met, 3), 18, "3 stored rows a class"),
        # Ten rows of the last two classes, and the head's own one for each of the other four.
        (lambda met: met[-10:], 14, "up to 14 stored rows"),
        (lambda met: met[:1], 6, "one stored row a class"),
        (lambda met: [], 6, "one stored row a class"),  # whatever else the method keeps
    ],
)
def test_the_replay_head_gets_the_whole_buffer_and_says_so(small, monkeypatch, choose, rows, saw):
    fitted, fit = [], regressed._regressed
    monkeypatch.setattr(regressed, "_regressed", lambda m, t: fitted.append(t) or fit(m, t))
    run = finished(**small("bert", method=keeping(choose), jlt=["replay", "anchored"]))
    assert len(fitted[-1].labels) == rows and set(fitted[-1].labels.tolist()) == set(range(6))
    assert len(run._execution.experiment.jlt.state.anchors) == 6
    for table in (run.transfer(), run.measure(run.tasks[-1]).table):
        assert f"replay head (saw {saw}; whole label)" in table.index


def test_the_all_data_head_is_fitted_on_every_label_token(live):
    experiment = live(learnt=2, jlt=["seen"])
    snapshot = experiment.snapshot
    head, train = experiment.jlt.head("seen", snapshot, 0), snapshot.whole_labels(0)
    assert (snapshot.model.choose(train.states, 0, head) == train.targets).float().mean() > 0.9


@pytest.mark.parametrize("method", ["base", "lamol_t", "pcll"])
def test_a_training_rows_feature_is_computed_without_its_label(live, method):
    snapshot = live(method=method).snapshot
    short, whole = snapshot.of("train", 0), snapshot.whole_labels(0)
    assert len(short.states) == len(short.labels) < len(whole.states)
    torch.testing.assert_close(short.features, whole.features, atol=1e-4, rtol=1e-4)
    assert torch.equal(short.targets, whole.targets[whole.first])


def test_the_frozen_baseline_does_not_depend_on_training(small):
    runs = [finished(**small("bert", jlt=["anchored"], lr=lr)).scores for lr in (1e-12, 1e-2)]
    still, moved = (
        {v: rows["value"].tolist() for v, rows in scores.groupby("variant")} for scores in runs
    )
    assert still["frozen"] == moved["frozen"] == still["anchored"] != moved["anchored"]


def test_shared_first_tokens_are_counted(small):
    order = ["set_alarm", "set_timer", "lost_card"]
    model = finished(**small(class_order=order, tasks=1, classes_per_task=3)).record.model
    assert (model["first_tokens"], model["labels_sharing_a_first_token"]) == (2, 2)


def gaussians(rows=200):
    torch.manual_seed(0)
    labels = torch.arange(rows) % 4
    return (torch.randn(4, 5)[labels] + torch.randn(rows, 5) @ torch.randn(5, 5)).double(), labels


def test_the_anchored_head_is_a_linear_discriminant():
    h, labels = gaussians()
    statistics = statistics_of(h[labels < 2], labels[labels < 2]).plus(
        statistics_of(h[labels > 1], labels[labels > 1])
    )
    ours = statistics.head(statistics.cholesky_factor(0))(h.float()).softmax(1)
    np.testing.assert_allclose(
        ours, LinearDiscriminantAnalysis(solver="lsqr").fit(h, labels).predict_proba(h), atol=1e-4
    )


@pytest.mark.parametrize("anchors", [0, 2])
def test_an_affine_drift_is_followed_exactly(anchors):
    h, labels = gaussians()
    moved, old = h @ torch.randn(5, 5).double() + 7, labels < 2
    marks = (~old).nonzero().flatten().tolist() + [0, 1][:anchors]
    followed = carried(
        statistics_of(h[old], labels[old]), h[marks], moved[marks], anchors, Constants(ridge=1e-12)
    )
    torch.testing.assert_close(
        followed, statistics_of(moved[old], labels[old]), atol=1e-5, rtol=1e-5
    )


def test_a_drift_seen_in_fewer_rows_than_dimensions_is_carried_by_the_ridge_map():
    torch.manual_seed(0)
    h, before, after = (torch.randn(rows, 12).double() for rows in (40, 7, 7))
    old = statistics_of(h, torch.arange(40) % 2)
    followed = carried(old, before, after, 0, Constants(ridge=0.5, rescale=False, noise=0))
    x, y = before - before.mean(0), after - after.mean(0)
    eye = torch.eye(12).double()
    ridge = 0.5 * (x.T @ x).trace() / 12 * eye
    linear = torch.linalg.solve(x.T @ x + ridge, x.T @ y + ridge)
    torch.testing.assert_close(followed.scatter, linear.T @ old.scatter @ linear)
    means = (old.means - before.mean(0)) @ linear + after.mean(0)
    torch.testing.assert_close(followed.means, means)


def test_the_anchor_is_the_row_nearest_its_mean():
    h, labels = torch.tensor([[0.0], [4], [5], [20], [21], [23]]), torch.tensor([0, 0, 0, 1, 1, 1])
    assert typical_rows(statistics_of(h, labels), h, labels) == [1, 4]


@pytest.mark.parametrize(
    ("architecture", "changes", "protocol"),
    [
        ("gpt_neox", {}, "anchored"),
        ("llama", {"method": "lamol_t"}, "seen"),
        ("gpt_neox", {}, "per_task"),
        ("gpt_neox", {"scenario": "til"}, None),
        ("bert", {"scenario": "til"}, "replay"),
        ("roberta", {}, None),
        ("qwen2", {"method": "seq_star"}, "current"),
    ],
)
def test_a_predictor_earns_its_score_before_and_after_saving(
    small, tmp_path, architecture, changes, protocol
):
    run = finished(**small(architecture, jlt=[protocol] if protocol else [], epochs=5, **changes))
    task = run.tasks[2]
    texts, gold = (
        [row.text for row in task.test],
        [run.stream.classes[row.label] for row in task.test],
    )
    predictor = run.predictor(protocol, task)
    predictor.save(tmp_path / "saved")
    labels = predictor.predict(texts, task=2)
    assert Predictor.load(tmp_path / "saved").predict(texts, task=2) == labels
    cell = run.scores.query(
        f"variant == '{protocol or ''}' and score == 'acc' and trained == tested == 3"
    )
    assert 100 * np.mean(np.array(labels) == gold) == cell["value"].item() > 0
    with pytest.raises(UserError, match="in use"):
        predictor.save(tmp_path / "saved")


def test_a_finished_run_predicts_again_only_if_its_model_was_kept(small, tmp_path):
    settings = small("bert", jlt=["anchored"]) | {"results": tmp_path}
    expected = finished(**settings).predictor("anchored").predict(["wake me", "where is it"])
    with pytest.raises(UserError, match="keep_model"):
        finished(**settings).predictor("anchored")
    finished(**settings, keep_model=True)
    assert (
        finished(**settings).predictor("anchored").predict(["wake me", "where is it"]) == expected
    )
