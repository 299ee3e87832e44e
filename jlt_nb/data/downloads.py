"""Finding a benchmark's files: in $JLT_DATA, then in the cache, then at a pinned address."""

import gzip
import hashlib
import json
import os
import zlib
from pathlib import Path
from typing import Any

from jlt_nb.errors import UserError

_GITHUB = "https://raw.githubusercontent.com"
_CLINC = f"{_GITHUB}/clinc/oos-eval/828f8093932c8fe6ca7936c3d2e52903b1c523de/data"
_BANKING = (
    f"{_GITHUB}/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b"
    "/banking_data"
)
_FEWREL = f"{_GITHUB}/thunlp/FewRel/278a2315d2138810a379cd8d5718914dc56e2582/data"
_AG_NEWS = (
    f"{_GITHUB}/mhjabreel/CharCnn_Keras/555590db4219b1243abb1918effd6a7425a2d75f/data/ag_news_csv"
)

# Each file's place under $JLT_DATA: the folder that it is downloaded from, and its SHA-256.
PINNED = {
    "clinc150/data_full.json": (
        _CLINC,
        "36923c3705a59e08fe9c3883d8bc2dd966ef93e22cb78ac41171782a698d56e0",
    ),
    "banking77/train.csv": (
        _BANKING,
        "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    ),
    "banking77/test.csv": (
        _BANKING,
        "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
    ),
    "banking77/categories.json": (
        _BANKING,
        "53261da888122daf2d120d925458631d9619e15d82e56052e7a42e535ce32b63",
    ),
    "fewrel/train_wiki.json": (
        _FEWREL,
        "8e9e58a05d559be773cbe18a8d4a16ba17e6d397663f9f05a056f894a94b92c1",
    ),
    "fewrel/val_wiki.json": (
        _FEWREL,
        "76bb44c2485b6faed358a3ce040eadafcc8a8835245cd7e6afc1bef672d4a0bf",
    ),
    "fewrel/pid2name.json": (
        _FEWREL,
        "eeedd25512a8e4c2bc06b78009836d27de81807bcba6ed929debd5cd713c07ea",
    ),
    "topic3/ag_news/train.csv": (
        _AG_NEWS,
        "76a0a2d2f92b286371fe4d4044640910a04a803fdd2538e0f3f29a5c6f6b672e",
    ),
    "topic3/ag_news/test.csv": (
        _AG_NEWS,
        "521465c2428ed7f02f8d6db6ffdd4b5447c1c701962353eb2c40d548c3c85699",
    ),
}


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "jlt_nb")


def supplied(*patterns: str) -> list[Path]:
    """The files under $JLT_DATA, gzipped or not, that the first fruitful pattern matches."""
    root = os.environ.get("JLT_DATA")
    if root and not Path(root).expanduser().is_dir():
        raise UserError(f"JLT_DATA is {root}, which is not a folder.")
    for pattern in patterns if root else ():
        for name in (pattern, f"{pattern}.gz"):
            if found := sorted(Path(root or "").expanduser().glob(name)):
                return found
    return []


def content(path: Path) -> bytes:
    try:
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {error}") from None


def pinned(name: str, departures: list[str]) -> bytes:
    """A pinned file's bytes. A supplied copy that differs is used, and noted in `departures`."""
    folder, digest = PINNED[name]
    if found := supplied(name):
        data = content(found[0])
        if hashlib.sha256(data).hexdigest() != digest:
            departures.append(f"{name} is not the published file")
        return data
    return _download(f"{folder}/{Path(name).name}", digest, name).read_bytes()


def parsed(data: bytes | str, name: object) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{name} is not valid JSON: {error}") from None


def _download(url: str, digest: str, name: str) -> Path:
    import pooch

    target = cache() / name
    try:
        # pooch downloads under a temporary name, and renames only if the hash matches.
        return Path(pooch.retrieve(url, f"sha256:{digest}", target.name, target.parent))
    except ValueError:
        reason = "what arrived does not have the expected hash"
    except OSError as error:
        reason = f"the download failed ({type(error).__name__})"
    raise UserError(
        f"Cannot get {name}: {reason}. Try again with a network, or fetch {url} "
        f"yourself and put it at $JLT_DATA/{name}."
    )
