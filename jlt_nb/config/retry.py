"""Trying a download again, and saying why it failed."""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

T = TypeVar("T")

PAUSES = (1.0, 4.0)  # seconds before each further try
RATE_LIMIT = 429


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error, and those that led to it."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def status_of(error: BaseException) -> int | None:
    """The HTTP status behind an error, if a server answered."""
    for cause in causes(error):
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status:
            return status
    return None


def is_unreachable(error: BaseException) -> bool:
    """Whether no server answered."""
    kinds = " ".join(type(cause).__name__ for cause in causes(error))
    return any(word in kinds for word in ("Connect", "Timeout", "Protocol"))


def _may_pass(error: BaseException) -> bool:
    status = status_of(error)
    if status is None:
        return is_unreachable(error)
    return status == RATE_LIMIT or status >= 500


def retried(download: Callable[[], T]) -> T:
    """Try again after a rate limit, a server's fault or a broken connection."""
    for pause in PAUSES:
        try:
            return download()
        except Exception as error:
            if not _may_pass(error):
                raise
        time.sleep(pause)
    return download()
