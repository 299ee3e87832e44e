"""What the settings `measures` and `jlt` accept. No user's code is imported here."""

import ast
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jlt_nb.config.catalogue import JLT_HEADS, JLT_PROTOCOLS
from jlt_nb.config.yaml_values import as_json, as_list
from jlt_nb.errors import UserError, unknown
from jlt_nb.scores import CLUSTERINGS, MEASURES, is_clustering, variant_of

USERS_NAME = r"[\w.]+:\w+"  # module:name


def named_measures(given: Any) -> dict[str, Any]:
    """Each name or function in a `measures` setting, under the name that run.json stores."""
    return _by_name([(_measure_name(item), item) for item in _items(given)], "measures")


def named_heads(given: Any) -> dict[str, Any]:
    """Each name or class in a `jlt` setting, under the name that run.json stores.

    A user's head with options is named like a call: `mine:Head(shrinkage=0.1)`.
    """
    pairs = []
    for item in _items(given):
        if isinstance(item, dict):
            for head, options in item.items():
                pairs += [(_head_name(head, values), head) for values in _combinations(options)]
        elif isinstance(item, str):
            path = head_path(item)
            pairs.append((_head_name(path, head_options(item)), path))
        else:
            pairs.append((_head_name(item, {}), item))
    return _by_name(pairs, "JLT heads")


def head_meant_by(given: Any, names: Sequence[str]) -> str:
    """One of a run's heads. A user's may be given as its class, or without module or options."""
    if isinstance(given, type):
        given = given.__name__
    exact = [name for name in names if given in (name, variant_of(name))]
    loose = [name for name in names if given in (head_path(name), head_path(variant_of(name)))]
    matches = exact or loose
    if len(matches) != 1:
        raise unknown("jlt of this run", given, matches or names)
    return matches[0]


def head_path(name: str) -> str:
    return name.partition("(")[0]


def head_options(name: str) -> dict[str, Any]:
    """The options in a head's name."""
    arguments = name.removeprefix(head_path(name)) or "()"
    try:
        call: Any = ast.parse(f"head{arguments}", mode="eval").body
        if call.args:
            raise ValueError("an option has no name")
        return {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
    except (SyntaxError, ValueError, AttributeError):
        raise UserError(
            f"Cannot read the options of the JLT head {name}. Write them as plain values, such as "
            "mine:Head(shrinkage=0.1)."
        ) from None


def _items(given: Any) -> list[Any]:
    if isinstance(given, str):
        given = as_list(given)
    if isinstance(given, dict) or not isinstance(given, Iterable):
        return [given]
    return list(given)


def _by_name(pairs: list[tuple[str, Any]], what: str) -> dict[str, Any]:
    items: dict[str, Any] = {}
    for name, item in pairs:
        for other_name, other in items.items():
            if variant_of(other_name).lower() == variant_of(name).lower() and other != item:
                raise UserError(
                    f"The {what} {other_name} and {name} would be stored under one name. "
                    "Rename one."
                )
        items[name] = item
    return items


def _combinations(options: Any) -> Iterator[dict[str, Any]]:
    """An option that is given as a list has several values, as in a study's grid."""
    if not isinstance(options, dict | None):
        raise UserError(f"A JLT head's options are a mapping of names to values; got {options!r}.")
    axes = {}
    for key, value in (options or {}).items():
        if value == []:
            raise UserError(f"The JLT head's option {key} is an empty list, so it has no value.")
        axes[key] = value if isinstance(value, list) else [value]
    for values in itertools.product(*axes.values()):
        yield dict(zip(axes, values, strict=True))


def _head_name(head: Any, options: dict[str, Any]) -> str:
    if isinstance(head, type):
        head = f"{head.__module__}:{head.__name__}"
    if head in JLT_PROTOCOLS:
        if options:
            raise UserError(f"The built-in JLT head {head} takes no options.")
        return head
    if not (isinstance(head, str) and re.fullmatch(USERS_NAME, head)):
        raise UserError(f"{unknown('jlt', head, JLT_PROTOCOLS)} Name your own as module:Class.")
    if variant_of(head) in JLT_HEADS:
        raise UserError(f"The JLT head {head} has the name of a built-in one. Rename the class.")
    if not options:
        return head
    arguments = [f"{key}={as_json(options[key])!r}" for key in sorted(options)]
    name = f"{head}({', '.join(arguments)})"
    head_options(name)  # refuses what is not a plain value
    return name


def _measure_name(item: Any) -> str:
    if not isinstance(item, str):
        if not (callable(item) and getattr(item, "__name__", "").isidentifier()):
            raise UserError(
                "A measure is a name, or a function made with `def`, whose name its scores take; "
                f"got {item!r}."
            )
        name = f"{item.__module__}:{item.__name__}"
    elif item in MEASURES:
        return item
    elif item in CLUSTERINGS:
        raise UserError(f"{item} belongs under `clustering`, not under `measures`.")
    elif re.fullmatch(USERS_NAME, item):
        name = item
    else:
        message = str(unknown("measure", item, MEASURES)).partition(" Choose from")[0]
        raise UserError(
            f"{message} Choose from: {', '.join(MEASURES)}. Name your own as module:function."
        )
    variant = variant_of(name).lower()
    if variant in (*MEASURES, *JLT_HEADS, "published") or is_clustering(variant):
        raise UserError(f"The measure {name} has the name of a built-in one. Rename the function.")
    return name
