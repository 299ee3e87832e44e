"""Checks of a notebook's parameters. Each returns the value to use, or refuses it in one line."""

import os
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from numbers import Integral
from pathlib import Path
from typing import Any, TypeVar

from jlt_nb.config.yaml_values import parse_yaml
from jlt_nb.errors import UserError

T = TypeVar("T")


def _shown(value: Any) -> str:
    """A value for a message. A table or another large object is named by its type."""
    text = repr(value)
    if len(text) > 60 or "\n" in text:
        return f"a {type(value).__name__}"
    return text


def one_of(
    parameter: str, value: Any, choices: Sequence[T], aliases: Mapping[str, T] | None = None
) -> T:
    """The choice that a parameter names. Upper and lower case are alike.

    Args:
        parameter: Its name, for the message.
        value: What it was given.
        choices: What it may be.
        aliases: Other names for some choices, such as their printed ones.
    """
    for choice in choices:
        if type(value) is type(choice) and value == choice:
            return choice
    spellings: dict[str, Any] = {name.lower(): choice for name, choice in (aliases or {}).items()}
    spellings |= {choice.lower(): choice for choice in choices if isinstance(choice, str)}
    sentences = [f"{parameter} cannot be {_shown(value)}."]
    if isinstance(value, str):
        if value.lower() in spellings:
            return spellings[value.lower()]
        for close in get_close_matches(value.lower(), spellings, n=1):
            sentences.append(f"Did you mean {spellings[close]!r}?")
    sentences.append(f"Choose from: {', '.join(map(str, dict.fromkeys(choices)))}.")
    raise UserError(" ".join(sentences))


def whole_number(parameter: str, value: Any, least: int, most: int | None = None) -> int:
    """A parameter that counts something.

    Args:
        parameter: Its name, for the message.
        value: What it was given.
        least: The smallest number allowed.
        most: The largest, if there is one.
    """
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if is_whole and value >= least and (most is None or value <= most):
        return int(value)
    allowed = f"of {least} or more" if most is None else f"from {least} to {most}"
    raise UserError(f"{parameter} cannot be {_shown(value)}. It is a whole number {allowed}.")


def path(parameter: str, value: Any) -> Path:
    if not isinstance(value, str | os.PathLike) or not os.fspath(value):
        raise UserError(f"{parameter} cannot be {_shown(value)}. It is a path.")
    return Path(os.path.expanduser(value))  # noqa: PTH111, whose form raises on an unknown user


def list_of_names(parameter: str, value: Any) -> list[str]:
    """One name stands for a list of it. `papermill -p` passes a list as text."""
    if isinstance(value, str) and value.startswith("["):
        value = parse_yaml(value, parameter)
    if isinstance(value, str):
        return [value]
    if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value):
        return list(value)
    raise UserError(f"{parameter} cannot be {_shown(value)}. It is a list of names.")


def mapping(parameter: str, value: Any) -> dict[str, Any]:
    """`papermill -p` passes a mapping as text."""
    if isinstance(value, str) and value.startswith("{"):
        value = parse_yaml(value, parameter)
    if isinstance(value, dict) and all(isinstance(key, str) for key in value):
        return dict(value)
    raise UserError(f"{parameter} cannot be {_shown(value)}. It is a dict of settings.")
