"""Class heads on a decoder, and the JLT heads that explain the paper's Table 2."""

import pytest
import torch
from tiny_models import assert_reloads, assert_resumes, finished, identical, weights

from jlt_nb import Run, UserError
from jlt_nb.measures.classifier import accuracy
from jlt_nb.measures.jlt.tuned import tuned_head

NEW = ["per_task", "per_task_label", "per_task_untrained", "post_hoc"]


@pytest.mark.parametrize("classifier", ["linear", "cosine"])
@pytest.mark.parametrize("architecture", ["gpt_neox", "llama"])
def test_a_decoder_trains_by_cross_entropy_over_classes_and_leaves_its_lm_head(
    live, architecture, classifier
):
    experiment = live(architecture, classifier=classifier)
    method, rows = experiment.method, experiment.rows["train"][0]
    before = weights(method.language_model.head), weights(method.model.backbone)
    experiment.learn(experiment.tasks[0])
    assert identical(before[0], weights(method.language_model.head))
    assert not identical(before[1], weights(method.model.backbone))
    features = experiment.jlt_snapshot.of("train", 0).features
    head = method.model.head.heads[0]
    cosines = torch.cosine_similarity(features[:, None], head.weight[None], dim=-1)
    logits = cosines if classifier == "cosine" else head(features)
    by_hand = torch.nn.functional.cross_entropy(logits, torch.tensor([r.label for r in rows]))
    torch.testing.assert_close(method.loss(rows), by_hand)


@pytest.mark.parametrize(
    "changes",
    [
        {"classifier": "lm"},
        {"classifier": "linear", "jlt_in_training": True},
        {"classifier": "cosine", "method": "clser", "method_options": {"evaluate": "slow"}},
        {"classifier": "linear", "method": "derpp", "lora": {}, "scenario": "til"},
    ],
)
def test_it_resumes_with_every_head_and_each_saves(small, tmp_path, capsys, changes):
    run = assert_resumes(tmp_path, capsys, **small(jlt=[*NEW, "replay"], **changes))
    scored = run.scores.groupby("variant")["score"].agg(set)
    assert all(scored[name] == {"acc", "first_token"} for name in NEW)
    assert (scored[""] == {"acc"}) == (changes["classifier"] != "lm")
    if "scenario" not in changes:
        assert_reloads(run, tmp_path / "own")
        assert run.predictor("post_hoc")._model.form.writes_labels
    with pytest.raises(UserError, match="is a control"):
        run.predictor("per_task_untrained")


def test_the_second_optimizer_trains_the_kept_lm_head_and_nothing_else(live):
    plain, both = (live(classifier="linear", jlt_in_training=b, learnt=1) for b in (False, True))
    assert identical(weights(plain.method.model), weights(both.method.model))
    assert not identical(*(weights(own.method.language_model.head) for own in (plain, both)))


@pytest.mark.parametrize(
    "changes", [{"architecture": "bert"}, *({"method": m} for m in ("lamol_t", "seq_star", "klda"))]
)
def test_class_heads_are_refused_where_they_would_do_nothing(small, changes):
    with pytest.raises(UserError, match="`classifier`"):
        finished(**small(classifier="linear", **changes))


@pytest.mark.parametrize("architecture", ["gpt_neox", "bert"])
def test_the_control_is_per_task_on_a_backbone_that_has_learnt_nothing(small, architecture):
    heads = {"jlt": ["per_task", "per_task_untrained"], "train_per_class": 12}
    still = finished(**small(architecture, lr=1e-30, head_lr=1e-30, **heads)).scores
    moved = finished(**small(architecture, **heads)).scores
    control = "variant == 'per_task_untrained'"
    assert still.query(control).equals(moved.query(control))
    cells = still.query("level == 'jlt' and tested >= trained")
    table = cells.pivot(index=["score", "trained", "tested"], columns="variant", values="value")
    assert table["per_task"].tolist() == table["per_task_untrained"].tolist()


def test_tuning_on_whole_labels_teaches_the_head_to_finish_them(live):
    snapshot = live(learnt=1, epochs=10).snapshot
    first, whole = (
        accuracy(snapshot, 1, tuned_head(snapshot.model, train, 4, 0, epochs=300))["acc"]
        for train in (snapshot.of("train", 1), snapshot.whole_labels(1))
    )
    assert whole > first == 0


def test_the_post_hoc_head_reads_one_old_row_a_class(small):
    run = Run(**small(jlt=["post_hoc"]))
    for _ in run.steps():
        rows = run._execution.experiment.rows["train"]
        rows[run.learnt - 1] = rows[run.learnt - 1][:1] * 10  # the old data is gone
    assert [row.label for row in run._execution.experiment.jlt.state.post_hoc] == list(range(6))
    assert run.scores.equals(finished(**small(jlt=["post_hoc"])).scores)
