import sys
import time

import pytest
import torch
import transformers
from tiny_models import finished, identical, weights

from jlt_nb import Method, Run, UserError, load_results, training


def test_a_new_head_does_not_depend_on_what_the_loader_draws(live, monkeypatch):
    first, load = live("bert").method.model.head, transformers.AutoModel.from_pretrained

    def drawing(*names, **options):
        torch.rand(3)
        return load(*names, **options)

    monkeypatch.setattr(transformers.AutoModel, "from_pretrained", drawing)
    assert identical(weights(first), weights(live("bert").method.model.head))


@pytest.mark.parametrize("bad", [float("nan"), float("inf")])
@pytest.mark.parametrize("read_every", [1, 2, 50])  # a GPU's losses are read many at a time
def test_a_loss_that_is_not_finite_stops_the_run_and_finishes_nothing(
    small, tmp_path, monkeypatch, bad, read_every
):
    monkeypatch.setitem(training.READ_EVERY, "cpu", read_every)

    class Diverging(Method):
        calls = 0

        def loss(self, batch):
            self.calls += 1
            return super().loss(batch) + (bad if self.calls == 5 else 0)

    run = Run(**small(method=Diverging), results=tmp_path)
    with pytest.raises(UserError, match=f"{bad} at task 2's training, step 2"):
        run.finish()
    record = run._execution.store.folder.record()
    assert (record.status, record.trained) == ("failed", 1)
    assert load_results(tmp_path).empty
    with pytest.raises(UserError, match="Make a new Run"):
        run.learn(run.tasks[1])


def test_losses_are_read_in_groups_and_an_unread_nan_explains_a_later_error(monkeypatch):
    monkeypatch.setitem(training.READ_EVERY, "cpu", 50)
    weight, taken = torch.zeros(1, requires_grad=True), []

    def after_step(value):
        taken.append(value)
        if len(taken) == 3:
            raise RuntimeError("probabilities contain nan")

    with pytest.raises(UserError, match="nan at test, step 2"):
        values = [1, float("nan"), 1, 1]
        training.fit(weight.add, values, torch.optim.SGD([weight]), "test", after_step=after_step)
    assert len(taken) == 3


def test_in_a_live_notebook_the_bar_is_plain_text(monkeypatch, capsys):
    """A widget would leave an error in the saved notebook. A bar shows after a second."""
    monkeypatch.delenv("JLT_PLAIN_PROGRESS")
    monkeypatch.setitem(sys.modules, "ipykernel", sys.modules.get("ipykernel"))
    weight = torch.zeros(1, requires_grad=True)
    training.fit(
        weight.add,
        [1.1],
        torch.optim.SGD([weight]),
        "task 1",
        after_step=lambda values: time.sleep(*values),
    )
    printed = capsys.readouterr()
    assert "task 1: 100%" in printed.out and not printed.err


def test_running_out_of_memory_names_the_settings_to_change(small):
    class Greedy(Method):
        def loss(self, batch):
            raise torch.OutOfMemoryError("CUDA out of memory")

    with pytest.raises(UserError, match="gradient_checkpointing"):
        finished(**small(method=Greedy))


@pytest.mark.parametrize(("architecture", "method"), [("bert", "er"), ("llama", "lamol_t")])
def test_measures_leave_training_unchanged(small, architecture, method):
    everything = {
        "probe": "published",
        "clustering": ["deep", "kmeans"],
        "jlt": ["per_task", "current", "seen", "replay", "anchored"],
    }
    runs = [finished(**small(architecture, method=method, **extra)) for extra in ({}, everything)]
    assert identical(*(weights(run._execution.experiment.method.model) for run in runs))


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
