"""What `estimate` counts. How close its times come is measured by benchmarks/estimates.py."""

import pandas as pd
import pytest
from tiny_models import TRAINING_METHODS, finished, small_options
from torch.optim.optimizer import register_optimizer_step_post_hook

from jlt_nb import Method
from jlt_nb.config.catalogue import METHODS
from jlt_nb.config.settings import Settings
from jlt_nb.models.model import Model
from jlt_nb.run import estimate, step_timer

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class TwiceOver(Method):
    def batches(self, rows):
        return super().batches(rows + rows)


@pytest.fixture
def uneven(small, tmp_path, monkeypatch):
    """Tasks of 16, 2 and 40 training rows. Only the last has long texts."""
    monkeypatch.setattr(step_timer, "USUAL_STEPS", 2)
    rows = []
    for task, (count, words) in enumerate([(8, 1), (1, 1), (20, 40)]):
        for label in (f"a{task}", f"b{task}"):
            splits = ["train"] * count + ["test"] * 2
            rows += [
                (f"{label} {n} " + "so " * words, label, split) for n, split in enumerate(splits)
            ]
    pd.DataFrame(rows, columns=["text", "label", "split"]).to_csv(tmp_path / "a.csv", index=False)
    order = [f"{letter}{task}" for task in range(3) for letter in "ab"]
    return small(dataset=tmp_path / "a.csv", class_order=order, train_per_class=None, epochs=2)


def steps_taken(**settings):
    steps = []
    with register_optimizer_step_post_hook(lambda *_: steps.append(1)):
        finished(**settings)
    return len(steps)


@pytest.mark.parametrize("method", TRAINING_METHODS)
def test_the_steps_are_counted_exactly(uneven, method):
    options = small_options(method)
    if METHODS[method].traits.generative:  # a tiny model's samples are not well formed
        options["sample_ratio"] = 0
    settings = uneven | {"method": method, "method_options": options, "accumulation": 2}
    assert estimate.cost_of(Settings.of(**settings)).steps == steps_taken(**settings)


def test_a_users_batches_are_counted_from_the_small_run(uneven):
    settings = uneven | {"method": f"{__name__}:TwiceOver", "batch_size": 2}
    assert estimate.cost_of(Settings.of(**settings)).steps == steps_taken(**settings)


def test_memory_is_tried_on_a_whole_batch_of_the_longest_rows(uneven, monkeypatch):
    states = Model.states
    shortest_in_batch = []

    def watching(model, rows, shift=None):
        if model.training and len(rows) == 4:
            shortest_in_batch.append(min(len(row.ids) for row in rows))
        return states(model, rows, shift)

    monkeypatch.setattr(Model, "states", watching)
    estimate.cost_of(Settings.of(**uneven))
    assert max(shortest_in_batch) > 40


@pytest.mark.parametrize("method", ["base", "derpp", "joint"])
def test_the_bytes_on_disk_are_close(small, tmp_path, monkeypatch, method):
    monkeypatch.setattr(step_timer, "USUAL_STEPS", 2)
    settings = small(
        method=method, train_per_class=10, probe=True, jlt=["per_task"], keep_model=True
    )
    run = finished(**settings, results=tmp_path)
    stored = sum(file.stat().st_size for file in run.folder.rglob("*.safetensors"))
    assert estimate.cost_of(Settings.of(**settings)).disk == pytest.approx(stored, rel=0.3)
