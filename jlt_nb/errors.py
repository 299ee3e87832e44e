"""Errors that a user can put right, and the wording they share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import TypeVar

from pydantic import BaseModel, ValidationError

M = TypeVar("M", bound=BaseModel)


class UserError(ValueError):
    """A problem with the input or the machine. The message names the cause and the remedy."""

    def _render_traceback_(self) -> list[str]:
        """IPython's hook: show the message in place of a traceback."""
        return [f"UserError: {self}"]


def unknown(what: str, name: object, known: Iterable[str]) -> UserError:
    """The error for a name that is not among `known`, suggesting the nearest one."""
    known = list(known)
    close = get_close_matches(str(name).lower(), known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known) or 'none'}."
    return UserError(f"Unknown {what} {name!r}. {hint}")


def validated(model: type[M], values: dict, what: str) -> M:
    """Build a pydantic model, turning its complaints into one readable error."""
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
            lines.append(f"Bad {what} {problem['loc'][0]} = {problem['input']!r}: {reason}.")
        raise UserError("\n".join(lines)) from None
