"""predictions.csv: a line for each test row, and a column for each checkpoint."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

NAME = "predictions.csv"
ROW_COLUMNS = ("tested", "row", "label")
# The ROW_COLUMNS, and each checkpoint's predicted classes under its number.
Columns = dict[str, np.ndarray]


def row_columns(labels_by_task: Sequence[Sequence[int]]) -> Columns:
    """The columns that name the test rows."""
    rows = [
        (tested, row, label)
        for tested, labels in enumerate(labels_by_task, start=1)
        for row, label in enumerate(labels)
    ]
    return dict(zip(ROW_COLUMNS, np.array(rows).T.copy(), strict=True))


def encoded(columns: Columns) -> bytes:
    text = io.StringIO()
    values = np.stack(list(columns.values()), axis=1)
    np.savetxt(text, values, "%d", ",", header=",".join(columns), comments="")
    return text.getvalue().encode()


def decoded(content: bytes) -> Columns:
    header, *lines = content.decode("utf-8-sig").splitlines()
    values = np.loadtxt(lines, int, delimiter=",", ndmin=2)
    return dict(zip(header.split(","), values.T, strict=True))


def long_table(columns: Columns, classes: Sequence[str]) -> "pd.DataFrame":
    """A row for each checkpoint and test row, with classes by name."""
    import pandas as pd

    table = pd.DataFrame(columns).melt(
        list(ROW_COLUMNS), var_name="trained", value_name="predicted"
    )
    names = pd.Series(classes)
    table = table.assign(
        trained=table["trained"].astype(int),
        label=table["label"].map(names),
        predicted=table["predicted"].map(names),
        correct=table["label"] == table["predicted"],
    )
    return table[["trained", *ROW_COLUMNS, "predicted", "correct"]]
