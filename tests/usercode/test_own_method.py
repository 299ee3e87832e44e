"""Ordinary PyTorch inside a user's method."""

import copy
import http
import random
import warnings
from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest
import torch
from tiny_models import finished, identical, weights
from torch import nn

from jlt_nb import Method, Run, UserError
from jlt_nb.config.settings import Settings
from jlt_nb.methods.registry import built_in_class
from jlt_nb.models.outputs import Outputs
from jlt_nb.origin import cause_of
from jlt_nb.results.matching import run_status
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.speed.cpu import linear
from jlt_nb.state import tensor_file

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "ignore:The classifier scores 0")


@pytest.fixture
def fast(monkeypatch):
    """Every speed-up, whatever the model's size and the CPU."""
    monkeypatch.setattr(linear, "MANY_WEIGHTS", 0)


def resumed_and_whole(settings, folder, capsys):
    """A run that was stopped after each task, and one that never was."""
    for count in (2, 3):  # a checkpoint is proved by the next task's steps
        run = Run(**settings, results=folder)
        for task in run.tasks[:count]:
            run.learn(task)
    runs = finished(**settings, results=folder), finished(**settings)
    printed = capsys.readouterr().out
    assert "Resuming after task 2" in printed and "starts again" not in printed
    assert runs[0].losses().equals(runs[1].losses()) and runs[0].scores.equals(runs[1].scores)
    methods = [run._execution.experiment.method for run in runs]
    assert identical(*(weights(method.model) for method in methods))
    return methods


@dataclass
class Holder:
    part: nn.Module


class Pair(NamedTuple):
    name: str
    part: nn.Module


class Listing(nn.Module):
    def __init__(self):
        super().__init__()
        self.parts = [nn.Linear(2, 2)]


class Hoarder(Method):
    """Makes weights in every kind of place, at the moment that its option names."""

    def make(self, moment):
        if moment == self.options["when"] and not hasattr(self, "bare"):
            self.bare = nn.Parameter(torch.randn(3))
            self.leaf = torch.randn(3, requires_grad=True)
            self.module = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
            self.nested = {"a": [(nn.Linear(2, 2), Pair("b", nn.Linear(2, 2)))]}
            self.holder, self.listing = Holder(nn.Linear(2, 2)), Listing()
            self._private = nn.Linear(2, 2)
            self.model.prompts = [nn.Parameter(torch.randn(3))]
            self.same = self.nested["a"][0][0]
            self.first = [weight.detach().clone() for weight in self.own()]

    def own(self):
        one, pair = self.nested["a"][0]
        parts = one, pair.part, self.module[0], self.holder.part, self.listing.parts[0]
        layers = [part.weight for part in (*parts, self._private)]
        return [self.bare, self.leaf, *self.model.prompts, *layers]

    def setup(self):
        self.make("setup")

    def begin_task(self, task, rows):
        self.make(f"begin {task.index + 1}")

    def loss(self, batch):
        self.make(f"loss {self.task_number}")
        loss = super().loss(batch)
        if not hasattr(self, "bare"):
            return loss
        assert self.same is self.nested["a"][0][0]
        return loss + sum(w.sin().sum() for w in self.own()) + self.module(torch.randn(4, 2)).std()

    def end_task(self, task, rows):
        self.make(f"end {task.index + 1}")


@pytest.mark.parametrize("when", ["setup", "begin 2", "loss 2", "end 1"])
def test_weights_are_trained_and_resumed_wherever_and_whenever_made(small, tmp_path, capsys, when):
    settings = small(method=Hoarder, method_options={"when": when})
    resumed, whole = resumed_and_whole(settings, tmp_path, capsys)
    assert not any(map(torch.equal, whole.own(), whole.first))
    assert all(map(torch.equal, resumed.own(), whole.own()))
    assert torch.equal(resumed.module[1].running_mean, whole.module[1].running_mean)


class Reservoir:
    def __init__(self, method):
        self.method, self.rng, self.rows = method, method.rng, deque(maxlen=3)


class Collector(Method):
    def setup(self):
        self.seen, self.dice = defaultdict(list), random.Random(1)

    def begin_task(self, task, rows):
        if task.index:
            assert self.reservoir.method is self and self.reservoir.rng is self.rng
            assert (self.task.index, len(self.task.train)) == (task.index - 1, 10)
            assert set(self.by_weight) == set(self.model.parameters())
            self.notes["odd"] = repr([self.odd, self.seen, self.reservoir.rows, self.dice.random()])
        return rows

    def end_task(self, task, rows):
        self.reservoir, self.task = Reservoir(self), task
        self.reservoir.rows += rows
        self.seen[task.index].append(task.classes)
        self.by_weight = {weight: weight.data.view(-1) for weight in self.model.parameters()}
        self.odd = [np.float32(0.1), np.eye(2), OrderedDict(a=torch.float16), {(1, 2): {3}}]
        self.odd += [torch.Size([2]), http.HTTPStatus.OK]


def test_ordinary_state_comes_back_as_it_was(small, tmp_path, capsys):
    resumed, whole = resumed_and_whole(small(method=Collector), tmp_path, capsys)
    assert resumed.notes == whole.notes


class Wrapped(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner, self.adapter = inner, nn.Linear(32, 32)

    def forward(self, states):
        states = self.inner(states)
        return states + self.adapter(states)


class Growing(Method):
    """Wraps a layer anew for each task, freezes the rest, and schedules a rate of its own."""

    def begin_task(self, task, rows):
        self.teacher = self.model.frozen_copy()
        self.old = copy.deepcopy(self.model.backbone).requires_grad_(False)
        self.model.backbone.requires_grad_(False)
        output = self.model.backbone.encoder.layer[-1].output
        output.dense = Wrapped(output.dense)
        self.optimizers[0].add_param_group({"params": output.dense.adapter.parameters(), "lr": 0.1})
        if not task.index:
            self.schedule = torch.optim.lr_scheduler.ExponentialLR(self.optimizers[0], 0.9)

    def after_step(self):
        self.schedule.step()


def test_a_backbone_that_grows_resumes_with_its_teachers_and_its_schedule(
    small, tmp_path, capsys, fast
):
    resumed, whole = resumed_and_whole(small("bert", method=Growing), tmp_path, capsys)
    assert identical(weights(resumed.old), weights(whole.old))
    rates = [group["lr"] for group in resumed.optimizers[0].param_groups[2:]]
    assert rates == pytest.approx([0.1 * 0.9**steps for steps in (9, 6, 3)])


def test_a_layer_swapped_for_its_namesake_comes_back_as_the_new_one(small, tmp_path, capsys):
    class Linear(nn.Linear):
        def forward(self, states):
            return 2 * super().forward(states)

    class Swapping(Method):
        def begin_task(self, task, rows):
            if not task.index:
                self.model.backbone.layers[0].attention.dense = Linear(32, 32)

    Linear.__qualname__ = "Linear"  # as peft's is
    resumed_and_whole(small(method=Swapping), tmp_path, capsys)


class Adversary(Method):
    def setup(self):
        self.critic = nn.Linear(2, 1)
        self.sgd = torch.optim.SGD(self.critic.parameters(), lr=0.5, momentum=0)
        self.start = self.critic.bias.item()

    def loss(self, batch):
        return super().loss(batch) + self.critic.bias.sum()

    def after_step(self):
        self.sgd.step()
        self.sgd.zero_grad()


def test_a_weight_that_has_another_optimizer_is_left_to_it(small, tmp_path, capsys):
    resumed, _ = resumed_and_whole(small(method=Adversary), tmp_path, capsys)
    assert resumed.critic.bias.item() == pytest.approx(resumed.start - 9 * 0.5)


STRAY = nn.Parameter(torch.ones(1))


def test_a_teacher_is_never_trained_and_an_untrained_weight_is_never_silent(live):
    class Taught(Method):
        teacher = None

        def loss(self, batch):
            loss = super().loss(batch) + (STRAY if self.options["stray"] else 0)
            return loss + self.teacher(batch).logits.mean() if self.teacher else loss

        def end_task(self, task, rows):
            self.teacher = self.teacher or copy.deepcopy(self.model)

    experiment = live(method=Taught, learnt=1, method_options={"stray": False})
    before = weights(experiment.method.teacher)
    with pytest.warns(UserWarning, match="not trained, in self.teacher"):
        experiment.learn(experiment.tasks[1])
    assert identical(before, weights(experiment.method.teacher))
    with pytest.warns(UserWarning, match="Taught does not hold them"):
        live(method=Taught, learnt=1, method_options={"stray": True})


@pytest.mark.parametrize("hook", ["setup", "begin_task"])
@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_teacher_made_before_the_first_step_is_never_trained_in_silence(live, hook, is_frozen):
    def make_teacher(self, *_):
        self.teacher = copy.deepcopy(self.model).eval().requires_grad_(not is_frozen)

    def loss(self, batch):
        return Method.loss(self, batch) + self.teacher.states(batch).square().mean()

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        live(method=type("Taught", (Method,), {hook: make_teacher, "loss": loss}), learnt=1)
    is_named = any("self.teacher" in str(warning.message) for warning in caught)
    assert is_named != is_frozen


def test_state_that_cannot_be_stored_is_named(small, tmp_path):
    class Odd(Method):
        def setup(self):
            self.things = {"a": [Holder(iter([]))]}

    with pytest.warns(UserWarning, match=r"self.things\['a'\]\[0\].part is a list_iterator"):
        finished(**small(method=Odd, tasks=2), results=tmp_path)


@pytest.mark.parametrize("place", ["head", "head.weight", "scale"])
def test_code_that_came_after_setup_is_named_and_never_left_out(small, tmp_path, capsys, place):
    class Late(Method):
        def setup(self):
            self.scale = lambda loss: loss

        def end_task(self, task, rows):
            if place == "head":
                self.model.head.register_forward_hook(lambda module, given, logits: 2 * logits)
            elif place == "head.weight":
                self.model.head.weight.register_hook(torch.zeros_like)
            else:
                self.scale = lambda loss: 2 * loss

    settings = small(method=Late, tasks=2, results=tmp_path)
    for _ in range(2):
        run = Run(**settings)
        for task in run.tasks:
            run.learn(task)
    printed = capsys.readouterr().out
    assert f".{place} is " in printed and "starts again" in printed


def test_a_checkpoint_builds_no_object_of_a_librarys_class(small, tmp_path, capsys):
    run = Run(**small(), results=tmp_path)
    next(run.steps())
    tree, file, _ = tensor_file.read(path := run._execution.store.folder.checkpoint)
    dict(tree["dict"])["method"]["dict"].append(["x", {"object": ["argparse:Namespace", {}]}])
    keys = set(file.keys()) - {"tree"}
    tensor_file.write(path, tree, {key: file.get_tensor(key).clone() for key in keys})
    next(Run(**small(), results=tmp_path).steps())
    assert "self.x is a argparse:Namespace" in capsys.readouterr().out


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_weights_are_moved_to_the_device(live):
    method = live(method=Hoarder, method_options={"when": "setup"}, device="cuda").method
    assert all(weight.is_cuda for weight in method.own()) and method.module[1].running_mean.is_cuda


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_a_backward_pass_of_ones_own_has_whole_gradients_and_leaks_nothing(
    live, fast, architecture
):
    class Looking(Method):
        def look(self, rows):
            with self.model.inference(), torch.enable_grad():
                self.model(rows).cross_entropy().backward()
            own = list(self.model.backbone.parameters())
            assert all(torch.zeros_like(p).add(p.grad**2).layout == p.grad.layout for p in own)
            self.rows = rows

        def begin_task(self, task, rows):
            assert all(weight.grad is None for weight in self.model.parameters())
            self.look(rows)

        def after_step(self):
            self.look(self.rows)

        def end_task(self, task, rows):
            self.look(rows)

    ours, base = (live(architecture, 2, method=own).method for own in (Looking, "base"))
    assert identical(weights(ours.model), weights(base.model))
    assert "rows" in base.optimizers[0].state[base.model.embeddings.weight]


def test_gradients_for_each_row_come_from_torch_func(live, fast):
    experiment = live()
    model, rows = experiment.method.model, experiment.rows["train"][0][:2]
    experiment.method.optimizers  # noqa: B018
    named = dict(model.named_parameters())
    ours = torch.func.grad(lambda w: torch.func.functional_call(model, w, (rows,)).cross_entropy())
    plain = torch.autograd.grad(model(rows).cross_entropy(), list(named.values()))
    torch.testing.assert_close(tuple(ours(named).values()), plain)


@pytest.mark.parametrize("way", ["hook", "module", "forward"])
def test_code_inside_the_backbone_sees_every_token_of_every_row(live, tiny, fast, way):
    experiment = live(backbone=tiny("gpt_neox", hidden_size=128))
    model, rows, seen = experiment.method.model.eval(), experiment.rows["train"][0][:4], []
    block = model.backbone.layers[-1]
    forward = block.mlp.forward

    class Spy(nn.Sequential):
        def forward(self, states):
            seen.append(super().forward(states))
            return seen[-1]

    if way == "hook":
        block.mlp.register_forward_hook(lambda module, given, output: seen.append(output))
    elif way == "module":
        block.mlp = Spy(block.mlp)
    else:
        block.mlp.forward = lambda states: seen.append(forward(states)) or seen[-1]
    model(rows)
    model.backbone(input_ids=torch.tensor([rows[1].ids]))
    torch.testing.assert_close(seen[0][1, : len(rows[1].ids)], seen[1][0], atol=1e-4, rtol=1e-4)


def test_features_follow_an_adapter_on_a_frozen_backbone(small):
    class Shifting(Method):
        def setup(self):
            self.model.freeze_backbone()
            self.shift = nn.Parameter(torch.zeros(32))
            self.model.embeddings.register_forward_hook(lambda m, given, own: own + self.shift)

    run = finished(**small("bert", method=Shifting, tasks=2))
    assert not np.array_equal(run.features(1).values, run.features(2).values)


def test_distillation_is_over_the_teachers_classes():
    logits = torch.tensor([[0.0, 2 * np.log(3), 5.0, -torch.inf]], requires_grad=True)
    teacher = torch.tensor([[1.0, 1.0, -torch.inf, -torch.inf]])
    loss = Outputs(logits, torch.tensor([0]), torch.tensor([0])).distillation(teacher, 2)
    loss.backward()
    assert loss.item() == pytest.approx(4 * (0.5 * np.log(0.5 / 0.25) + 0.5 * np.log(0.5 / 0.75)))
    assert logits.grad[0].tolist() == pytest.approx([-0.5, 0.5, 0, 0])


@pytest.mark.parametrize("value", [None, 1.0, torch.ones(1), torch.ones(2, requires_grad=True)])
def test_a_loss_that_cannot_train_is_refused(live, value):
    with pytest.raises(UserError, match="Mine.loss must return"):
        live(method=type("Mine", (Method,), {"loss": lambda self, batch: value}), learnt=1)


def subclass(name):
    return type("Mine", (type("Between", (built_in_class(name),), {}),), {})


@pytest.mark.parametrize("name", ["joint", "derpp", "clser", "l2kd", "seq_star", "klda"])
def test_a_subclass_that_changes_nothing_is_its_parent(small, tmp_path, name):
    options = {"klda": {"features": 16}, "l2kd": {"sample_ratio": 0}}.get(name, {})
    settings = small(tasks=2, train_per_class=3, method_options=options, jlt=["replay"])
    ours = finished(**settings, method=subclass(name), results=tmp_path)
    theirs = finished(**settings, method=name)
    assert ours.scores.equals(theirs.scores) and ours.losses().equals(theirs.losses())
    in_a_study = Settings.of(**settings, method=ours.settings.method)
    assert run_status(in_a_study, StoredRun(None, ours.record)) == "finished"


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("derpp", {"batch_size": 1}, "batch_size 2"),
        ("derpp", {"method_options": {"logit_weight": -1}}, "logit_weight"),
        ("er", {"method_options": {"per_class": 0}}, "per_class"),
        ("lamol_kd", {"scenario": "til"}, "needs scenario cil"),
        ("pcll", {"backbone": "bert-base"}, "needs a decoder"),
        ("seq_star", {"jlt_in_training": True}, "a backbone that trains"),
    ],
)
def test_a_subclass_is_refused_what_its_parent_is(small, name, changes, message):
    with pytest.raises(UserError, match=message):
        Run(**small(method=subclass(name), **changes))


def test_a_subclass_has_its_own_options_and_defaults_beside_its_parents(live):
    given = {"logit_weight": 2, "mine": [1]}
    options = live(method=subclass("derpp"), method_options=given).method.options
    assert options == given
    assert (options["replay_weight"], options.get("per_class", 7)) == (0.5, 7)


@pytest.mark.parametrize(
    "line", ["oops", "import not_installed", "def (", "raise SystemExit(2)", "json.loads('')"]
)
def test_an_error_at_import_gives_the_users_file_and_line(tmp_path, monkeypatch, line):
    (tmp_path / "broken_method.py").write_text(f"import json\n{line}\n")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match=r"broken_method.py, line 2") as caught:
        Run(method="broken_method:Mine")
    assert "working directory" not in str(caught.value)


def test_an_error_in_a_run_keeps_its_traceback_and_is_stored_with_the_users_line(small, tmp_path):
    class Broken(Method):
        def loss(self, batch):
            return nn.Linear(2, 2)(torch.ones(3))

    run = Run(**small(method=Broken), results=tmp_path)
    with pytest.raises(RuntimeError):
        run.finish()
    line = Broken.loss.__code__.co_firstlineno + 1
    assert run.record.error.startswith("RuntimeError: ")
    assert f"(test_own_method.py, line {line}, in loss: return nn.Linear" in run.record.error
    with pytest.raises(UserError) as caught:  # the line that only called us is not at fault
        Run(epochs=0)
    assert cause_of(caught.value) == str(caught.value)
