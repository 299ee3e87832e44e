"""Finding the class that a checkpoint names, among those that are loaded."""

import re
import sys
from collections import deque
from typing import Any

from jlt_nb.state.kinds import class_name
from jlt_nb.state.tensor_file import Unusable


def missing_code(name: str, what: str) -> Unusable:
    return Unusable(
        f"In the checkpoint, {name} is {what}, and code is not stored. The method's `setup` or "
        "`resumed` must make that again."
    )


def loaded_class(stored_name: str, place: str) -> Any:
    """Running a notebook's cell again leaves several classes of one name. This takes the last."""
    module, _, qualified_name = stored_name.partition(":")
    found: Any = sys.modules.get(module)
    for part in qualified_name.split("."):
        found = getattr(found, part, None)
    if isinstance(found, type):
        return found
    found = None
    waiting = deque([object])
    while waiting:
        kind = waiting.popleft()
        if _lasting(class_name(kind)) == _lasting(stored_name):
            found = kind
        waiting += [subclass for subclass in type.__subclasses__(kind) if subclass.__base__ is kind]
    if found is None:
        raise missing_code(place, f"a {stored_name}")
    return found


def is_instance(value: Any, stored_name: str) -> bool:
    """Classes are compared by package and name, since libraries move them between modules."""
    return _package_and_name(class_name(type(value))) == _package_and_name(stored_name)


def _lasting(name: str) -> str:
    """A class's name, without the module if it is one of ours."""
    return re.sub(r"^jlt_nb[\w.]*:", "jlt_nb:", name)


def _package_and_name(name: str) -> tuple[str, str]:
    name = re.sub(r"^jlt_nb[\w.]*:Fast", "torch:", name)  # a CPU's fast layer is a GPU's plain one
    return re.split("[.:]", name)[0], name.partition(":")[2]
