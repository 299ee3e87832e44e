"""Decoding a text file, a line at a time."""

import re
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path

import chardet

from jlt_nb.data.files.reading import opening
from jlt_nb.errors import UserError, warn

# What Excel and common editors save. Offered the DOS code pages too, chardet misreads Windows-1252.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp874", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257"),
    *("cp932", "cp949", "gb18030", "big5hkscs"),
    *("mac-roman", "iso8859-2", "koi8-u", "euc_jis_2004"),
)
BLOCK_BYTES = 2**12
SAMPLE_BYTES = 2**24
REMEDY = "Save it as UTF-8, or name its encoding, as in `encoding: cp1250`."


class TextFile:
    """A text file that can be read several times, and is never held in memory whole."""

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        """`name` is for messages. With no `encoding`, it is detected."""
        self.path = path
        self.name = name
        self._is_guess = encoding is None
        self.encoding = encoding or _detect_encoding(path, name)

    def lines(self) -> Iterator[str]:
        """Each line. It ends in a newline, whichever line ends the file has."""
        previous = ""
        for line in self._lines_as_saved():
            # A CSV that is written on Windows in text mode ends each line in CR CR LF.
            is_rest_of_line_end = line == "\r\n" and previous.endswith("\r")
            previous = line
            if not is_rest_of_line_end:
                # Drop a byte-order mark, and the padding with which old programs end a file.
                yield line.lstrip("\ufeff").rstrip("\x1a\0").rstrip("\r\n") + "\n"

    def opening_lines(self, count: int) -> list[str]:
        """The first lines after any blank ones, without their line ends."""
        lines = islice(dropwhile(str.isspace, self.lines()), count)
        return [line.removesuffix("\n") for line in lines]

    def text(self) -> str:
        return "".join(self.lines())

    def encoding_notes(self) -> list[str]:
        """If the file is not Unicode, a note that shows the first text that could be misread."""
        if self.encoding.lower().startswith(("utf", "ascii")):
            return []
        for line in self.lines():
            excerpt = re.search(r".{0,20}?[^\0-\x7f].{0,40}", line)
            if excerpt:
                note = (
                    f"{self.name} was read as {self.encoding}: {excerpt[0].strip()!r}. "
                    "If that is wrong, set `encoding`."
                )
                if self._is_guess:
                    warn(note)
                return [note]
        return []

    def _lines_as_saved(self) -> Iterator[str]:
        number = 1
        with opening(self.path):
            try:
                with self.path.open(encoding=self.encoding, newline="") as file:
                    for line in file:
                        yield line
                        number += 1
            except LookupError:
                raise UserError(
                    f"Unknown encoding {self.encoding!r}. Use a name such as cp1250."
                ) from None
            except UnicodeError as error:
                if isinstance(error, UnicodeDecodeError):  # Python decodes several lines ahead
                    number += error.object[: error.start].count(b"\n")
                raise UserError(
                    f"{self.name}, line {number}: not valid {self.encoding}. {REMEDY}"
                ) from None


def _detect_encoding(path: Path, name: str) -> str:
    sample = _sample(path)
    if _is_mostly_utf8(sample):
        return "utf-8"
    guess = chardet.detect(
        sample, include_encodings=ENCODINGS, max_bytes=2 * SAMPLE_BYTES, compat_names=False
    )
    if guess["encoding"] is None:
        raise UserError(f"{name} does not look like text. {REMEDY}")
    return guess["encoding"]


def _sample(path: Path) -> bytes:
    """The start of a file, without any long run of ASCII, which says nothing of its encoding."""
    with opening(path), path.open("rb") as file:
        start = file.read(BLOCK_BYTES)
        block = file.read(BLOCK_BYTES)
        while start.isascii() and block and block.isascii():
            block = file.read(BLOCK_BYTES)
        return start + block + file.read(SAMPLE_BYTES)


def _is_mostly_utf8(sample: bytes) -> bool:
    """Whether UTF-8 fails on the sample, but reads at least half of its non-ASCII characters.

    chardet rules UTF-8 out at one damaged byte, and none of its options changes that. It would
    name a code page that garbles the whole file, where decoding as UTF-8 names the damaged line.
    """
    text = sample.decode("utf-8", errors="replace")
    damaged = text.count("\ufffd")
    non_ascii = len(text) - len(text.encode("ascii", errors="ignore"))
    return damaged > 0 and damaged <= non_ascii / 2
