"""Naming a run by the settings that set it apart from others."""

import hashlib
from collections import defaultdict
from typing import Any

from jlt_nb.config.settings import Lora

LONGEST_LIST = 48  # characters in a label


def setting_text(key: str, value: Any) -> str:
    """A stored value, for a label. A long list is shortened, and gets a hash to stay distinct."""
    if key == "lora":
        return _lora_text(value or {})
    if not isinstance(value, list):
        return str(value)
    text = _bracketed(value)
    if len(text) <= LONGEST_LIST:
        return text
    start = text[: LONGEST_LIST - 12].rsplit(", ", 1)[0]
    return f"{start}, ...] {hashlib.sha256(text.encode()).hexdigest()[:6]}"


def _lora_text(lora: dict[str, Any]) -> str:
    """The rank, and whatever is not at its default."""
    parts = []
    for key, default in Lora.model_construct().model_dump().items():
        if key in lora and (key == "r" or lora[key] != default):
            parts.append(f"{key} {setting_text(key, lora[key])}")
    return ", ".join(parts) or "none"


def _bracketed(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_bracketed, value))}]"
    return str(value)


def differences(runs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Of each run's settings and method options, those on which the runs are not all alike."""
    flat_runs = [_with_options(run) for run in runs]
    keys = dict.fromkeys(key for run in flat_runs for key in run)
    differing = [key for key in keys if len({str(run.get(key)) for run in flat_runs}) > 1]
    return [{key: run[key] for key in differing if key in run} for run in flat_runs]


def _with_options(run: dict[str, Any]) -> dict[str, Any]:
    """The settings, with each of the method's options as one more."""
    values = run | {"method_options": None}
    for key, value in run["method_options"].items():
        if key in run:
            key = f"option {key}"
        values[key] = value
    return values


def told_apart(runs: list[tuple[str, dict[str, Any]]]) -> list[str]:
    """Each run's name and, where runs share a name, the settings that differ among them."""
    namesakes = defaultdict(list)
    for name, settings in runs:
        namesakes[name].append(settings)
    differing = {name: iter(differences(group)) for name, group in namesakes.items()}
    names = []
    for name, _ in runs:
        values = next(differing[name])
        parts = [f"{key} {setting_text(key, value)}" for key, value in values.items()]
        if parts:
            name = f"{name} ({', '.join(parts)})"
        names.append(name)
    return names
