"""A run that is stopped between two steps goes on from there, and ends as an unbroken one."""

import itertools
import sys

import pytest
import torch
from interrupting import unless_interrupted
from tiny_models import (
    STEPLESS,
    TRAINING_METHODS,
    finished,
    identical,
    small_options,
    trained,
    weights,
)
from torch.optim.optimizer import register_optimizer_step_post_hook

from jlt_nb import Method
from jlt_nb.run import within_task
from jlt_nb.speed.cpu import linear

CASES = [("gpt_neox", name) for name in TRAINING_METHODS if name not in STEPLESS]
CASES += [("bert", name) for name in ("derpp", "seq_star", "anchored_replay")]


def assert_same(resumed, whole):
    assert resumed.scores.equals(whole.scores) and resumed.losses().equals(whole.losses())
    assert resumed.record.method == whole.record.method
    assert identical(weights(trained(resumed)), weights(trained(whole)))


@pytest.mark.parametrize(("architecture", "method"), CASES)
def test_every_method_resumes_within_a_task_bit_for_bit(
    small, tiny, tmp_path, capsys, monkeypatch, architecture, method
):
    monkeypatch.setattr(linear, "MANY_WEIGHTS", 0)
    options = small_options(method)
    settings = small(method=method, method_options=options, tasks=2, batch_size=4, jlt=["anchored"])
    settings["backbone"] = tiny(architecture, hidden_dropout=0.1)
    stops = 0
    while not (resumed := unless_interrupted(2, **settings, results=tmp_path)):
        stops += 1
        assert stops < 20
    printed = capsys.readouterr().out
    assert printed.count(" after step ") == stops >= 2 and "again" not in printed
    assert_same(resumed, finished(**settings))
    assert not list(tmp_path.glob("*/within_task*"))


class Crash(BaseException):
    """As a kill does, this leaves no time for a checkpoint."""


class Drawing(Method):
    """It has private state, a hook that is made for each task, and every kind of randomness."""

    def begin_task(self, task, rows):
        self._steps = 0
        self.hook = self.model.head.register_forward_hook(lambda _, __, logits: logits * 2)

    def loss(self, batch):
        self._steps += 1
        noise = torch.rand(()) + self.rng.random() + sys.modules["random"].random()
        return super().loss(batch) * noise * self._steps

    def end_task(self, task, rows):
        vars(self).pop("hook").remove()


def test_a_users_method_resumes_from_a_timed_checkpoint_with_no_code_for_it(
    small, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(within_task, "SECONDS", 0)
    monkeypatch.setattr(within_task, "MOST_SHARE", float("inf"))
    settings, count = small(method=Drawing, epochs=7), itertools.count(1)

    def kill(*_):
        if next(count) == 21 + 19:
            raise Crash

    with register_optimizer_step_post_hook(kill), pytest.raises(Crash):
        finished(**settings, results=tmp_path)
    resumed = finished(**settings, results=tmp_path)
    assert "Resuming task 2's training after step 8" in capsys.readouterr().out
    assert_same(resumed, finished(**settings))


def test_a_damaged_checkpoint_within_a_task_costs_only_that_task(small, tmp_path, capsys):
    assert not unless_interrupted(5, **small(), results=tmp_path)
    (file,) = tmp_path.glob("*/within_task.safetensors")
    file.write_bytes(file.read_bytes()[:-9])
    resumed = finished(**small(), results=tmp_path)
    assert "Task 2 starts again" in capsys.readouterr().out
    assert_same(resumed, finished(**small()))


def test_private_state_that_cannot_be_stored_is_named_and_the_task_starts_again(small, tmp_path):
    class Counts(Method):
        def begin_task(self, task, rows):
            self._count = itertools.count(1)

        def loss(self, batch):
            return super().loss(batch) * next(self._count)

    with pytest.warns(UserWarning, match="No checkpoint.*self._count"):
        assert not unless_interrupted(5, **small(method=Counts), results=tmp_path)
    assert_same(
        finished(**small(method=Counts), results=tmp_path), finished(**small(method=Counts))
    )
