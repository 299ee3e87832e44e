"""From the `measures` setting to its functions. Nothing here imports torch."""

import sys
import traceback
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from jlt_nb.errors import UserError
from jlt_nb.measures.names import MEASURES, named, variant_of


def functions(given: Any) -> dict[str, Callable]:
    """Each measure's function, by its variant. Those not in `MEASURES` are the user's."""
    return {
        variant_of(name): _imported(name) if isinstance(item, str) else item
        for name, item in named(given).items()
    }


def _imported(name: str) -> Callable:
    if name in MEASURES:
        return getattr(import_module("jlt_nb.measures.separation"), name)
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    module, _, attribute = name.partition(":")
    try:
        found = getattr(import_module(module), attribute)
    except Exception as error:
        said = f"Cannot import the measure {name}: {type(error).__name__}: {error}."
        for frame in traceback.extract_tb(error.__traceback__):
            if frame.name == "<module>":
                raise UserError(f"{said} See {frame.filename}, line {frame.lineno}.") from error
        if isinstance(error, ImportError):
            said += " Its module must be in the working directory or installed."
        raise UserError(said) from None
    if not callable(found):
        raise UserError(f"The measure {name} must be a function(train, test).")
    return found
