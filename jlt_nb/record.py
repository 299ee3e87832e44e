"""A run's record, which is run.json."""

import json
from collections.abc import Set
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from jlt_nb.errors import UserError
from jlt_nb.settings import Settings

FORMAT = 2
NAMES = ("backbone", "method", "dataset")  # what they stand for is in a run's identity


@dataclass
class Record:
    """The contents of run.json. docs/results.md describes every field."""

    settings: dict[str, Any]
    format: int = FORMAT
    status: str = "partial"  # or finished, or failed
    measures: list[str] = field(default_factory=list)  # those that are whole in scores.csv
    trained: int = 0
    error: str | None = None
    data: dict[str, Any] = field(default_factory=dict)
    model: dict[str, Any] = field(default_factory=dict)
    method: list[dict[str, Any]] = field(default_factory=list)  # one report per task
    versions: dict[str, str] = field(default_factory=dict)
    hardware: dict[str, Any] = field(default_factory=dict)
    seconds: dict[str, float] = field(default_factory=dict)
    updated: str = ""
    identity: str = ""
    revisions: dict[str, str] = field(default_factory=dict)
    unidentified: dict[str, str] = field(default_factory=dict)
    checksums: dict[str, str] = field(default_factory=dict)
    names: list[dict[str, str]] = field(default_factory=list)

    def known_as(self) -> list[tuple[str, dict[str, str]]]:
        """Each backbone, method and dataset that this run has been asked for by, and since when."""
        names = self.names or [self.settings | {"since": self.updated}]
        return [(own.get("since", ""), {k: own[k] for k in NAMES if k in own}) for own in names]

    def know_as(self, settings: Settings) -> None:
        new = {key: getattr(settings, key) for key in NAMES}
        others = [own | {"since": since} for since, own in self.known_as() if own != new]
        self.names = [*others, new | {"since": now()}]

    def go_on_with(self, hardware: dict[str, Any]) -> None:
        """Note what trains the remaining tasks, and keep what trained those that are done."""
        last = dict(self.hardware)
        earlier = [own for own in last.pop("earlier", []) if self.trained]
        last_has_trained = self.trained > max((own["last_task"] for own in earlier), default=0)
        if last and last != hardware and last_has_trained:
            earlier.append(last | {"last_task": self.trained})
        self.hardware = hardware | ({"earlier": earlier} if earlier else {})

    def devices(self) -> str:
        """The device that trained this run, or each of them if it resumed on another."""
        machines = [*self.hardware.get("earlier", []), self.hardware]
        return " + ".join(dict.fromkeys(own.get("device", "unknown") for own in machines))

    def left_out(self, status: str, cause: str, measures: Set[str] | None = None) -> "Record":
        """This record as a reader may use it: without some of its measures, or without all."""
        lost = set(self.measures) if measures is None else measures
        return replace(
            self,
            status=status,
            error=cause,
            measures=[name for name in self.measures if name not in lost],
            checksums={name: own for name, own in self.checksums.items() if name not in lost},
        )


_RECORD = TypeAdapter(Record)
# What every reader takes from a record that has scores.
_NEEDED = {
    "settings": ("backbone", "method", "method_options", "dataset", "scenario", "seed"),
    "data": ("hash", "tasks", "departures"),
    "model": ("kind", "parameters"),
}


class NewerFormat(UserError):
    """A later release wrote this, so it is not ours to repair."""


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def read_record(file: Path) -> Record:
    """Raises `UserError`, naming what is wrong with it."""
    try:
        content = file.read_text(encoding="utf-8-sig")
        values = json.loads(content)
        if values["format"] > FORMAT:
            raise NewerFormat(f"{file} has format {values['format']}. Upgrade jlt-nb.")
        record = _RECORD.validate_json(content, strict=True, extra="forbid")
        for part, keys in _NEEDED.items() if record.measures else ():
            if lacking := [key for key in keys if getattr(record, part).get(key) is None]:
                raise ValueError(f"no {lacking[0]} in its {part}")
        if record.status not in ("partial", "finished", "failed") or (
            record.status == "finished" and not record.measures
        ):
            raise ValueError(f"it cannot be {record.status!r}")
        Settings.model_construct(**record.settings).name()
    except NewerFormat:
        raise
    except ValidationError as error:
        where, said = error.errors()[0]["loc"], error.errors()[0]["msg"]
        raise UserError(f"run.json is damaged ({'.'.join(map(str, where))}: {said})") from None
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise UserError(f"run.json is damaged ({error})") from None
    return record
