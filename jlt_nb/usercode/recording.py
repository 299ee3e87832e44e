"""Recording the files that the process reads and does not write, while a user's code runs."""

import glob
import os
import sys
import sysconfig
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from typing import Any

from jlt_nb.origin import is_installed
from jlt_nb.usercode.reads import CHANGED, hash_of, path_of
from jlt_nb.usercode.source import WHOLE

SYSTEM_FOLDERS = ("/proc", "/sys", "/dev", "/etc", "/usr/lib", "/usr/share")
# These open a file in compiled code, which Python does not report. So we make them report it.
NATIVE_READERS = {
    "pyarrow.parquet": "read_table",
    "safetensors.numpy": "safe_open",
    "safetensors.torch": "safe_open",
}
NATIVE_READ = "jlt_nb.read"
EVENTS = {"open", "exec", "os.rename", "os.listdir", "os.scandir", "sqlite3.connect", NATIVE_READ}

_active: list["Recorder"] = []  # Python's audit hook is one for the whole process
_thread = threading.local()


class Recorder:
    """`reads` has each input's entry and hash. `ignored` are folders that hold no inputs."""

    def __init__(self, ignored: Sequence[Path] = (), notes_modules: bool = True) -> None:
        self.reads: dict[str, str] = {}
        self.read_back: set[str] = set()  # the files that were written, and then read
        self.directory = Path.cwd()
        self._ignored = [folder.absolute() for folder in ignored]
        self._notes_modules = notes_modules
        self._opened: set[str] = set()  # the entries that Python itself opened, only to read them
        self._written: set[Path] = set()
        self._start: float | None = None

    @contextmanager
    def recording(self) -> Iterator[None]:
        _install_hook()
        self._start = self._start or time.time()
        _active.append(self)
        try:
            yield
        finally:
            _active.remove(self)

    def go_on_from(self, start: float) -> None:
        """For a resumed run. A file that is newer than its first `start` was written by it."""
        self._start = start

    def take_over(self, other: "Recorder") -> None:
        self.reads |= other.reads
        self._opened |= other._opened
        self._written |= other._written

    def note(self, kind: str, path: str | Path, value: str | None = None) -> str | None:
        """Add an input, unless the run has written it. Returns its entry."""
        file = self._absolute(path)
        if file in self._written:
            return None
        # A path in the project, or a module's, is kept relative so that the project may move.
        name = str(file)
        if file.is_relative_to(self.directory) or kind != "file" or not Path(path).is_absolute():
            with suppress(ValueError):  # it is on another drive
                name = os.path.relpath(file, self.directory)
        entry = f"{kind} {Path(name).as_posix()}"
        with unrecorded():
            value = value or hash_of(entry, self.directory)
        self.reads[entry] = value if self.reads.get(entry, value) == value else CHANGED
        return entry

    def note_file(self, path: str | Path) -> str | None:
        """Add a file that was read or named. If it is newer than the run, the run wrote it."""
        file = self._absolute(path)
        if not self._may_be_input(file) or file.is_dir():
            return None
        is_new = f"file {os.path.relpath(file, self.directory)}" not in self._opened
        if is_new and self._start and file.exists() and file.stat().st_mtime >= self._start:
            self._note_written(file)
        if file.suffix == ".py":
            return self.note(f"source:{WHOLE}", path) if self._notes_modules else None
        return self.note("file", path)

    def check_files(self) -> None:
        """Compiled code writes unseen. So a changed file is an output, unless Python read it."""
        for entry, value in list(self.reads.items()):
            if entry.startswith("file ") and hash_of(entry, self.directory) != value:
                if entry in self._opened:
                    self.reads[entry] = CHANGED
                else:
                    self._note_written(self._absolute(path_of(entry)))

    def has_written(self, entry: str) -> bool:
        """Whether the run has written an entry's file, or into the folder that the entry lists."""
        path = self._absolute(path_of(entry))
        if entry.startswith("listing "):
            return any(file.is_relative_to(path.parent) for file in self._written)
        return path in self._written

    def _absolute(self, path: str | Path) -> Path:
        return Path(os.path.normpath(self.directory / path))

    def _may_be_input(self, file: Path) -> bool:
        if "__pycache__" in file.parts or is_installed(str(file)):
            return False
        return not any(map(file.is_relative_to, (*self._ignored, *_library_folders())))

    def _note_written(self, file: Path) -> None:
        if file not in self._written:
            self._written.add(file)
            self.reads = {
                entry: was for entry, was in self.reads.items() if not self.has_written(entry)
            }

    def _on_event(self, event: str, arguments: tuple) -> None:
        target = arguments[1] if event == "os.rename" else arguments[0]
        if event == "exec":  # a module is being imported
            if (
                getattr(target, "co_filename", "").endswith(".py")
                and Path(target.co_filename).exists()
            ):
                self.note_file(target.co_filename)
            return
        if isinstance(target, int):
            return
        path = Path(os.fsdecode(target or "."))
        if Path.cwd() != self.directory:
            path = path.absolute()
        file = self._absolute(path)
        if not self._may_be_input(file):
            return
        if event == "os.rename" or (event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT)):
            self._note_written(file)
        elif event in ("os.listdir", "os.scandir"):
            self._on_listing(path, file)
        else:
            self._on_read(event, path, file)

    def _on_listing(self, path: Path, folder: Path) -> None:
        is_import_path = (
            folder in map(self._absolute, sys.path) or (folder / "__init__.py").exists()
        )
        pattern = Path(glob.escape(str(path)), "*")
        if not (is_import_path or self.has_written(f"listing {folder / '*'}")):
            self.note("listing", pattern)

    def _on_read(self, event: str, path: Path, file: Path) -> None:
        entry = self.note_file(path)
        if entry and event == "open":
            self._opened.add(entry)
        if file in self._written and event != "sqlite3.connect":
            self.read_back.add(file.name)
        others = []
        if event == NATIVE_READ:
            others = sorted(path.rglob("*"))  # a Parquet table may be a folder
        elif path.name == "config.json":  # a model's weights are then opened in compiled code
            others = sorted(path.parent.glob("*.safetensors"))
        for other in others:
            self.note_file(other)


def recorder_of(module: str) -> Recorder:
    """What a loaded module read when it was imported. No later run will see it read that again."""
    namespace = getattr(sys.modules.get(module), "__dict__", {})
    return namespace.setdefault("__jlt_recorder__", Recorder())


@contextmanager
def unrecorded() -> Iterator[None]:
    """For our own reading, in this thread."""
    was_unrecorded = getattr(_thread, "is_unrecorded", False)
    _thread.is_unrecorded = True
    try:
        yield
    finally:
        _thread.is_unrecorded = was_unrecorded


@cache
def _library_folders() -> list[Path]:
    """Python's own, this package's, the system's, and the caches of models and of our data."""
    from huggingface_hub import constants

    python = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib")]
    caches = [constants.HF_HOME, constants.HF_HUB_CACHE, Path.home() / ".cache" / "jlt_nb"]
    folders: list[Any] = [*SYSTEM_FOLDERS, *python, *caches, Path(__file__).parents[1]]
    return [Path(folder).absolute() for folder in folders]


@cache
def _install_hook() -> None:
    """An audit hook cannot be removed, so it stays, and does nothing between recordings."""

    def hook(event: str, arguments: tuple[Any, ...]) -> None:
        if _active and event in EVENTS and not getattr(_thread, "is_unrecorded", False):
            # If a path is bad, the call that is being audited will say so itself.
            with unrecorded(), suppress(OSError, TypeError, ValueError, IndexError):
                _active[-1]._on_event(event, arguments)

    _library_folders()
    sys.addaudithook(hook)
    for name, function in NATIVE_READERS.items():
        module = import_module(name)
        setattr(module, function, _audited(getattr(module, function)))


def _audited(reader: Callable) -> Callable:
    @wraps(reader, updated=())
    def read(*arguments: Any, **options: Any) -> Any:
        sys.audit(NATIVE_READ, *arguments, *options.values())
        return reader(*arguments, **options)

    return read
