"""Each speed-up against plain torch. Here every linear layer counts as large."""

import copy
import itertools

import pytest
import torch
import transformers
from tiny_models import DECODERS, ENCODERS, finished, identical, packs, trained, weights

from jlt_nb import Method, Run
from jlt_nb.measures.jlt.tuned import tuned_head
from jlt_nb.seeding import seeded
from jlt_nb.speed import subnormals_flushed
from jlt_nb.speed.cpu import linear, memory, products
from jlt_nb.speed.cpu.optimizer import AdamW
from jlt_nb.training import fit

HAS_ONEDNN = torch.backends.mkldnn.is_available()


@pytest.fixture(autouse=True)
def everything_is_large(monkeypatch):
    monkeypatch.setattr(linear, "MANY_WEIGHTS", 0)
    monkeypatch.setattr(linear, "MANY_OUTPUTS", 0)


@pytest.fixture(params=["torch", *(["oneDNN"] if HAS_ONEDNN else [])])
def any_cpu(request, monkeypatch):
    """Each CPU's choice of products, whichever CPU this is."""
    monkeypatch.setattr(products, "USE_ONEDNN", "oneDNN" in request.param)


def test_fast_products_are_torch_s_and_keep_their_gradients(any_cpu):
    torch.manual_seed(0)
    left, right = torch.randn(5, 7), torch.randn(3, 7).T
    pairs = [(left, right), (left.double(), right.double()), (left[0], right), (left, right[:, :0])]
    with products.FastMatmul():
        fast = [first @ second for first, second in pairs]
        (left.requires_grad_() @ right).sum().backward()
    torch.testing.assert_close(fast, [first @ second for first, second in pairs])
    torch.testing.assert_close(left.grad, right.sum(dim=1).expand(5, 7))


def assert_same_training(first, second):
    # Adam turns rounding noise into whole steps where the true gradient is 0, as for a key's bias.
    pairs = zip(first.parameters(), second.parameters(), strict=True)
    assert torch.cat([(a - b).abs().flatten() for a, b in pairs]).quantile(0.995) < 1e-6


@pytest.mark.parametrize("architecture", ["gpt_neox", "llama"])
def test_the_fast_path_matches_the_plain_recipe(live, tiny, architecture):
    """Fixed padding, logits everywhere and default AdamW: the same loss, gradients and weights."""
    backbone = tiny(architecture, hidden_size=128, vocab_size=768)  # wide enough to be packed
    experiment = live(backbone=backbone, lr=1e-4)
    method = experiment.method
    assert isinstance(method.model.head, linear.FastLinear)
    plain = transformers.AutoModelForCausalLM.from_pretrained(backbone)
    optimizer = torch.optim.AdamW(plain.parameters(), lr=1e-4, weight_decay=5e-4)
    pairs = list(zip(method.model.parameters(), plain.parameters(), strict=True))
    for batch in itertools.chain(*method.epochs(experiment.rows["train"][0], 2)):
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
    assert_same_training(method.model, plain)


@pytest.mark.parametrize(
    ("architecture", "method"),
    [(name, "base") for name in ENCODERS + DECODERS]
    + [("bert", "derpp"), ("llama", "lamol_kd"), ("gpt_neox", "pcll")],
)
def test_training_is_the_same_without_the_speed_ups(live, tiny, architecture, method):
    """With an encoder's dropout on, tied embeddings, and several passes in one loss."""
    settings = {"backbone": tiny(architecture, hidden_size=128), "method": method, "lr": 1e-4}
    fast = live(learnt=2, **settings)
    plain = live(learnt=2, **settings, speedups=False)
    assert not packs(plain.method.model)
    assert not any("Fast" in type(m).__name__ for m in plain.method.model.modules())
    assert_same_training(fast.method.model, plain.method.model)
    for split in ("train", "test"):
        states = (own.snapshot.of(split, 0).states for own in (fast, plain))
        torch.testing.assert_close(*states, atol=1e-3, rtol=0)


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_gradient_checkpointing_trains_the_same_model(live, tiny, architecture):
    settings = {"backbone": tiny(architecture, hidden_size=128), "lr": 1e-4, "learnt": 1}
    runs = [live(gradient_checkpointing=on, **settings) for on in (False, True)]
    assert_same_training(*(run.method.model for run in runs))


@pytest.mark.parametrize("architecture", ["roberta", "gpt_neox", "llama"])
def test_resuming_is_bit_identical(small, tiny, tmp_path, monkeypatch, any_cpu, architecture):
    monkeypatch.setattr(memory, "HUGE_PAGE", 2**16)
    settings = small(backbone=tiny(architecture, hidden_size=128), method="er", jlt=["per_task"])
    next(Run(**settings, results=tmp_path).steps())
    whole, resumed = finished(**settings), finished(**settings, results=tmp_path)
    assert whole.scores.equals(resumed.scores)
    assert identical(*(weights(run._execution.experiment.method.model) for run in (whole, resumed)))


@pytest.mark.skipif(not (HAS_ONEDNN and products.HAS_BFLOAT16), reason="needs native bfloat16")
def test_weights_that_are_cast_once_are_cast_anew_for_the_next_pass(live, monkeypatch):
    monkeypatch.setattr(products, "USE_ONEDNN", True)
    monkeypatch.setattr("jlt_nb.models.extractor.CPU_TOKENS_PER_PASS", 30)
    experiment = live("bert", 0, dtype="bfloat16")
    model, rows = experiment.method.model, experiment.rows["test"][0]
    before = model.infer(rows)
    model.backbone.encoder.layer[0].output.dense.weight.data.mul_(-9)
    after, exact = model.infer(rows), model.sharing_backbone(autocast=False).infer(rows)
    assert 0 < (after - exact).norm() < 0.05 * (before - exact).norm()


def test_a_tuned_head_is_the_same_without_the_speed_ups(live, any_cpu):
    snapshot = live().snapshot
    fast = tuned_head(snapshot.model, snapshot.of("train", 0), 4, seed=0)
    snapshot = live(speedups=False).snapshot
    assert_same_training(fast, tuned_head(snapshot.model, snapshot.of("train", 0), 4, seed=0))


@pytest.mark.parametrize("shape", [(0,), (1,), (7,), (2, 5), (24,), (25,), (200,)])
@pytest.mark.parametrize("learnt", [True, False])
def test_a_fast_layer_has_a_linear_layers_values_and_gradients(any_cpu, shape, learnt):
    torch.manual_seed(0)
    layer = linear.FastLinear(32, 384, bias=learnt)
    states = torch.randn(*shape, 32, requires_grad=learnt)
    inputs = [layer.weight, layer.bias, states] if learnt else [layer.weight]
    ours, theirs = (
        (output, *torch.autograd.grad(output.mul_(0.5).sin().sum(), inputs))
        for output in (layer(states), torch.nn.functional.linear(states, layer.weight, layer.bias))
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_a_fast_layer_refuses_inputs_of_another_width():
    with pytest.raises(RuntimeError, match="shape"):
        linear.FastLinear(32, 8)(torch.zeros(2, 64))


def test_a_fast_layer_has_gradients_of_gradients(any_cpu):
    torch.manual_seed(0)
    layer, states = linear.FastLinear(8, 16), torch.randn(5, 8, requires_grad=True)

    def second(output):
        (slope,) = torch.autograd.grad(output.sin().sum(), states, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), layer.weight)

    plain = torch.nn.functional.linear(states, layer.weight, layer.bias)
    torch.testing.assert_close(second(layer(states)), second(plain))


@pytest.mark.parametrize("native", [True, False])
def test_under_autocast_a_fast_layer_rounds_as_a_linear_layer_does(monkeypatch, native):
    monkeypatch.setattr(products, "HAS_BFLOAT16", native)
    torch.manual_seed(0)
    layer, states = linear.FastLinear(64, 96, bias=False), torch.randn(40, 64, requires_grad=True)
    with torch.autocast("cpu"):
        outputs = layer(states), torch.nn.functional.linear(states, layer.weight)
    ours, theirs = ((o, *torch.autograd.grad(o.sum(), [layer.weight, states])) for o in outputs)
    for own, other in zip(ours, theirs, strict=True):
        assert own.dtype == other.dtype and (own == other).float().mean() > 0.99


@pytest.mark.parametrize("first", [True, False])
def test_a_run_resumes_with_the_speed_ups_switched(small, tmp_path, capsys, first):
    settings = small(method="derpp", lr=1e-4)
    next(Run(**settings, speedups=first, results=tmp_path).steps())
    resumed = finished(**settings, speedups=not first, results=tmp_path)
    assert "Resuming after task 1" in capsys.readouterr().out
    assert_same_training(trained(resumed), trained(finished(**settings)))
    assert trained(resumed).extractor.speedups != first


@pytest.mark.parametrize("register", ["register_step_pre_hook", "register_step_post_hook"])
def test_a_step_hook_runs_once_a_step_though_torchs_own_adamw_is_in_use(register):
    weight, calls = torch.nn.Parameter(torch.ones(3)), []
    torch.optim.AdamW([weight])
    optimizer = AdamW([weight])
    getattr(optimizer, register)(lambda *_: calls.append(1))
    optimizer.backward(weight.sum())
    optimizer.step()
    assert len(calls) == 1 and (weight < 1).all()


@pytest.mark.parametrize("way", ["tensor hook", "step hook", "wrapped step", "own backward"])
def test_a_method_that_asks_for_gradients_gets_them(live, way):
    seen = []

    class Watching(Method):
        def begin_task(self, task, rows):
            weight = self.model.head.weight
            if way == "tensor hook":
                weight.register_hook(seen.append)
            elif way == "step hook":
                self.optimizers[0].register_step_pre_hook(lambda *_: seen.append(weight.grad))
            elif way == "wrapped step":
                step = self.optimizers[0].step
                self.optimizers[0].step = lambda: (seen.append(weight.grad), step())
            else:
                seen.extend(torch.autograd.grad(self.loss(rows), weight))
            return rows

    hooked = live(method=Watching, learnt=1, lr=1e-4).method.model
    assert seen and all(gradient.abs().sum() > 0 for gradient in seen)
    assert_same_training(hooked, live(learnt=1, lr=1e-4).method.model)


def test_a_tensor_keeps_its_values_and_identity_on_huge_pages():
    with seeded(0):
        weight = torch.nn.Parameter(torch.randn(1100, 512))
    before = weight.detach().clone()
    memory.move_to_huge_pages(weight)
    assert torch.equal(weight, before) and weight.requires_grad
    assert weight.untyped_storage().nbytes() == weight.nbytes  # or a checkpoint would copy it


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


@pytest.mark.skipif(not torch.set_flush_denormal(False), reason="this CPU cannot flush")
@pytest.mark.parametrize("speedups", [True, False])
def test_subnormals_are_flushed_only_while_training(small, speedups):
    def flushed():
        return bool(torch.tensor(1e-30) * 1e-10 == 0)

    class Stops(Method):
        def loss(self, batch):
            raise KeyError(flushed())

    run = Run(**small(method=Stops, speedups=speedups))
    with pytest.raises(KeyError, match=str(speedups)):
        run.learn(run.tasks[0])
    assert not flushed()


def test_flushing_subnormals_moves_no_weight_of_a_confident_head():
    def tuned(flushed):
        torch.manual_seed(0)
        head, states = torch.nn.Linear(16, 200, bias=False), 40 * torch.randn(8, 2, 16)
        optimizer, target = AdamW(head.parameters(), lr=5e-4), torch.tensor([0, 1])
        with subnormals_flushed(flushed):
            fit(lambda x: torch.nn.functional.cross_entropy(head(x), target), states, optimizer, "")
        return head.weight, optimizer.state[head.weight]["exp_avg_sq"]

    (plain, squares), (fast, _) = tuned(False), tuned(True)
    assert ((squares > 0) & (squares < torch.finfo().tiny)).any()
    assert torch.equal(plain, fast)


def test_recycled_memory_is_reused_only_once_no_view_of_it_is_left():
    shape = torch.Size([3, 2])
    view = memory.recycled(shape)[0].detach()
    address = view.data_ptr()
    other = memory.recycled(shape)
    assert other.data_ptr() != address
    del view
    assert memory.recycled(shape).data_ptr() == address


def test_an_lm_heads_gradients_can_be_kept_and_added_up():
    plain = torch.nn.Linear(8, 16)
    fast = copy.deepcopy(plain)
    fast.__class__ = linear.FastLinear
    batches = torch.randn(3, 2, 8, generator=torch.Generator().manual_seed(0))

    def gradients(layer):
        losses = [layer(rows).square().sum() for rows in batches]
        kept = [torch.autograd.grad(loss, layer.weight, retain_graph=True)[0] for loss in losses]
        losses[0].backward()
        (losses[1] + losses[2]).backward()
        return [*kept, layer.weight.grad]

    torch.testing.assert_close(gradients(fast), gradients(plain))
