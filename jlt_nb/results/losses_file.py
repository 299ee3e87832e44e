"""losses.csv: the mean training loss of each group of steps."""

import io
import math
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

NAME = "losses.csv"
COLUMNS = {"task": int, "step": int, "loss": float}
ROWS_PER_TASK = 100  # at most

Loss = tuple[int, int, float]  # one row


def rows_of(task: int, losses: Sequence[float]) -> list[Loss]:
    """A task's rows, given the loss of each of its steps. A row has its group's last step."""
    size = max(math.ceil(len(losses) / ROWS_PER_TASK), 1)
    rows = []
    for start in range(0, len(losses), size):
        group = losses[start : start + size]
        rows.append((task, start + len(group), fmean(group)))
    return rows


def table(rows: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def encoded(rows: Any) -> bytes:
    return table(rows).to_csv(index=False, float_format="%.6g", lineterminator="\n").encode()


def decoded(content: bytes) -> "pd.DataFrame":
    import pandas as pd

    return table(pd.read_csv(io.BytesIO(content))[list(COLUMNS)])
