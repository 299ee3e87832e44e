"""Imports point one way, and what users call is documented."""

import ast
import inspect

import pytest
from places import ROOT

import jlt_nb
from jlt_nb import report
from jlt_nb.config.catalogue import METHODS

# Every package and top-level module, from the bottom up. Each imports only from those before it.
BASE = ["errors", "scores", "transfer", "progress_bars", "seeding", "config", "origin", "data"]
CORE = ["speed", "training", "models", "measures", "methods"]
STORAGE = ["usercode", "results", "state", "predictor_files", "predictor"]
INTERFACES = ["notebooks", "report", "run", "batch", "cli", "__main__"]
LAYERS = BASE + CORE + STORAGE + INTERFACES
WITHOUT_TORCH = ("config", "data", "usercode", "results", "report")

FILES = [file for file in (ROOT / "jlt_nb").rglob("*.py") if file != ROOT / "jlt_nb/__init__.py"]


def layer_of(file):
    return file.relative_to(ROOT / "jlt_nb").with_suffix("").parts[0]


def imports_in(file):
    """The dotted names that a file imports, also within functions and for annotations."""
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_each_package_is_one_layer():
    assert sorted(LAYERS) == sorted(set(map(layer_of, FILES)))


def test_no_module_imports_from_a_layer_above_it():
    wrong = []
    for file in FILES:
        layer = layer_of(file)
        for name in imports_in(file):
            package, *inner = name.split(".")
            if package == "jlt_nb" and LAYERS.index(inner[0]) > LAYERS.index(layer):
                wrong.append((file.name, name))
            if package == "torch" and layer in WITHOUT_TORCH:
                wrong.append((file.name, name))
    assert wrong == []


def test_the_speed_ups_are_imported_only_from_their_package():
    outside = [file for file in FILES if layer_of(file) != "speed"]
    assert [file for file in outside if "jlt_nb.speed." in file.read_text("utf-8")] == []


def public(owner):
    members = (getattr(owner, name) for name in dir(owner) if name[0] != "_")
    return [member for member in members if callable(member) and "jlt_nb" in str(member.__module__)]


FUNCTIONS = [member for member in (*public(jlt_nb), *public(report)) if inspect.isfunction(member)]
FUNCTIONS += [*public(jlt_nb.Run), *public(jlt_nb.Predictor)]


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_a_public_function_says_what_each_argument_is(function):
    names = inspect.signature(function).parameters.keys() - {"self"}
    said = function.__doc__
    assert [name for name in names if f"{name}:" not in said and f"`{name}`" not in said] == []


def test_every_method_option_is_described():
    for name, entry in METHODS.items():
        for option, field in entry.options.model_fields.items():
            assert field.description, (name, option)
