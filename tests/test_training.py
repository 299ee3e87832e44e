import pytest
import torch
import transformers
from tiny_models import finished, identical, weights

from jlt_nb import Method, Run, UserError, load_results
from jlt_nb.models import blocked
from jlt_nb.training import AdamW, fit


@pytest.mark.parametrize("architecture", ["gpt_neox", "llama"])
def test_the_fast_path_matches_the_plain_recipe(live, tiny, architecture, monkeypatch):
    """Fixed padding, logits everywhere and default AdamW: the same loss, gradients and weights."""
    backbone = tiny(architecture, hidden_size=128, vocab_size=768)  # to be packed, and in blocks
    monkeypatch.setattr(blocked, "MANY_WEIGHTS", 0)
    experiment = live(backbone=backbone, lr=1e-4)
    method = experiment.method
    assert isinstance(method.model.head, blocked.BlockedLinear)
    plain = transformers.AutoModelForCausalLM.from_pretrained(backbone)
    optimizer = torch.optim.AdamW(plain.parameters(), lr=1e-4, weight_decay=5e-4)
    pairs = list(zip(method.model.parameters(), plain.parameters(), strict=True))
    for batch in method.epochs(experiment.rows["train"][0], 2):
        ids, labels = torch.full((len(batch), 64), 2), torch.full((len(batch), 64), -100)
        for i, row in enumerate(batch):
            ids[i, : len(row.ids)] = torch.tensor(row.ids)
            labels[i, row.start + 1 : len(row.ids) + 1] = torch.tensor(row.targets)
        optimizers = (method.optimizers[0], optimizer)
        losses = method.loss(batch), plain(input_ids=ids, labels=labels).loss
        torch.testing.assert_close(*losses, atol=1e-4, rtol=1e-4)
        sum(losses).backward()
        for ours, theirs in pairs:
            torch.testing.assert_close(ours.grad.to_dense(), theirs.grad, atol=2e-5, rtol=1e-3)
        for own in optimizers:
            own.step()
            own.zero_grad()
    # Adam turns rounding noise into whole steps where the true gradient is 0, as for a key's bias.
    gaps = torch.cat([(ours - theirs).abs().flatten() for ours, theirs in pairs])
    assert gaps.quantile(0.995) < 1e-6


@pytest.mark.parametrize("shape", [(0,), (1,), (7,), (2, 5), (200,)])
@pytest.mark.parametrize("learnt", [True, False])
def test_a_blocked_layer_has_a_linear_layers_values_and_gradients(shape, learnt):
    torch.manual_seed(0)
    layer = blocked.BlockedLinear(8, 384, bias=learnt)
    states = torch.randn(*shape, 8, requires_grad=learnt)
    inputs = [layer.weight, layer.bias, states] if learnt else [layer.weight]
    ours, theirs = (
        (output, *torch.autograd.grad(output.sin().sum(), inputs))
        for output in (layer(states), torch.nn.functional.linear(states, layer.weight, layer.bias))
    )
    torch.testing.assert_close(ours, theirs)


def test_skipping_unused_embedding_rows_is_adamw():
    torch.manual_seed(0)
    lean, dense = torch.nn.Embedding(50, 4, sparse=True), torch.nn.Embedding(50, 4)
    dense.load_state_dict(lean.state_dict())
    options = {"lr": 1e-2, "weight_decay": 1e-3}
    optimizers = (
        AdamW(lean.parameters(), **options),
        torch.optim.AdamW(dense.parameters(), **options),
    )
    batches = list(torch.randint(30, (2 * AdamW.DECAY_EVERY, 3)))
    for layer, optimizer in zip((lean, dense), optimizers, strict=True):
        fit(lambda ids, layer=layer: (layer(ids) - 1).square().sum(), batches, optimizer, "test")
    torch.testing.assert_close(lean.weight[30:], dense.weight[30:])  # only ever decayed
    torch.testing.assert_close(lean.weight, dense.weight, atol=1e-3, rtol=0)
    assert len(optimizers[0].state[lean.weight]["rows"]) <= 30


def test_the_optimizers_state_survives_moving_between_a_cpu_and_a_gpu():
    """The devices differ in whether the embeddings' gradient is sparse."""
    torch.manual_seed(0)
    moving, dense = torch.nn.Embedding(50, 4), torch.nn.Embedding(50, 4)
    dense.load_state_dict(moving.state_dict())
    optimizers = [AdamW(layer.parameters(), weight_decay=0) for layer in (moving, dense)]
    for moving.sparse in (True, False, True):
        batches = list(torch.randint(30, (5, 3)))
        for layer, optimizer in zip((moving, dense), optimizers, strict=True):
            fit(lambda ids, layer=layer: layer(ids).square().sum(), batches, optimizer, "test")
        torch.testing.assert_close(moving.weight, dense.weight)


def test_a_new_head_does_not_depend_on_what_the_loader_draws(live, monkeypatch):
    first, load = live("bert").method.model.head, transformers.AutoModel.from_pretrained

    def drawing(*names, **options):
        torch.rand(3)
        return load(*names, **options)

    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", drawing)
    assert identical(weights(first), weights(live("bert").method.model.head))


@pytest.mark.parametrize("bad", [float("nan"), float("inf")])
def test_a_loss_that_is_not_finite_stops_the_run_and_finishes_nothing(small, tmp_path, bad):
    class Diverging(Method):
        calls = 0

        def loss(self, batch):
            self.calls += 1
            return super().loss(batch) + (bad if self.calls == 5 else 0)

    run = Run(**small(method=Diverging), results=tmp_path)
    with pytest.raises(UserError, match=f"{bad} at task 2, step 2 of 3"):
        run.finish()
    assert run._ledger.folder.record().status == "failed"
    assert load_results(tmp_path).empty
    with pytest.raises(UserError, match="Make a new Run"):
        run.learn(run.tasks[1])


def test_running_out_of_memory_names_the_settings_to_change(small):
    class Greedy(Method):
        def loss(self, batch):
            raise torch.OutOfMemoryError("CUDA out of memory")

    with pytest.raises(UserError, match="gradient_checkpointing"):
        finished(**small(method=Greedy))


@pytest.mark.parametrize(("architecture", "method"), [("bert", "er"), ("llama", "lamol_t")])
def test_measures_leave_training_unchanged(small, architecture, method):
    everything = {
        "probe": "published", "clustering": ["deep", "kmeans"],
        "jlt": ["per_task", "current", "seen", "replay", "anchored"],
    }  # fmt: skip
    runs = [finished(**small(architecture, method=method, **extra)) for extra in ({}, everything)]
    assert identical(*(weights(run._experiment.method.model) for run in runs))


def test_a_seed_gives_the_same_scores_twice_and_leaves_the_callers_generator_alone(small):
    settings = small("bert", probe=True, clustering=["deep"], jlt=["per_task"])
    first = finished(**settings, seed=0)
    torch.manual_seed(123)
    state = torch.get_rng_state()
    assert finished(**settings, seed=0).scores.equals(first.scores)
    assert torch.equal(torch.get_rng_state(), state)
    assert not finished(**settings, seed=1).scores.equals(first.scores)


def test_the_second_optimizer_changes_only_the_head_and_unties_it(live):
    plain, tuned = (
        live("llama", learnt=1, jlt_in_training=on, batch_size=10).method for on in (False, True)
    )
    assert tuned.model.head.weight is not tuned.model.embeddings.weight
    assert list(tuned.optimizers[1].state) == [tuned.model.head.weight]
    assert identical(weights(plain.model.backbone.layers), weights(tuned.model.backbone.layers))
