"""Parquet files, and the Arrow tables that they and `datasets` give."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jlt_nb.data.files import limits
from jlt_nb.data.files.table import Table

BATCH_BYTES = 2**27  # the most that is unpacked at once while a file is measured


def read_parquet(path: Path, is_label: Callable[[str], bool] = lambda column: False) -> Any:
    """Read a Parquet file as an Arrow table, after checking what it unpacks to.

    A nested column, such as one of token ids, is large and holds no text. It is not read, and its
    cells are left as empty lists, unless `is_label` accepts its name.
    """
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        schema = file.schema_arrow
        columns = [
            field.name
            for field in schema
            if not pa.types.is_nested(field.type) or is_label(field.name)
        ]
        row_count = _check_size(file, columns, path.name)
        table = file.read(columns)
    for field in schema:
        if field.name not in columns:
            table = table.append_column(field.name, pa.repeat(pa.scalar([]), row_count))
    return table


def _check_size(file: Any, columns: list[str], name: str) -> int:
    """Raise if the columns of a Parquet file unpack past a limit. Return its number of rows."""
    import pyarrow as pa

    groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
    row_count = sum(group.num_rows for group in groups)
    stated_sizes = [group.total_byte_size for group in groups]
    cell_count = row_count * len(file.schema_arrow)
    limits.check(name, bytes=sum(stated_sizes), rows=row_count, cells=cell_count)

    # A stated size counts a repeated value once, so the rows are unpacked in batches and measured.
    # No row is larger than its group's stated size, which bounds the size of a batch.
    largest_row = max([*stated_sizes, 2**12])
    batch_rows = max(BATCH_BYTES // largest_row, 8)
    size = 0
    for batch in file.iter_batches(batch_rows, columns=columns, use_threads=False):
        for column in batch.columns:
            if pa.types.is_dictionary(column.type):
                column = column.dictionary_decode()
            size += column.nbytes
        limits.check(name, bytes=size)
    return row_count


def from_arrow(table: Any, name: str, split: str | None = None) -> Table:
    """Convert an Arrow table. The Hub stores a class as a number, and its name in the schema."""
    metadata = table.schema.metadata or {}
    hub_metadata = json.loads(metadata.get(b"huggingface", "{}"))
    features = hub_metadata.get("info", {}).get("features", {})
    columns = []
    for column in table.column_names:
        values = table[column].to_pylist()
        class_names = _class_names(features.get(column))
        if class_names:
            values = [_with_names(value, class_names) for value in values]
        columns.append(values)
    rows = zip(*columns, strict=True)
    return Table(name, table.column_names, list(enumerate(rows, start=1)), split)


def _class_names(feature: Any) -> dict[int, str]:
    """Each class's name by its number, for a Hub column of one class or of a list of classes."""
    if not isinstance(feature, dict):
        return {}
    if "feature" in feature:
        return _class_names(feature["feature"])
    names = feature.get("names")
    if not isinstance(names, list):
        return {}
    return dict(enumerate(names))


def _with_names(value: Any, class_names: dict[int, str]) -> Any:
    if isinstance(value, list):
        return [_with_names(item, class_names) for item in value]
    return class_names.get(value)
