"""What is read from predictions, on cases small enough to check by hand."""

from dataclasses import replace

import pandas as pd
from invented_results import invent
from stepping import Session, by_hand

from jlt_nb import report
from jlt_nb.report.forgetting import with_predicted_task
from jlt_nb.results.predictions_file import row_columns

LABELS = list("aabbcd")
ANSWERS = {1: "aabbaa", 2: "acbccc", 3: ["d", None, "b", "c", "c", "d"]}
ROWS = [
    (trained, tested, label, answer, label == answer)
    for trained, answers in ANSWERS.items()
    for tested, label, answer in zip([1, 1, 1, 1, 2, 3], LABELS, answers, strict=True)
]
PLAIN = pd.DataFrame(ROWS, columns=["trained", "tested", "label", "predicted", "correct"])
TABLE = with_predicted_task(PLAIN, ["ab", "c", "d"])


def test_confusion_by_task_with_answers_that_are_no_class():
    confusion = report.task_confusion(TABLE.query("trained == 3"))
    assert list(confusion.columns) == [1, 2, 3, 0]
    assert confusion.values.tolist() == [[25, 25, 25, 25], [0, 100, 0, 0], [0, 0, 100, 0]]


def test_the_share_of_old_tasks_errors_that_go_to_the_newest():
    assert report.errors_to_newest(TABLE).round(1).to_dict() == {2: 100, 3: 33.3}


def test_classes_come_in_the_order_of_what_they_lost():
    table = report.forgotten_classes(TABLE)
    assert table[["label", "learnt", "end"]].values.tolist() == [
        ["a", 100, 0],
        ["b", 100, 50],
        ["c", 100, 100],
    ]
    assert table["taken_for"].fillna("").tolist() == ["d", "c", ""]


def test_a_shared_label_counts_for_the_texts_own_task():
    shared = with_predicted_task(PLAIN.query("trained == 1"), ["ab", "ac", "d"])
    assert shared["predicted_task"].tolist() == [1, 1, 1, 1, 2, 1]


def test_a_rival_is_found_however_many_runs_come_before_it(here):
    for method in ("base", "er", "derpp", "clser", "seq_star", "klda", "ncm", "fecam"):
        invent("r", method=method, right=[[method == "fecam"] * 8, [True] * 8])
    exhibits = by_hand("forgetting", study=None, results="r", against="fecam").exhibits
    pair = exhibits["forgetting_pair"]
    assert pair.caption.startswith("Base against FeCAM")
    assert pair.data.iloc[-1][["first", "second", "only_second"]].tolist() == [50, 100, 8]
    assert (
        "room to draw NCM, MiniLM; room to draw FeCAM" in exhibits["forgetting_confusion"].notes[-1]
    )


def test_classes_and_texts_are_shown_whole_and_distinct(here, monkeypatch):
    folder = invent("r", n_tasks=2)
    columns = row_columns([[0, 1], [2]]) | {"1": [0, 1, 0], "2": [1, 2, 2]}
    record = folder.record()
    data = record.data | {"classes": ["a_b", "a b", "c"], "tasks": [["a_b", "a b"], ["c"]]}
    checksums = record.checksums | folder.write_predictions(columns)
    folder.write_record(replace(record, data=data, checksums=checksums))
    long_text = "A text that goes on for well over fifty characters, to its very <end>."
    texts = pd.DataFrame({"tested": 1, "row": [0, 1], "label": ["a_b", "a b"], "text": long_text})
    monkeypatch.setattr(report, "texts_of", lambda _: texts)

    session = Session("forgetting", study=None, results="r").run()
    classes = session.exhibits["forgetting_classes"]
    assert classes.tables[0].entries.values[:, :2].tolist() == [["a b", "c"], ["a_b", "a b"]]
    assert rb"a\_b & a b" in classes.files()[".tex"]
    shown = session.run(session.cell("def wrong_texts")).shown._repr_html_()
    assert shown.count("to its very &lt;end&gt;.") == 2
