"""What the readers of users' files share: a table of text, and a file's text."""

import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import chardet

from jlt_nb.data.files import limits
from jlt_nb.errors import UserError

# Of these, only Unicode and Windows-1252 are read unasked. The rest are there to be told from them.
ENCODINGS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-le utf-32-be "
    "cp1252 cp1250 cp1251 iso8859-2 mac-roman gb18030 big5hkscs cp932 euc_jis_2004 cp949"
)
# What other encodings become as Windows-1252: UTF-8's sequences, a run of accents, a symbol within
# a word, or a letter that hardly any Western text has.
GARBLED = re.compile(
    "[Â-Å][^\0-\x7fÀ-ÿ]|â[€‚„]|[À-ÿ]{3}|[^\0-\x7f]{5}|[a-z][¡-¬¯±-³¶¸¹»-¿][a-z]|[ðþýÐÞÝƒˆ˜Ÿ\ufffd]"
)

Line = tuple[int, Sequence[Any]]
Recognizer = Callable[[Sequence[Any]], int]  # how much a row looks like the header


class Reading(NamedTuple):
    """How to read a dataset's files, and the notes that the reading leaves."""

    recognize: Recognizer
    encoding: str | None
    header: bool
    notes: list[str]


class Table(NamedTuple):
    name: str
    columns: list[str]
    rows: list[Line]  # each with its number in the file
    split: str | None = None  # where the file's name or key says which split it is
    unit: str = "row"  # empty where the whole file is one row
    task: str = ""  # where its folder says which task it is

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}" if self.unit else self.name


def text_of(path: Path, reading: Reading, name: str) -> str:
    """A file's text: Unicode, Windows-1252, or the encoding that the user gave."""
    with opening(path):
        data = path.read_bytes()
    options: dict[str, Any] = {"max_bytes": len(data) + 1, "compat_names": False}
    encoding = (
        reading.encoding
        or chardet.detect(data, include_encodings=ENCODINGS.split(), **options)["encoding"]
    )
    remedy = "Save it as UTF-8, or name its encoding, as in `encoding: cp1250`."
    if encoding is None:
        raise UserError(f"{name} does not look like text. {remedy}")
    if not (reading.encoding or encoding.startswith(("utf", "ascii"))):
        western = data.decode("cp1252", "replace")
        sure = western == data.decode(encoding, "replace") and not GARBLED.search(western)
        encoding = "cp1252" if sure else "utf-8"  # whose error names the first line at fault
    try:
        text = data.decode(encoding)
    except LookupError:
        raise UserError(f"Unknown encoding {encoding!r}. Use a name such as cp1250.") from None
    except UnicodeError as error:
        line = data[: getattr(error, "start", 0)].count(b"\n") + 1
        raise UserError(f"{name}, line {line}: not valid {encoding}. {remedy}") from None
    if not encoding.lower().startswith("utf") and (found := re.search(r"[^\0-\x7f].{0,40}", text)):
        sample = text[max(found.start() - 20, 0) : found.start()].rpartition("\n")[2] + found[0]
        reading.notes.append(
            f"{name} was read as {encoding}: {sample.strip()!r}. If that is wrong, set `encoding`."
        )
    return re.sub(r"\r+\n|\r", "\n", text).lstrip("\ufeff").rstrip("\x1a\0")


@contextmanager
def opening(path: Path) -> Iterator[None]:
    damaged = (ValueError, LookupError, SyntaxError, EOFError, zipfile.BadZipFile, zlib.error)
    try:
        limits.check(path.name, bytes=path.stat().st_size)
        yield
    except UserError:
        raise
    except (OSError, *damaged) as error:
        raise UserError(f"Cannot read {path}: {error}") from None


def read_bytes(path: Path) -> bytes:
    try:
        limits.check(path.name, bytes=path.stat().st_size)
        return limits.gunzipped(path) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {error}") from None


def parse_json(data: bytes | str, name: object, **options: Any) -> Any:
    try:
        return json.loads(data, **options)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{name} is not valid JSON: {error}") from None
