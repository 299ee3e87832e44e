"""One process at a time in a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from jlt_nb.errors import UserError


class Busy(UserError):
    """A live process holds the lock."""


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """Hold a lock, without waiting for it. The system frees it if this process dies."""
    lock = FileLock(file, thread_local=False)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        if _has_flock(file):
            raise Busy(f"Another process is working on {file.parent}.") from None
        raise UserError(
            f"This file system has no flock, so whether the process that left {file} still runs "
            "cannot be told. If none does, remove that file."
        ) from None
    except OSError as error:
        raise UserError(f"Cannot write to {file.parent}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()


def _has_flock(file: Path) -> bool:
    """Without it, filelock falls back on a marker file, which outlives a killed process."""
    try:
        import fcntl

        with file.open() as opened:
            fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (ImportError, BlockingIOError, FileNotFoundError):
        return True
    except OSError:
        return False
    return True
