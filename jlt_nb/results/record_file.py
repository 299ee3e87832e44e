"""Reading run.json, and telling whether it can be trusted."""

import json
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError, create_model

from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.results import upgrade
from jlt_nb.results.identity import on_commit, recorded_identity
from jlt_nb.results.record import FORMAT, Record, names_in

NAME = "run.json"


class NewerFormat(UserError):
    """A later release wrote this, so it is not ours to repair."""


class _Data(BaseModel):
    """What readers take from a record's `data`."""

    model_config = ConfigDict(strict=True)
    hash: str
    tasks: list[list[str]]
    classes: list[str]
    departures: list[str]
    train: int
    test: int


class _Model(BaseModel):
    """What readers take from a record's `model`."""

    model_config = ConfigDict(strict=True)
    id: str
    kind: str
    parameters: int
    revision: str | None = None
    checkpoints: list[str] = []


_RECORD = TypeAdapter(Record)
_NEEDED_SETTINGS = ("backbone", "method", "method_options", "dataset", "scenario", "seed")
_SETTING_TYPES: dict[str, Any] = {
    name: (field.annotation, ... if name in _NEEDED_SETTINGS else None)
    for name, field in Settings.model_fields.items()
}
_SETTINGS = create_model("StoredSettings", **_SETTING_TYPES)  # which checks nothing of the machine


def encoded(record: Record) -> bytes:
    return (json.dumps(asdict(record), indent=1) + "\n").encode()


def decoded(content: bytes, folder_hash: str) -> Record:
    """A record of any format, as today's has it. Raises `UserError`, naming what is wrong.

    `folder_hash` is the hash in its folder's name. It is empty if the folder was renamed.
    """
    try:
        values = json.loads(content.decode("utf-8-sig"))
        if values["format"] > FORMAT:
            raise NewerFormat(f"run.json has format {values['format']}. Upgrade jlt-nb.")
        values = upgrade.with_todays_fields(values)
        record = _RECORD.validate_json(json.dumps(values), strict=True, extra="forbid")
        _check_contents(record)
        upgrade.state_all(record, folder_hash)
        _check_identity(record, folder_hash)
    except UserError:
        raise
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise UserError(f"run.json is damaged ({place}: {problem['msg']})") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UserError(f"run.json is damaged ({error})") from None
    return record


def _check_contents(record: Record) -> None:
    _SETTINGS.model_validate(record.settings)
    if record.measures or record.data or record.model:
        _Data.model_validate(record.data)
        _Model.model_validate(record.model)
    is_empty = record.status == "finished" and not record.measures
    if record.status not in ("partial", "finished", "failed") or is_empty:
        raise ValueError(f"it cannot be {record.status!r}")


def _check_identity(record: Record, folder_hash: str) -> None:
    if not record.identity:
        return
    expected = {folder_hash, on_commit(folder_hash, record.commit)}
    if folder_hash and not expected & {record.identity, record.former_identity}:
        raise UserError("run.json is another run's")
    is_renamed = names_in(record.settings) not in [alias.names for alias in record.aliases()]
    if record.data and (is_renamed or recorded_identity(record) != record.identity):
        raise UserError(upgrade.EDITED)
