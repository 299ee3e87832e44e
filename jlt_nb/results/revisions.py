"""The revisions of the built-in methods and measures."""

from typing import Any

from jlt_nb.config.hashing import digest
from jlt_nb.config.settings import Settings
from jlt_nb.scores import MeasureKey, variant_of

# Raise a number when a correction changes scores: the runs of lower numbers become stale. A method
# is listed by its name, and a measure as `level/variant`, which covers its other forms too.
REVISIONS: dict[str, int] = {"ewc": 2, "lwf": 2, "olora": 2, "backbone/drift": 2}
FIRST = "1"  # of whatever is not listed there


def of_method(name: str) -> str:
    return str(REVISIONS.get(name, FIRST))


def of_measure(name: str) -> str:
    for key, number in REVISIONS.items():
        if "/" in key and name.startswith(key):
            return str(number)
    return FIRST


def of_options(settings: Settings) -> str:
    """A hash of a user's options. It tells apart values that JSON would make alike."""
    return digest(repr(sorted(settings.identifying_options().items())))


def current(settings: Settings) -> dict[str, str]:
    """What a new record has. A user's method has its parent's number, and a hash of its options."""
    numbers = {str(key): of_measure(key) for key in sorted(settings.asked())}
    numbers["method"] = of_method(settings.extends)
    if ":" in settings.method:
        numbers["options"] = of_options(settings)
    return numbers


def users_code(settings: dict[str, Any]) -> dict[str, str]:
    """The name of each piece of a user's code, by its part: `method`, or a measure's key."""
    names = {"method": settings.get("method", "")}
    for level, setting in (("backbone", "measures"), ("jlt", "jlt")):
        for name in settings.get(setting, ()):
            names[MeasureKey.of(level, variant_of(name))] = name
    return {part: name for part, name in names.items() if ":" in name}
