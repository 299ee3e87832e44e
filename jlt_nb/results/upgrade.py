"""The records of earlier releases, rewritten as today's. No other code knows their formats."""

from typing import Any

from jlt_nb.config import unstated
from jlt_nb.config.catalogue import METHODS
from jlt_nb.config.settings import implied_options
from jlt_nb.errors import UserError
from jlt_nb.results import revisions
from jlt_nb.results.faults import known_faults
from jlt_nb.results.identity import on_commit, recorded_identity
from jlt_nb.results.record import FORMAT, Code, Record, declared_by
from jlt_nb.scores import FULL_MATRIX, MeasureKey

EDITED = "the settings in run.json have been edited"
UNCHECKED = (
    "An earlier release scored this run, and let a user's model read each test row's label and "
    "task. If the method changes how rows are read, remove the run's folder and run it again."
)
UNCONFIRMED = (
    "An earlier release stored this run without its code's source. So it is taken to be of the "
    "code that it is first asked for with. If that has changed since, remove the run's folder."
)


def with_todays_fields(values: dict[str, Any]) -> dict[str, Any]:
    """A record's JSON, with any field that has moved or gone where it now belongs."""
    if values["format"] == FORMAT:
        return values
    values = {"trained_in": values["format"]} | values
    values.pop("unidentified", None)
    if "code" in values:
        values["directory"] = next((code["directory"] for code in values["code"].values()), None)
        values["code"] = {part: _code_of_format_3(code) for part, code in values["code"].items()}
    return values


def _code_of_format_3(code: dict[str, Any]) -> dict[str, Any]:
    """Its version was computed in another way. Only its source files can vouch for it today."""
    has_source = any(entry.startswith("source:") for entry in code["reads"])
    if has_source and not code.get("mutated"):
        return {"version": "", "reads": code["reads"], "former_version": code["version"]}
    return {"version": code["version"], "reads": code["reads"]}


def state_all(record: Record, folder_hash: str) -> None:
    """Fill in what an earlier release left unstated, and note which of its faults the run met."""
    method = record.settings["method"]
    if record.model and not record.declared:
        parent = record.model.pop("extends", method if method in METHODS else "base")
        record.declared = declared_by(METHODS[parent].declaration)
    parent = record.declared.get("extends", "base")
    record.settings = _completed(record.settings, unstated.SETTINGS)
    options = _completed(record.settings["method_options"], implied_options(method, parent))
    record.settings["method_options"] = options
    if record.format < 3 and record.model:
        _upgrade_from_before_format_3(record, folder_hash)
    if record.format < 4 and record.model:
        _upgrade_from_before_format_4(record)
    if record.trained_in < FORMAT and record.model:
        record.faults = record.faults | known_faults(record)


def _completed(stated: dict[str, Any], implied: dict[str, Any]) -> dict[str, Any]:
    return stated | {key: value for key, value in implied.items() if key not in stated}


def _upgrade_from_before_format_3(record: Record, folder_hash: str) -> None:
    """Format 1 has its identity only in its folder's name. Neither has the commit in there."""
    record.trained_in = 2 if record.identity else 1
    if record.identity or folder_hash:
        record.identity = on_commit(record.identity or folder_hash, record.commit)
    else:
        record.identity = recorded_identity(record)
    users_code = revisions.users_code(record.settings)
    if "method" in users_code:
        record.warnings.append(UNCHECKED)
    if users_code:
        record.warnings.append(UNCONFIRMED)


def _upgrade_from_before_format_4(record: Record) -> None:
    users_code = revisions.users_code(record.settings)
    if "method" in users_code:
        _recompute_identity(record)
        _forget_empty_counts(record)
    for part in users_code:
        former_version = "format 1"
        if _is_bytecode_hash(record.revisions.get(part, "")):
            former_version = record.revisions[part]
            record.revisions[part] = revisions.FIRST
        record.code.setdefault(part, Code("", {}, former_version))
        if former_version.endswith("-edited"):
            record.faults[part] = "its code was edited while it ran"


def _is_bytecode_hash(revision: str) -> bool:
    return revision.startswith("python")


def _recompute_identity(record: Record) -> None:
    """Formats 1 and 2 hashed a user's code into the identity. Format 1 did not store that hash."""
    is_format_1 = "options" not in record.revisions
    if not (is_format_1 or _is_bytecode_hash(record.revisions["method"])):
        return
    if record.trained_in > 1 and recorded_identity(record) != record.identity:
        raise UserError(EDITED)
    options = revisions.of_options(record.asked_by())
    record.former_identity = record.identity
    record.revisions["options"] = options
    record.identity = recorded_identity(record, {"method": revisions.FIRST, "options": options})


def _forget_empty_counts(record: Record) -> None:
    """Earlier releases missed most ways in which a user's method can keep texts."""
    for report in record.method:
        report["kept"] = {key: count or None for key, count in report["kept"].items()}


def cells_of_format_1(key: MeasureKey, record: Record) -> list[tuple[str, int, int]]:
    """A measure's cells, as score, trained and tested. They stand in for format 1's checksums."""
    last = len(record.data["tasks"])
    names = ["acc"]
    if key.level == "backbone":
        names += ["ari", "nmi"]
    is_over_classes = key.level == "probe" or key.variant.startswith(("anchored", "frozen"))
    if key.level != "backbone" and not is_over_classes and "first_tokens" in record.model:
        names.append("first_token")
    checkpoints = (0, last) if record.settings["method"] == "joint" else range(last + 1)
    cells = [(trained, tested) for trained in checkpoints for tested in range(1, last + 1)]
    if key.level == "jlt":
        cells = [(trained, tested) for trained, tested in cells if trained >= max(tested - 1, 1)]
    if key.variant == "per_task" and FULL_MATRIX not in record.measures:
        cells = [
            (trained, tested) for trained, tested in cells if trained <= tested or trained == last
        ]
    return [(name, trained, tested) for name in names for trained, tested in cells]
