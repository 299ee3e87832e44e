"""Which run is which: the folder of a run, and the stored run that a study's entry means."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from jlt_nb.data.stream import Stream
from jlt_nb.fingerprint import fingerprint
from jlt_nb.models import hub
from jlt_nb.settings import Settings
from jlt_nb.store import RunFolder, StoredRun, stored_runs


def identity(settings: Settings, **contents: str) -> str:
    """A hash of what affects training. `contents` replaces names and paths by what they hold."""
    training = settings.training()
    values = {key: value for key, value in settings.counted().items() if key in training}
    return hashlib.sha256(json.dumps(values | contents, sort_keys=True).encode()).hexdigest()[:12]


def folder_for(
    results: str | Path, settings: Settings, stream: Stream | None, method: type | None = None
) -> RunFolder:
    """The hash decides, so renaming a data file trains nothing.

    With no `stream`, this is the folder that holds the cause of a run that could not start.
    """
    contents = {}
    if stream is not None:
        contents = {"dataset": stream.digest(), "backbone": hub.fingerprint(settings.backbone)}
    if stream is not None and ":" in settings.method:
        from jlt_nb.methods.registry import method_class  # imports torch

        contents["method_code"] = fingerprint(method or method_class(settings.method))
    digest = identity(settings, **contents)
    existing = sorted(Path(results).glob(f"*_{digest}"))
    return RunFolder(existing[0] if existing else Path(results, f"{settings.name()}_{digest}"))


def stored_for(results: Path, entries: Iterable[Settings]) -> list[StoredRun | None]:
    """Each entry's stored run, matched by settings alone: no data or model is read.

    If the data or a user's method changed, several runs match, and the newest is taken.
    """
    # A failure to read the data says nothing against a result that exists.
    runs = sorted(stored_runs(results), key=lambda run: bool(run.record.data))
    by_settings = {json.dumps(run.training(), sort_keys=True): run for run in runs}
    return [by_settings.get(json.dumps(entry.training(), sort_keys=True)) for entry in entries]
