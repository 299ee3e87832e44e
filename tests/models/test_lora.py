"""The `lora` setting, and saving a backbone that a method has added to."""

import peft
import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny_models import (
    STEPLESS,
    TRAINING_METHODS,
    assert_reloads,
    assert_resumes,
    finished,
    identical,
    trained,
)
from torch import nn

from jlt_nb import Method, Predictor, Run, UserError
from jlt_nb.config.catalogue import METHODS
from jlt_nb.speed.cpu import linear

LORA = {"lora": {"r": 2}, "lr": 1e-2, "train_per_class": 2, "test_per_class": 2, "max_length": 48}
TRAINING = [
    name for name in TRAINING_METHODS if name not in STEPLESS and not METHODS[name].traits.adapts
]
CASES = [("llama", name) for name in TRAINING] + [("bert", "clser"), ("bert", "seq_star")]


def pretrained_part(model):
    return {name: w for name, w in model.backbone.named_buffers() if isinstance(w, nn.Parameter)}


def adapters_of(model):
    return [w for name, w in model.named_parameters() if "lora_B" in name]


@pytest.mark.parametrize(("architecture", "method"), CASES)
def test_every_method_trains_adapters_and_resumes(small, tmp_path, capsys, architecture, method):
    settings = small(architecture, method=method, **LORA)
    if METHODS[method].traits.generative:
        settings |= {"method_options": {"sample_ratio": 0.25}, "tasks": 2}
    if not METHODS[method].traits.has_head:
        settings |= {"method_options": {"features": 16}}
    if method == "anchored_replay":
        settings |= {"method_options": {"features": 16, "trained_share": 1}}
    run = assert_resumes(tmp_path, capsys, **settings)
    assert adapters_of(trained(run)) and all(w.any() for w in adapters_of(trained(run)))
    if method in ("clser", "lamol_t", "seq_star", "anchored_replay"):
        assert_reloads(run, tmp_path / "saved")


@pytest.mark.parametrize(
    ("architecture", "targets"),
    [
        ("gpt2", ["c_attn"]),
        ("gemma3", ["q_proj", "v_proj"]),
        ("mixtral", ["q_proj", "v_proj"]),
        ("modernbert", ["Wi", "Wo", "Wqkv"]),  # peft has no default, so all
    ],
)
def test_other_architectures_take_the_usual_targets(small, tmp_path, architecture, targets):
    run = finished(**small(architecture, tasks=2, **LORA))
    assert run.record.model["lora_targets"] == targets
    assert_reloads(run, tmp_path)


def test_an_adapted_layer_adds_alpha_over_r_times_b_a(live):
    lora = {"r": 2, "alpha": 6, "targets": ["dense"]}
    layer = live(learnt=1, lora=lora).method.model.backbone.layers[0].attention.dense
    plain, x = live().method.model.backbone.layers[0].attention.dense, torch.randn(3, 32)
    a, b = layer.lora_A["default"].weight, layer.lora_B["default"].weight
    assert a.shape == (2, 32) and b.any()
    torch.testing.assert_close(layer(x), plain(x) + 3 * x @ a.T @ b.T)


@pytest.mark.parametrize("architecture", ["gpt_neox", "gemma2"])
def test_only_adapters_the_head_and_added_tokens_are_trained(live, architecture):
    start, end = (live(architecture, n, method="lamol_g", **LORA).method.model for n in (0, 1))
    assert identical(pretrained_part(start), pretrained_part(end))
    assert not torch.equal(start.head.weight, end.head.weight)
    ids = torch.arange(702)
    moved = (start.embeddings(ids) != end.embeddings(ids)).any(dim=1)
    assert ids[moved].tolist() == [700, 701]
    plain = live(architecture, method="lamol_g").method.model
    rows = [plain.form.row("wake me", 0)]
    torch.testing.assert_close(start(rows).logits, plain(rows).logits)


def test_teachers_share_the_pretrained_weights_and_do_not_count_them(live):
    experiment = live("bert", method="clser", **LORA)
    kept = experiment.learn(experiment.tasks[0])[0]["kept"]
    method, own = experiment.method, pretrained_part(experiment.method.model)
    assert len(own) > 30
    for average in (method.fast, method.slow):
        assert all(weight is own[name] for name, weight in pretrained_part(average).items())
    adapters, heads = 2 * 2 * (2 * 32 + 32 * 2), 6 * 33 + 2 * 32
    text = sum(len(row.text.encode()) + 8 * len(row.ids + row.targets) for row in method.buffer)
    assert kept["bytes"] == text + 2 * (4 * (adapters + heads) + 8) + 8  # and its count of steps


def test_l2kds_teacher_starts_from_the_pretrained_model_and_shares_its_weights(live):
    experiment = live(method="l2kd", learnt=1, **LORA)
    model = experiment.method.model
    fresh, own = experiment.method.pretrained.model(model.form), pretrained_part(model)
    assert all(weight is own[name] for name, weight in pretrained_part(fresh).items())
    rows = experiment.rows["test"][0]
    assert torch.equal(fresh(rows).logits, live(method="l2kd", **LORA).method.model(rows).logits)


def test_a_checkpoint_holds_only_what_is_trained(small, tmp_path):
    run = Run(**small("bert", method="derpp", **LORA), results=tmp_path)
    next(run.steps())
    stored = load_file(run.folder / "checkpoint.safetensors")
    floats = sum(t.numel() for t in stored.values() if t.is_floating_point())
    # The weights, their two moments and a teacher.
    assert floats < 4.2 * sum(w.numel() for w in trained(run).parameters()) < 700 * 32


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_speed_ups_and_gradient_checkpointing_change_no_gradient(live, monkeypatch, architecture):
    def gradients(**settings):
        lora = {"targets": ["all-linear"], "dropout": 0.3}
        experiment = live(architecture, lora=lora, **settings)
        model = experiment.method.model.train()
        model.seen.fill_(1)
        torch.manual_seed(0)
        for weight in adapters_of(model):
            nn.init.normal_(weight, std=0.1)
        model(experiment.rows["train"][0]).cross_entropy().backward()
        return {name: w.grad for name, w in model.backbone.named_parameters()}

    checkpointed = gradients(gradient_checkpointing=True)
    with monkeypatch.context() as patch:
        patch.setattr(linear, "MANY_WEIGHTS", 0)
        fast = gradients()
    plain = gradients(speedups=False)
    torch.testing.assert_close(checkpointed, plain)
    torch.testing.assert_close(fast, plain, atol=1e-4, rtol=1e-3)


def test_jlt_in_training_and_every_jlt_head_work(small, tmp_path, capsys):
    jlt = ["per_task", "current", "seen", "replay", "anchored"]
    run = assert_resumes(tmp_path, capsys, **small("llama", jlt_in_training=True, jlt=jlt, **LORA))
    assert list(run._execution.experiment.method.optimizers[1].state) == [trained(run).head.weight]
    assert set(jlt) <= set(run.scores["variant"])


class Frozen(Method):
    def setup(self):
        self.model.freeze_backbone()


@pytest.mark.parametrize("method", ["klda", "klda_e", Frozen])
def test_a_method_that_never_trains_the_backbone_is_refused(small, method):
    with pytest.raises(UserError, match="lora needs a method that trains the backbone"):
        finished(**small(method=method, **LORA))


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        (["query", "valeu"], "Unknown lora target 'valeu'. Did you mean 'value'"),
        (["attention"], "peft cannot adapt"),
        ([], "peft cannot adapt"),
    ],
)
def test_a_wrong_target_is_refused(live, targets, message):
    with pytest.raises(UserError, match=message):
        live("bert", lora={"targets": targets})


def test_changing_a_shared_weight_is_refused_and_not_lost(small, tmp_path):
    class Merging(Method):
        def end_task(self, task, rows):
            self.model.backbone.layers[0].attention.query_key_value.merge()

    with pytest.raises(UserError, match="changed a pretrained weight"):
        finished(**small(method=Merging, **LORA), results=tmp_path)


def changed_by(change, small):
    class Changing(Method):
        def setup(self):
            change(self.model)

    return finished(**small("bert", method=Changing, tasks=1, lr=1e-2))


def injected(model):
    peft.inject_adapter_in_model(peft.LoraConfig(use_dora=True), model.backbone)


def wrapped(model):
    config = peft.LoraConfig(modules_to_save=["embeddings.LayerNorm"])
    model.backbone = peft.get_peft_model(model.backbone, config)


def added(model):
    for name in "ab":
        model.backbone.add_adapter(peft.LoraConfig(), name)
    model.backbone.set_adapter(["a", "b"])


def unused(model):
    model.backbone.auxiliary = nn.Linear(32, 2)


@pytest.mark.filterwarnings("ignore:Already found")
@pytest.mark.parametrize("change", [injected, wrapped, added, unused])
def test_a_methods_own_adapters_are_saved(small, tmp_path, change):
    assert_reloads(changed_by(change, small), tmp_path)


def bottleneck(model):
    output = model.backbone.encoder.layer[0].output
    output.dense = nn.Sequential(output.dense, nn.Linear(32, 32))


def activation(model):
    model.backbone.encoder.layer[0].intermediate.intermediate_act_fn = nn.Tanh()


def hook(model):
    model.backbone.embeddings.register_forward_hook(lambda module, inputs, output: output + 0.1)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (bottleneck, "Sequential at backbone.encoder.layer.0.output.dense"),
        (activation, "Tanh at backbone.encoder.layer.0.intermediate"),
        (hook, "a hook"),
    ],
)
def test_what_would_not_load_is_refused_by_name_and_leaves_no_file(small, tmp_path, change, named):
    with pytest.raises(UserError, match=f"cannot be saved.*{named}"):
        changed_by(change, small).predictor().save(tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_predictor_saved_without_some_weights_is_not_loaded_with_random_ones(small, tmp_path):
    finished(**small("bert", tasks=2)).predictor().save(tmp_path)
    stored = load_file(tmp_path / "model.safetensors")
    renamed = {name.replace("query", "query.base_layer"): w for name, w in stored.items()}
    save_file(renamed, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match="lacks .*query"):
        Predictor.load(tmp_path)
