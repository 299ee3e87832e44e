"""How much a file may hold. A file is measured first, so that a large one cannot fill memory."""

import gzip
from collections.abc import Iterable, Sized
from pathlib import Path

from jlt_nb.errors import UserError

LIMITS = {"bytes": 2 * 2**30, "gzip_bytes": 2**30, "rows": 10_000_000, "cells": 100_000_000}


def check(name: str, **sizes: int) -> None:
    """Raise if any size is past its limit. Each keyword is a key of `LIMITS`."""
    for unit, size in sizes.items():
        if size > LIMITS[unit]:
            raise UserError(
                f"{name} is too large once unpacked: the limit is {LIMITS[unit]:,} "
                f"{unit.removeprefix('gzip_')}. Save only the rows and columns that you need."
            )


def check_lines(name: str, lines: Iterable[str]) -> None:
    """Count a file that has one row a line, keeping none. Raise at the first row past the limit."""
    rows = (line for line in lines if line.strip())
    for row_count, _ in enumerate(rows, start=1):
        check(name, rows=row_count)


def check_rows(name: str, rows: Iterable[Sized]) -> None:
    """Count rows and their cells, keeping none. Raise at the first row past a limit."""
    cell_count = 0
    for row_count, row in enumerate(rows, start=1):
        cell_count += len(row)
        check(name, rows=row_count, cells=cell_count)


def read_gzip(path: Path) -> bytes:
    with gzip.open(path) as file:
        while file.read(2**16):  # only to measure it
            check(path.name, gzip_bytes=file.tell())
    return gzip.decompress(path.read_bytes())
