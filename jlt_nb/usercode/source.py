"""The statements of a module that some of its names depend on, and a hash of them."""

import ast
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib.util import resolve_name

from jlt_nb.config.hashing import NO_EFFECT, syntax_hash

WHOLE = "*"  # in place of a list of names: the whole module
FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@lru_cache(256)
def parsed(source: str) -> ast.Module:
    """The syntax tree. It is empty if the text is not Python."""
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


@lru_cache(256)
def functions_in(source: str) -> dict[tuple[str, int], list[ast.AST]]:
    """The definitions of functions, by their names and first lines."""
    functions: dict[tuple[str, int], list[ast.AST]] = {}
    for node in ast.walk(parsed(source)):
        if isinstance(node, FUNCTIONS):
            first_line = [*getattr(node, "decorator_list", ()), node][0].lineno
            functions.setdefault((getattr(node, "name", "<lambda>"), first_line), []).append(node)
    return functions


def source_hash(source: str, names: Collection[str]) -> str:
    """A hash of the statements that `names` need. Imports and definitions count in any order."""
    unordered = []
    ordered = []
    for statement in needed(source, names):
        if isinstance(statement, (ast.Import, ast.ImportFrom, *DEFINITIONS)):
            unordered.append(statement)
        else:
            ordered.append(statement)
    unordered.sort(key=lambda statement: sorted(_names_changed(statement)))
    return syntax_hash(unordered + ordered)


def needed(source: str, names: Collection[str]) -> list[ast.stmt]:
    """The top-level statements that make or change these names, and those that they need."""
    statements = list(_one_import_each(parsed(source).body))
    if WHOLE in names:
        return statements
    changed = [_names_changed(statement) for statement in statements]
    wanted = {*names, WHOLE}  # `from module import *` may bind any name
    taken: set[int] = set()
    while True:
        more = {index for index in range(len(statements)) if changed[index] & wanted} - taken
        if not more:
            return [statements[index] for index in sorted(taken)]
        taken |= more
        wanted |= names_read(statements[index] for index in more)


def names_read(nodes: Iterable[ast.AST]) -> set[str]:
    """The names that some code reads from its module."""
    names: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Name):
            names.add(node.id)
        elif isinstance(node, FUNCTIONS):
            names |= names_read(_children(node)) - _local_names(node)
            names |= names_read([node.args])
        else:
            names |= names_read(_children(node))
    return names


def strings_in(nodes: Iterable[ast.AST]) -> set[str]:
    constants = [
        part for node in nodes for part in ast.walk(node) if isinstance(part, ast.Constant)
    ]
    return {constant.value for constant in constants if isinstance(constant.value, str)}


def attributes_in(nodes: Iterable[ast.AST]) -> set[str]:
    parts = [part for node in nodes for part in ast.walk(node)]
    return {part.attr for part in parts if isinstance(part, ast.Attribute)}


def imports_in(nodes: Iterable[ast.AST], package: str | None) -> Iterator[tuple[str, str]]:
    """Each module that some code imports, and the name that it takes from there, if any."""
    for node in (part for top in nodes for part in ast.walk(top)):
        if isinstance(node, ast.Import):
            yield from ((alias.name, "") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = resolve_name("." * node.level + (node.module or ""), package)
                for alias in node.names:
                    yield module, alias.name
                    yield f"{module}.{alias.name}", ""


def _children(node: ast.AST) -> Iterator[ast.AST]:
    """A node's parts, without its annotations."""
    for field, value in ast.iter_fields(node):
        parts = value if isinstance(value, list) else [value]
        if field not in NO_EFFECT:
            yield from (part for part in parts if isinstance(part, ast.AST))


def _local_names(function: ast.AST) -> set[str]:
    bound = set()
    declared_global = set()
    waiting = list(ast.iter_child_nodes(function))
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.arg):
            bound.add(node.arg)
        elif isinstance(node, ast.Global):
            declared_global.update(node.names)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound.add(node.id)
        elif not isinstance(node, (ast.Lambda, ast.comprehension, *DEFINITIONS)):
            waiting += ast.iter_child_nodes(node)
    return bound - declared_global


def _one_import_each(statements: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in statements:
        if isinstance(statement, ast.Import):
            yield from (ast.Import([alias]) for alias in statement.names)
        elif isinstance(statement, ast.ImportFrom):
            for alias in statement.names:
                yield ast.ImportFrom(statement.module, [alias], statement.level)
        else:
            yield statement


def _names_changed(node: ast.AST) -> set[str]:
    """The names that a statement binds, assigns into, or calls for the effect alone."""
    if isinstance(node, DEFINITIONS):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.comprehension):
        return set()
    is_target = isinstance(getattr(node, "ctx", None), ast.Store)
    if isinstance(node, ast.Expr) or (
        is_target and not isinstance(node, ast.Tuple | ast.List | ast.Starred)
    ):
        return _leftmost_name(node) - {"print"}
    return set().union(*map(_names_changed, ast.iter_child_nodes(node)))


def _leftmost_name(node: object) -> set[str]:
    """The `a` of `a.b[0].c()`."""
    if isinstance(node, ast.Name):
        return {node.id}
    inner = getattr(node, "func", None) or getattr(node, "value", None)
    return _leftmost_name(inner) if inner else set()
