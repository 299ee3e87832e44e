"""Cells that are not one plain text or label: several labels, error values, flags and pairs."""

import datasets
import numpy as np
import pandas as pd
import pytest
from places import TESTS

from jlt_nb import UserError, load_stream
from jlt_nb.data import pairs

FILES = TESTS / "files"
MULTI_LABEL = "multi-label data.*`combined_labels: true`"


def table_of(labels, copies=2):
    labels = list(labels) * copies
    return pd.DataFrame({"text": [f"row {i}" for i in range(len(labels))], "label": labels})


def saved(table, form, folder):
    """The table as a file with the suffix `form`, or as it is."""
    path = folder / f"data.{form}"
    if form == "csv":
        table.to_csv(path, index=False)
    elif form == "jsonl":
        table.to_json(path, orient="records", lines=True)
    elif form == "parquet":
        table.to_parquet(path)
    elif form == "xlsx":
        table.to_excel(path, index=False)
    else:
        return table
    return path


def test_multi_label_data_is_refused_until_the_user_insists():
    with pytest.raises(UserError, match=f"line 10: 'late;broken' .*{MULTI_LABEL}"):
        load_stream(FILES / "several_labels.csv")
    stream = load_stream(FILES / "several_labels.csv", combined_labels=True)
    assert set(stream.classes) == set(pd.read_csv(FILES / "several_labels.csv")["label"])


@pytest.mark.parametrize(
    "labels",
    [
        ["0", "1", "0,1"],
        ["3", "17", "3 17"],
        *(["a", "b", f"a{separator}b"] for separator in (", ", ";", " | ", "+", "/", "#")),
        ["['a']", "['a', 'b']"],
        ["[2]", "[ 2 27]"],
        ["[0, 1, 0]", "[1, 0, 0]"],
    ],
    ids=str,
)
def test_labels_joined_in_any_usual_way_are_multi_label(labels):
    with pytest.raises(UserError, match=MULTI_LABEL):
        load_stream(table_of(labels))
    assert set(load_stream(table_of(labels), combined_labels=True).classes) == set(labels)


@pytest.mark.parametrize(
    "labels",
    [
        ["Sci/Tech", "World", "Sports"],
        ["Portland, Oregon", "Portland, Maine", "Salem, Oregon"],
        ["billing", "billing/refund", "login/refund"],
        ["C", "C++", "C#"],
        ["pop", "rock", "pop rock"],
        ["1", "1/1", "(0, 10]", "[other]"],
    ],
    ids=str,
)
def test_a_label_that_merely_contains_a_separator_is_one_label(labels):
    assert set(load_stream(table_of(labels)).classes) == set(labels)


@pytest.mark.parametrize("form", ["jsonl", "parquet", "frame"])
def test_lists_of_labels_are_multi_label_unless_each_has_one(tmp_path, form):
    data = saved(table_of([["a"], ["b", "a"], ["a", "b"]]), form, tmp_path)
    with pytest.raises(UserError, match=MULTI_LABEL):
        load_stream(data)
    assert load_stream(data, combined_labels=True).classes == ("a", "a, b")
    data = saved(table_of([["a"], ["b"]]), form, tmp_path)
    assert load_stream(data).digest() == load_stream(table_of("ab")).digest()


@pytest.mark.parametrize("container", [tuple, set, np.array])
def test_any_container_of_labels_in_a_frame_is_multi_label(container):
    with pytest.raises(UserError, match=MULTI_LABEL):
        load_stream(table_of([container([4]), container([4, 7])]))


def test_a_hub_datasets_lists_of_labels_keep_their_names():
    features = datasets.Features(
        text=datasets.Value("string"),
        label=datasets.Sequence(datasets.ClassLabel(names=["joy", "anger"])),
    )
    data = datasets.Dataset.from_dict(table_of([[0], [0, 1]]).to_dict("list"), features)
    with pytest.raises(UserError, match=f"'anger, joy' .*{MULTI_LABEL}"):
        load_stream(data)


def test_fasttexts_several_labels_can_be_combined(tmp_path):
    (tmp_path / "all.txt").write_text("__label__b __label__a one\n__label__a __label__b two\n")
    assert load_stream(tmp_path / "all.txt", combined_labels=True).classes == ("a, b",)


def test_a_combination_is_one_class_in_any_order_unless_it_is_a_vector():
    table = table_of(["a", "b", "a;b", "b;a"])
    assert load_stream(table, combined_labels=True).classes == ("a", "a;b", "b")
    table = table_of([[0, 1], [1, 0]])
    assert load_stream(table, combined_labels=True).classes == ("0, 1", "1, 0")


def test_combined_labels_is_refused_on_a_benchmark():
    with pytest.raises(UserError, match="combined_labels applies to your own data"):
        load_stream("demo", combined_labels=True)


def test_each_row_with_a_spreadsheets_error_is_named():
    with pytest.raises(UserError, match=r"line 12: .*#ERROR!.*\n.*line 13: .*\n.*line 14: "):
        load_stream(FILES / "sheet_error.csv")
    with pytest.raises(UserError, match=r"line \d+: a cell holds the error #N/A"):
        load_stream(FILES / "excel_errors.csv")


@pytest.mark.parametrize(
    "error",
    [
        "#ERROR!",
        "#DIV/0!",
        "#NAME?",
        "#N/A",
        "#BLOCKED!",
        "#GETTING_DATA",
        "#WERT!",
        "#NV",
        "#¿NOMBRE?",
        "#ЗНАЧ!",
        "#Н/Д",
    ]
    + ["Err:502", "########"],
)
@pytest.mark.parametrize("column", ["text", "label"])
@pytest.mark.parametrize("form", ["csv", "xlsx"])
def test_any_spreadsheets_error_is_refused(tmp_path, error, column, form):
    table = table_of("ab")
    table.loc[2, column] = error
    with pytest.raises(UserError, match=" 4: a cell holds the error") as refusal:
        load_stream(saved(table, form, tmp_path))
    assert error in str(refusal.value)


@pytest.mark.parametrize("form", ["jsonl", "parquet", "frame"])
def test_outside_sheets_an_error_is_no_label_but_may_be_a_text(tmp_path, form):
    with pytest.raises(UserError, match="the error #ERROR!"):
        load_stream(saved(table_of(["a", "#ERROR!"]), form, tmp_path))
    table = table_of("a").assign(text=["#FAIL!", "#WIN!"])
    assert load_stream(saved(table, form, tmp_path)).whole == (1, 1, 1)


def test_hashtags_and_texts_about_errors_are_read(tmp_path):
    table = table_of(["#NLP", "#1"]).assign(text=["#help!", "#REF! again", "why #N/A?", "#"])
    assert load_stream(saved(table, "csv", tmp_path)).whole == (2, 2, 2)


def test_a_split_given_as_a_flag_is_read_whether_named_or_not():
    table = pd.read_csv(FILES / "split_as_flag.csv")
    expected = load_stream({"train": table[table["is_train"]], "test": table[~table["is_train"]]})
    for settings in ({}, {"split_column": "is_train"}):
        stream = load_stream(FILES / "split_as_flag.csv", **settings)
        assert stream.whole == (2, 8, 8) and stream.digest() == expected.digest()
        assert stream.summary()["columns"]["split"] == ["is_train"]


@pytest.mark.parametrize(
    ("name", "train", "test"),
    [
        ("is_test", False, True),
        ("Train", 1, 0),
        ("isTest", "no", "yes"),
        ("in training set", "T", "F"),
        ("test", 0.0, 1.0),
    ],
)
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "xlsx"])
def test_flags_are_read_in_any_usual_spelling(tmp_path, name, train, test, form):
    table = table_of("ab", copies=3)
    expected = load_stream({"train": table[:2], "test": table[2:]})
    table[name] = [train] * 2 + [test] * 4
    assert load_stream(saved(table, form, tmp_path)).digest() == expected.digest()


def test_a_flag_whose_meaning_is_unclear_is_never_guessed():
    table = table_of("ab", copies=3)
    flags = [False] * 2 + [True] * 4
    stream = load_stream(table.assign(is_valid=flags))
    assert stream.digest() == load_stream(table).digest()
    assert "split_column=is_valid" in stream.notes[0]
    assert load_stream(table.assign(is_valid=flags), split_column="is_valid").whole == (2, 2, 4)
    with pytest.raises(UserError, match="does not say which rows are true"):
        load_stream(table.assign(fold=flags), split_column="fold")
    with pytest.raises(UserError, match="several columns could be the split"):
        load_stream(table.assign(is_train=flags, is_test=flags))
    with pytest.raises(UserError, match="row 1: the split '' is not"):
        load_stream(table.assign(is_test=[None, *flags[1:]]))


def test_a_column_named_test_that_holds_no_flags_is_not_the_split():
    table = table_of("ab")
    assert load_stream(table.assign(test=[0, 1, 2, 3])).digest() == load_stream(table).digest()


PAIRS = pd.DataFrame(
    {
        "Premise": ["it rains", "it rains", "a b", "a"],
        "hypothesis": ["it is wet", "it is dry", "c", "b c"],
        "label": ["yes", "no", "yes", "no"],
        "split": ["train", "train", "test", "test"],
    }
)
PAIR = {"text_column": ["premise", "hypothesis"]}


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "xlsx", "frame"])
def test_two_text_columns_give_pairs(tmp_path, form):
    stream = load_stream(saved(PAIRS, form, tmp_path), **PAIR)
    assert stream.pair_columns == ("premise", "hypothesis") and not stream.notes
    assert stream.tasks[0].train[0].text == pairs.joined("it rains", "it is dry")
    assert [pairs.parts(row.text) for row in stream.tasks[0].test] == [["a", "b c"], ["a b", "c"]]
    assert stream.summary()["columns"]["text"] == ["Premise", "hypothesis"]


def test_a_pair_follows_the_order_of_its_setting_and_may_be_numbered(tmp_path):
    PAIRS.to_csv(tmp_path / "data.csv", header=False, index=False)
    numbers = {"text_column": [2, 1], "label_column": 3, "split_column": 4}
    stream = load_stream(tmp_path / "data.csv", header=False, **numbers)
    assert stream.pair_columns == ("2", "1")
    assert pairs.parts(stream.tasks[0].train[0].text) == ["it is dry", "it rains"]


def test_single_texts_have_no_pair_columns():
    stream = load_stream(PAIRS, text_column="hypothesis")
    assert stream.pair_columns == load_stream("demo").pair_columns == ()
    assert pairs.parts(stream.tasks[0].train[0].text) == ["it is dry"]


def test_pairs_are_compared_text_by_text_and_shown_readably():
    repeated = PAIRS[:1].assign(Premise="It  rains", label="no", split="test")
    stream = load_stream(pd.concat([PAIRS, repeated]), **PAIR)
    shown = "premise: it rains | hypothesis: it is wet"
    assert stream.audit() == {
        "in_train_and_test": [shown],
        "conflicting_labels": [{"text": shown, "labels": ["no", "yes"]}],
    }
    assert stream.test_rows()["text"][0] == "premise: a | hypothesis: b c"
    assert shown in repr(stream) and shown in stream._repr_html_()


@pytest.mark.parametrize(
    ("table", "columns", "message"),
    [
        (PAIRS.replace("a b", "a\x1fb"), ["premise", "hypothesis"], r"row 3: .*U\+001F"),
        (PAIRS.replace("c", " "), ["premise", "hypothesis"], "row 3: a text of the pair is empty"),
        (PAIRS, ["premise", "claim"], "no column 'claim' for the text"),
        (PAIRS, ["premise", "Premise"], "the same column twice"),
        (PAIRS, ["premise", "hypothesis", "split"], "text_column"),
    ],
)
def test_a_faulty_pair_is_refused(table, columns, message):
    with pytest.raises(UserError, match=message):
        load_stream(table, text_column=columns)


def test_a_benchmark_takes_no_pair():
    with pytest.raises(UserError, match="text_column applies to your own data"):
        load_stream("demo", **PAIR)
