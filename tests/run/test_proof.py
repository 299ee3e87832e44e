"""A resumed run of a user's method proves that it has lost nothing, or starts again."""

import json

import pytest
from interrupting import unless_interrupted
from tiny_models import finished

from jlt_nb import Method, Run
from jlt_nb.methods.ncm import NCM
from jlt_nb.run import checkpointer

pytestmark = pytest.mark.filterwarnings("ignore:The classifier scores 0")


def hidden_count():
    """State in a library's module, which nothing of ours can see."""
    return vars(json).get("_count", 0)


class HidesState(Method):
    def begin_task(self, task, rows):
        if task.index == 0:
            vars(json)["_count"] = 0

    def loss(self, batch):
        vars(json)["_count"] = hidden_count() + 1
        return super().loss(batch) * hidden_count()


class HidesStateAndTakesNoStep(NCM):
    def end_task(self, task, rows):
        vars(json)["_count"] = (hidden_count() if task.index else 0) + 1
        super().end_task(task, rows)
        self.model.head.means *= hidden_count()


def stop_after_learning(count, **settings):
    run = Run(**settings)
    for task in run.tasks[:count]:
        run.learn(task)
    vars(json).pop("_count", None)  # as in a new process


@pytest.fixture(autouse=True)
def clean_up():
    yield
    vars(json).pop("_count", None)


@pytest.mark.parametrize("method", [HidesState, HidesStateAndTakesNoStep])
@pytest.mark.parametrize("epochs", [1, 4], ids=["fewer steps than a proof", "more"])
def test_state_that_no_checkpoint_has_is_noticed_between_tasks(
    small, tmp_path, capsys, method, epochs
):
    settings = small("bert", method=method, epochs=epochs)
    stop_after_learning(2, **settings, results=tmp_path)
    resumed = finished(**settings, results=tmp_path)
    printed = capsys.readouterr().out
    assert "Resuming after task 1" in printed and "starts again from task 1" in printed
    whole = finished(**settings)
    assert resumed.scores.equals(whole.scores) and resumed.losses().equals(whole.losses())


def test_state_that_no_checkpoint_has_is_noticed_within_a_task(small, tmp_path, capsys):
    settings = small("bert", method=HidesState, epochs=8, tasks=2)
    assert unless_interrupted(3, **settings, results=tmp_path) is None
    resumed = finished(**settings, results=tmp_path)
    printed = capsys.readouterr().out
    assert "after step 3" in printed and "starts again from task 1" in printed
    assert resumed.losses().equals(finished(**settings).losses())


class Plain(Method):
    pass


def test_a_checkpoint_is_used_only_once_it_has_its_proof(small, tmp_path, capsys):
    settings = small(method=Plain, results=tmp_path)
    stop_after_learning(3, **settings)
    next(tmp_path.glob("*/proofs.json")).unlink()
    run = Run(**settings)
    run.learn(run.tasks[0])
    run.measure(run.tasks[0])
    assert "would prove the checkpoint are missing" in capsys.readouterr().out
    finished(**settings)
    assert "Resuming" not in capsys.readouterr().out
    assert not [*tmp_path.glob("*/*.safetensors"), *tmp_path.glob("*/proofs.json")]


def test_a_checkpoint_that_would_take_much_of_the_runs_time_is_skipped(
    small, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(checkpointer, "ASSUMED_BYTES_PER_SECOND", 1)
    stop_after_learning(3, **small(), results=tmp_path)
    run = finished(**small(keep_model=True), results=tmp_path)
    assert "Resuming" not in capsys.readouterr().out
    assert run.scores.equals(finished(**small()).scores)
    assert Run(**small(keep_model=True), results=tmp_path).predictor().predict("wake me")


def test_the_loop_of_the_readme_goes_on_after_an_interrupt(small, tmp_path, monkeypatch):
    def loop():
        for task in run.tasks:
            run.learn(task)
            run.measure(task)

    def interrupt(method, task, rows):
        if task.index == 1:
            raise KeyboardInterrupt

    run = Run(**small(), results=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt, match="Run this again"):
        patch.setattr(Method, "end_task", interrupt)
        loop()
    loop()
    assert run.scores.equals(finished(**small()).scores)
