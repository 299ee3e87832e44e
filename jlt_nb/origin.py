"""Telling a user's code from a library's, and finding the user's line in an error."""

import sys
import tokenize
import traceback
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType

from jlt_nb.config.catalogue import is_edited
from jlt_nb.errors import UserError


@cache
def is_installed(path: str) -> bool:
    """Whether an installer such as pip put a file where it is, in whatever folder that is."""
    if "site-packages" in path or "dist-packages" in path:
        return True
    file = Path(path).absolute()
    return any(entry.name in _installed_in(entry.parent) for entry in (file, *file.parents))


@cache
def _installed_in(folder: Path) -> set[str]:
    """The files and folders that are listed by the metadata of the packages in a folder."""
    names = set()
    with suppress(OSError):
        for record in folder.glob("*.dist-info/RECORD"):
            for line in record.read_text("utf-8").splitlines():
                names.add(line.partition(",")[0].partition("/")[0])
    return names


def is_user_module(module: str) -> bool:
    """Whether a module is a user's code. A built-in method that has been edited is one."""
    package = module.partition(".")[0]
    if package == "jlt_nb":
        return is_edited(module)
    if package in sys.stdlib_module_names:
        return False
    namespace = getattr(sys.modules.get(package), "__dict__", {})
    if package == "__main__" or "__jlt_extends__" in namespace:
        return True
    place = namespace.get("__file__") or next(iter(namespace.get("__path__") or ()), "")
    return not place or not is_installed(place)


def declares_options(subclass: type) -> bool:
    """Whether a class's options are all declared: it is ours, or a user has given it `Options`."""
    users_classes = [base for base in subclass.__mro__ if is_user_module(base.__module__)]
    return not users_classes or any("Options" in vars(base) for base in users_classes)


def mark_as_user_code(subclass: type) -> None:
    """Call when one of our public classes is subclassed.

    The subclass's package is then a user's, even if it is installed.
    """
    package = sys.modules.get(subclass.__module__.partition(".")[0])
    if package is not None and package.__name__ != "jlt_nb":
        vars(package)["__jlt_extends__"] = True
    if is_user_module(subclass.__module__):
        remember_sources()


def remember_sources() -> None:
    """Read the source of each of the user's modules now, before the user can edit it."""
    for name, module in list(sys.modules.items()):
        if type(module) is ModuleType and is_user_module(name):
            loaded_source(module)


def loaded_source(module: ModuleType) -> str | None:
    """A module's source as it was when we first saw the module loaded."""
    namespace = vars(module)
    spec = namespace.get("__spec__")  # a reload makes another
    remembered = namespace.get("__jlt_source__")
    if remembered is None or remembered[0] is not spec:
        source = None
        if str(namespace.get("__file__")).endswith(".py"):
            with suppress(OSError, SyntaxError, ValueError):
                source = source_in(namespace["__file__"])
        namespace["__jlt_source__"] = spec, source
    return namespace["__jlt_source__"][1]


def source_in(path: str | Path) -> str:
    with tokenize.open(path) as file:
        return file.read()


def cause_of(error: BaseException) -> str:
    """An error in words, with the last line of the user's code that led to it."""
    message = str(error)
    if not isinstance(error, UserError):
        message = f"{type(error).__name__}: {error}"
    if isinstance(error, SyntaxError):  # which gives its own file and line
        return message
    users_frames = []
    has_entered = False  # the frames before our first one only called us
    for frame, line in traceback.walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "")
        has_entered = has_entered or module.startswith("jlt_nb.")
        if has_entered and is_user_module(module):
            users_frames.append((frame, line))
    if not users_frames:
        return message
    place = traceback.StackSummary.extract(iter(users_frames[-1:]))[0]
    where = f"{Path(place.filename).name}, line {place.lineno}, in {place.name}"
    if place.line:  # a notebook's cell has no file to read the line from
        where += f": {place.line}"
    return f"{message} ({where})"
