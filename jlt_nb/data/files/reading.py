"""Opening files, with errors that name the file and the cause."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from jlt_nb.data.files import limits
from jlt_nb.data.files.columns import ColumnFinder
from jlt_nb.errors import UserError

# What the libraries raise for a file that is damaged, or is not in the format that its name says.
FORMAT_ERRORS = (ValueError, LookupError, SyntaxError, EOFError, zipfile.BadZipFile, zlib.error)


class Reading(NamedTuple):
    """How to read one dataset's files, and the notes for the user that are gathered on the way."""

    finder: ColumnFinder
    encoding: str | None
    header: bool
    notes: list[str]


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Check a file's size, and turn a failure to read it into a `UserError`."""
    try:
        limits.check(path.name, bytes=path.stat().st_size)
        yield
    except UserError:
        raise
    except (OSError, *FORMAT_ERRORS) as error:
        raise UserError(f"Cannot read {path}: {error}") from None


def read_bytes(path: Path) -> bytes:
    """A file's bytes, unpacked if it is gzipped."""
    with opening(path):
        if path.suffix == ".gz":
            return limits.read_gzip(path)
        return path.read_bytes()


def parse_json(data: bytes | str, place: object, **options: Any) -> Any:
    """Parse JSON. `place` says where it is from, for the error message."""
    try:
        return json.loads(data, **options)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{place} is not valid JSON: {error}") from None
