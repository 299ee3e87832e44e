"""Text tables that enclose their cells in something other than double quotes."""

import csv

import pandas as pd
import pytest

from jlt_nb import UserError, load_stream

TEXTS = ['"Hello" she said', "late, again", "it's broken", 'a 5" screen', "two\nlines", "plain"]


def table_of(texts):
    return pd.DataFrame({"text": texts, "label": ["x", "y"] * (len(texts) // 2)})


def read(tmp_path, content):
    (tmp_path / "data.csv").write_bytes(content.encode())
    return load_stream(tmp_path / "data.csv")


@pytest.mark.parametrize("quote", "'`|~^")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_another_quote_character_is_read_and_noted(tmp_path, quote, quoting):
    table = table_of(TEXTS)
    stream = read(tmp_path, table.to_csv(index=False, quotechar=quote, quoting=quoting))
    assert stream.digest() == load_stream(table).digest()
    assert stream.notes == (f"data.csv: its quote character is taken to be {quote}",)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    ("texts", "quoting"),
    [(list("abcd"), csv.QUOTE_ALL), (["it's", "b", "c", "d"], csv.QUOTE_MINIMAL)],
)
def test_single_quotes_never_stay_in_a_text_or_label(tmp_path, separator, texts, quoting):
    table = table_of(texts)
    content = table.to_csv(index=False, sep=separator, quotechar="'", quoting=quoting)
    assert read(tmp_path, content).digest() == load_stream(table).digest()


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize(
    "text", ["'quoted'", "'tis so", "he said,'a, b',twice", "```code```", "^_^", "~~~~"]
)
def test_other_quotes_within_an_ordinary_file_stay_text(tmp_path, separator, text):
    table = table_of([text, "the dogs'", "c", "d"])
    stream = read(tmp_path, table.to_csv(index=False, sep=separator))
    assert stream.digest() == load_stream(table).digest() and not stream.notes


def test_apostrophes_in_two_cells_of_a_row_do_not_join_them(tmp_path):
    table = table_of(["'tis so", "b", "c", "d"]).assign(by=["the dogs'", "", "", "Al"])
    content = table[["text", "by", "label"]].to_csv(index=False)
    assert read(tmp_path, content).digest() == load_stream(table).digest()


def test_quotes_escaped_by_a_backslash_get_a_message_that_is_true(tmp_path):
    content = table_of(TEXTS).to_csv(
        index=False, quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"
    )
    with pytest.raises(UserError, match="line 2: .*another way of quoting.*must be doubled"):
        read(tmp_path, content)
