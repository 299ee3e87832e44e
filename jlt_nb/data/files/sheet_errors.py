"""Recognizing a spreadsheet's error values once they are saved as text."""

import re

from jlt_nb.data.files.table import ErrorCell

# Each program and language has its own names for the errors, so they are known by their shape.
ERROR_SHAPE = re.compile(
    r"""
    \#[¡¿]?[^\W\d][\w/.]+[!?]      # #NAME?, #DIV/0!, #ERROR!, #WERT!, #¡VALOR!
    | \#[^\W\d]/[^\W\d]            # #N/A, #N/D
    | \#NV | \#GETTING_DATA        # two that have no closing mark
    | \#{5,}                       # a value that did not fit its cell
    | Err:\d{3}                    # LibreOffice's
    """,
    re.VERBOSE,
)


def is_error(text: str) -> bool:
    """Whether the whole text is an error value. A hashtag such as `#help!` is not in capitals."""
    text = text.strip()
    if text.startswith("#") and text != text.upper():
        return False
    return ERROR_SHAPE.fullmatch(text) is not None


def mark_error(cell: str) -> str:
    """The cell, as an `ErrorCell` if it is an error value."""
    if is_error(cell):
        return ErrorCell(cell.strip())
    return cell
