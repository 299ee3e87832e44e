"""From a method's name to its class."""

import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from jlt_nb.catalogue import METHODS
from jlt_nb.errors import UserError
from jlt_nb.methods.base import Method


def method_class(method: str | type) -> type[Method]:
    found: Any = method
    if isinstance(method, str):
        path = f"jlt_nb.methods.{METHODS[method].path}" if method in METHODS else method
        module, _, name = path.partition(":")
        if method not in METHODS and str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        try:
            found = getattr(import_module(module), name)
        except (ImportError, AttributeError, SyntaxError) as error:
            raise UserError(
                f"Cannot import the method {method}: {error}. "
                "Its module must be in the working directory or installed."
            ) from None
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise UserError(f"The method {method} must be a subclass of jlt_nb.Method.")
    return found
