"""From a built-in method's name to its class, and from any method's class to its declaration."""

from importlib import import_module

from jlt_nb.config.catalogue import METHODS, class_path
from jlt_nb.config.declarations import Declaration, defaults_of
from jlt_nb.methods.base import Method


def built_in_class(name: str) -> type[Method]:
    module, _, attribute = class_path(name).partition(":")
    return getattr(import_module(module), attribute)


def declaration_of(method: type[Method]) -> Declaration:
    """A method's nearest built-in ancestor, its traits, and its options' defaults."""
    names = {class_path(name): name for name in METHODS}
    paths = [f"{base.__module__}:{base.__name__}" for base in method.__mro__]
    nearest_built_in = next(names[path] for path in paths if path in names)
    return Declaration(nearest_built_in, method.traits, defaults_of(method.Options))
