"""Base, Joint, ER, DER++ and CLS-ER."""

import pytest
import torch
from tiny_models import finished, identical, plain_logits, weights
from torch.nn.functional import cross_entropy, mse_loss

from jlt_nb import Method
from jlt_nb.methods.base import split

FAMILIES = [("bert", "cil"), ("bert", "til"), ("gpt_neox", "cil")]


def second_task(live, architecture, scenario, method, **options):
    """The method at the start of task 2, without dropout, and a batch of 2 new and 2 old rows."""
    experiment = live(architecture, 1, scenario=scenario, method=method, method_options=options)
    method, rows = experiment.method, experiment.rows["train"][1]
    method.model.seen.fill_(2)
    method.begin_task(experiment.tasks[1], rows)
    return method, [rows[0], rows[-1]], method.buffer


def nudge(model, seed):
    torch.manual_seed(seed)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.05 * torch.randn_like(weight)


def logits(model, rows, scenario, seen=2):
    """Each row alone. An encoder's logits are cut to the heads that the scenario uses."""
    raw = torch.cat([plain_logits(model, row) for row in rows])
    if model.form.writes_labels:
        return raw
    return raw[:, : 2 * seen] if scenario == "cil" else raw[:, 2 * rows[0].task :][:, :2]


def targets(model, rows, scenario):
    ids = torch.tensor([target for row in rows for target in row.targets])
    return ids % 2 if scenario == "til" else ids


def ce(model, rows, scenario):
    groups = [rows] if scenario == "cil" else [[r for r in rows if r.task == t] for t in (0, 1)]
    return sum(
        cross_entropy(logits(model, g, scenario), targets(model, g, scenario)) for g in groups if g
    )


def test_base_reads_each_row_of_its_own_task_once_an_epoch(small):
    class Watching(Method):
        def loss(self, batch):
            self.notes.setdefault("read", []).extend([row.task, row.text] for row in batch)
            return super().loss(batch)

    run = finished(**small(method=Watching, epochs=2))
    for task, report in zip(run.tasks, run.record.method, strict=True):
        assert sorted(report["read"]) == sorted([[task.index, row.text] for row in task.train] * 2)


@pytest.mark.parametrize("architecture", ["bert", "gpt_neox"])
@pytest.mark.parametrize("method", ["joint", "er", "derpp", "clser"])
def test_one_task_equals_base(live, architecture, method):
    models = (live(architecture, 1, method=name, tasks=1).method.model for name in ("base", method))
    assert identical(*map(weights, models))


def test_joint_trains_once_on_everything_and_has_no_transfer(small):
    run = finished(**small("bert", method="joint", jlt=["anchored", "replay"]))
    assert set(run.scores["trained"]) == {0, 3}
    assert run.transfer().loc["classifier"].notna().tolist() == [True, False, False, False, False]
    optimizer = run._execution.experiment.method.optimizers[0]
    assert {int(state["step"]) for state in optimizer.state.values()} == {8}  # 30 rows by 4


def test_in_til_a_finished_head_is_left_exactly_alone(live):
    experiment = live("bert", 1, scenario="til")
    head = experiment.method.model.head.heads[0]
    before = weights(head)
    experiment.learn(experiment.tasks[1])
    assert identical(before, weights(head))


def test_the_buffer_keeps_one_training_row_of_each_class_for_good(live):
    experiment = live(method="er", learnt=1)
    first = list(experiment.method.buffer)
    report, _ = experiment.learn(experiment.tasks[1])
    buffer = experiment.method.buffer
    assert [row.label for row in buffer] == [0, 1, 2, 3] and buffer[:2] == first
    assert all(row._replace(replayed=False) in experiment.rows["train"][row.task] for row in buffer)
    size = sum(len(row.text.encode()) + 8 * len(row.ids + row.targets) for row in buffer)
    assert report["kept"] == {"rows": 4, "bytes": size}


@pytest.mark.parametrize(("method", "asked"), [("er", 3), ("derpp", 2), ("clser", 9)])
def test_a_buffer_keeps_as_many_rows_of_a_class_as_are_asked_for_or_as_it_has(live, method, asked):
    buffer = live("bert", 2, method=method, method_options={"per_class": asked}).method.buffer
    assert [row.label for row in buffer] == sorted([0, 1, 2, 3] * min(asked, 5))
    assert len(set(buffer)) == len(buffer) and all(row.replayed for row in buffer)


def test_a_short_last_batch_still_tells_new_rows_from_replayed_ones(live):
    experiment = live(method="er", learnt=1)
    parts = [split(batch) for batch in experiment.method.batches(experiment.rows["train"][1][:5])]
    assert [(len(new), len(old)) for new, old in parts] == [(2, 2), (2, 2), (1, 2)]
    assert {row.task for _, old in parts for row in old} == {0}


@pytest.mark.parametrize(("architecture", "scenario"), FAMILIES)
def test_er_loss(live, architecture, scenario):
    method, new, old = second_task(live, architecture, scenario, "er")
    torch.testing.assert_close(method.loss(new + old), ce(method.model, new + old, scenario))


@pytest.mark.parametrize(("architecture", "scenario"), FAMILIES)
def test_derpp_loss(live, architecture, scenario):
    method, new, old = second_task(
        live, architecture, scenario, "derpp", logit_weight=0.3, replay_weight=0.7
    )
    model = method.model
    at_first_step = ce(model, new, scenario) + 0.7 * ce(model, old, scenario)
    torch.testing.assert_close(method.loss(new + old), at_first_step)  # the MSE is 0
    nudge(model, 0)
    drift = mse_loss(logits(model, old, scenario, 1), logits(method.teacher, old, scenario, 1))
    expected = ce(model, new, scenario) + 0.7 * ce(model, old, scenario) + 0.3 * drift
    assert drift > 1e-3 and not method.teacher.training
    torch.testing.assert_close(method.loss(new + old), expected)


def test_derpp_without_its_mse_is_twice_er(live):
    derpp, new, old = second_task(live, "bert", "cil", "derpp", logit_weight=0, replay_weight=1)
    er, _, _ = second_task(live, "bert", "cil", "er")
    torch.testing.assert_close(derpp.loss(new + old), 2 * er.loss(new + old))


@pytest.mark.parametrize("weight", [0, 0.4])
@pytest.mark.parametrize(("architecture", "scenario"), FAMILIES)
def test_clser_loss(live, architecture, scenario, weight):
    method, new, old = second_task(live, architecture, scenario, "clser", logit_weight=weight)
    nudge(method.fast, 1)
    nudge(method.slow, 2)
    fast, slow = logits(method.fast, old, scenario), logits(method.slow, old, scenario)
    surer = [
        max(pair, key=lambda z, gold=gold: z.softmax(0)[gold])
        for gold, *pair in zip(targets(method.model, old, scenario), fast, slow, strict=True)
    ]
    drift = mse_loss(logits(method.model, old, scenario), torch.stack(surer))
    torch.testing.assert_close(
        method.loss(new + old), ce(method.model, new + old, scenario) + weight * drift
    )


def test_a_clser_update_moves_every_weight_and_counts_steps_over_the_whole_run(live):
    method, _, _ = second_task(live, "bert", "cil", "clser", fast_probability=1, slow_probability=0)
    nudge(method.model, 0)
    fast, slow, working = weights(method.fast), weights(method.slow), weights(method.model)
    method.after_step()  # step 4, after task 1's three: m = 1 - 1/5
    assert any(name.startswith("head") for name in fast)
    torch.testing.assert_close(
        weights(method.fast), {k: v + (working[k] - v) / 5 for k, v in fast.items()}
    )
    assert identical(slow, weights(method.slow))


@pytest.mark.parametrize(("choice", "attribute"), [("slow", "slow"), ("working", "model")])
def test_clser_measures_the_chosen_model(live, choice, attribute):
    experiment = live("bert", 2, method="clser", method_options={"evaluate": choice})
    assert experiment.snapshot.model is getattr(experiment.method, attribute)
    assert experiment.snapshot.model.seen == 2
