"""Predictions, layers and drift."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from places import ROOT
from tiny_models import assert_resumes, finished, trained

from jlt_nb import Method, Run, UserError, load_layers, load_predictions, load_results
from jlt_nb.measures.drift import linear_cka
from jlt_nb.measures.layers import InnerLayers
from jlt_nb.models.model import Model
from jlt_nb.results import predictions_file
from jlt_nb.results.merge import merge_into

LEARNS = {"epochs": 12, "lr": 1e-2}  # so that a decoder's wrong answers are other labels
EVERYTHING = {"probe": True, "clustering": ["kmeans"], "layers": "all", "measures": ["drift"]}


class Doubled(Model):
    def states(self, rows, shift=None):
        return 2 * super().states(rows, shift)


class Own(Method):
    model_class = Doubled


def accuracies(table):
    return (100 * table.groupby(["trained", "tested"])["correct"].mean()).to_dict()


@pytest.mark.parametrize("scenario", ["cil", "til"])
@pytest.mark.parametrize("method", ["base", Own])
@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_predictions_are_the_predictors_and_add_up(small, architecture, method, scenario):
    run = finished(**small(architecture, method=method, scenario=scenario, **LEARNS))
    table = run.predictions().merge(run.stream.test_rows())
    stored = run.scores.query("score == 'acc'").set_index(["trained", "tested"])["value"]
    assert accuracies(table) == pytest.approx(stored.to_dict(), abs=1e-12)
    predictor, last = run.predictor(), table.query("trained == 3")
    for tested, own in last.groupby("tested"):
        said = pd.Series(predictor.predict(own["text"], tested - 1), own.index)
        assert said.where(said.isin(run.stream.classes), "").equals(own["predicted"].fillna(""))
    assert scenario == "til" or (last["predicted"].notna() & ~last["correct"]).any()


def test_a_wrong_answer_is_followed_through_labels_that_start_alike(small):
    names = ["card fee", "card fee now", "card lost", "card lost now", "card", "card now"]
    rows = [(f"{name} {'a ' * i}", name) for name in names for i in range(10)]
    settings = small(dataset=pd.DataFrame(rows, columns=["text", "label"]), **LEARNS)
    run = finished(**settings | {"train_per_class": None, "test_per_class": None})
    last = run.predictions().merge(run.stream.test_rows()).query("trained == 3")
    said = [name if name in names else "" for name in run.predictor().predict(last["text"])]
    assert said == last["predicted"].fillna("").tolist()
    assert len(set(last.query("not correct")["predicted"].dropna())) > 0


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_predictions_add_up_where_tasks_share_labels(small, tiny, architecture):
    rows = [(f"{y} {t} {i}", y, t) for t in "ab" for y in ("yes", "no") for i in range(10)]
    data = pd.DataFrame(rows, columns=["text", "label", "domain"])
    run = finished(backbone=tiny(architecture), dataset=data, task_column="domain", scenario="dil",
                   probe=False, clustering=[], jlt=[], epochs=3, lr=1e-2)  # fmt: skip
    stored = run.scores.query("score == 'acc'").set_index(["trained", "tested"])["value"]
    assert accuracies(run.predictions()) == pytest.approx(stored.to_dict(), abs=1e-12)


def test_the_predictions_of_a_stream_as_large_as_clinc150_take_under_a_megabyte():
    columns = predictions_file.row_columns([[149] * 300] * 15)
    columns |= {str(trained): np.full(4500, 149) for trained in range(16)}
    assert len(predictions_file.encoded(columns)) < 10**6 / 2


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_all_three_change_no_score_and_survive_a_resume_and_a_merge(
    small, tmp_path, capsys, architecture
):
    settings = small(architecture, method="er", **EVERYTHING)
    again = assert_resumes(tmp_path, capsys, **settings)
    plain = finished(**settings | {"layers": [], "measures": []}, results=tmp_path / "plain")
    assert again.scores.query("variant != 'drift'").reset_index(drop=True).equals(plain.scores)
    assert again.losses().equals(plain.losses())
    assert merge_into(tmp_path / "plain", [tmp_path / "copy"]) == 0
    for load in (load_results, load_layers, load_predictions):
        assert load(tmp_path / "plain").equals(load(tmp_path / "whole"))
    assert load_predictions(again.folder).drop(columns="run").equals(again.predictions())
    assert "text" not in (again.folder / "predictions.csv").read_text()

    layers, columns = again.layers(), list(plain.scores.columns)
    assert set(layers["layer"]) == {1, 2}
    last = layers.query("layer == 2")[columns].sort_values(columns, ignore_index=True)
    assert last.equals(plain.scores.query("level != 'classifier'").reset_index(drop=True))
    capsys.readouterr()
    assert (
        finished(**settings | {"layers": [1]}, results=tmp_path / "whole").layers().equals(layers)
    )
    assert "Training again" not in capsys.readouterr().out


def test_a_run_of_an_earlier_release_says_that_it_has_no_predictions():
    with pytest.raises(UserError, match="has no predictions: an earlier release"):
        load_predictions(ROOT / "tests/format_2/results")


def test_edited_predictions_are_refused_and_the_scores_stay(small, tmp_path):
    run = finished(**small("bert"), results=tmp_path)
    file = run.folder / "predictions.csv"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))  # as git may check it out
    assert len(load_predictions(tmp_path)) == 4 * 24
    file.write_text("".join(file.read_text().splitlines(True)[:-1]))
    with pytest.raises(UserError, match="missing or damaged"):
        load_predictions(tmp_path)
    assert len(load_results(tmp_path)) == 12


@pytest.mark.parametrize("method", ["base", "klda"])
@pytest.mark.parametrize("architecture", ["bert", "gpt_neox", "llama", "mamba"])
def test_a_layer_is_that_blocks_output_for_the_text_alone(live, tiny, architecture, method):
    options = {"features": 8} if method == "klda" else {}
    backbone = tiny(architecture, num_hidden_layers=3)
    experiment = live(backbone=backbone, method=method, method_options=options)
    model = experiment.method.model
    row = experiment.rows["test"][0][3].first_target()
    layers = InnerLayers(experiment.snapshot, [1, 2], 3)
    features = [layers.features(layer, "test").values[3] for layer in (1, 2)]
    assert not any(module._forward_hooks for module in model.modules())
    blocks = model.backbone.encoder.layer if architecture == "bert" else model.backbone.layers
    outputs = []
    for block in blocks[:2]:
        block.register_forward_hook(lambda _, __, output: outputs.append(output[0].detach()))
    model.backbone(input_ids=torch.tensor([row.ids]))
    for feature, output in zip(features, outputs, strict=True):
        expected = output.mean(dim=0) if method == "klda" else output[row.start]
        torch.testing.assert_close(torch.from_numpy(feature), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"layers": [3]}, "has layers 1 to 2"),
        ({"layers": [0]}, "layers"),
        ({"layers": "all", "probe": False}, "both are off"),
        ({"layers": "all", "method": Own}, "Doubled replaces"),
    ],
)
def test_layers_that_cannot_be_had_are_refused_before_training(small, monkeypatch, changes, said):
    monkeypatch.setattr(Method, "learn", None)
    with pytest.raises(UserError, match=said):
        finished(**small("bert", probe=True) | changes)


def hsic_by_definition(x, y):
    """Equation 5 of Song et al. (2012), on Gram matrices whose diagonals are 0."""
    n = len(x)
    k, m = (z @ z.T - np.diag(np.square(z).sum(axis=1)) for z in (x, y))
    return np.trace(k @ m) + k.sum() * m.sum() / (n - 1) / (n - 2) - 2 / (n - 2) * (k @ m).sum()


def test_cka_is_the_debiased_one():
    x, noise = np.random.default_rng(0).normal(size=(2, 12, 5))
    y = x + noise + 3
    scale = np.sqrt(hsic_by_definition(x, x) * hsic_by_definition(y, y))
    assert linear_cka(x, y) == pytest.approx(hsic_by_definition(x, y) / scale)
    assert np.isnan(linear_cka(x, np.ones((12, 2))))


@pytest.mark.parametrize("rows", [20, 200])
def test_unrelated_features_have_a_drift_of_about_1_however_few_the_rows(rows):
    pairs = np.random.default_rng(0).normal(size=(20, 2, rows, 384))
    assert np.mean([1 - linear_cka(x, y) for x, y in pairs]) > 0.95


def test_a_task_with_too_few_rows_has_no_drift(small):
    run = finished(**small("bert", measures=["drift"], test_per_class=4))
    assert "drift" not in set(run.scores["variant"])


@given(st.integers(0, 10**6))
def test_cka_ignores_rotation_shift_and_scale_and_is_symmetric(seed):
    rng = np.random.default_rng(seed)
    x, y, rotation = rng.normal(size=(11, 4)), rng.normal(size=(11, 3)), rng.normal(size=(4, 4))
    moved = 7 * x @ np.linalg.qr(rotation).Q + rng.normal(size=4)
    assert linear_cka(moved, y) == pytest.approx(linear_cka(y, x))
    assert linear_cka(moved, x) == pytest.approx(1) and 0 <= linear_cka(x, y) < 1


def test_drift_compares_with_the_features_just_after_a_task_however_it_is_added(small, tmp_path):
    settings = small("bert", clustering=["kmeans"], test_per_class=5)
    stopped = Run(**settings, results=tmp_path / "later")
    for number, _ in enumerate(stopped.steps(), 1):
        if number == 2:
            shutil.copytree(tmp_path / "later", tmp_path / "resumed")
    found = [
        finished(**settings, measures=["drift"], results=tmp_path / name)
        for name in ("at once", "later", "resumed")
    ]
    assert found[0].scores.equals(found[1].scores) and found[0].scores.equals(found[2].scores)
    drift = found[0].scores.query("variant == 'drift'").set_index(["trained", "tested"])["value"]
    assert list(drift.index) == [(1, 1), (2, 1), (2, 2), (3, 1), (3, 2), (3, 3)]
    then, now = (found[0].features(t) for t in (2, 3))
    by_hand = 1 - linear_cka(then.values[then.tasks == 1], now.values[now.tasks == 1])
    assert drift[3, 2] == by_hand > 0 == drift[2, 2]


@pytest.mark.parametrize("method", ["seq_star", "klda"])
def test_a_frozen_backbone_does_not_drift(small, method):
    options = {"features": 8} if method == "klda" else {}
    run = finished(
        **small(method=method, method_options=options, measures=["drift"], test_per_class=5)
    )
    assert run.scores.query("variant == 'drift'")["value"].tolist() == [0] * 6
    assert not any(weight.requires_grad for weight in trained(run).backbone.parameters())
