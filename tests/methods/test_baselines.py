"""The baselines from outside the paper, each against an independent formula."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from sklearn.linear_model import Ridge
from sklearn.neighbors import NearestCentroid
from tiny_models import assert_reloads, assert_resumes, finished, identical, weights
from torch.nn.functional import cross_entropy, log_softmax

from jlt_nb import UserError, load_stream
from jlt_nb.data.benchmarks import downloads
from jlt_nb.methods.ranpac import RIDGES
from jlt_nb.models.task_adapters import activate, adapters_of

OPTIONS = {name: {} for name in ("ewc", "lwf", "olora", "routed_lora", "ncm", "fecam")}
OPTIONS["ranpac"] = {"features": 48}


@pytest.mark.parametrize("name", OPTIONS)
@pytest.mark.parametrize(("architecture", "scenario"), [("bert", "cil"), ("gpt_neox", "til")])
def test_it_resumes_exactly_saves_a_predictor_and_reports_its_costs(
    small, tmp_path, capsys, name, architecture, scenario
):
    given = {"method": name, "method_options": OPTIONS[name], "scenario": scenario}
    run = assert_resumes(tmp_path, capsys, **small(architecture, clustering=["kmeans"], **given))
    assert run.features(3).values.shape == (24, 32)
    if scenario == "cil":
        assert_reloads(run, tmp_path / "saved")
        last = run.predictions().merge(run.stream.test_rows()).query("trained == 3")
        assert run.predictor().predict(last["text"]) == last["predicted"].tolist()
    costs, everything = run.kept().iloc[-1], run.record.model["parameters"]
    assert costs["rows kept"] == 0 < costs["bytes kept"]
    assert (costs["weights trained"] == 0) == (name in ("ncm", "ranpac", "fecam"))
    assert (costs["weights trained"] > everything / 2) == (name in ("ewc", "lwf"))
    assert (costs["bytes tuned"] > 4 * everything / 2) == (name in ("ewc", "lwf"))  # no adapters


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"method": "fecam", "scenario": "dil"}, "FeCAM needs each class"),
        ({"method": "routed_lora", "scenario": "dil"}, "Routed LoRA needs each class"),
        ({"method": "olora", "lora": {}}, "O-LoRA trains adapters of its own"),
    ],
)
def test_it_is_refused_by_name_where_it_makes_no_sense(small, changes, said):
    with pytest.raises(UserError, match=said):
        finished(**small(**changes))


def new_classes_loss(model, rows):
    """The cross-entropy over the two classes of the rows' task, or over a whole vocabulary."""
    if model.form.writes_labels:
        return model(rows).cross_entropy()
    first = 2 * rows[0].task
    logits = model.head(model.states(rows))[:, first : first + 2]
    return cross_entropy(logits, torch.tensor([row.label - first for row in rows]))


@pytest.mark.parametrize("method", ["ewc", "lwf", "olora"])
def test_with_no_stored_rows_a_task_leaves_the_old_heads_alone(live, method):
    experiment = live("bert", 1, method=method)
    old_head = experiment.method.model.head.heads[0]
    before = weights(old_head)
    experiment.learn(experiment.tasks[1])
    assert identical(before, weights(old_head))


def test_ewc_has_the_fisher_information_of_a_softmax_and_its_penalty(live):
    experiment = live("bert", 1, method="ewc", method_options={"weight": 3, "decay": 0.5})
    method = experiment.method
    rows = experiment.rows["train"]
    name = "backbone.encoder.layer.1.output.LayerNorm.bias"  # which is added to the feature
    bias = method.model.get_parameter(name)

    def fisher_of_bias(task):
        """∂ log p(y | x) / ∂b is (onehot(y) − p) W, over the task's own classes."""
        head = method.model.head.heads[task]
        shares = head(method.model.states(rows[task])).softmax(dim=1)
        gaps = torch.eye(2)[[row.label % 2 for row in rows[task]]] - shares
        return (gaps @ head.weight).square().mean(dim=0).detach()

    first = fisher_of_bias(0)
    torch.testing.assert_close(method.fisher[name], first)
    with torch.no_grad():
        bias += 2
    penalty = method.loss(rows[0]) - new_classes_loss(method.model, rows[0])
    torch.testing.assert_close(penalty, 3 / 2 * first.sum() * 2**2)
    torch.testing.assert_close(torch.autograd.grad(penalty, bias)[0], 3 * first * 2)
    experiment.learn(experiment.tasks[1])
    torch.testing.assert_close(method.fisher[name], first / 2 + fisher_of_bias(1))


def test_olora_has_its_authors_recipe_and_a_new_optimizer_for_each_task(live):
    experiment = live("bert", 2, method="olora")
    assert (experiment.settings.batch_size, experiment.settings.max_grad_norm) == (64, 1)
    moments = experiment.method.optimizers[0].state.values()
    assert {int(state["step"]) for state in moments} == {1}


@pytest.mark.parametrize("method", ["olora", "routed_lora"])
@pytest.mark.parametrize("architecture", ["gpt2", "deberta-v2", "llama"])
def test_task_adapters_go_where_lora_goes(live, architecture, method):
    def adapted(backbone, attribute):
        return [name for name, layer in backbone.named_modules() if hasattr(layer, attribute)]

    with_lora = live(architecture, lora={}).method.model.backbone
    with_adapters = live(architecture, 2, method=method).method.model.backbone
    assert adapted(with_adapters, "down") == adapted(with_lora, "lora_A") != []


@pytest.mark.parametrize(("scenario", "parts"), [("cil", [(0, 4)]), ("til", [(0, 2), (2, 4)])])
def test_lwf_distils_the_old_outputs_on_the_new_rows(live, scenario, parts):
    experiment = live("bert", 2, method="lwf", scenario=scenario, method_options={"weight": 3})
    method, rows, teacher = (
        experiment.method,
        experiment.rows["train"][2],
        experiment.method.teacher,
    )
    experiment.learn(experiment.tasks[2])
    method.teacher = teacher
    expected = new_classes_loss(method.model, rows)
    logits = [model.head(model.states(rows)) for model in (method.model, teacher)]
    for start, end in parts:
        ours, theirs = (log_softmax(own[:, start:end] / 2, dim=1) for own in logits)
        expected = expected + 3 * (theirs.exp() * (theirs - ours)).sum() / len(rows)
    torch.testing.assert_close(method.loss(rows), expected)


@pytest.mark.parametrize("architecture", ["roberta", "llama"])
def test_olora_trains_only_the_new_adapter_and_penalizes_its_overlap(live, architecture):
    experiment = live(architecture, 1, method="olora", method_options={"rank": 2})
    method, rows = experiment.method, experiment.rows["train"][1]
    before = weights(method.model)
    experiment.learn(experiment.tasks[1])
    changed = {k for k, own in weights(method.model).items() if not torch.equal(own, before[k])}
    assert {name[-4:] for name in changed if "head" not in name} == {"up.1", "wn.1"}
    layers = adapters_of(method.model.backbone)
    overlap = sum(abs(a @ b) for own in layers for a in own.down[0] for b in own.down[1])
    torch.testing.assert_close(
        method.loss(rows), new_classes_loss(method.model, rows) + overlap / 2
    )
    own, x = layers[0], torch.randn(3, 32)
    change = 32 / 2 * (own.up[0] @ own.down[0] + own.up[1] @ own.down[1])
    torch.testing.assert_close(own(x), own.base(x) + x @ change.T)
    assert len(layers) == 4


def test_routed_lora_goes_by_the_nearest_class_and_never_by_a_rows_task(live):
    experiment = live("bert", 2, method="routed_lora", method_options={"shrinkage": 0.1})
    model, rows = experiment.method.model, experiment.rows
    old = weights(model.head.heads[:2])
    experiment.learn(experiment.tasks[2])
    assert identical(old, weights(model.head.heads[:2]))
    train, test = ([row for task in rows[split] for row in task] for split in ("train", "test"))
    with torch.no_grad():
        x, z = (model.frozen_features(own).double().numpy() for own in (train, test))
    y = np.array([row.label for row in train])
    means = np.stack([x[y == k].mean(axis=0) for k in range(6)])
    spread = np.cov((x - means[y]).T, bias=True)
    inverse = np.linalg.inv(0.9 * spread + 0.1 * spread.trace() / 32 * np.eye(32))
    nearest = [np.einsum("kd,de,ke->k", h - means, inverse, h - means).argmin() for h in z]
    states = model.infer([row._replace(task=0) for row in test])
    assert states[:, -1].tolist() == [label // 2 for label in nearest]
    assert (model.choose(states, None) // 2).tolist() == states[:, -1].tolist()
    activate(model.backbone, [nearest[-1] // 2])
    alone = model.backbone(input_ids=torch.tensor([test[-1].ids])).last_hidden_state[0].mean(dim=0)
    torch.testing.assert_close(states[-1, :-1], alone, atol=1e-5, rtol=1e-4)


def frozen(live, name, **options):
    """A finished method, its training features and labels, and some test features."""
    experiment = live("bert", 3, method=name, method_options=options, train_per_class=10)
    train, test = (experiment.snapshot.features(split) for split in ("train", "test"))
    scores = experiment.method.model.head(torch.from_numpy(test.values)).numpy()
    return (
        experiment.method,
        train.values.astype(float),
        train.labels,
        test.values.astype(float),
        scores,
    )


def test_ncm_is_scikit_learns_nearest_centroid(live):
    _, x, y, z, scores = frozen(live, "ncm")
    assert scores.argmax(axis=1).tolist() == NearestCentroid().fit(x, y).predict(z).tolist()


def test_ranpac_task_by_task_is_one_ridge_regression_with_the_best_held_out_ridge(live):
    method, x, y, z, scores = frozen(live, "ranpac", features=48, ridge=10)
    projection = method.model.head.projection.numpy()
    expanded, targets = np.maximum(x @ projection, 0), np.eye(6)[y]
    ridge = Ridge(10, fit_intercept=False).fit(expanded, targets)
    assert scores == pytest.approx(ridge.predict(np.maximum(z @ projection, 0)), abs=2e-3)
    held_out = np.arange(60) % 5 == 4
    method.held_out = lambda labels, parts: torch.tensor(held_out)

    def error(alpha):
        ridge = Ridge(alpha, fit_intercept=False, solver="svd").fit(
            expanded[~held_out], targets[~held_out]
        )
        return np.square(ridge.predict(expanded[held_out]) - targets[held_out]).sum()

    errors = method._held_out_errors(torch.tensor(expanded), torch.tensor(targets), torch.tensor(y))
    assert errors[6:].tolist() == pytest.approx([error(alpha) for alpha in RIDGES[6:]], rel=1e-3)


@pytest.mark.parametrize("rows_in_last_task", [1, 2])
def test_a_tiny_last_task_does_not_decide_ranpacs_ridge(small, rows_in_last_task):
    tasks = load_stream(tasks=3, classes_per_task=1).tasks
    rows = []
    for label in range(6):
        count = rows_in_last_task if label >= 4 else 20
        word = tasks[label % 3].train[label].text.split()[-1]
        texts = [" ".join([word] * (3 + number)) for number in range(count + 4)]
        rows += [
            (text, f"c{label}", "train" if n < count else "test") for n, text in enumerate(texts)
        ]
    table = pd.DataFrame(rows, columns=["text", "label", "split"])
    settings = small("bert", dataset=table, method="ranpac", train_per_class=None)
    run = finished(**settings, method_options={"features": 200})
    ridges = [report["ridge"] for report in run.record.method]
    assert ridges[2] <= 100 * ridges[1]
    assert run.transfer().loc["classifier", "A_T"] > 80


def test_fecam_is_the_mahalanobis_distance_under_each_classs_shrunk_correlation(live):
    _, x, y, z, scores = frozen(live, "fecam", shrinkage=2)
    x, z = (own / np.linalg.norm(own, axis=1, keepdims=True) for own in (x, z))
    for label in range(6):
        spread = np.cov(x[y == label].T)
        spread += 2 * spread.trace() / 32 * np.eye(32)
        scale, offsets = np.diag(spread.diagonal() ** -0.5), z - x[y == label].mean(axis=0)
        distances = np.diag(offsets @ np.linalg.inv(scale @ spread @ scale) @ offsets.T)
        assert scores[:, label] == pytest.approx(-distances, rel=1e-3)


@pytest.mark.parametrize(
    ("architecture", "sizes"),
    [
        (
            "bart",
            {
                "decoder_layers": 1,
                "decoder_attention_heads": 2,
                "encoder_ffn_dim": 16,
                "decoder_ffn_dim": 16,
            },
        ),
        ("t5", {"d_ff": 16, "d_kv": 8, "decoder_start_token_id": 1, "pad_token_id": 1}),
    ],
)
@pytest.mark.parametrize("method", ["base", "ncm"])
def test_bart_gives_its_decoders_states_and_t5_its_encoders(
    small, tiny, tmp_path, capsys, architecture, sizes, method
):
    run = assert_resumes(
        tmp_path, capsys, **small(backbone=tiny(architecture, **sizes), method=method)
    )
    assert_reloads(run, tmp_path / "saved")
    model, rows = run._execution.experiment.method.model, run._execution.experiment.rows["test"][0]
    network = model.backbone  # BART shifts its own input
    if architecture == "t5" and method == "ncm":
        network = transformers.T5ForConditionalGeneration.from_pretrained(
            run.settings.backbone
        ).encoder
    states = network(input_ids=torch.tensor([rows[0].ids])).last_hidden_state[0]
    expected = states.mean(dim=0) if method == "ncm" else states[0]
    torch.testing.assert_close(model.infer(rows)[0], expected, atol=1e-4, rtol=1e-4)


def test_an_encoder_only_t5_runs(small, tiny, tmp_path):
    source = tiny("t5", d_ff=16, d_kv=8, decoder_start_token_id=1, pad_token_id=1)
    transformers.T5EncoderModel.from_pretrained(source).save_pretrained(tmp_path)
    transformers.AutoTokenizer.from_pretrained(source).save_pretrained(tmp_path)
    runs = [finished(**small(backbone=folder, method="ncm")) for folder in (source, tmp_path)]
    assert runs[0].scores.equals(runs[1].scores)


def test_hwu64_is_read_from_its_published_layout_in_tasks_of_eight(data_root):
    for split, count in (("train", 3), ("valid", 2), ("test", 1)):
        rows = [(f"{split} {k} {n}", f"a_{k}") for k in range(16) for n in range(count)]
        (folder := data_root / "hwu64" / split).mkdir(parents=True)
        for name, column in zip(("seq.in", "label"), zip(*rows, strict=True), strict=True):
            (folder / name).write_text("\n".join(column) + "\n")
            assert f"hwu64/{split}/{name}" in downloads.PINNED
    stream = load_stream("hwu64", score_on="validation")
    assert [(len(own.train), len(own.test)) for own in stream.tasks] == [(24, 16)] * 2
    assert stream.label_texts[1] == "a 1" and stream.tasks[1].test[0].text == "valid 8 0"


@pytest.mark.parametrize("ridge", [None, 1e-8])
def test_ranpac_fits_fewer_rows_than_features_whatever_the_ridge(live, ridge):
    options = {"features": 1000, "ridge": ridge}
    own = live("bert", 3, method="ranpac", method_options=options)
    model, rows = own.method.model, [row for task in own.rows["train"] for row in task]
    encoded = model.encode(rows)
    expanded = model.head.expanded(encoded.features).double()
    y = torch.nn.functional.one_hot(encoded.labels).double()
    kernel = expanded @ expanded.T + own.method.notes["ridge"] * torch.eye(len(rows))
    dual = expanded.T @ torch.linalg.solve(kernel, y)
    assert (model.head.weight - dual).norm() < 0.2 * dual.norm()
