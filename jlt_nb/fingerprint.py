"""A hash that changes when a user edits their code."""

import hashlib
import inspect
import sys
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any


def fingerprint(method: type) -> str:
    """A hash of a class's code, and of the user's functions and constants that it reads.

    It reads bytecode, because a class from a notebook cell has no source file.
    """
    visited: set[int] = set()

    def ours(value: Any) -> bool:
        package = (value.__module__ or "").partition(".")[0]
        file = getattr(sys.modules.get(value.__module__), "__file__", None) or ""
        if package == method.__module__.partition(".")[0]:
            return True
        installed = "site-packages" in file or package in sys.stdlib_module_names
        return not installed and package != "jlt_nb"

    def describe(value: Any) -> Any:
        if isinstance(value, CodeType):
            return value.co_code, value.co_names, describe(value.co_consts)
        if isinstance(value, list | tuple):
            return [describe(item) for item in value]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, dict):
            return [(repr(key), describe(item)) for key, item in value.items()]
        if isinstance(value, property):
            return describe(value.fget)
        if inspect.ismodule(value):
            file = getattr(value, "__file__", None) or ""
            local = file and Path(file).is_relative_to(Path.cwd()) and "site-packages" not in file
            return Path(file).read_bytes() if local else value.__name__
        if isinstance(value, type | FunctionType):
            value = inspect.unwrap(value) if isinstance(value, FunctionType) else value
            if id(value) in visited or not ours(value):
                return value.__qualname__
            visited.add(id(value))
            if isinstance(value, type):
                own = {k: v for k, v in vars(value).items() if k[:2] != "__" or callable(v)}
                return describe([value.__bases__, own])
            read = {
                n: value.__globals__[n] for n in _names(value.__code__) if n in value.__globals__
            }
            closed = [cell.cell_contents for cell in value.__closure__ or ()]
            return describe(
                [value.__code__, value.__defaults__, value.__kwdefaults__, read, closed]
            )
        if inner := getattr(value, "__func__", None) or getattr(value, "__wrapped__", None):
            return describe(inner)
        text = repr(value)
        return type(value).__qualname__ if " at 0x" in text else text

    return hashlib.sha256(repr(describe(method)).encode()).hexdigest()


def _names(code: CodeType) -> list[str]:
    inner = [name for c in code.co_consts if isinstance(c, CodeType) for name in _names(c)]
    return [*code.co_names, *inner]
