"""Data as it is published, and the splits that we make of it."""

import json

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from places import TESTS

from jlt_nb import UserError, load_stream
from jlt_nb.data.corpus import hold_out, shuffled
from jlt_nb.data.stream import normalized

FILES = TESTS / "files"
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
    "form", ["__label__{label} {text}", "{text}\t__label__{label}", "__label__{label} , {text}"]
)
def test_fasttext_lines(tmp_path, form):
    for name, table in (("cooking.train", TABLE), ("cooking.test", TEST)):
        write(tmp_path / name, lines(table, form))
    assert load_stream(tmp_path).digest() == SPLIT
    assert load_stream(write(tmp_path / "all.txt", lines(TABLE, form))).digest() == WHOLE
    for line, cause in (("__label__x __label__y a", "2 labels"), ("a", "the label is empty")):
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


def test_a_spreadsheets_error_is_no_class_in_a_csv_either():
    with pytest.raises(UserError, match=r"line \d+: a cell holds the error #N/A"):
        load_stream(FILES / "excel_errors.csv")


@pytest.mark.parametrize(
    ("encoding", "first", "second"),
    [
        ("gbk", "你好世界", "今天天气"),
        ("big5", "你好世界", "今天天氣很好"),
        ("shift_jis", "こんにちは世界", "今日の天気"),
        ("cp949", "안녕하세요 세계", "오늘 날씨"),
        ("cp1251", "Привет мир", "Какая погода"),
        ("cp1253", "καλημέρα κόσμε", "ευχαριστώ πολύ"),
        ("cp1254", "Teşekkür ederim, ışığı aç", "Kartım çalışmıyor"),
        ("cp1255", "שלום עולם", "תודה רבה"),
        ("cp1250", "Příliš žluťoučký kůň", "Děkuji za pomoc"),
        ("latin2", "Dziękuję za pomoc", "Zażółć gęślą jaźń"),
        ("mac_roman", "Café déjà vu", "Grüße für"),
    ],
)
def test_other_encodings_are_read_only_when_named(tmp_path, encoding, first, second):
    table = TABLE.assign(text=[f"{(first, second)[i % 2]} {i}" for i in range(12)])
    file = write(tmp_path / "data.csv", table.to_csv(index=False).encode(encoding))
    with pytest.raises(UserError, match=r"line 2: not valid utf-8.*`encoding: "):
        load_stream(file)
    assert load_stream(file, encoding=encoding).digest() == load_stream(table).digest()


WESTERN = [
    "Er sagte „Spaß“, Grüße",
    "le crédit a été refusé, où ça ?",
    "¿Dónde está mi tarjeta? Mañana",
    "não há informação",
    "I can’t pay £5 – it’s “declined”…",
    "charged €20",
    "Hej, jag behöver hjälp på kortet",
    "café",
]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", WESTERN)
@pytest.mark.parametrize("count", [1, 12])
def test_excels_usual_saves_read(tmp_path, encoding, text, count):
    table = TABLE.assign(text=[f"{text if i < count else 'plain words'} {i}" for i in range(12)])
    file = write(tmp_path / "data.csv", table.to_csv(index=False).encode(encoding))
    assert load_stream(file).digest() == load_stream(table).digest()


@pytest.mark.parametrize("text", [*WESTERN, "Привет", "你好", "thanks 🙂"])
@pytest.mark.parametrize("count", [1, 200])
def test_one_bad_byte_in_utf_8_is_refused_with_its_line(tmp_path, text, count):
    table = pd.DataFrame({"text": [f"{text if i < count else 'a'} {i}" for i in range(200)]})
    content = table.assign(label="x").to_csv(index=False).encode() + b"caf\xe9,x\n"
    with pytest.raises(UserError, match="line 202: not valid utf-8"):
        load_stream(write(tmp_path / "data.csv", content))
