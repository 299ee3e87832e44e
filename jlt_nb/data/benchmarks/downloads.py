"""Finding a benchmark's files: in $JLT_DATA, then in the cache, then at a pinned address."""

import hashlib
import os
import sys
from importlib.resources import files
from pathlib import Path

from jlt_nb.config.retry import RATE_LIMIT, retried, status_of
from jlt_nb.data.files.reading import read_bytes
from jlt_nb.errors import UserError


def bundled(name: str) -> str:
    """The text of a file that is shipped in this package."""
    return files("jlt_nb.data.benchmarks").joinpath(name).read_text("utf-8")


_PINNED_LINES = bundled("pinned.txt").splitlines()[1:]  # the first line is a comment
PINNED = {name: (url, digest) for name, digest, url in map(str.split, _PINNED_LINES)}


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jlt_nb")


def supplied(*patterns: str) -> list[Path]:
    """Find files under $JLT_DATA, gzipped or not. The first pattern that has a match is used."""
    data_root = os.environ.get("JLT_DATA")
    if not data_root:
        return []
    folder = Path(data_root).expanduser()
    if not folder.is_dir():
        raise UserError(f"JLT_DATA is {data_root}, which is not a folder.")
    for pattern in patterns:
        paths = sorted(folder.glob(pattern)) or sorted(folder.glob(f"{pattern}.gz"))
        if paths:
            return paths
    return []


def pinned(name: str, departures: list[str]) -> bytes:
    """A pinned file's bytes. A supplied copy that differs is used, and noted in `departures`."""
    url, digest = PINNED[name]
    paths = supplied(name)
    if not paths:
        return _download(url, digest, name).read_bytes()
    data = read_bytes(paths[0])
    if hashlib.sha256(data).hexdigest() != digest:
        departures.append(f"{name} is not the published file")
    return data


def _download(url: str, digest: str, name: str) -> Path:
    import pooch

    target = cache() / name
    pooch.get_logger().setLevel("WARNING")  # or a notebook would store the cache's path
    if not target.exists():
        print(f"Downloading {name}.", file=sys.stderr)
    show_progress = sys.stderr.isatty() or "ipykernel" in sys.modules

    def retrieve() -> str:
        # pooch downloads under a temporary name, and renames the file only if its hash matches.
        return pooch.retrieve(
            url, f"sha256:{digest}", target.name, target.parent, progressbar=show_progress
        )

    try:
        return Path(retried(retrieve))
    except ValueError:
        reason = "what arrived does not have the expected hash"
    except OSError as error:
        status = status_of(error)
        if status == RATE_LIMIT:
            reason = "the server's rate limit is reached"
        else:
            reason = f"the download failed ({status or type(error).__name__})"
    raise UserError(
        f"Cannot get {name}: {reason}. Try again later with a network, or fetch {url} "
        f"yourself and put it at {target}."
    )
