"""Text files in the encodings and with the line ends that people's programs save."""

import pandas as pd
import pytest

from jlt_nb import UserError, load_stream

WESTERN = [
    "Er sagte „Spaß“, Grüße",
    "le crédit a été refusé, où ça ?",
    "¿Dónde está mi tarjeta? Mañana",
    "não há informação",
    "I can’t pay £5 – it’s “declined”…",
    "charged €20",
    "Hej, jag behöver hjälp på kortet",
    "I naïvely thought that the café would take my card",
]


def table_of(texts):
    return pd.DataFrame(
        {"text": [f"{text} {i}" for i, text in enumerate(texts)], "label": "x"},
    )


def saved(tmp_path, content):
    (tmp_path / "data.csv").write_bytes(content)
    return tmp_path / "data.csv"


def csv_bytes(table, encoding="utf-8"):
    return table.to_csv(index=False, lineterminator="\r\n").encode(encoding)


@pytest.mark.parametrize(
    ("encoding", "first", "second"),
    [
        ("cp949", "카드가 아직 도착하지 않았어요", "비밀번호를 잊어버렸습니다"),
        ("cp1251", "Моя картка ще не прийшла", "Я забув свій пароль і не можу увійти"),
        ("cp1251", "Привет мир", "Какая погода"),
        ("gbk", "你好世界", "今天天气"),
        ("big5", "你好世界", "今天天氣很好"),
        ("shift_jis", "こんにちは世界", "今日の天気"),
        ("cp1253", "καλημέρα κόσμε", "ευχαριστώ πολύ"),
        ("cp1254", "Teşekkür ederim, ışığı aç", "Kartım çalışmıyor"),
        ("cp1255", "שלום עולם", "תודה רבה"),
        ("cp1256", "لم تصل بطاقتي بعد", "نسيت كلمة المرور"),
        ("cp1250", "Příliš žluťoučký kůň", "Děkuji za pomoc"),
        ("latin2", "Dziękuję za pomoc", "Zażółć gęślą jaźń"),
        ("mac_roman", "Café déjà vu", "Grüße für"),
    ],
    ids=lambda value: value if value.isascii() else "",
)
def test_a_code_page_is_detected_and_a_sample_is_shown(tmp_path, encoding, first, second):
    table = table_of([first, second] * 6)
    stream = load_stream(saved(tmp_path, csv_bytes(table, encoding)))
    assert stream.digest() == load_stream(table).digest()
    (note,) = stream.notes
    assert first in note and "set `encoding`" in note


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", WESTERN)
@pytest.mark.parametrize("count", [1, 12])
def test_excels_western_saves_are_read(tmp_path, encoding, text, count):
    table = table_of([text] * count + ["plain words"] * (12 - count))
    stream = load_stream(saved(tmp_path, csv_bytes(table, encoding)))
    assert stream.digest() == load_stream(table).digest()
    assert bool(stream.notes) == (encoding == "cp1252")


@pytest.mark.parametrize(
    ("encoding", "text"),
    [("utf-8", "café"), ("cp1252", WESTERN[1]), ("cp1251", "Моя картка ще не прийшла")],
)
def test_a_long_opening_in_ascii_does_not_decide_the_encoding(tmp_path, encoding, text):
    table = table_of(["plain words " * 500] * 50 + [text] * 20)
    stream = load_stream(saved(tmp_path, csv_bytes(table, encoding)))
    assert stream.digest() == load_stream(table).digest()


def test_a_named_encoding_is_used_and_checked(tmp_path):
    table = table_of(["Grüße", "café"])
    file = saved(tmp_path, csv_bytes(table, "cp850"))
    assert load_stream(file, encoding="cp850").digest() == load_stream(table).digest()
    with pytest.raises(UserError, match="line 2: not valid utf-8"):
        load_stream(file, encoding="utf-8")
    for name in ("greekish", "zlib"):
        with pytest.raises(UserError, match="Unknown encoding"):
            load_stream(file, encoding=name)


@pytest.mark.parametrize("text", [*WESTERN, "café", "Привет", "你好", "thanks 🙂"])
@pytest.mark.parametrize("count", [1, 2000])
def test_one_damaged_byte_in_utf_8_is_refused_with_its_line(tmp_path, text, count):
    table = table_of([text] * count + ["a"] * (2000 - count))
    with pytest.raises(UserError, match="line 2002: not valid utf-8"):
        load_stream(saved(tmp_path, csv_bytes(table) + b"caf\xe9,x\n"))


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\r\r\n"])
def test_every_line_end_is_read_as_a_newline(tmp_path, line_end):
    table = table_of(["two\nlines", "three\n\nlines"] * 3)
    content = table.to_csv(index=False, lineterminator="\n").replace("\n", line_end) + "\x1a"
    assert load_stream(saved(tmp_path, content.encode())).digest() == load_stream(table).digest()
