"""What things are called in tables and legends."""

import math
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jlt_nb.catalogue import JLT_HEADS, METHODS

MISSING = "–"
LEVELS = ("classifier", "probe", "backbone")
DATASETS = {n.lower(): n for n in ("TACRED", "Banking77", "CLINC150", "FewRel", "Topic3")}
ALGORITHMS = {"kmeans": "K-means", "gmm": "GMM"}
SCORING = {"acc": "whole label", "first_token": "first token"}


def method_title(method: str) -> str:
    return METHODS[method].title if method in METHODS else method.rpartition(":")[2]


def short_title(name: str, others: Iterable[str] = ()) -> str:
    """A backbone or a dataset, by the shortest end of its path that none of `others` shares."""
    parts, rivals = Path(name).parts, [Path(other).parts for other in others if other != name]
    ends = (parts[-n:] for n in range(1, len(parts) + 1))
    end = next((end for end in ends if all(r[-len(end) :] != end for r in rivals)), None)
    return DATASETS.get(name, Path(*end).as_posix() if end else name)


def differences(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of each run's settings and method options, those on which the runs are not all alike."""
    flat = [run | {"method_options": None} | _options(run) for run in runs]
    keys = dict.fromkeys(key for run in flat for key in run)
    differing = [key for key in keys if len({str(run.get(key)) for run in flat}) > 1]
    return [{key: run[key] for key in differing if key in run} for run in flat]


def _options(run: dict[str, Any]) -> dict[str, Any]:
    return {f"option {k}" if k in run else k: v for k, v in run["method_options"].items()}


def told_apart(runs: list[tuple[str, dict[str, Any]]]) -> list[str]:
    """Each run's name and, where runs share a name, the settings that differ among them."""
    namesakes: dict[str, list[dict[str, Any]]] = {}
    for name, settings in runs:
        namesakes.setdefault(name, []).append(settings)
    differing = {name: iter(differences(own)) for name, own in namesakes.items()}
    said = [", ".join(f"{k} {v}" for k, v in next(differing[name]).items()) for name, _ in runs]
    return [f"{name} ({own})" if own else name for (name, _), own in zip(runs, said, strict=True)]


def algorithm_title(variant: str) -> str:
    algorithm, _, form = variant.partition("_")
    return f"{ALGORITHMS.get(algorithm, algorithm)} {form}".strip()


def saw(variant: str) -> str:
    """What a JLT head was fitted on."""
    return JLT_HEADS[variant].saw


def is_fair(rows: Any) -> Any:
    """Whether each row's head had neither the task's id nor the old tasks' data, as Joint has."""
    heads = [not variant or JLT_HEADS[variant].fair for variant in rows["variant"]]
    return (rows["method"] != "joint") & rows.assign(fair=heads)["fair"].astype(bool)


def measure_title(level: str, variant: str, score: str) -> str:
    """A measure in words. A JLT head's title says what it saw and how it was scored."""
    if level == "backbone":
        return f"backbone ({algorithm_title(variant)} {score.upper()})"
    if level == "jlt":
        name = "frozen baseline" if variant == "frozen" else f"JLT {variant}"
        return f"{name} (saw {saw(variant)}; {SCORING[score]})"
    detail = variant or (SCORING[score] if score != "acc" else "")
    return f"{level} ({detail})" if detail else level


def level_titles(rows: Any) -> dict[str, str]:
    """The levels that a table has, in the usual order, each with its measure in words."""
    titles = {row[0]: measure_title(*row) for row in rows[["level", "variant", "score"]].values}
    return {level: titles[level] for level in LEVELS if level in titles}


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names))) or "none"


def wrapped(text: str, width: int = 28) -> str:
    """A name in lines short enough for a panel."""
    return textwrap.fill(text, width)


def size(count: float) -> str:
    """A number of bytes, to three figures."""
    for unit in ("B", "kB", "MB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return MISSING if math.isnan(count) else f"{count:.3g} GB"


def number(value: float, digits: int = 1, deviation: float = math.nan) -> str:
    """A value with a real minus sign, and its standard deviation if it has one."""
    if math.isnan(value):
        return MISSING
    text = f"{value:z.{digits}f}".replace("-", "−")
    return text if math.isnan(deviation) else f"{text} ± {deviation:.{digits}f}"
