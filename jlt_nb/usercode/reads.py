"""What a user's code rests on, as entries that any reader can check against the disk.

An entry is `KIND PATH`. A `file` is hashed by its bytes, a `listing` by the names that its pattern
matches, and `source:A,B` by the statements that a module's A and B need.
"""

import glob
from pathlib import Path

from jlt_nb.config.hashing import digest, file_hash
from jlt_nb.origin import source_in
from jlt_nb.usercode.source import WHOLE, source_hash

ABSENT = "absent"
CHANGED = "changed while it ran"  # no file has this hash


def path_of(entry: str) -> str:
    return entry.partition(" ")[2]


def is_definition(entry: str) -> bool:
    """Whether an entry is for some definitions of a module, and not for a whole file."""
    return entry.startswith("source:") and not entry.startswith(f"source:{WHOLE} ")


def hash_of(entry: str, directory: Path) -> str:
    """An entry's hash as the disk is now, for code that runs in this directory."""
    kind, _, name = entry.partition(" ")
    if kind == "listing":
        is_relative = not Path(name).is_absolute()
        names = glob.glob(name, root_dir=directory, recursive=is_relative)  # noqa: PTH207
        return digest(sorted(names)) if names else ABSENT
    path = directory / name
    try:
        if not path.is_file():
            return ABSENT
        if kind == "file":
            return file_hash(path)[:16]
        return source_hash(source_in(path), kind.partition(":")[2].split(","))
    except (OSError, SyntaxError, ValueError):
        return ABSENT
