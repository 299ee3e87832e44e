"""What things are called in tables and legends."""

import hashlib
import math
import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from jlt_nb.catalogue import JLT_HEADS, METHODS
from jlt_nb.measures.names import MEASURES, OWN_UNIT, entry, is_clustering
from jlt_nb.settings import Lora

MISSING = "–"
LEVELS = ("classifier", "probe", "backbone")
DATASETS = {n.lower(): n for n in ("TACRED", "Banking77", "CLINC150", "FewRel", "Topic3")}
ALGORITHMS = {"kmeans": "K-means", "gmm": "GMM"}
SCORING = {"acc": "whole label", "first_token": "first token"}
LONGEST_LIST = 48  # characters in a label


def method_title(method: str) -> str:
    return METHODS[method].title if method in METHODS else method.rpartition(":")[2]


def name_in(exhibit: str, scenario: str) -> str:
    """The export's name for one of CIL's exhibits, when it is drawn for some scenario."""
    return exhibit if scenario == "cil" else f"{exhibit.removesuffix('_cil')}_{scenario}"


def short_title(name: str, others: Iterable[str] = ()) -> str:
    """A backbone or a dataset, by the shortest end of its path that none of `others` shares."""
    parts, rivals = Path(name).parts, [Path(other).parts for other in others if other != name]
    ends = (parts[-n:] for n in range(1, len(parts) + 1))
    end = next((end for end in ends if all(r[-len(end) :] != end for r in rivals)), None)
    return DATASETS.get(name, Path(*end).as_posix() if end else name)


def setting_text(key: str, value: Any) -> str:
    """A stored value, for a label. A long list is cut, and a hash keeps it apart from others."""
    if key == "lora":
        usual, given = Lora.model_construct().model_dump(), value or {}
        said = [k for k in usual if k in given and (k == "r" or given[k] != usual[k])]
        return ", ".join(f"{k} {setting_text(k, given[k])}" for k in said) or "none"
    if not isinstance(value, list):
        return str(value)
    text = _bracketed(value)
    if len(text) <= LONGEST_LIST:
        return text
    start = text[: LONGEST_LIST - 12].rsplit(", ", 1)[0]
    return f"{start}, ...] {hashlib.sha256(text.encode()).hexdigest()[:6]}"


def _bracketed(value: Any) -> str:
    return f"[{', '.join(map(_bracketed, value))}]" if isinstance(value, list) else str(value)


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
    found = (next(differing[name]).items() for name, _ in runs)
    said = [", ".join(f"{k} {setting_text(k, v)}" for k, v in own) for own in found]
    return [f"{name} ({own})" if own else name for (name, _), own in zip(runs, said, strict=True)]


def algorithm_title(variant: str) -> str:
    if not is_clustering(variant):
        return entry(variant).title
    algorithm, _, form = variant.partition("_")
    return f"{ALGORITHMS.get(algorithm, algorithm)} {form}".strip()


def saw_in_run(variant: str, reports: Sequence[dict[str, Any]], scenario: str = "cil") -> str:
    """What a JLT head was fitted on, by run.json's `method`. Empty for what is no such head."""
    each = "a class and task" if scenario == "dil" else "a class"
    buffers = [report["replay_head"] for report in reports if "replay_head" in report]
    if variant != "replay" or not buffers:
        return JLT_HEADS[variant].saw.replace("a class", each) if variant in JLT_HEADS else ""
    sizes = {buffer["per_class"] for buffer in buffers}
    if len(sizes) == 1 and all(sizes) and len(buffers) == len(reports):
        return f"{sizes.pop()} stored rows {each}"
    return f"up to {max(buffer['rows'] for buffer in buffers)} stored rows"


def saw(variant: str, rows: Any = None) -> str:
    """What a JLT head was fitted on in some rows of a results table, by arm where they differ."""
    if rows is None:
        return JLT_HEADS[variant].saw
    own = rows[rows["variant"] == variant]
    scenarios = set((own if len(own) else rows).get("scenario", ()))
    if scenarios > {"dil"}:
        others, dil = (saw(variant, rows[(rows["scenario"] == "dil") == b]) for b in (False, True))
        return others if others == dil else f"{others} (in DIL, {dil})"
    arms = dict(list(own.groupby("saw")["arm"]))
    if len(arms) > 1:
        return " and ".join(f"{words} for {listed(names)}" for words, names in arms.items())
    return next(iter(arms), saw_in_run(variant, (), min(scenarios, default="cil")))


def is_fair(rows: Any, joint: Iterable[str] = ("joint",)) -> Any:
    """Whether each row's head had neither the task's id nor the old tasks' data, as Joint has.

    A run of one task has all of its data at once, so it counts as Joint.
    """
    heads = [variant not in JLT_HEADS or JLT_HEADS[variant].fair for variant in rows["variant"]]
    pooled = rows["method"].isin(list(joint)) | (rows.get("n_tasks") == 1)
    return ~pooled & rows.assign(fair=heads)["fair"].astype(bool)


def measure_title(level: str, variant: str, score: str, seen: str = "") -> str:
    """A measure in words. A JLT head's title says what it saw and how it was scored."""
    if level == "backbone":
        unit = "" if score == OWN_UNIT else f" {score.upper()}"
        return f"backbone ({algorithm_title(variant)}{unit})"
    if level == "jlt":
        name = "frozen baseline" if variant == "frozen" else f"JLT {variant}"
        return f"{name} (saw {seen or saw(variant)}; {SCORING[score]})"
    detail = variant or (SCORING[score] if score != "acc" else "")
    return f"{level} ({detail})" if detail else level


def is_own_function(variant: str) -> bool:
    """Whether a backbone's measure is a user's, of which it is not known that higher is better."""
    return not (is_clustering(variant) or variant in MEASURES)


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


def decimals(score: str, values: Iterable[float]) -> int:
    """One for percentages. In a measure's own unit, enough for three figures of the largest."""
    largest = max((abs(value) for value in values if not math.isnan(value)), default=0)
    return max(2 - math.floor(math.log10(largest)), 1) if score == OWN_UNIT and largest else 1


def number(value: float, digits: int = 1, deviation: float = math.nan) -> str:
    """A value with a real minus sign, and its standard deviation if it has one."""
    if math.isnan(value):
        return MISSING
    text = f"{value:z.{digits}f}".replace("-", "−")
    return text if math.isnan(deviation) else f"{text} ± {deviation:.{digits}f}"
