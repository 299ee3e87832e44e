"""The optimizer's recipe, against a plain loop."""

import math

import pytest
import torch
import transformers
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

from jlt_nb import Method, Run, Traits, UserError

RECIPE = {
    "weight_decay": 0.1,
    "schedule": "cosine",
    "warmup": 0.3,
    "max_grad_norm": 0.5,
    "accumulation": 2,
}


class InOrder(Method):
    def batches(self, rows):
        return [rows[start : start + 2] for start in range(0, len(rows), 2)]


def plain_training(folder, tasks, weight_decay, schedule, warmup, max_grad_norm, accumulation):
    network = transformers.AutoModelForCausalLM.from_pretrained(folder)
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-3, weight_decay=weight_decay)
    for rows in tasks:
        batches = InOrder.batches(None, rows)
        steps = 2 * [
            batches[start : start + accumulation] for start in range(0, len(batches), accumulation)
        ]
        name = schedule.replace("constant", "constant_with_warmup")
        scheduler = transformers.get_scheduler(
            name, optimizer, math.ceil(warmup * len(steps)), len(steps)
        )
        for step in steps:
            for batch in step:
                (plain_loss(network, batch) / len(step)).backward()
            if max_grad_norm:
                torch.nn.utils.clip_grad_norm_(network.parameters(), max_grad_norm)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
    return network


def plain_loss(network, batch):
    ids = torch.full((len(batch), 64), 2)
    labels = torch.full((len(batch), 64), -100)
    for index, row in enumerate(batch):
        ids[index, : len(row.ids)] = torch.tensor(row.ids)
        labels[index, row.start + 1 : len(row.ids) + 1] = torch.tensor(row.targets)
    return network(input_ids=ids, labels=labels).loss


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"schedule": "linear", "warmup": 0},
        {"schedule": "constant"},
        {"accumulation": 1, "max_grad_norm": None},
    ],
    ids=str,
)
def test_a_recipe_trains_as_a_plain_loop_does(live, tiny, changes):
    recipe = RECIPE | changes
    experiment = live(method=InOrder, learnt=2, epochs=2, lr=1e-3, **recipe)
    plain = plain_training(tiny(), experiment.rows["train"][:2], **recipe)
    pairs = zip(experiment.method.model.parameters(), plain.parameters(), strict=True)
    gaps = torch.cat([(ours - theirs).abs().flatten() for ours, theirs in pairs])
    # Adam turns rounding into whole steps where the true gradient is 0, as for a key's bias.
    assert gaps.quantile(0.995) < 1e-5


@pytest.mark.parametrize("setting", RECIPE)
def test_each_setting_changes_the_training_and_the_runs_identity(small, tmp_path, setting):
    usual = finished(**small(tasks=1), results=tmp_path)
    other = finished(**small(tasks=1, **{setting: RECIPE[setting]}), results=tmp_path)
    assert other.folder != usual.folder
    assert not identical(weights(trained(other)), weights(trained(usual)))


@pytest.mark.parametrize("method", [name for name in TRAINING_METHODS if name not in STEPLESS])
def test_every_method_takes_the_recipe_and_resumes_exactly(small, tmp_path, method):
    settings = small(method=method, method_options=small_options(method), tasks=2, batch_size=2)
    assert unless_interrupted(5, **settings | RECIPE, results=tmp_path) is None
    resumed = finished(**settings | RECIPE, results=tmp_path)
    assert identical(weights(trained(resumed)), weights(trained(finished(**settings | RECIPE))))
    assert len(resumed.losses()) < len(finished(**settings).losses())


def test_a_users_class_may_have_its_own_defaults_which_a_setting_overrides(small):
    class Clipped(Method):
        traits = Traits(settings={"max_grad_norm": 1.0, "accumulation": 3})

    settings = Run(**small(method=Clipped, accumulation=2)).settings
    assert (settings.max_grad_norm, settings.accumulation) == (1.0, 2)


@pytest.mark.parametrize(
    "wrong",
    [{"warmup": 100}, {"schedule": "step"}, {"accumulation": 0}, {"weight_decay": -1}],
    ids=str,
)
def test_a_wrong_value_is_refused(small, wrong):
    with pytest.raises(UserError, match=next(iter(wrong))):
        Run(**small(**wrong))


def test_a_users_batches_are_drawn_before_each_epoch(small):
    class Watching(Method):
        def batches(self, rows):
            self.notes.setdefault("steps before", []).append(self.notes.get("steps", 0))
            return super().batches(rows)

        def after_step(self):
            self.notes["steps"] = self.notes.get("steps", 0) + 1

    run = finished(**small(method=Watching, epochs=3, tasks=1))
    assert run.record.method[0]["steps before"] == [0, 3, 6]
    assert run.losses().equals(finished(**small(epochs=3, tasks=1)).losses())
