"""Which run is which: the hash that names a run, and the folder that it belongs in."""

import hashlib
import json
import re
from collections import defaultdict
from pathlib import Path

from jlt_nb.data.stream import Stream
from jlt_nb.errors import UserError
from jlt_nb.models import hub
from jlt_nb.revisions import FIRST, Revisions
from jlt_nb.settings import Settings
from jlt_nb.store import Record, RunFolder, StoredRun


def identity(settings: Settings, **contents: str) -> str:
    """A hash of what affects training. `contents` replaces names and paths by what they hold."""
    training = settings.training()
    values = {key: value for key, value in settings.counted().items() if key in training}
    return hashlib.sha256(json.dumps(values | contents, sort_keys=True).encode()).hexdigest()[:12]


def identity_of(folder: RunFolder) -> str:
    """The hash in a folder's name, which a copy such as `NAME (1)` has too, or its record's."""
    if found := re.findall(r"_([0-9a-f]{12})(?![0-9a-f])", folder.path.name):
        return found[-1]
    try:
        record = folder.record()
    except UserError:
        record = None
    return (record and record.identity) or folder.path.name


def folders_in(results: str | Path) -> dict[str, list[RunFolder]]:
    """The folders of a results folder, by identity. More than one are twins."""
    found = defaultdict(list)
    for path in sorted(Path(results).glob("[!.]*/")):
        found[identity_of(RunFolder(path))].append(RunFolder(path))
    return dict(found)


def completeness(run: StoredRun | None) -> tuple:
    """Of twins, the one that counts is the greatest by this."""
    whole = run is not None and run.record.status != "damaged"
    return (len(run.record.measures), run.record.trained) if run and whole else ()


def folder_for(
    results: str | Path,
    settings: Settings,
    stream: Stream | None,
    revisions: Revisions | None = None,
    existing: dict[str, list[RunFolder]] | None = None,
) -> RunFolder:
    """The hash decides, so renaming a data file or a method's file trains nothing.

    With no `stream`, this is the folder that holds the cause of a run that could not start.
    """
    contents = {}
    if stream is not None:
        contents = {"dataset": stream.digest(), "backbone": hub.fingerprint(settings.backbone)}
    if revisions and revisions.of["method"] != FIRST:
        contents |= {
            "method": settings.method.rpartition(":")[2],
            "revision": revisions.of["method"] + revisions.of.get("options", ""),
        }
    digest = identity(settings, **contents)
    twins = (folders_in(results) if existing is None else existing).get(digest, [])
    if len(twins) > 1:
        return max(twins, key=lambda folder: completeness(examined(folder)))
    return twins[0] if twins else RunFolder(Path(results, f"{settings.name()}_{digest}"))


def examined(folder: RunFolder) -> StoredRun | None:
    """A folder's run, or None if it has not started. A damaged one has no measures."""
    try:
        record = folder.record()
    except UserError as error:
        return StoredRun(folder, Record({}, status="damaged", error=str(error)))
    if record is None:
        lost = Record({}, status="damaged", error="run.json is missing")
        return StoredRun(folder, lost) if (folder.path / "scores.csv").exists() else None
    if record.identity not in ("", identity_of(folder)):
        return StoredRun(folder, Record({}, status="damaged", error="run.json is another run's"))
    if cause := folder.damage(record):
        record = record.left_out("damaged", cause)
    return StoredRun(folder, record)
