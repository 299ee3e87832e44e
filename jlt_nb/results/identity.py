"""Which run is which: a hash of its settings, its rows and its backbone."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from jlt_nb.config.settings import Settings
from jlt_nb.results.record import Record
from jlt_nb.results.revisions import FIRST

LENGTH = 12


class Contents(NamedTuple):
    """What the names in a run's settings stand for."""

    data: str  # the stream's digest
    backbone: str  # a Hub id, or the hash of a folder
    commit: str | None
    checkpoints: Sequence[str] = ()  # the commit or the hash of each


def identity(settings: Settings, **contents: Any) -> str:
    """A hash of what affects training. `contents` replaces names and paths by what they hold."""
    values = settings.identifying() | contents
    return _short_hash(json.dumps(values, sort_keys=True))


def run_identity(settings: Settings, contents: Contents, revisions: dict[str, str]) -> str:
    values: dict[str, Any] = {"dataset": contents.data, "backbone": contents.backbone}
    if contents.checkpoints:
        values["checkpoints"] = list(contents.checkpoints)
    revision = revisions.get("method", FIRST) + revisions.get("options", "")
    if revision != FIRST:
        values["method"] = settings.method.rpartition(":")[2]
        values["revision"] = revision
    settings = settings.model_copy(update={"revision": None})  # a branch counts as its commit
    return on_commit(identity(settings, **values), contents.commit)


def recorded_identity(record: Record, revisions: dict[str, str] | None = None) -> str:
    """The identity that a record's contents give. If it was edited, that is not its `identity`."""
    backbone = record.model["id"]
    if not record.commit:
        backbone = record.model.get("revision") or backbone
    checkpoints = record.model.get("checkpoints", ())
    contents = Contents(record.data["hash"], backbone, record.commit, checkpoints)
    return run_identity(record.asked_by(), contents, revisions or record.revisions)


def on_commit(digest: str, commit: str | None) -> str:
    """A run's identity, from the hash of all but its backbone's commit."""
    if commit is None:
        return digest
    return _short_hash(f"{digest} {commit}")


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:LENGTH]
