"""Replaying from CUDA graphs: on a GPU if there is one, and on the CPU with a stand-in."""

import pytest
import torch
from stand_in_graphs import Graph, pretend_to_have_graphs
from tiny_models import STEPLESS, TRAINING_METHODS, finished, small_options, trained, weights

from jlt_nb import Method, Run, Traits
from jlt_nb.config.catalogue import METHODS
from jlt_nb.measures import small_steps
from jlt_nb.methods import cuda_graphs
from jlt_nb.methods.generative import GenerativeReplay
from jlt_nb.models.model import Model
from jlt_nb.models.precision import tf32_products
from jlt_nb.speed.cuda import replay

WITH_STEPS = [name for name in TRAINING_METHODS if name not in STEPLESS]
CASES = [("gpt_neox", name) for name in WITH_STEPS]
CASES += [("bert", name) for name in ("base", "derpp", "seq_star", "olora", "anchored_replay")]
NEEDS_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=NEEDS_GPU)])
def settings(request, small, tiny, monkeypatch):
    """Settings for a run with dropout, on a device that has graphs."""
    if request.param == "cpu":
        pretend_to_have_graphs(monkeypatch)

    def values(architecture="gpt_neox", **changes):
        backbone = tiny(architecture, hidden_dropout=0.1)
        sizes = {"tasks": 2, "train_per_class": 7, "test_per_class": 2, "batch_size": 4}
        return small(backbone=backbone, device=request.param, lr=1e-3, **sizes) | changes

    return values


def eager_run(**settings):
    """A run whose batches have the same shapes, and that replays nothing."""
    with pytest.MonkeyPatch.context() as patch:
        for module in (cuda_graphs, small_steps):
            patch.setattr(module, "has_graphs", lambda _: False)
        return finished(**settings)


def assert_same_weights(first, second):
    tolerance = (
        1e-4 if trained(first).device.type == "cuda" else 0
    )  # a GPU's sums have no fixed order
    torch.testing.assert_close(
        weights(trained(first)), weights(trained(second)), atol=tolerance, rtol=0
    )


def notes(run):
    return [report["cuda_graphs"] for report in run.record.method if "cuda_graphs" in report]


@pytest.mark.parametrize(("architecture", "method"), CASES)
def test_every_method_trains_as_it_does_eagerly_and_resumes(
    settings, tmp_path, monkeypatch, architecture, method
):
    if METHODS[method].traits.generative:  # a tiny model writes no sample that is well formed
        for subclass in (GenerativeReplay, *GenerativeReplay.__subclasses__()):
            monkeypatch.setattr(subclass, "sample", lambda _, tasks: [("a b", "c")] * len(tasks))
    values = settings(architecture, method=method, method_options=small_options(method))
    next(Run(**values, results=tmp_path).steps())
    resumed = finished(**values, results=tmp_path)
    assert notes(resumed)[0]["recordings"] > 0
    assert not any("eager_because" in note for note in notes(resumed))
    assert_same_weights(resumed, eager_run(**values))


@pytest.mark.parametrize(
    "changes",
    [
        {"accumulation": 2, "epochs": 2},
        {"max_grad_norm": 0.1},
        {"lora": {"r": 2}},
        {"dtype": "bfloat16"},
        {"dtype": "tf32"},
        {"jlt_in_training": True},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_every_recipe_trains_as_it_does_eagerly(settings, changes):
    values = settings(method="er", **changes)
    run = finished(**values)
    assert all(note.keys() == {"recordings"} and note["recordings"] for note in notes(run))
    assert_same_weights(run, eager_run(**values))


class TwoPasses(Method):
    traits = Traits(cuda_graphs=True)

    def loss(self, batch):
        return self.model(batch).cross_entropy() + 0.5 * self.model(batch[::-1][1:]).cross_entropy()


def test_two_passes_before_one_backward_pass_have_their_own_memory(settings):
    run = finished(**settings(method=TwoPasses))
    assert notes(run)[0]["recordings"] >= 2
    assert_same_weights(run, eager_run(**settings(method=TwoPasses)))


def test_the_stand_in_would_show_two_passes_that_shared_their_memory(settings, monkeypatch):
    states = replay.Graphs.states

    def in_one_slot(self, *arguments):
        self._calls.clear()
        return states(self, *arguments)

    class SameShapeTwice(TwoPasses):
        def loss(self, batch):
            return self.model(batch).cross_entropy() + self.model(batch[::-1]).cross_entropy()

    values = settings(method=SameShapeTwice)
    expected = eager_run(**values)
    monkeypatch.setattr(replay.Graphs, "states", in_one_slot)
    with pytest.raises(AssertionError):
        assert_same_weights(finished(**values), expected)


class Undeclared(Method):
    pass


class Hooked(TwoPasses):
    def setup(self):
        self.model.embeddings.register_forward_hook(lambda _, __, output: output)


class WithSubclass(TwoPasses):
    class model_class(Model):
        pass


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"method": Undeclared}, "do not declare cuda_graphs"),
        ({"method": Hooked}, "a user's class, module or hook"),
        ({"method": WithSubclass}, "a user's class, module or hook"),
        ({"gradient_checkpointing": True}, "gradient_checkpointing"),
    ],
)
def test_what_may_not_be_replayed_runs_eagerly_and_says_why(settings, changes, reason):
    for note in notes(finished(**settings(**changes))):
        assert note["recordings"] == 0 and reason in note["eager_because"]


def test_speedups_false_replays_nothing(settings):
    assert notes(finished(**settings(speedups=False))) == []


def fails_to_capture(monkeypatch):
    def refuse(*_):
        raise RuntimeError("operation not permitted when stream is capturing")

    monkeypatch.setattr(replay.Recording, "_copy_into", refuse)
    return "not permitted"


def replays_wrongly(monkeypatch):
    real = replay.Recording.replay
    monkeypatch.setattr(replay.Recording, "replay", lambda *arguments: 1.01 * real(*arguments))
    return "differed from the eager one"


def leaves_no_memory(monkeypatch):
    def refuse(*_):
        raise torch.OutOfMemoryError("CUDA out of memory")

    monkeypatch.setattr(replay._Replayed, "backward", refuse)
    return "too little memory"


@pytest.mark.parametrize("fault", [fails_to_capture, replays_wrongly, leaves_no_memory])
def test_after_any_fault_of_a_graph_the_run_goes_on_eagerly(settings, monkeypatch, fault):
    reason = fault(monkeypatch)
    run = finished(**settings(method="derpp"))
    assert [reason in note["eager_because"] for note in notes(run)] == [True, True]
    assert_same_weights(run, eager_run(**settings(method="derpp")))


def test_a_step_launches_two_graphs_for_the_student_and_one_for_a_teacher(small, monkeypatch):
    pretend_to_have_graphs(monkeypatch)
    run = Run(**small(method="derpp", tasks=2, max_length=32, epochs=4))
    run.learn(run.tasks[0])
    Graph.replays = 0
    run.learn(run.tasks[1])
    run.measure(run.tasks[1])
    replayed_steps = len(run.losses().query("task == 2")) - 1  # the first is eager
    checks = Graph.replays - 3 * replayed_steps
    assert 0 < checks <= 2 * run.record.method[1]["cuda_graphs"]["recordings"]


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
def test_a_jlt_head_is_tuned_as_it_is_eagerly(settings, monkeypatch, architecture):
    values = settings(architecture, jlt=["per_task"], probe="published")
    heads = []
    for _ in ("replayed", "eager"):
        run = finished(**values)
        heads.append(run.predictor("per_task", run.tasks[0])._model.head.weight)
        monkeypatch.setattr(small_steps, "has_graphs", lambda _: False)
    torch.testing.assert_close(*heads, atol=1e-4, rtol=0)


@pytest.mark.parametrize("before", [False, True])
@pytest.mark.parametrize("dtype", ["float32", "tf32"])
def test_tf32_is_on_only_while_its_run_works_and_is_part_of_its_identity(
    small, tmp_path, before, dtype
):
    class Watching(Method):
        def end_task(self, task, rows):
            self.notes["tf32"] = torch.backends.cuda.matmul.allow_tf32

    with tf32_products(before):
        switch = torch.backends.cuda.matmul.fp32_precision
        run = finished(**small(method=Watching, dtype=dtype), results=tmp_path)
        assert torch.backends.cuda.matmul.fp32_precision == switch
    assert {report["tf32"] for report in run.record.method} == {dtype == "tf32"}
    assert (Run(**small(method=Watching), results=tmp_path).folder == run.folder) == (
        dtype != "tf32"
    )
