"""Progress bars, for a terminal or a live notebook. A log or an executed copy gets none."""

import os
import sys
from collections.abc import Iterable

from tqdm import tqdm


def progress_bar(items: Iterable, title: str, total: int | None = None, done: int = 0) -> tqdm:
    """The bar is text, because a widget would leave an error behind in a saved notebook."""
    in_notebook = "ipykernel" in sys.modules
    is_shown = (in_notebook or sys.stderr.isatty()) and not os.environ.get("JLT_PLAIN_PROGRESS")
    file = sys.stdout if in_notebook else sys.stderr
    return tqdm(
        items, title, total, leave=False, file=file, disable=not is_shown, initial=done, delay=1
    )
