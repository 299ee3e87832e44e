"""A hash of a user's code and of every value that it reaches.

It reads live objects and their instructions, which are what will run: a class from a notebook has
no file, and a file may have changed since it was imported. Comments and paths are not among them.
"""

import copyreg
import dis
import hashlib
import os
import random
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple

import numpy as np

# Code that uses one of these can reach a value by a name that it computes.
DYNAMIC = {"eval", "exec", "globals", "__import__", "import_module"}
READERS = {"load", "load_file", "loadtxt", "read_bytes", "read_csv", "read_json", "read_text"}
DEVICE = r"cpu|mps|cuda(:\d+)?"
WRITING = {"w", "wb", "a", "ab", "x"}


class Fingerprint(NamedTuple):
    digest: str
    unknown: tuple[str, ...]  # what the code reaches and the digest does not cover
    classes: frozenset[str]  # the library classes that it reaches, as module:Class


def fingerprint(code: Any, options: Any = None) -> tuple[Fingerprint, str]:
    """The fingerprint of a class or a function, and a digest of the options that it is given."""
    walk = _Walk(getattr(code, "__module__", None) or "")
    of_code = [walk.digest(code), walk.files()]
    of_options = [walk.digest(options), walk.files()]
    found = Fingerprint(_hash(of_code), tuple(dict.fromkeys(walk.unknown)), frozenset(walk.classes))
    return found, _hash(of_options)


def _hash(parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


class _Walk:
    def __init__(self, home: str) -> None:
        self.home = home.partition(".")[0]
        self.unknown: list[str] = []
        self.classes: set[str] = set()
        self.texts: list[str] = []  # any of which may name a file
        self.reads_files = False
        self.depth = 0
        self.seen: dict[int, tuple[Any, str]] = {}  # holds each value, so that its id stays its own

    def files(self) -> list[str]:
        """The contents of the files that have been named so far, if the code reads any."""
        texts, self.texts, digests = self.texts if self.reads_files else [], [], set()
        for text in set(texts):
            with suppress(OSError, ValueError):
                if Path(text).is_file():
                    with Path(text).open("rb") as file:
                        digests.add(
                            _hash([Path(text).name, hashlib.file_digest(file, "sha256").digest()])
                        )
        return sorted(digests)

    def digest(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, Path):
            self.texts.append(str(value))
            here = Path.cwd()
            return repr(value.relative_to(here) if value.is_relative_to(here) else value)
        if type(value) is str:
            self.texts.append(value)
        if type(value) in (bytes, bytearray):
            return hashlib.sha256(value).hexdigest()
        if type(value) in (str, int, float, complex, bool, type(None), type(...)):
            return repr(value)
        if id(value) not in self.seen:
            self.seen[id(value)] = value, f"a cycle, {self.depth} deep"
            self.depth += 1
            try:
                parts = [self.digest(part) for part in self._parts(value)]
            except Exception:  # an object may refuse to give its state in any way that it likes
                parts = []
                self.unknown.append(f"a {type(value).__name__}")
            self.depth -= 1
            parts = sorted(parts) if type(value) in (set, frozenset) else parts
            self.seen[id(value)] = value, _hash([type(value).__name__, parts])
        return self.seen[id(value)][1]

    def _parts(self, value: Any) -> Any:
        """What a value is made of."""
        if type(value) in (list, tuple, set, frozenset):
            return value
        if type(value) in (dict, MappingProxyType):
            return list(value.items())
        if isinstance(value, ModuleType):
            return _members(value) if self._is_own(value.__name__) else [value.__name__]
        if isinstance(value, type):
            if self._is_own(value.__module__):
                return [value.__name__, type(value), value.__bases__, *_members(value)]
            self.classes.add(_name(value))
            return [_name(value)]
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, CodeType):  # a function or a comprehension inside another
            steps = (
                i for i in dis.get_instructions(value) if i.opname not in ("NOP", "EXTENDED_ARG")
            )
            arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
            return [arguments, value.co_exceptiontable, *((i.opname, i.argval) for i in steps)]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, cached_property):
            return [value.func]
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            plain = value.detach().cpu().to_dense().contiguous().reshape(-1)
            data = plain.view(sys.modules["torch"].uint8).numpy()
            return [str(value.dtype), tuple(value.shape), value.requires_grad, data.tobytes()]
        if _is_ambient(value) or _is_ambient(getattr(value, "__self__", None)):
            return [getattr(value, "__name__", "")]
        if isinstance(value, staticmethod | classmethod) or "__wrapped__" in getattr(
            value, "__dict__", ()
        ):
            return [value.__wrapped__]
        # The pickling protocol lists an object's state. Nothing is pickled.
        reducer = copyreg.dispatch_table.get(type(value))
        state = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(state, str):
            return [state]
        return [list(part) if isinstance(part, Iterator) else part for part in state]

    def _function(self, function: FunctionType) -> list[Any]:
        closed = []
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                closed.append(cell.cell_contents)
        if not self._is_own(function.__globals__.get("__name__") or function.__module__ or ""):
            made = "<locals>" in function.__code__.co_qualname  # by a decorator or a factory
            ours = (function.__module__ or "").partition(".")[0] == "jlt_nb"
            return [_name(function), closed if made and not ours else None]
        given = [function.__defaults__, function.__kwdefaults__, closed, vars(function)]
        return [function.__code__, *given, *self._read(function.__code__, function.__globals__)]

    def _read(self, code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
        """The globals, the imports and the environment variables that some code reads."""
        names, texts = set(code.co_names), [c for c in code.co_consts if isinstance(c, str)]
        self.reads_files |= bool(names & READERS or ("open" in names and not WRITING & set(texts)))
        if names & {"environ", "getenv"}:
            yield [os.environ[text] for text in texts if text in os.environ]
        steps = [i for i in dis.get_instructions(code) if i.opname != "EXTENDED_ARG"]
        for at, step in enumerate(steps):
            is_global = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")
            if (is_global and step.argval in DYNAMIC) or step.argval == "import_module":
                self.unknown.append(f"a call of {step.argval}")
            elif is_global and step.argval in namespace:
                yield self._followed(namespace[step.argval], steps[at + 1 :])
            elif step.opname == "IMPORT_NAME":
                level, taken = steps[at - 2].argval, steps[at - 1].argval
                name = resolve_name("." * level + step.argval, namespace.get("__package__"))
                if self._is_own(name):
                    module = __import__(name, fromlist=taken or ())
                    yield [getattr(module, n) for n in taken] if taken else import_module(name)
            elif isinstance(step.argval, CodeType):
                yield from self._read(step.argval, namespace)

    def _followed(self, value: Any, steps: list[dis.Instruction]) -> Any:
        """Of a user's module, only what the code goes on to take, as in `config.RATE`."""
        for step in steps:
            own = isinstance(value, ModuleType) and self._is_own(value.__name__)
            if not (own and step.opname in ("LOAD_ATTR", "LOAD_METHOD")):
                break
            value = getattr(value, step.argval, None)
        # Such a global differs between a login node and a job, and the device is no part of a run.
        device = type(value).__name__ in ("str", "device") and re.fullmatch(DEVICE, str(value))
        return "a device" if device else value

    def _is_own(self, module: str) -> bool:
        """Whether a module is the user's, and not Python's, this package's or an installed one."""
        package = module.partition(".")[0]
        if package in sys.stdlib_module_names or package == "jlt_nb":
            return False
        if package == self.home:
            return True
        spec = (
            getattr(sys.modules[package], "__spec__", None)
            if package in sys.modules
            else find_spec(package)
        )
        where = spec and f"{spec.origin} {list(spec.submodule_search_locations or ())}"
        absent = spec is None and package not in sys.modules
        return not absent and not any(
            s in (where or "") for s in ("site-packages", "dist-packages")
        )


def _name(value: Any) -> str:
    return f"{value.__module__}:{value.__qualname__}"


def _members(owner: Any) -> list[tuple[str, Any]]:
    """What a class or a module defines, without Python's bookkeeping."""
    return [
        (name, value)
        for name, value in vars(owner).items()
        if name != "_abc_impl"
        and (name[:2] != "__" or isinstance(value, FunctionType) or name == "__pydantic_fields__")
    ]


def _is_ambient(value: Any) -> bool:
    """The process's own streams and generators differ at every start, and are no edit."""
    shared = (sys.stdout, sys.stderr, os.environ, vars(random)["_inst"], np.random.mtrand._rand)
    return any(value is own for own in shared)
