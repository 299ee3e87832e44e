"""Users' text stays text in HTML, LaTeX, Markdown and spreadsheets."""

import re
from html import escape
from typing import Any

import pandas as pd

from jlt_nb.report.labels import MISSING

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


def html(*paragraphs: str, then: str = "") -> str:
    """Escaped paragraphs and `then` some HTML, in which MathJax leaves dollar signs alone."""
    body = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs)
    return f"<div class='tex2jax_ignore mathjax_ignore'>{body}{then}</div>"


def html_table(table: pd.DataFrame, caption: str = "", index: bool = True) -> str:
    with pd.option_context("display.max_colwidth", None):
        body = table.to_html(na_rep=MISSING, float_format="{:z.1f}".format, index=index)
    return html(caption, then=body)


def latex(text: object) -> str:
    return "".join(_LATEX.get(character, character) for character in str(text))


def markdown(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", str(text)).replace("\n", " ")


def spreadsheet(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    risky = isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{cell}" if risky else cell
