import json

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jlt_nb import UserError, load_stream
from jlt_nb.data.files import grouping, limits

LABELS = ["NA", "None", "null", "01", "1"]
TABLE = pd.DataFrame(
    {"text": [f'the café on my way {i}, "so"; it\ngoes' for i in range(25)], "label": LABELS * 5}
)
CSV = TABLE.to_csv(index=False)
SAVED = {
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "utf16-no-bom.csv": CSV.encode("utf-16-le"),
    "windows.CSV": CSV.replace("\n", "\r\n").encode("cp1252"),
    "semicolons.csv": TABLE.to_csv(index=False, sep=";").encode(),
    "no-break-spaces.csv": CSV.replace(" ", "\xa0").encode(),
    "tabs.txt": TABLE.to_csv(index=False, sep="\t").encode(),
    "spaces.csv": CSV.replace(",NA\n", ", NA \n", 1).encode(),
    "title.csv": f"Tickets, March\n\n{CSV},\n\n".encode(),
    "index.csv": TABLE.to_csv().encode(),
    "header.csv": TABLE.set_axis([" Utterance", "INTENT "], axis=1).to_csv(index=False).encode(),
    "records.json": TABLE.to_json(orient="records").encode(),
    "columns.json": TABLE.to_json().encode(),
    "split.json": TABLE.to_json(orient="split").encode(),
    "lines.jsonl": TABLE.to_json(orient="records", lines=True).encode(),
    "table.parquet": TABLE.to_parquet(),
}


def read(tmp_path, content, name="data.csv", **settings):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_stream(tmp_path / name, **settings)


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_table(tmp_path, name):
    assert read(tmp_path, SAVED[name], name).digest() == load_stream(TABLE).digest()


def test_a_workbook_reads_as_the_clean_table(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"About": ["notes"]}).to_excel(book, sheet_name="cover", index=False)
        TABLE.to_excel(book, sheet_name="rows", startrow=2)
    assert load_stream(tmp_path / "book.xlsx").digest() == load_stream(TABLE).digest()


def test_labels_are_text_and_the_split_is_stratified():
    stream = load_stream(TABLE)
    assert sorted(stream.classes) == sorted(LABELS)
    assert [row.label for task in stream.tasks for row in task.test] == [0, 1, 2, 3, 4]
    assert sorted(row.text for t in stream.tasks for row in t.train + t.test) == sorted(
        TABLE["text"]
    )


def test_a_given_split_is_kept_in_every_form(tmp_path, monkeypatch):
    parts = {"train": TABLE[:15], "test": TABLE[15:]}
    for split, part in parts.items():
        part.to_csv(tmp_path / f"my_{split}.csv", index=False)
    numbered = datasets.DatasetDict(
        {k: datasets.Dataset.from_dict(v.to_dict("list")) for k, v in parts.items()}
    )
    numbered = numbered.class_encode_column("label")
    monkeypatch.setattr(
        datasets,
        "load_dataset",
        lambda name, config, revision: {("owner/set", "en"): numbered}[name, config],
    )
    forms = [
        tmp_path,
        parts,
        numbered,
        "owner/set:en",
        TABLE.assign(Split=["Train"] * 15 + ["test"] * 10),
    ]
    streams = [load_stream(form) for form in forms]
    assert len({stream.digest() for stream in streams}) == 1
    assert streams[0].summary()["test"] == 10


def test_bare_quotes_in_a_tab_separated_file_stay_text(tmp_path):
    stream = read(tmp_path, 'text\tlabel\n"hi" she said\ta\n"open\ta\n', "data.tsv")
    assert {row.text for row in stream.tasks[0].train + stream.tasks[0].test} == {
        '"hi" she said',
        '"open',
    }


def test_columns_can_be_named(tmp_path):
    stream = read(
        tmp_path, "Note;text;Team\nx;1;a\ny;2;a\n", text_column="note", label_column="Team"
    )
    assert {row.text for row in stream.tasks[0].train + stream.tasks[0].test} == {"x", "y"}


def classes(count):
    return pd.DataFrame(
        {"text": [f"row {i}" for i in range(2 * count)], "label": list(range(count)) * 2}
    )


@pytest.mark.parametrize(
    ("count", "tasks", "sizes"),
    [(7, 3, [3, 2, 2]), (12, None, [3, 3, 2, 2, 2]), (5, None, [3, 2]), (1, None, [1])],
)
def test_classes_need_not_divide_evenly(count, tasks, sizes):
    assert [len(task.classes) for task in load_stream(classes(count), tasks=tasks).tasks] == sizes


@given(st.integers(1, 15), st.integers(0, 99), st.data())
def test_tasks_are_disjoint_and_no_row_is_lost(count, order, data):
    stream = load_stream(classes(count), tasks=data.draw(st.integers(1, count)), class_order=order)
    assert [label for task in stream.tasks for label in task.classes] == list(range(count))
    assert all(row.label in task.classes for task in stream.tasks for row in task.train + task.test)
    assert stream.summary()["train"] + stream.summary()["test"] == 2 * count


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text,label\na,x\nb,X\n", r"'x' \(data.csv, line 2\) and 'X' \(data.csv, line 3\)"),
        ('text,label\n"a\nb",x\nc,\n', "line 4: the label is empty"),
        ("text,label\n,x\n", "line 2: the text is empty"),
        ("text,label\na,b,x\n", "line 2: more cells"),
        ('text,label\na,x\n"b,x\nc,x\n', "line 3.*quote is left open"),
        ("text,label\na,x\ntext,label\n", "line 3: the header is repeated"),
        ("text,label,split\na,x,train\nb,y,test\n", "no training rows: 'y'"),
        ("text,label,split\na,x,later\n", "the split 'later'"),
        ("text,label\na,x\n", "has one row"),
        (
            "text,query,label\na,b,x\n",
            "several columns could be the text.*'text', 'query', 'label'",
        ),
        ("a,b\nc,d\n", "no column looks like the text"),
        ("text,label\n", "has no rows"),
        ("", "is empty"),
        ("text,label\n" + "a" * 100_001 + ",x\n", "100,000 characters"),
        ("text,label\n" + "a" * 200_000 + ",x\n", "100,000 characters"),
        ("text,label\né,x\n".encode() * 9 + b"\xc3", "line 19: not valid utf-8"),
    ],
    ids=range(16),
)
def test_a_fault_is_named_with_its_place(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.parquet", "a.xlsx", "a.csv", "a.pdf"])
def test_a_file_that_is_not_what_it_says_is_refused(tmp_path, name):
    with pytest.raises(UserError, match=name):
        read(tmp_path, bytes(range(256)), name)


def test_limits_and_impossible_cuts_are_refused(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="9 tasks were asked for, but 5 classes"):
        load_stream(TABLE, tasks=9)
    with pytest.raises(UserError, match="no file or folder"):
        load_stream("data/absent.csv")
    with pytest.raises(UserError, match="Cannot load nobody/nothing from the Hub"):
        load_stream("nobody/nothing")
    monkeypatch.setattr(grouping, "MAX_CLASSES", 3)
    with pytest.raises(UserError, match="row 4: over 3 classes"):
        load_stream(TABLE)
    monkeypatch.setitem(limits.LIMITS, "bytes", 10)
    with pytest.raises(UserError, match="the limit is 10"):
        read(tmp_path, CSV)


def test_the_audit_finds_leaks_and_conflicts_and_shows_them_as_text(tmp_path):
    rows = "text,label,split\n<b>Hi,x,train\n<b>hi,x,test\nsame,x,train\nsame,<i>,train\n"
    stream = read(tmp_path, rows)
    assert stream.audit() == {
        "in_train_and_test": ["<b>hi"],
        "conflicting_labels": [{"text": "same", "labels": ["<i>", "x"]}],
    }
    assert "&lt;b&gt;hi" in stream._repr_html_() and "<i>" not in stream._repr_html_()


def zheng(folder, config=(), **fault):
    names = [f"class {i}" for i in range(11)]
    data = {
        str(i): {
            split: {
                "input": [f"{split} {i}"],
                "target": [name],
                "label_idx_cil": [i],
                "label_idx_til": [0],
            }
            | fault
            for split in ("train", "dev", "test")
        }
        for i, name in sorted(enumerate(names), key=str)
    }
    about = {
        "idx2label": names,
        "CUR_NUM_CLASS": [1] * 11,
        "PRE_ACCUM_NUM_CLASS": list(range(11)),
        "other": 1,
    }
    (folder / "continual_data.json").write_text(json.dumps(data))
    (folder / "continual_config.json").write_text(json.dumps(about | dict(config)))
    return folder


def test_a_stream_folder_keeps_its_tasks_in_numeric_order(tmp_path):
    assert [t.test[0].text for t in load_stream(zheng(tmp_path)).tasks] == [
        f"test {i}" for i in range(11)
    ]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ({"label_idx_til": [1]}, "ids disagree"),
        ({"target": ["other"]}, "the target 'other'"),
        ({"input": []}, "not a whole stream"),
        ({"config": {"idx2label": []}}, "question-answering"),
        ({"config": {"idx2label": ["same"] * 11}}, "disjoint"),
    ],
)
def test_a_faulty_stream_folder_is_refused(tmp_path, fault, message):
    with pytest.raises(UserError, match=message):
        load_stream(zheng(tmp_path, **fault))


def test_a_stream_folder_takes_a_first_task_only_when_it_is_cut_again(tmp_path):
    with pytest.raises(UserError, match="already cut into tasks.*classes_per_task"):
        load_stream(zheng(tmp_path), first_task=5)
    stream = load_stream(tmp_path, first_task=5, classes_per_task=3)
    assert [len(task.classes) for task in stream.tasks] == [5, 3, 3]
