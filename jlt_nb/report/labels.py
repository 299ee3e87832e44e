"""What things are called in tables and legends, and how numbers are printed."""

import math
import re
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jlt_nb.config.catalogue import BACKBONES, METHODS
from jlt_nb.report.fairness import head_facts
from jlt_nb.scores import OWN_UNIT, is_clustering, measure_entry

MISSING = "–"
LEVELS = ("classifier", "probe", "backbone")
DATASETS = {  # in the paper's order
    "tacred": "TACRED",
    "banking77": "Banking77",
    "clinc150": "CLINC150",
    "fewrel": "FewRel",
    "topic3": "Topic3",
    "hwu64": "HWU64",
    "demo": "Demo corpus",
}
ALGORITHMS = {"kmeans": "K-means", "gmm": "GMM"}
SCORING = {"acc": "whole label", "first_token": "first token"}


def method_title(method: str) -> str:
    """A `method` in print: a built-in one's title, or the name of a user's class."""
    if method in METHODS:
        return METHODS[method].title
    return method.rpartition(":")[2]


def short_title(name: str, others: Iterable[str] = ()) -> str:
    """A backbone or a dataset in print.

    Args:
        name: As in the settings. A path is shortened to its last parts.
        others: The study's other names, from which a shortened path must differ.
    """
    if name in DATASETS:
        return DATASETS[name]
    if name in BACKBONES:
        return BACKBONES[name].title
    parts = Path(name).parts
    other_paths = [Path(other).parts for other in others if other != name]
    for length in range(1, len(parts) + 1):
        end = parts[-length:]
        if all(path[-length:] != end for path in other_paths):
            return Path(*end).as_posix()
    return name


def family_of(backbone: str) -> str:
    """A backbone's family. The Pythias are one, whether or not their corpus was deduplicated."""
    for name, known in BACKBONES.items():
        if backbone in (name, known.hub_id):
            return known.family.removesuffix("-deduped")
    return backbone


def algorithm_title(variant: str) -> str:
    """The printed name of `variant`, which is a clustering or another measure of the backbone."""
    if not is_clustering(variant):
        return measure_entry(variant).title
    algorithm, _, form = variant.partition("_")
    return f"{ALGORITHMS.get(algorithm, algorithm)} {form}".strip()


def measure_title(level: str, variant: str, score: str, seen: str = "") -> str:
    """A measure in words. A JLT head's title says what it saw and how it was scored.

    Args:
        level: `classifier`, `probe`, `backbone` or `jlt`.
        variant: The measure's name, as in the column `variant`.
        score: Such as `acc` or `first_token`.
        seen: What the head saw, if that is not the usual.
    """
    if level == "jlt":
        facts = head_facts(variant)
        return head_measure_title(facts.title, seen or facts.saw, score)
    if level == "backbone" and score == OWN_UNIT:
        return f"backbone ({algorithm_title(variant)})"
    if level == "backbone":
        return f"backbone ({algorithm_title(variant)} {score.upper()})"
    if variant:
        return f"{level} ({variant})"
    if score != "acc":
        return f"{level} ({SCORING[score]})"
    return level


def head_measure_title(title: str, saw: str, score: str) -> str:
    return f"{title} (saw {saw}; {SCORING[score]})"


def in_prose(names: Iterable[str], last: str = "and", most: int | None = None) -> str:
    """The distinct names in their order, as in "a, b and c".

    Args:
        names: What to list.
        last: The word before the last name.
        most: How many to name. The rest are counted.
    """
    distinct = list(dict.fromkeys(names))
    if most is not None and len(distinct) > most:
        distinct = [*distinct[:most], f"{len(distinct) - most} more"]
    if not distinct:
        return "none"
    if len(distinct) == 1:
        return distinct[0]
    return f"{', '.join(distinct[:-1])} {last} {distinct[-1]}"


def counted(count: int, noun: str) -> str:
    """A `count` and its `noun`, as in "1 seed" and "3 seeds"."""
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"


def span(values: Iterable[float], digits: int = 0) -> str:
    """The least and the greatest of `values` in words, with so many `digits` after the point."""
    values = list(values)
    least = number(min(values), digits)
    greatest = number(max(values), digits)
    if least == greatest:
        return least
    return f"{least} to {greatest}"


def wrapped(text: str, width: int = 28) -> str:
    """The `text` in lines of at most `width` characters."""
    return textwrap.fill(text, width)


def size(count: float) -> str:
    """A `count` of bytes as text, to three figures."""
    if math.isnan(count):
        return "unknown"
    for unit in ("B", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:.3g} GB"


def decimals(score: str, values: Iterable[float]) -> int:
    """How many decimals to print.

    Args:
        score: As in the column of that name. A percentage gets one decimal.
        values: If they have a measure's own unit, the largest gets three significant figures.
    """
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    if score != OWN_UNIT or largest == 0:
        return 1
    return max(2 - math.floor(math.log10(largest)), 1)


def number(value: float, digits: int = 1, deviation: float = math.nan) -> str:
    """A value as text, with a real minus sign.

    Args:
        value: NaN gives a dash.
        digits: After the point.
        deviation: A standard deviation to print after it.
    """
    if math.isnan(value):
        return MISSING
    text = f"{value:z.{digits}f}".replace("-", "−")
    if math.isnan(deviation):
        return text
    return f"{text} ± {deviation:.{digits}f}"


def p_value(p: float) -> str:
    """The p-value `p` as text."""
    if p < 0.001:
        return "< 0.001"
    return number(p, 3)


def by_number(name: object) -> tuple[list[Any], str]:
    """A sort key in which each number within `name` has its value, so that 5 comes before 20."""
    pieces: list[Any] = re.split(r"((?:(?<!\S)-)?\d+(?:\.\d+)?(?:e[-+]\d+)?)", str(name))
    pieces[1::2] = [float(piece) for piece in pieces[1::2]]
    return pieces, str(name)
