"""Fair is a fact about a run's record."""

import pytest
from invented_results import TASKS, TRAINING_TEXTS, invent
from tiny_models import finished

from jlt_nb import report
from jlt_nb.report import fairness
from jlt_nb.report.fairness import why_unfair
from jlt_nb.results.record import Record


def keeping(texts):
    return {"reported": {"kept": {"rows": texts, "bytes": 9}}}


@pytest.mark.parametrize(
    ("run", "head", "limit", "reason"),
    [
        ({}, "", 0, ""),
        ({"scenario": "til"}, "", 0, ""),
        (keeping(TASKS), "", 1, ""),
        (keeping(TASKS + 1), "", None, ""),
        (keeping(TASKS + 1), "", 1, "keeps more texts than the limit"),
        (keeping(TRAINING_TEXTS - 1), "", None, "keeps most of its training texts"),
        (keeping(TRAINING_TEXTS), "", 1000, "keeps most of its training texts"),
        (keeping(None), "", None, "keeps an unknown number of texts"),
        ({"reported": {"kept": None}}, "", None, "keeps an unknown number of texts"),
        ({"method": "joint"}, "", None, "learns all classes at once"),
        ({"n_tasks": 1}, "", None, "learns all classes at once"),
        ({}, "per_task", None, "has a head that may see the task id or old data"),
        ({}, "mine:Head", None, "has a head that may see the task id or old data"),
        ({}, "current", 0, ""),
        ({}, "anchored", 0, "keeps more texts than the limit"),
        ({}, "anchored", 1, ""),
        (keeping(TASKS), "anchored", 1, "keeps more texts than the limit"),
        (keeping(TASKS), "replay", 1, ""),  # which reads the method's own buffer
    ],
)
def test_a_run_is_fair_by_what_it_was_told_and_what_it_kept(tmp_path, run, head, limit, reason):
    assert why_unfair(invent(tmp_path, **run).record(), head, limit) == reason


def test_the_most_that_was_kept_counts_and_one_unknown_task_makes_it_unknown(tmp_path):
    record = invent(tmp_path).record()
    record.method[1] = {"kept": {"rows": TRAINING_TEXTS}}
    assert why_unfair(record) == "keeps most of its training texts"
    record.method[2] = {"kept": {"rows": None}}
    assert why_unfair(record) == "keeps an unknown number of texts"


def test_a_run_of_checkpoints_from_elsewhere_is_never_fair(tmp_path):
    record = invent(tmp_path).record()
    record.settings["checkpoints"] = []
    assert not why_unfair(record)
    record.settings["checkpoints"] = ["after_1", "after_2"]
    assert "trained elsewhere" in why_unfair(record)


def test_replay_that_keeps_every_row_is_an_upper_bound(small, tmp_path):
    for per_class in (1, 1000):
        finished(**small(method="er", method_options={"per_class": per_class}), results=tmp_path)
    table = report.read_results(None, tmp_path).table
    assert set(report.marked_arms(table)) == {"ER", "ER (per class 1000)†"}


def test_reports_read_a_heads_facts_in_one_place(tmp_path, monkeypatch):
    known = fairness.JLT_HEADS["current"]._replace(title="my head", saw="Gaussians")
    invent(tmp_path, stages={("jlt", "Mine", "acc"): (0, 90, 80)})

    def row():
        table = report.read_results(None, tmp_path).table
        return table.query("variant == 'Mine'")[["measure", "fair"]].values.tolist()

    assert row() == [["Mine (saw unknown data; whole label)", False]]
    monkeypatch.setattr(fairness, "JLT_HEADS", fairness.JLT_HEADS | {"Mine": known})
    assert row() == [["my head (saw Gaussians; whole label)", True]]


def test_a_replay_head_says_how_large_its_buffer_was():
    def saw_in_run(head, reports, scenario="cil"):
        return fairness.head_facts(head, Record({"scenario": scenario}, method=reports)).saw

    five = [{"replay_head": {"rows": 40, "per_class": 5}}]
    assert saw_in_run("replay", five, "dil") == "5 stored rows a class and task"
    assert saw_in_run("replay", five, "til") == "5 stored rows a class"
    assert saw_in_run("replay", [*five, {}]) == "up to 40 stored rows"
