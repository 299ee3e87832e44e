"""Data as it is published, and the splits that we make of it."""

import json

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jlt_nb import UserError, load_stream
from jlt_nb.data.corpus import hold_out, shuffled
from jlt_nb.data.stream import normalized

TABLE = pd.DataFrame({"text": [f'row {i}, "so"' for i in range(12)], "label": ["x", "y"] * 6})
TEST = TABLE.assign(text=TABLE["text"] + " again")
WHOLE, SPLIT = load_stream(TABLE).digest(), load_stream({"train": TABLE, "test": TEST}).digest()
NUMBERED = {"header": False, "text_column": 2, "label_column": 1}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def lines(table, form):
    return "".join(form.format(**row) + "\n" for row in table.to_dict("records"))


@given(st.lists(st.tuples(st.integers(0, 25), st.sampled_from("ab")), max_size=40), st.booleans())
def test_copies_of_a_text_stay_on_one_side(repeats, validation):
    rows = [(f"text {i}", "ab"[i % 2], "shop") for i in range(26)]
    rows += [(f"text {i}", "ab"[i % 2], "web") for i in range(13, 60)]
    rows += [(f" TEXT  {i}", label, "shop") for i, label in repeats]
    table = pd.DataFrame(rows, columns=["text", "label", "task"])
    settings = {"task_column": "task", "scenario": "dil"}
    stream = load_stream(table, **settings)
    assert stream.summary()["train"] + stream.summary()["test"] == len(rows)
    if validation:
        tested = {normalized(row.text) for task in stream.tasks for row in task.test}
        stream = load_stream(table, **settings, score_on="validation")
        assert not tested & {normalized(row.text) for t in stream.tasks for row in t.train + t.test}
    assert not stream.audit()["in_train_and_test"]


def test_a_file_with_each_row_twice_is_still_split_80_to_20():
    table = pd.DataFrame({"text": [f"row {i}" for i in range(40)] * 2, "label": ["x", "y"] * 40})
    stream = load_stream(table)
    assert stream.whole == (2, 64, 16) and not stream.audit()["in_train_and_test"]
    with pytest.raises(UserError, match="'x' has only copies of one text"):
        load_stream(table.assign(text=table["label"]))


@given(st.integers(2, 40))
def test_without_copies_the_split_is_the_start_of_a_fixed_shuffle(count):
    rows = list(map(str, range(count)))
    order, held = shuffled(rows, "test x"), max(round(count / 5), 1)
    assert hold_out({"x": rows}, "test") == ({"x": order[held:]}, {"x": order[:held]})


@pytest.mark.parametrize("separator", ",\t;")
def test_a_table_without_a_header_loses_no_row(tmp_path, separator):
    content = TABLE[["label", "text"]].to_csv(header=False, index=False, sep=separator)
    file = write(tmp_path / "news.csv", content)
    assert load_stream(file, **NUMBERED).digest() == WHOLE
    with pytest.raises(UserError, match="header: false"):
        load_stream(file)
    with pytest.raises(UserError, match="text_column must be a column's number.*1 'x', 2 'row 0"):
        load_stream(file, header=False)


def test_a_sheet_and_bare_tabs_need_no_header_either(tmp_path):
    TABLE[["label", "text"]].to_excel(tmp_path / "book.xlsx", header=False, index=False)
    for file in (
        tmp_path / "book.xlsx",
        write(tmp_path / "SMSSpam", lines(TABLE, "{label}\t{text}")),
    ):
        assert load_stream(file, **NUMBERED).digest() == WHOLE


def test_header_false_is_refused_where_it_would_misread(tmp_path):
    for data, message in (
        (write(tmp_path / "a.csv", TABLE[["label", "text"]].to_csv(index=False)), "1: a header"),
        (write(tmp_path / "b.csv", "x,a\nx,b\nx,c, and d\n"), "line 3: 3 cells"),
        (TABLE.set_axis([0, 1], axis=1), "applies to text tables"),
    ):
        with pytest.raises(UserError, match=message):
            load_stream(data, **NUMBERED)
    with pytest.raises(UserError, match="header applies to your own data"):
        load_stream("demo", header=False)


@pytest.mark.parametrize("suffix", ["", ".txt"])
@pytest.mark.parametrize("stem", ["", "20news-bydate-"])
def test_a_folder_for_each_class(tmp_path, suffix, stem):
    for split, table in (("train", TABLE), ("test", TEST)):
        for i, text, label in table.itertuples():
            write(tmp_path / (stem + split) / label / f"{i:03}{suffix}", text + "\n")
    write(tmp_path / f"{stem}train/x/photo.jpg", b"\xff")
    stream = load_stream(tmp_path)
    assert stream.digest() == SPLIT and "photo.jpg" in stream.notes[0]
    assert load_stream(tmp_path / f"{stem}train").digest() == WHOLE
    write(tmp_path / f"{stem}train/y/empty{suffix}", "")
    with pytest.raises(UserError, match=f"y/empty{suffix}: the text is empty"):
        load_stream(tmp_path)


@pytest.mark.parametrize(
    "form",
    [
        "__label__{label} {text}",
        "{text}\t__label__{label}",
        "__label__{label} , {text}",
        "__label__{label} {text}\0",
    ],
)
def test_fasttext_lines(tmp_path, form):
    for name, table in (("cooking.train", TABLE), ("cooking.test", TEST)):
        write(tmp_path / name, lines(table, form))
    assert load_stream(tmp_path).digest() == SPLIT
    assert load_stream(write(tmp_path / "all.txt", lines(TABLE, form))).digest() == WHOLE
    for line, cause in (
        ("__label__x __label__y a", "'x, y' is several labels"),
        ("a", "the label is empty"),
    ):
        with pytest.raises(UserError, match=f"line 13: {cause}"):
            load_stream(write(tmp_path / "all.txt", lines(TABLE, form) + line))


def test_trecs_lines(tmp_path):
    stream = load_stream(write(tmp_path / "train_5500.label", lines(TABLE, "NUM:{label} {text}")))
    assert stream.digest() == load_stream(TABLE.assign(label="NUM:" + TABLE["label"])).digest()


def test_texts_beside_their_labels(tmp_path):
    for split, table in (("train", TABLE), ("test", TEST)):
        write(tmp_path / f"{split}_text.txt", lines(table, "{text}"))
        write(tmp_path / f"{split}_labels.txt", lines(table, "{label}"))
    assert load_stream(tmp_path).digest() == SPLIT


def test_a_folder_from_save_to_disk(tmp_path):
    parts = {"train": TABLE, "test": TEST}
    saved = datasets.DatasetDict({k: datasets.Dataset.from_pandas(v) for k, v in parts.items()})
    saved.save_to_disk(tmp_path)
    assert load_stream(tmp_path).digest() == SPLIT
    assert load_stream(tmp_path / "train").digest() == WHOLE
    with pytest.raises(UserError, match="streaming"):
        load_stream(saved["train"].to_iterable_dataset())


def test_clincs_file_by_path_gets_the_name_to_use(tmp_path):
    content = json.dumps({"oos_val": [["a", "oos"]], "train": [["b", "x"]]})
    with pytest.raises(UserError, match="dataset: clinc150"):
        load_stream(write(tmp_path / "data_full.json", content))


def test_a_labels_text_is_taken_over_its_number_only_if_they_agree():
    table = TABLE.assign(label=[0, 1] * 6, label_text=TABLE["label"])
    assert load_stream(table).digest() == WHOLE
    with pytest.raises(UserError, match="several columns could be the label"):
        load_stream(table.assign(label=[0, 1, 2] * 4))


def test_a_stream_says_which_columns_it_used_and_which_texts_it_left_out():
    stream = load_stream(TABLE.assign(hypothesis="it is raining", stars=4))
    assert "Columns used: text 'text'; label 'label'." in repr(stream)
    assert stream.notes == ("Left out the columns 'hypothesis', which hold text too.",)
