"""Users' text stays text in HTML, LaTeX, Markdown and spreadsheets."""

import re
import unicodedata
from collections.abc import Callable
from html import escape
from typing import Any

import pandas as pd

from jlt_nb.report.labels import MISSING

_SYMBOLS = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ≥≤≈≠→←↓↑∞∈"
_MACROS = [
    "alpha",
    "beta",
    "gamma",
    "delta",
    "varepsilon",
    "zeta",
    "eta",
    "theta",
    "iota",
    "kappa",
    "lambda",
    "mu",
    "nu",
    "xi",
    "pi",
    "rho",
    "sigma",
    "tau",
    "upsilon",
    "phi",
    "chi",
    "psi",
    "omega",
    "Gamma",
    "Delta",
    "Theta",
    "Lambda",
    "Xi",
    "Pi",
    "Sigma",
    "Phi",
    "Psi",
    "Omega",
    "geq",
    "leq",
    "approx",
    "neq",
    "rightarrow",
    "leftarrow",
    "downarrow",
    "uparrow",
    "infty",
    "in",
]
_NO_LIGATURE = "\0"  # keeps two hyphens from becoming a dash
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
    "`": r"\textasciigrave{}",
    "±": r"\textpm{}",
    "−": r"\textminus{}",
    "†": r"\textdagger{}",
    "‡": r"\textdaggerdbl{}",
    "–": "--",
    **{
        symbol: rf"\ensuremath{{\{macro}}}" for symbol, macro in zip(_SYMBOLS, _MACROS, strict=True)
    },
    _NO_LIGATURE: "{}",
}
# TeX's own subscript would be under 6 points in a small table.
_A_T = r"\textit{A}\raisebox{-0.3ex}{\fontsize{6.5}{7}\selectfont\textit{T}}"
_PDFLATEX_CODE_PAGES = ("cp1252", "cp1250", "cp1254")


def html(*paragraphs: str, then: str = "") -> str:
    """Escaped paragraphs and `then` some HTML, in which MathJax leaves dollar signs alone."""
    body = "".join(f"<p>{escape(paragraph)}</p>" for paragraph in paragraphs if paragraph)
    return f"<div class='tex2jax_ignore mathjax_ignore'>{body}{then}</div>"


def html_table(table: pd.DataFrame, caption: str = "", index: bool = True) -> str:
    with pd.option_context("display.max_colwidth", None):
        body = table.to_html(na_rep=MISSING, float_format="{:z.1f}".format, index=index)
    return html(caption, then=body)


def tight(text: str) -> str:
    """In print there is no space around the ± of a deviation, or after an arrow."""
    return re.sub(r"(?<=\d) ± ", "±", text).replace("↓ ", "↓")


def latex(text: object, too_long: Callable[[str], bool] = lambda word: len(word) > 35) -> str:
    """A word that is too long for its line may break anywhere. A_T is set as a symbol."""
    words = []
    for word in tight(str(text)).split():
        if word.rstrip(",.") == "A_T":
            words.append(_A_T + word.removeprefix("A_T"))
            continue
        joint = r"\allowbreak{}" if too_long(word) else ""
        characters = re.sub("-(?=-)", f"-{_NO_LIGATURE}", unicodedata.normalize("NFC", word))
        words.append(joint.join(_LATEX.get(character, character) for character in characters))
    return " ".join(words)


def needs_xelatex(source: str) -> bool:
    """pdfLaTeX has the letters of Western and Central Europe and of Turkish, and no others."""
    for character in set(source):
        if not any(character.encode(page, "ignore") for page in _PDFLATEX_CODE_PAGES):
            return True
    return False


def markdown(text: object) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", str(text)).replace("\n", " ")


def spreadsheet(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{value}"
    return value
