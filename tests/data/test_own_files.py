"""Nothing in a user's files is misread or left out without a word."""

import gzip
import json
import tracemalloc
import zipfile

import datasets
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from places import TESTS

from jlt_nb import UserError, load_stream
from jlt_nb.data.files import limits, reading, text_files

FILES = TESTS / "files"
TABLE = pd.DataFrame({"text": [f"row {i}" for i in range(12)], "label": ["x", "y"] * 6})
TEST = TABLE.assign(text=TABLE["text"] + " again")


def read(tmp_path, content, name="data.csv", **settings):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_stream(tmp_path / name, **settings)


def texts(stream):
    return {row.text for task in stream.tasks for row in task.train + task.test}


def noted(stream):
    """The notes, which every way of showing a stream must hold."""
    assert stream.summary()["notes"] == list(stream.notes)
    assert all(note in repr(stream) for note in stream.notes)
    assert stream._repr_html_().count("Note: ") == len(stream.notes)
    return "\n".join(stream.notes)


STRAY = 'text,label\n"it starts,a\nsecond,a\nthird,b\na screen of 5",b\nfive,a\nsix,b\n'


def test_two_stray_quotes_never_swallow_the_rows_between_them(tmp_path):
    stream = read(tmp_path, STRAY.replace(",", "\t"), "data.tsv")
    assert texts(stream) == {line.split(",")[0] for line in STRAY.splitlines()[1:]}
    assert "quotes are read as text" in noted(stream)
    with pytest.raises(UserError, match=r"line 2: a quote .* joins several rows"):
        read(tmp_path, STRAY)


@pytest.mark.parametrize("separator", ",\t")
def test_a_quoted_text_may_hold_lines_with_separators(tmp_path, separator):
    table = TABLE.assign(
        text=[f"Hello{separator}\nit is {i}{separator} Al\nbye" for i in range(12)]
    )
    stream = read(tmp_path, table.to_csv(index=False, sep=separator))
    assert texts(stream) == set(table["text"]) and not stream.notes


def test_a_workbook_is_unescaped_and_only_where_it_was_escaped(tmp_path):
    stream = load_stream(FILES / "mail.xlsx")
    assert stream.classes == ("delivery", "refund") and "Hello,\nabout my refund 0" in texts(stream)
    TABLE.assign(text="photo_x1024_" + TABLE["text"]).to_excel(tmp_path / "book.xlsx")
    assert "photo_x1024_row 0" in texts(load_stream(tmp_path / "book.xlsx"))


def test_an_error_or_an_uncomputed_formula_is_named_where_it_is_needed(tmp_path):
    with pytest.raises(UserError, match=r"row 4: .*#NAME\?.*\n.*row 6: a formula has no saved"):
        load_stream(FILES / "formula.xlsx")
    book = openpyxl.Workbook()
    for row in (["text", "label", "n"], ["a", "x", "#N/A", "=1+1"], ["b", "x"], [None, None, "=1"]):
        book.active.append(row)
    book.save(tmp_path / "aside.xlsx")
    assert texts(load_stream(tmp_path / "aside.xlsx")) == {"a", "b"}


def test_a_formula_is_read_as_its_saved_value(tmp_path):
    saved = {
        '<c r="A4" t="e"><v>#NAME?</v>': '<c r="A4" t="str"><f>"c"</f><v>c</v>',
        '"A6">': '"A6" t="str">',
        '"B6">': '"B6" t="str">',
    }
    with zipfile.ZipFile(FILES / "formula.xlsx") as old:
        members = {name: old.read(name).decode() for name in old.namelist()}
    with zipfile.ZipFile(tmp_path / "book.xlsx", "w") as new:
        for name, content in members.items():
            for before, after in saved.items():
                content = content.replace(before, after)
            new.writestr(name, content)
    assert texts(load_stream(tmp_path / "book.xlsx")) == set("abcd")


def test_sheets_lines_and_keys_that_are_left_out_are_named(tmp_path):
    assert "the sheet 'Feb' (2 rows)" in noted(load_stream(FILES / "second_sheet.xlsx"))
    assert "above the header (line 2)" in noted(read(tmp_path, "a,x\n" + TABLE.to_csv(index=False)))
    parts = {"train": TABLE.to_dict("records"), "test": [["a", "x"]]}
    assert "left out 'test'" in noted(read(tmp_path, json.dumps(parts), "data.json"))


def test_files_and_folders_that_are_left_out_are_named(tmp_path):
    TABLE.assign(split=["train"] * 10 + ["test"] * 2).to_csv(tmp_path / "train.csv")
    for name in ("eval.csv", "test.csv.gz", ".hidden.csv"):
        TEST.to_csv(tmp_path / name)
    (tmp_path / "more").mkdir()
    notes = noted(load_stream(tmp_path))
    assert "Left out 'eval.csv', 'more', 'test.csv.gz':" in notes
    assert "train.csv is read as train rows, whatever its split column says" in notes


@pytest.mark.parametrize(
    ("spellings", "classes"),
    [("1 1.0 1.10 1.1", ("1", "1.0", "1.1", "1.10")), ("4.0 5.0", ("4", "5"))],
)
def test_numbers_in_json_lines_are_never_merged(tmp_path, spellings, classes):
    lines = [f'{{"text": "t{i}", "label": {x}}}' for i, x in enumerate(spellings.split() * 2)]
    assert read(tmp_path, "\n".join(lines), "data.jsonl").classes == classes


@pytest.mark.parametrize("split", ["test", "unsupervised"])
@pytest.mark.parametrize("kind", [datasets.ClassLabel(names=["x", "y"]), datasets.Value("int64")])
def test_a_split_with_withheld_labels_is_left_out(split, kind):
    features = datasets.Features(text=datasets.Value("string"), label=kind)
    train, hidden = (
        datasets.Dataset.from_dict({"text": TABLE["text"], "label": labels * 6}, features)
        for labels in ([0, 1], [-1, -1])
    )
    stream = load_stream({"train": train, split: hidden})
    assert stream.digest() == load_stream(train).digest()
    assert f"Left out the split {split!r}" in noted(stream)


def test_minus_one_stays_a_label_where_training_rows_have_it():
    stream = load_stream({"train": TABLE.assign(label=[-1, 1] * 6), "test": TEST.assign(label=-1)})
    assert stream.summary()["test"] == 12
    assert noted(stream) == "These classes are learnt, but have no rows to score: '1'."


@pytest.mark.parametrize(
    "dev", [TEST, TEST[::-1], TEST[:4], TEST.assign(text=TEST["text"].str.upper())]
)
def test_validation_never_scores_the_test_rows_under_another_name(dev):
    stream = load_stream({"train": TABLE, "dev": dev, "test": TEST}, score_on="validation")
    assert texts(stream) == set(TABLE["text"]) and "repeat the test rows" in noted(stream)


def test_validation_rows_of_their_own_are_scored_and_an_overlap_is_counted():
    parts = {"train": TABLE, "dev": TEST[:6], "test": TEST[4:]}
    stream = load_stream(parts, score_on="validation")
    assert {row.text for row in stream.tasks[0].test} == set(TEST["text"][:6])
    assert "also test texts: 2" in noted(stream)


def test_the_way_past_a_class_with_only_test_rows_works():
    parts = {"train": TABLE, "test": TEST.assign(label=["x", "y", "rare"] * 4)}
    with pytest.raises(UserError, match="no training rows: 'rare'") as refusal:
        load_stream(parts)
    order = json.loads(str(refusal.value).partition("class_order: ")[2])
    assert "2 of 3 classes" in load_stream(parts, class_order=order).departures


def test_a_pattern_picks_the_split_files(tmp_path):
    for name, table in (("hwu_train", TABLE), ("hwu_test", TEST), ("atis_train", TEST)):
        table.to_csv(tmp_path / f"{name}.csv")
    expected = load_stream({"train": TABLE, "test": TEST}).digest()
    assert load_stream(tmp_path / "hwu_*.csv").digest() == expected
    with pytest.raises(UserError, match=r"Several files could be the train split.*pattern"):
        load_stream(tmp_path)
    with pytest.raises(UserError, match="no file or folder"):
        load_stream(tmp_path / "snips_*.csv")


def test_an_intent_set_loads_as_it_is_shipped(tmp_path):
    for name, table in (("train", TABLE), ("test", TEST), ("train_5", TABLE[:2])):
        (tmp_path / name).mkdir()
        for file, column in (("seq.in", "text"), ("label", "label")):
            (tmp_path / name / file).write_text("\n".join(table[column]) + "\n")
    stream = load_stream(tmp_path)
    assert stream.digest() == load_stream({"train": TABLE, "test": TEST}).digest()
    assert "'train_5'" in noted(stream)
    (tmp_path / "test/label").write_text("x\n")
    with pytest.raises(UserError, match=r"seq\.in has 12 lines, and label 1"):
        load_stream(tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        {"store_schema": False},
        {"store_schema": True},
        {"use_dictionary": False, "column_encoding": {"text": "DELTA_BYTE_ARRAY"}},
    ],
)
def test_a_parquet_file_is_measured_by_what_it_unpacks_to(tmp_path, monkeypatch, options):
    text = pa.array([letter * 1000 for letter in "abcde"] * 40)
    text = text if "column_encoding" in options else text.dictionary_encode()
    table = pa.table({"text": text, "label": ["x"] * 200, "tokens": [[1, 2]] * 200})
    pq.write_table(table, tmp_path / "data.parquet", **options)
    assert load_stream(tmp_path / "data.parquet").whole == (1, 160, 40)
    with pytest.raises(UserError, match="not a list"):
        load_stream(tmp_path / "data.parquet", text_column="tokens")
    for unit, limit in (("bytes", 100_000), ("cells", 500), ("rows", 100)):
        monkeypatch.setattr(limits, "LIMITS", dict.fromkeys(limits.LIMITS, 10**9) | {unit: limit})
        with pytest.raises(UserError, match=f"the limit is {limit:,} {unit}"):
            load_stream(tmp_path / "data.parquet")


def test_other_packed_files_are_measured_by_what_they_unpack_to(tmp_path, monkeypatch):
    low = {"bytes": 100_000, "gzip_bytes": 100_000, "rows": 1000, "cells": 5000}
    monkeypatch.setattr(limits, "LIMITS", low)
    (tmp_path / "data.gz").write_bytes(gzip.compress(b" " * 100_001))
    with pytest.raises(UserError, match="100,000 bytes"):
        reading.read_bytes(tmp_path / "data.gz")
    for cells, limit in (
        ({f"A{i}": "a" * 30_000 for i in range(1, 5)}, "100,000 bytes"),
        ({"A1001": 1}, "1,000 rows"),
        ({"XFD1": 1}, "5,000 cells"),
    ):
        book = openpyxl.Workbook()
        for place, value in cells.items():
            book.active[place] = value
        book.save(tmp_path / "book.xlsx")
        with pytest.raises(UserError, match=limit):
            load_stream(tmp_path / "book.xlsx")
    with pytest.raises(UserError, match="5,000 cells"):
        read(tmp_path, json.dumps([{f"key{i}": 1} for i in range(100)]), "data.json")


@pytest.mark.parametrize(
    ("name", "header", "row", "last_row"),
    [
        ("data.csv", "text,label\n", "row {},x\n", '"never closed,x\n'),
        ("data.jsonl", "", '{{"text": "row {}", "label": "x"}}\n', "not JSON\n"),
        ("data.txt", "", "__label__x row {}\n", "no label\n"),
    ],
)
def test_a_text_file_past_the_row_limit_is_refused_before_it_is_kept(
    tmp_path, monkeypatch, name, header, row, last_row
):
    monkeypatch.setitem(limits.LIMITS, "rows", 20_000)
    monkeypatch.setattr(text_files, "SAMPLE_BYTES", 2**12)
    rows = [row.format(i) for i in range(100_000)]
    assert read(tmp_path, header + "".join(rows[:100]), name).whole == (1, 80, 20)
    (tmp_path / name).write_text(header + "".join(rows) + last_row)
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="the limit is 20,000 rows"):
            load_stream(tmp_path / name)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < (tmp_path / name).stat().st_size / 2


def test_the_row_limit_counts_rows_and_not_the_lines_within_them(tmp_path, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "rows", 13)
    table = TABLE.assign(text=TABLE["text"] + "\nsecond line")
    assert texts(read(tmp_path, table.to_csv(index=False))) == set(table["text"])
    indented = table.to_json(orient="records", indent=1)
    assert texts(read(tmp_path, indented, "data.json")) == set(table["text"])
