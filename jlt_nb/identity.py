"""Which folder holds a run: a hash of its settings, its data, its backbone and a user's method."""

from pathlib import Path

from jlt_nb import hub
from jlt_nb.data.stream import Stream
from jlt_nb.settings import Settings
from jlt_nb.store import RunFolder


def folder_for(
    results: str | Path, settings: Settings, stream: Stream, method_code: str | None
) -> RunFolder:
    contents = {"dataset": stream.digest(), "backbone": hub.fingerprint(settings.backbone)}
    if method_code:
        contents["method_code"] = method_code
    return RunFolder.find(results, settings.name(), settings.identity(**contents))
