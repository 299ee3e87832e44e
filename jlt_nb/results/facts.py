"""The facts that a stored run rests on, and how they stand on disk now.

The facts are its data, its backbone and checkpoints, and its user's code with all that this read.
"""

import glob
import json
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from jlt_nb.config.catalogue import BENCHMARKS
from jlt_nb.config.hashing import digest
from jlt_nb.config.scenarios import SCENARIOS
from jlt_nb.config.settings import IN_MEMORY, Settings
from jlt_nb.errors import UserError
from jlt_nb.results import revisions
from jlt_nb.results.record import Record
from jlt_nb.usercode.reads import ABSENT, hash_of, path_of


class Fact(NamedTuple):
    part: str  # the measure that rests on it, or `method` for the whole run
    kind: Literal["data", "backbone", "checkpoints", "code", "former code", "read"]
    subject: str
    version: str

    def cause(self, method: str) -> str:
        """In words, why the part is stale once the fact no longer holds."""
        if "code" in self.kind:
            return other_version(self.part, method)
        if self.kind == "checkpoints":
            return "one of its checkpoints has changed since"
        changed = path_of(self.subject) if self.kind == "read" else f"its {self.kind}"
        if self.part == "method":
            return f"{changed} has changed since"
        return f"{changed} has changed since its {self.part}"


def other_version(part: str, method: str) -> str:
    if part == "method":
        return f"another version of {method} made it"
    return f"another version made its {part}"


def facts_of(record: Record) -> Iterator[Fact]:
    if not record.data:
        return
    settings = record.settings
    if settings["dataset"] != IN_MEMORY:  # which has no name that another table could take
        shares_labels = SCENARIOS[settings["scenario"]].shares_labels
        subject = json.dumps([*map(settings.get, Settings.marked("data")), shares_labels])
        yield Fact("method", "data", subject, record.data["hash"])
    if record.model.get("revision"):
        subject = f"{settings['backbone']}@{record.revision}"
        yield Fact("method", "backbone", subject, record.model["revision"])
    hashes = record.model.get("checkpoints", ())
    for name, version in zip(settings["checkpoints"] or (), hashes, strict=False):
        yield Fact("method", "checkpoints", name, version)
    for part, name in revisions.users_code(settings).items():
        code = record.code.get(part)
        if code is None:
            continue
        subject = name if part == "method" else part  # measures of one name share their rows' name
        if code.version:
            yield Fact(part, "code", subject, code.version)
        if code.former_version:
            yield Fact(part, "former code", subject, code.former_version)
        for entry, version in code.reads.items():
            yield Fact(part, "read", entry, version)


def data_files_hash(dataset: str, directory: Path) -> str | None:
    """A hash of the name, size and time of each of a dataset's files. None if it has none here."""
    if dataset in BENCHMARKS or dataset == IN_MEMORY:
        return None
    path = directory / Path(dataset).expanduser()
    matches = [path] if path.exists() else map(Path, glob.glob(str(path)))  # noqa: PTH207
    files = [file for match in matches for file in (match, *match.rglob("*")) if file.is_file()]
    if not files:
        return None
    return digest(
        sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)
    )


class Disk:
    """What is on disk now. Each file is looked at only once."""

    def __init__(self) -> None:
        self._hash_of = cache(hash_of)
        self._data_files_hash = cache(data_files_hash)
        self._stream_digest = cache(_stream_digest)

    def reads(self, record: Record, directory: Path, is_certain: bool) -> dict[str, str]:
        """The version of each thing that a run's code read, for code that runs in `directory`.

        Unless the code `is_certain` to be there, nothing is known where its first file is absent.
        """
        versions = {}
        for code in record.code.values():
            first = next((entry for entry, was in code.reads.items() if was != ABSENT), None)
            if first and not is_certain and self._hash_of(first, directory) == ABSENT:
                continue
            for entry in code.reads:
                version = self._hash_of(entry, directory)
                is_elsewhere = version == ABSENT and Path(path_of(entry)).is_absolute()
                if not is_elsewhere:  # on another machine
                    versions[entry] = version
        return versions

    def data(self, record: Record, directory: Path) -> str | None:
        """The digest that a run's stream has now, if its files are at hand."""
        files_hash = self._data_files_hash(record.settings["dataset"], directory)
        if record.data_files is None or files_hash is None:
            return None
        if files_hash == record.data_files:
            return record.data["hash"]
        values = {key: record.settings[key] for key in ("scenario", *Settings.marked("data"))}
        values["dataset"] = str(directory.absolute() / Path(values["dataset"]).expanduser())
        return self._stream_digest(json.dumps(values))


def _stream_digest(settings_json: str) -> str:
    from jlt_nb.data import stream_for

    try:
        with warnings.catch_warnings(action="ignore"):
            return stream_for(Settings.of(**json.loads(settings_json))).digest()
    except UserError:
        return "unreadable"
