"""The classes and functions that a run's settings name. Only a user's class needs torch."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jlt_nb.config.catalogue import METHODS, location
from jlt_nb.config.measures import head_options, head_path, named_heads, named_measures
from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.results.revisions import users_code
from jlt_nb.scores import MeasureKey, variant_of
from jlt_nb.usercode.importing import imported
from jlt_nb.usercode.version import UserCode


@dataclass(frozen=True)
class Components:
    """A run's settings, and each of the user's classes and functions in them."""

    settings: Settings
    method: Any  # None for a built-in method
    heads: dict[str, Any]  # by their names in the setting `jlt`
    measures: dict[str, Callable]  # by their stored names

    @classmethod
    def of(cls, settings: Settings, given: dict[str, Any] | None = None) -> "Components":
        """Import and check them. `given` are a caller's settings, which may hold the objects."""
        given = given or {}
        method = None
        if settings.method not in METHODS:
            from jlt_nb.run.class_checks import checked_method  # which imports torch

            method = _object(settings.method, given.get("method"), "method")
            settings = checked_method(method, settings)
        given_heads = named_heads(given.get("jlt", ()))
        heads = {name: _head(name, given_heads.get(name)) for name in settings.jlt if ":" in name}
        given_measures = named_measures(given.get("measures", ()))
        measures = {
            variant_of(name): _measure(name, given_measures.get(name))
            for name in settings.measures
            if ":" in name
        }
        return cls(settings, method, heads, measures)

    def versioned(self, results: Path | None) -> dict[str, UserCode]:
        """Each of them as it is now, by the part of the run that it makes."""
        settings = self.settings
        folders = [
            Path(location(name)) for name in (settings.backbone, *(settings.checkpoints or ()))
        ]
        if results:
            folders.append(results)
        # These hold no input of the user's code, unless the whole project is inside one.
        ignored = [folder for folder in folders if not Path.cwd().is_relative_to(folder.resolve())]
        code = {}
        for part, name in users_code(vars(settings)).items():
            if part == "method":
                code[part] = UserCode(name, self.method, settings.method_options, ignored)
            elif MeasureKey(part).level == "jlt":
                code[part] = UserCode(name, self.heads[name], head_options(name), ignored)
            else:
                code[part] = UserCode(name, self.measures[variant_of(name)], None, ignored)
        return code


def _object(name: str, given: Any, what: str) -> Any:
    if given is None or isinstance(given, str):
        return imported(name, what)
    return given


def _head(name: str, given: Any) -> Any:
    from jlt_nb.run.class_checks import check_head

    head = _object(head_path(name), given, "JLT head")
    check_head(head, name)
    return head


def _measure(name: str, given: Any) -> Callable:
    function = _object(name, given, "measure")
    if not callable(function):
        raise UserError(f"The measure {name} must be a function(train, test).")
    return function
