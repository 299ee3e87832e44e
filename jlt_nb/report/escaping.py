"""Users' text stays text in LaTeX, Markdown and spreadsheets."""

import re
from typing import Any

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    # At the start of a row these would be read as arguments of the line break before them.
    "[": "{[}",
    "*": "{*}",
    "±": r"$\pm$",
    "−": "$-$",
    "–": "--",
    "\n": " ",
}


def latex(text: object) -> str:
    return "".join(_LATEX.get(character, character) for character in str(text))


def markdown(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", str(text)).replace("\n", " ")


def spreadsheet(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell
