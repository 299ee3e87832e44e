"""Errors that a user can put right, and the wording they share."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)

# Python's own warnings cannot be collected while a user has silenced them, so `warn` has this.
_collector: ContextVar[Callable[[str], None] | None] = ContextVar("collector", default=None)


class UserError(ValueError):
    """A problem with the input or the machine. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython's hook: show the message in place of a traceback."""
        return [f"UserError: {self}"]


class NothingToShow(UserError):
    """The results hold none of the runs that an exhibit is about."""


class Interrupted(KeyboardInterrupt):
    """An interrupt, with a message that says how much of the work was saved."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


def warn(message: str) -> None:
    """Warn of something that bears on scores. A run stores it, even if warnings are silenced."""
    collect = _collector.get()
    if collect is not None:
        collect(message)
    # A notebook stores its warnings, so they must not name a path.
    warnings.warn_explicit(message, UserWarning, "jlt-nb", 0)


@contextmanager
def collecting_warnings(collect: Callable[[str], None]) -> Iterator[None]:
    """Pass to `collect` each message of `warn`, and each warning that other code shows."""
    show = warnings.showwarning

    def collect_and_show(message: Any, category: type[Warning], *rest: Any) -> None:
        if issubclass(category, UserWarning | RuntimeWarning):
            collect(str(message))
        show(message, category, *rest)

    token = _collector.set(collect)
    try:
        with warnings.catch_warnings():  # or Python would skip those that an earlier run showed
            warnings.showwarning = collect_and_show  # type: ignore[assignment]
            yield
    finally:
        _collector.reset(token)


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError":
        return True
    # On a CPU and on MPS, torch raises a plain RuntimeError.
    phrases = ("out of memory", "can't allocate memory")
    return isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)


def first_line(error: BaseException) -> str:
    """The start of a library's message, short enough to quote in one of ours."""
    return str(error).strip().partition("\n")[0][:200]


def unknown(what: str, name: object, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`. It suggests the nearest one."""
    known = list(known)
    nearest = get_close_matches(str(name).lower(), known, n=1)
    if nearest:
        return UserError(f"Unknown {what} {name!r}. Did you mean {nearest[0]!r}?")
    return UserError(f"Unknown {what} {name!r}. Choose from: {', '.join(known) or 'none'}.")


def validated(model: type[M], values: dict, what: str) -> M:
    """Build a pydantic model, and turn its complaints into one readable error."""
    for key in values:
        if key not in model.model_fields:
            raise unknown(what, key, model.model_fields)
    try:
        return model(**values)
    except ValidationError as error:
        lines = []
        for problem in error.errors():
            cause = problem.get("ctx", {}).get("error")
            if isinstance(cause, UserError):
                raise cause from None
            reason = cause or problem["msg"]
            if not problem["loc"]:
                lines.append(f"Bad {what}s: {reason}.")
            elif problem["type"] == "missing":
                lines.append(f"The {what} {problem['loc'][0]} has no default, so give its value.")
            else:
                lines.append(f"Bad {what} {problem['loc'][0]} = {problem['input']!r}: {reason}.")
        raise UserError("\n".join(lines)) from None
