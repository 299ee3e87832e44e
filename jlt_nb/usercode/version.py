"""The version of a user's method, JLT head or measure. It has three parts.

1. The source of the class or function, and of what it uses.
2. The plain data in the globals that it names, as the run begins.
3. Its inputs: each file that the process read and did not write, and each file or environment
   variable that a string in that source names.
"""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from jlt_nb.config.hashing import digest
from jlt_nb.errors import UserError
from jlt_nb.origin import is_user_module, loaded_source
from jlt_nb.usercode import source
from jlt_nb.usercode.fingerprint import CodeFingerprint
from jlt_nb.usercode.reads import CHANGED, hash_of, path_of
from jlt_nb.usercode.recording import Recorder, recorder_of, unrecorded
from jlt_nb.usercode.source import WHOLE


class UserCode:
    """A class or a function, named `module:name`.

    `version` covers what is in memory, and `reads` what is on disk. `options` are what it is
    given, and `ignored` are the folders that hold none of its inputs.
    """

    def __init__(
        self, name: str, code: Any, options: Any = None, ignored: Sequence[Path] = ()
    ) -> None:
        self.name = name
        self.code = code
        self._module = getattr(code, "__module__", "")
        self.recorder = Recorder(ignored)
        self.recorder.take_over(recorder_of(self._module))
        self._noted_modules: set[str] = set()
        fingerprint = CodeFingerprint(code)
        self._latest_hash = fingerprint.version
        self._strings = fingerprint.strings | CodeFingerprint(options).strings
        self._note_sources(fingerprint.definitions)
        self._note_named()
        environment = {name: os.environ[name] for name in self._strings & os.environ.keys()}
        self.version = digest([fingerprint.version, sorted(environment.items())])
        for function in fingerprint.caches:  # so that it reads its files again
            function.cache_clear()

    @property
    def reads(self) -> dict[str, str]:
        return self.recorder.reads

    def check_loaded_is_current(self) -> None:
        for entry, value in self.reads.items():
            if hash_of(entry, Path.cwd()) != value:
                raise UserError(
                    f"{path_of(entry)} has changed since {self.name} was imported, so the old code "
                    "would run. Restart Python or the kernel."
                )

    def is_edited(self) -> bool:
        """Whether something other than the run, such as a notebook's cell, has changed it."""
        return CodeFingerprint(self.code).version != self._latest_hash

    def accept_changes(self) -> None:
        """Call after the run has worked, since its code may have changed a global."""
        self._latest_hash = CodeFingerprint(self.code).version

    @contextmanager
    def running(self) -> Iterator[None]:
        """Record what is read."""
        with self.recorder.recording():
            yield

    def recorded(self, function: Callable) -> Callable:
        """The function, made to record what it reads."""
        return self.running()(function)

    def reads_since(self, earlier: dict[str, str]) -> dict[str, str]:
        """All that a run has read, given what it had read in an `earlier` process."""
        with unrecorded():
            self._note_named()
            self.recorder.check_files()
        # A module is imported only once in a process, so the next run must be told of it.
        modules = {
            entry: was for entry, was in self.reads.items() if entry.startswith(f"source:{WHOLE} ")
        }
        recorder_of(self._module).reads.update(modules)
        reads = {
            entry: was for entry, was in earlier.items() if not self.recorder.has_written(entry)
        }
        for entry, now in self.reads.items():
            reads[entry] = now if reads.get(entry, now) == now else CHANGED
        return reads

    def _note_named(self) -> None:
        """Note the loaded modules and the files that a string names."""
        modules = self._strings & sys.modules.keys() - self._noted_modules - {"__main__"}
        self._note_sources({module: {WHOLE} for module in modules})
        module_file = getattr(sys.modules.get(self._module), "__file__", None) or ""
        noted = {path_of(entry) for entry in self.reads}
        for string in self._strings:
            with suppress(OSError, ValueError):  # it is too long for a path, or has a null
                for path in (
                    Path(string).expanduser(),
                    Path(module_file).parent / string.lstrip("/"),
                ):
                    is_new = os.path.relpath(path) not in noted and str(path) not in noted
                    if is_new and path.is_file() and str(path) != module_file:
                        self.recorder.note_file(path)

    def _note_sources(self, definitions: dict[str, set[str]]) -> None:
        """Note these names of these modules, and what they take from the user's other modules."""
        waiting = list(definitions.items())
        taken: dict[str, set[str]] = defaultdict(set)
        while waiting:
            name, names = waiting.pop()
            module = sys.modules.get(name)
            if module is None or not (is_user_module(name) or name == self._module):
                continue
            text = loaded_source(module)
            if not text or (name in taken and names <= taken[name]):
                continue
            taken[name] |= names
            statements = source.needed(text, taken[name])
            self._strings |= source.strings_in(statements)
            attributes = source.attributes_in(statements)
            for other, imported in source.imports_in(statements, module.__package__):
                used = {imported} if imported else attributes & set(dir(sys.modules.get(other)))
                waiting.append((other, {WHOLE} if WHOLE in taken[name] else used))
        for name, names in taken.items():
            module = sys.modules[name]
            if WHOLE in names:
                names = {WHOLE}
                self._noted_modules.add(name)
            value = source.source_hash(loaded_source(module) or "", names)
            self.recorder.note(f"source:{','.join(sorted(names))}", str(module.__file__), value)
