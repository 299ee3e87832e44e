"""The one way to write: a file, or a change to a folder, appears whole or not at all."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from safetensors import SafetensorError

from jlt_nb.errors import UserError

# An update takes effect when its folder gets this name. Until its files have moved up, readers use
# them instead of the run's files of the same names.
INCOMING = "incoming"
PATIENCE = 5.0  # seconds


def rename(source: Path, target: Path) -> None:
    """Windows refuses while a reader, such as `status` or a virus scanner, has either open."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            source.replace(target)
            return
        time.sleep(0.05)
    source.replace(target)


@contextmanager
def _scratch(target: Path, parent: Path) -> Iterator[Path]:
    """A folder, so that a library's own temporary files are inside it too."""
    scratch = parent / f".{uuid.uuid4().hex}.tmp"
    try:
        scratch.mkdir(parents=True)
        yield scratch
    except (OSError, SafetensorError) as error:
        raise UserError(
            f"Could not write {target}: {error}. Check the disk's free space and permissions, "
            "then run again. What was stored before is unharmed."
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, and rename it to `path` once it is written and on disk."""
    with _scratch(path, path.parent) as scratch:
        temporary = scratch / path.name
        temporary.touch()
        mode = temporary.stat().st_mode  # the umask's, where safetensors would leave 600
        yield temporary
        with suppress(PermissionError):  # some file systems have no modes
            temporary.chmod(mode)
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        rename(temporary, path)


@contextmanager
def changing(folder: Path, staged: Path | None = None) -> Iterator[Path]:
    """Yield a place for new files, all of which then replace the folder's at once.

    `staged` is such a place that has some files already.
    """
    with _scratch(folder, folder) as scratch:
        _complete(folder)
        yield staged or scratch
        rename(staged or scratch, folder / INCOMING)
    with suppress(OSError):  # the next writer will
        _complete(folder)


def recover(folder: Path) -> None:
    """Finish what a killed process left. Call with the folder's lock."""
    for leftover in [*folder.rglob(".*.tmp"), *folder.rglob(".tmp??????")]:
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink(missing_ok=True)
    with _scratch(folder, folder):
        _complete(folder)


def _complete(folder: Path) -> None:
    """Move an update's files up into the folder. The record goes last."""
    incoming = folder / INCOMING
    for file in sorted(incoming.rglob("*"), key=lambda file: file == incoming / "run.json"):
        if file.is_file():
            target = folder / file.relative_to(incoming)
            target.parent.mkdir(parents=True, exist_ok=True)
            rename(file, target)
    if incoming.exists():
        shutil.rmtree(incoming)
