"""A hash of a user's class or function as it is in memory: its source, and the data that it names.

Files alone would not do. A notebook's class has none, and another cell may set a global.
"""

import argparse
import ast
import dataclasses
import hashlib
import linecache
import re
import sys
from collections import defaultdict, deque
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from functools import cached_property, partial
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from jlt_nb.config.hashing import digest, syntax_hash
from jlt_nb.origin import is_user_module, loaded_source
from jlt_nb.usercode import source
from jlt_nb.usercode.source import WHOLE

DEVICE = re.compile(r"cpu|mps|cuda(:\d+)?")
SCALARS = (int, float, complex, range, type(None))


class Variable(NamedTuple):
    """A value outside `self` that the code names."""

    name: str
    value: Any
    namespace: dict | None = None  # for a global, its module's


class CodeFingerprint:
    """`version` is the hash. The other attributes list what was met while computing it."""

    def __init__(self, code: Any) -> None:
        self.variables: list[Variable] = []
        self.definitions: dict[str, set[str]] = defaultdict(set)  # top-level names, by module
        self.strings: set[str] = set()  # any of them may name a file, a module or a variable
        self.attributes: set[str] = set()  # every name that follows a dot
        self.caches: list[Any] = []  # the functions that remember their results
        self._package = str(getattr(code, "__module__", "")).partition(".")[0]
        self._hashes: dict[int, tuple[Any, str]] = {}  # holding a value keeps its id unique
        self._project_folders = _project_folders(code)
        self.version = self._hash(code)

    def _is_users(self, module: str | None) -> bool:
        """The code's own package counts as the user's, even if it is installed."""
        package = (module or "builtins").partition(".")[0]
        is_its_package = package == self._package and package not in ("jlt_nb", "builtins")
        return is_its_package or is_user_module(module or "builtins")

    def _hash(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str | PurePath):
            text = str(value)
            self.strings.add(text)
            folder = next(filter(text.startswith, self._project_folders), "")
            return repr(text.removeprefix(folder))  # so that the project may move
        if isinstance(value, bytes | bytearray):
            return hashlib.sha256(value).hexdigest()
        if isinstance(value, SCALARS):
            return repr(value)
        if id(value) not in self._hashes:
            self._hashes[id(value)] = value, "a cycle"
            parts = [self._hash(part) for part in self._parts(value)]
            if isinstance(value, set | frozenset):
                parts.sort()
            self._hashes[id(value)] = value, digest([type(value).__name__, parts])
        return self._hashes[id(value)][1]

    def _parts(self, value: Any) -> Any:
        """What a value is made of. Code and plain data have parts, and other objects have none."""
        if isinstance(value, list | tuple | set | frozenset | deque):
            return list(value)
        if isinstance(value, Mapping) and type(value).__module__ != "os":
            return list(value.items())
        if isinstance(value, ModuleType):
            return self._module(value, used=None)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, CodeType):  # of a function that has no source
            return [value.co_code, value.co_names, value.co_consts]
        if isinstance(value, Enum):
            return [value.name, value.value]
        if hasattr(type(value), "__array__") and hasattr(value, "shape"):
            return _array_parts(value)
        if hasattr(type(value), "cache_clear") and self._is_users(value.__module__):
            self.caches.append(value)
        if self._is_users(type(value).__module__) or isinstance(
            value, SimpleNamespace | argparse.Namespace
        ):
            return [type(value), getattr(value, "__dict__", None)]
        return _wrapped_code(value)

    def _variable(self, name: str, value: Any, namespace: dict | None = None) -> list[bytes]:
        self.variables.append(Variable(name, value, namespace))
        # Such a global differs between a login node and a job, and the device is no part of a run.
        is_device = type(value).__name__ in ("str", "device") and DEVICE.fullmatch(str(value))
        hashed = "a device" if is_device else self._hash(value)
        return [name.encode(), hashed.encode()]  # as bytes, so that they do not join `strings`

    def _global(self, name: str, namespace: dict, used: set[str] | None) -> list[Any]:
        if isinstance(namespace[name], ModuleType):
            return [name.encode(), self._module(namespace[name], used)]
        return self._variable(name, namespace[name], namespace)

    def _module(self, module: ModuleType, used: set[str] | None) -> list[Any]:
        """Of a user's module, the attributes that are `used`, or all of them."""
        if not self._is_users(module.__name__):
            return [module.__name__.partition(".")[0].encode()]
        names = sorted(name for name in vars(module) if not name.startswith("__"))
        if used is None:
            self.definitions[module.__name__].add(WHOLE)
            return [self._global(name, vars(module), None) for name in names]
        names = [name for name in names if name in used]
        self.definitions[module.__name__].update(names)
        return [self._global(name, vars(module), used - {name}) for name in names]

    def _class(self, kind: type) -> list[Any]:
        if not self._is_users(kind.__module__):
            return [kind.__module__.partition(".")[0].encode(), kind.__qualname__.encode()]
        self.definitions[kind.__module__].add(kind.__qualname__.partition(".")[0])
        if issubclass(kind, Enum):
            return list(kind)
        members = {}
        for name, value in vars(kind).items():
            if not name.startswith("__") or (
                _definition(value) and self._is_users(value.__module__)
            ):
                members[name] = value
        for name, field in vars(kind).get("__pydantic_fields__", {}).items():
            members[name] = field.default, field.default_factory
        for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
            members[field.name] = field.default, field.default_factory
        variables = [
            self._variable(f"{kind.__name__}.{name}", members[name]) for name in sorted(members)
        ]
        return [kind.__name__.encode(), kind.__bases__, *variables]

    def _function(self, function: FunctionType) -> list[Any]:
        code = function.__code__
        namespace = function.__globals__
        module = namespace.get("__name__") or function.__module__ or ""
        if not self._is_users(module):
            name = f"{module.partition('.')[0]} {function.__qualname__}"
            return [name.encode(), *_wrapped_code(function)]
        nodes = _definition(function)
        self.definitions[module].add(code.co_qualname.partition(".")[0])
        self.strings |= source.strings_in(nodes)
        self.strings |= {name for name, _ in source.imports_in(nodes, namespace.get("__package__"))}
        attributes = source.attributes_in(nodes)
        names = source.names_read(nodes) - set(code.co_freevars)
        if not nodes:
            names = attributes = _names_in_bytecode(code)
        self.attributes |= attributes
        passed_whole = _names_passed_whole(nodes)
        parts: list[Any] = [syntax_hash(nodes).encode() if nodes else code]
        for name in sorted(names & namespace.keys() - {"__name__"}):
            parts.append(
                self._global(name, namespace, None if name in passed_whole else attributes)
            )
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # it has not been assigned yet
                if name != "__class__":
                    parts.append(self._variable(name, cell.cell_contents))
        defaults = function.__defaults__, function.__kwdefaults__, vars(function)
        return [*parts, self._variable(f"the defaults of {code.co_name}", defaults)]


def _project_folders(code: Any) -> list[str]:
    """The working directory, the code's folder and their parents, longest first."""
    folders = {Path.cwd()}
    file = getattr(sys.modules.get(getattr(code, "__module__", "")), "__file__", None)
    if file:
        folders.add(Path(file).absolute().parent)
    folders |= {folder.parent for folder in folders}
    return sorted((str(folder) for folder in folders if folder.name), key=len, reverse=True)


def _array_parts(value: Any) -> list[Any]:
    """Of an array, a tensor or a table."""
    if hasattr(value, "detach"):
        value = value.detach().cpu().to_dense().double()
    array = np.asarray(value)
    content = array.tolist() if array.dtype.kind in "OU" else array.tobytes()
    return [array.shape, content, list(getattr(value, "columns", ()))]


def _wrapped_code(value: Any) -> list[Any]:
    """The function inside a decorator, a property or a partial call."""
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, cached_property):
        return [value.func]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod) or "__wrapped__" in getattr(
        value, "__dict__", ()
    ):
        return [value.__wrapped__]
    if isinstance(value, re.Pattern):
        return [value.pattern]
    return [getattr(value, "__name__", None)] if callable(value) else []


def _definition(function: Any) -> list[ast.AST]:
    """A function's definition in its module's source or its notebook's cell, if it has one."""
    if not isinstance(function, FunctionType):
        return []
    code = function.__code__
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    text = None
    if module is not None and vars(module).get("__file__") == code.co_filename:
        text = loaded_source(module)
    text = text or "".join(linecache.getlines(code.co_filename))
    return source.functions_in(text).get((code.co_name, code.co_firstlineno), [])


def _names_passed_whole(nodes: list[ast.AST]) -> set[str]:
    """The names that occur other than before a dot. Any part of such a module may be read."""
    parts = [part for node in nodes for part in ast.walk(node)]
    before_dots = {id(part.value) for part in parts if isinstance(part, ast.Attribute)}
    return {part.id for part in parts if isinstance(part, ast.Name) and id(part) not in before_dots}


def _names_in_bytecode(code: CodeType) -> set[str]:
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return set(code.co_names).union(*map(_names_in_bytecode, inner))
