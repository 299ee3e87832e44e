"""State that a user's code keeps outside `self`, where no checkpoint has it."""

from collections.abc import Sequence
from types import FunctionType, ModuleType

from jlt_nb.state.rollback import pickled_digest
from jlt_nb.usercode.fingerprint import CodeFingerprint, Variable
from jlt_nb.usercode.version import UserCode


class OutsideState:
    """The globals, class attributes, caches and files of a user's class, as the run begins."""

    def __init__(self, code: UserCode) -> None:
        self._code = code
        self._at_start = self._digests()

    def variables(self) -> Sequence[Variable]:
        """The data that the code names. Functions, classes and modules are none."""
        variables = CodeFingerprint(self._code.code).variables
        code_types = FunctionType | type | ModuleType | property | staticmethod | classmethod
        return [variable for variable in variables if not isinstance(variable.value, code_types)]

    def changed(self) -> list[str]:
        """The names of those in which the run has put something."""
        digests = self._digests()
        names = [name for name, digest in digests.items() if self._at_start.get(name) != digest]
        return [*names, *sorted(self._code.recorder.read_back)]

    def _digests(self) -> dict[str, list]:
        digests: dict[str, list] = {}
        for name, value, _ in self.variables():
            if hasattr(value, "cache_info"):
                digest = value.cache_info().currsize
            elif callable(value) and hasattr(value, "__wrapped__"):
                continue
            else:
                digest = pickled_digest(value) or CodeFingerprint(value).version
            digests.setdefault(name, []).append(digest)
        return digests
