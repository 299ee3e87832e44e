"""What things are called in tables and legends."""

import math
from pathlib import Path

from jlt_nb.catalogue import JLT_SAW, METHODS

MISSING = "–"
LEVELS = ("classifier", "probe", "backbone")
DATASETS = {
    "tacred": "TACRED", "banking77": "Banking77", "clinc150": "CLINC150", "fewrel": "FewRel",
    "topic3": "Topic3",
}  # fmt: skip
ALGORITHMS = {
    "kmeans": "K-means", "gmm": "GMM", "spectral": "spectral", "agglomerative": "agglomerative",
    "deep": "deep",
}  # fmt: skip
SCORING = {"acc": "whole label", "first_token": "first token"}


def method_title(method: str) -> str:
    return METHODS[method].title if method in METHODS else method.rpartition(":")[2]


def dataset_title(dataset: str) -> str:
    return DATASETS.get(dataset, Path(dataset).name)


def backbone_title(backbone: str) -> str:
    return Path(backbone).name


def algorithm_title(variant: str) -> str:
    algorithm, _, form = variant.partition("_")
    return f"{ALGORITHMS.get(algorithm, algorithm)} {form}".strip()


def measure_title(level: str, variant: str, score: str) -> str:
    """A measure in words. A JLT head's title says what it saw and how it was scored."""
    if level == "backbone":
        return f"backbone ({algorithm_title(variant)} {score.upper()})"
    if level == "jlt":
        name = "frozen baseline" if variant == "frozen" else f"JLT {variant}"
        return f"{name} (saw {JLT_SAW[variant][0]}; {SCORING[score]})"
    detail = variant or (SCORING[score] if score != "acc" else "")
    return f"{level} ({detail})" if detail else level


def number(value: float, digits: int = 1, deviation: float = math.nan) -> str:
    """A value with a real minus sign, and its standard deviation if it has one."""
    if math.isnan(value):
        return MISSING
    text = f"{value:z.{digits}f}".replace("-", "−")
    return text if math.isnan(deviation) else f"{text} ± {deviation:.{digits}f}"
