"""Hashes of values, of files and of source code."""

import ast
import hashlib
from functools import lru_cache
from pathlib import Path
from typing import Any

LARGE_FILE = 2**20  # bytes; a smaller file may change twice within one tick of the clock
# The parts of a syntax tree that do not change what the code does.
NO_EFFECT = ("ctx", "kind", "type_comment", "annotation", "returns", "type_params", "type_ignores")


def digest(value: Any) -> str:
    """A short hash of plain data."""
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]


def file_hash(path: Path) -> str:
    """SHA-256. A large file is read only once, unless it changes."""
    stat = path.stat()
    if stat.st_size < LARGE_FILE:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    state = (stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    return _large_file_hash(path.resolve(), state)


@lru_cache(1024)
def _large_file_hash(path: Path, state: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def syntax_hash(nodes: list[Any]) -> str:
    """A hash that ignores comments, docstrings, annotations, layout and Python's version."""
    return digest(_as_plain_data(nodes))


def _as_plain_data(node: Any) -> Any:
    if isinstance(node, list):
        return [_as_plain_data(item) for item in node if not _does_nothing(item)]
    if isinstance(node, ast.Constant):
        return repr(node.value)
    if isinstance(node, ast.JoinedStr):  # in which some Pythons put empty strings
        return [_as_plain_data(part) for part in node.values if getattr(part, "value", None) != ""]
    if not isinstance(node, ast.AST):
        return node
    fields = [(key, value) for key, value in ast.iter_fields(node) if key not in NO_EFFECT]
    return type(node).__name__, [(key, _as_plain_data(value)) for key, value in fields if value]


def _does_nothing(node: Any) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or isinstance(node, ast.Pass)
