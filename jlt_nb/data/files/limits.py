"""How much a file may hold, checked before a small packed file can fill the memory."""

import gzip
from pathlib import Path
from typing import Any

from jlt_nb.errors import UserError

LIMITS = {"bytes": 2 * 2**30, "gzip_bytes": 2**30, "rows": 10_000_000, "cells": 100_000_000}


def check(name: str, **sizes: int) -> None:
    for unit, size in sizes.items():
        if size > LIMITS[unit]:
            raise UserError(
                f"{name} is too large once unpacked: the limit is {LIMITS[unit]:,} "
                f"{unit.removeprefix('gzip_')}. Save only the rows and columns that you need."
            )


def gunzipped(path: Path) -> bytes:
    with gzip.open(path) as file:
        while file.read(2**16):  # measured first, and none of it kept
            check(path.name, gzip_bytes=file.tell())
    return gzip.decompress(path.read_bytes())


def read_parquet(path: Path) -> Any:
    """An Arrow table. Nested columns, which hold no text or label, are left as empty lists."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        schema = file.schema_arrow
        flat = [field.name for field in schema if not pa.types.is_nested(field.type)]
        groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
        rows, stated = sum(g.num_rows for g in groups), [g.total_byte_size for g in groups]
        check(path.name, bytes=sum(stated), rows=rows, cells=rows * len(schema))
        # The stated size counts a repeated value once, so rows are unpacked a few at a time and
        # measured. No row is larger than its group's stated size.
        size, at_a_time = 0, max(2**27 // max([*stated, 2**12]), 8)
        for batch in file.iter_batches(at_a_time, columns=flat, use_threads=False):
            for column in batch.columns:
                coded = pa.types.is_dictionary(column.type)
                size += (column.dictionary_decode() if coded else column).nbytes
            check(path.name, bytes=size)
        table = file.read(flat)
    for field in schema:
        if field.name not in flat:
            table = table.append_column(field.name, pa.repeat(pa.scalar([]), rows))
    return table
