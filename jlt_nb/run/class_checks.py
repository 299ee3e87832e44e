"""Checking a user's method or JLT head, before anything is trained."""

from difflib import get_close_matches
from typing import Any

from pydantic import BaseModel

from jlt_nb.config.declarations import RECIPE_SETTINGS, Traits
from jlt_nb.config.measures import head_options
from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError, unknown, validated
from jlt_nb.measures.jlt.users import JLTHead
from jlt_nb.methods.base import Method
from jlt_nb.methods.registry import declaration_of
from jlt_nb.models.model import Model
from jlt_nb.origin import declares_options, is_user_module
from jlt_nb.usercode.fingerprint import CodeFingerprint

# A name that is at least this like a hook's, and that nothing calls, is taken for a misspelling.
LIKENESS = 0.8


def checked_method(method: Any, settings: Settings) -> Settings:
    """Returns the settings with the defaults that the class declares."""
    if not _is_subclass(method, Method):
        raise UserError(f"The method {settings.method} must be a subclass of jlt_nb.Method.")
    name = method.__name__
    if not _is_subclass(method.model_class, Model):
        raise UserError(f"{name}.model_class must be a subclass of jlt_nb.models.model.Model.")
    if not isinstance(method.traits, Traits):
        raise UserError(f"{name}.traits must be a jlt_nb.Traits, such as Traits(frozen=True).")
    for key in method.traits.settings:
        if key not in RECIPE_SETTINGS:
            raise unknown(f"setting in {name}.traits", key, RECIPE_SETTINGS)
    _check_options_class(method)
    _check_spelling(method)
    _check_spelling(method.model_class)
    settings = settings.completed_by(declaration_of(method))
    options = settings.method_options
    if not declares_options(method):  # then only its parent's options are known
        options = {key: options[key] for key in options.keys() & method.Options.model_fields}
    validated(method.Options, options, f"{name} option")
    return settings


def check_head(head: Any, name: str) -> None:
    if not _is_subclass(head, JLTHead):
        raise UserError(f"The JLT head {name} must be a subclass of jlt_nb.JLTHead.")
    _check_options_class(head)
    _check_spelling(head)
    if head.fit is JLTHead.fit:
        raise UserError(f"{head.__name__} must define `fit`, which returns the head.")
    validated(head.Options, head_options(name), f"{head.__name__} option")


def _is_subclass(value: Any, parent: type) -> bool:
    return isinstance(value, type) and issubclass(value, parent)


def _check_options_class(subclass: Any) -> None:
    """The parent's code reads the parent's options, so they must all be there."""
    for parent in subclass.__mro__[1:]:
        if "Options" not in vars(parent):
            continue
        is_model = _is_subclass(subclass.Options, BaseModel)
        if not (
            is_model and subclass.Options.model_fields.keys() >= parent.Options.model_fields.keys()
        ):
            raise UserError(
                f"{subclass.__name__}.Options must extend its parent's. Write "
                f"`class Options({parent.__name__}.Options):`."
            )


def _check_spelling(subclass: type) -> None:
    users_classes = [base for base in subclass.__mro__ if is_user_module(base.__module__)]
    our_classes = [base for base in subclass.__mro__ if base.__module__.startswith("jlt_nb.")]
    hooks = {name for base in our_classes for name in vars(base) if not name.startswith("_")}
    used = CodeFingerprint(subclass).attributes if users_classes else set()
    for base in users_classes:
        others = [
            other for other in subclass.__mro__ if other is not base and other not in users_classes
        ]
        for name in vars(base):
            is_override = name in hooks or any(hasattr(other, name) for other in others)
            if name.startswith("_") or is_override or name in used:
                continue
            for hook in get_close_matches(name, hooks, n=1, cutoff=LIKENESS):
                raise UserError(
                    f"{base.__name__} defines `{name}`, which nothing uses. Did you mean `{hook}`?"
                )
