"""Bringing the runs of several results folders together. Two copies of one run are twins."""

import shutil
from collections import Counter
from copy import deepcopy
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

from jlt_nb.errors import UserError
from jlt_nb.results import losses_file, record_file, scores_file
from jlt_nb.results.adoption import path_from
from jlt_nb.results.assessment import ResultsFolder, identity_of
from jlt_nb.results.folder import AGAIN, CHECKPOINT, RunFolder
from jlt_nb.results.locks import locked
from jlt_nb.results.record import Record
from jlt_nb.results.revisions import FIRST
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.results.writing import INCOMING, changing, recover, replacing

REPLACED = "replaced"  # the folder, under the results, of the twins that gave way
RECORD_AND_SCORES = (record_file.NAME, scores_file.NAME)
BLOCK_BYTES = 2**20


def merge_into(path: Path, sources: list[Path]) -> int:
    """Print what happens to each run. Returns how many could not be merged."""
    arriving = [run for source in sources for run in _runs_in(source)]
    path.mkdir(parents=True, exist_ok=True)
    results = ResultsFolder(path)
    _backdate([run.record for run in arriving], results)
    outcomes = Counter[str]()
    for run in arriving:
        try:
            if run.verdict:
                raise UserError(f"it is damaged: {run.cause}.")
            _keep_directory(run, results)
            target = _target_for(run, results)
            with locked(target.path / ".lock"):
                recover(target.path)
                outcomes[_merge(run, target)] += 1
            results.add(target)
        except (UserError, OSError) as error:
            print(f"{run.folder.path} was not merged: {error}")
            outcomes["not merged"] += 1
    print(", ".join(f"{number} {outcome}" for outcome, number in outcomes.items()))
    return outcomes["not merged"]


def _runs_in(source: Path) -> list[StoredRun]:
    if (source / record_file.NAME).is_file():
        results = ResultsFolder(source.parent, only=[RunFolder(source)])
    else:
        results = ResultsFolder(source)
    if not results.stored:
        raise UserError(f"There are no runs in {source}. Nothing was merged.")
    return [results.as_stored(folder) for folder in results.stored]


def _backdate(records: list[Record], results: ResultsFolder) -> None:
    """The version last asked for is in force, so what arrives is dated before all the rest."""
    for record in records:
        record.set_aliases(record.aliases())
    dates = [run.record.updated for run in results.under_each_alias() if run.record.updated]
    if not dates:
        return
    entries = [entry for record in records for entry in record.names]
    entries.sort(key=lambda entry: entry["since"], reverse=True)
    for age, entry in enumerate(entries, start=1):
        since = datetime.fromisoformat(min(dates)) - timedelta(microseconds=age)
        entry["since"] = since.isoformat(timespec="microseconds")


def _keep_directory(run: StoredRun, results: ResultsFolder) -> None:
    """A merged run is still judged by the files of the project that made it."""
    if run.record.directory is not None:
        directory = run.folder.path.parent / run.record.directory
        run.record.directory = path_from(results.path, directory)


def _target_for(run: StoredRun, results: ResultsFolder) -> RunFolder:
    same_identity = map(results.as_stored, results.by_identity[identity_of(run)])
    twins = [twin for twin in same_identity if _has_same_code(twin.record, run.record, "method")]
    if twins:
        return max(twins, key=_progress).folder
    return results.unused_folder(run.folder.name)


def _progress(run: StoredRun) -> tuple[bool, int, int]:
    return run.verdict != "damaged", len(run.record.measures), run.record.trained


def _has_same_code(one: Record, other: Record, part: str) -> bool:
    if part not in one.code or part not in other.code:
        return True
    ours = one.code[part]
    theirs = other.code[part]
    if any(ours.reads[entry] != theirs.reads[entry] for entry in ours.reads.keys() & theirs.reads):
        return False
    if ours.version and theirs.version:
        return ours.version == theirs.version
    return ours.former_version == theirs.former_version


def _merge(run: StoredRun, target: RunFolder) -> str:
    """Returns the outcome, in words."""
    results = ResultsFolder(target.path.parent, only=[target])
    if not results.stored:
        _copy_run(run, target, deepcopy(run.record))
        return "copied"
    twin = results.as_stored(target)
    conflict = _conflict(run, twin)
    if conflict:
        raise UserError(f"it conflicts with {target.path}, which stays: {conflict}.")
    if not twin.record.measures and _progress(run) > _progress(twin):
        _replace_twin(run, twin)
        return "replaced a twin"
    return _add_to_twin(run, twin)


def _add_to_twin(run: StoredRun, twin: StoredRun) -> str:
    record = deepcopy(twin.record)
    record.set_aliases(record.aliases())
    before = deepcopy(record)
    known_names = [alias.names for alias in record.aliases()]
    new_aliases = [alias for alias in run.record.aliases() if alias.names not in known_names]
    record.set_aliases([*record.aliases(), *new_aliases])
    files = _other_files(run.folder)
    if run.record.measures:
        record.add_measures_of(run.record)
        if not run.has_model():
            files.pop(CHECKPOINT, None)
        elif not twin.has_model():
            record.model["kept"] = True
            record.settings["keep_model"] = True
    elif _progress(run) < _progress(twin):
        files = {}
    files = {
        name: file for name, file in files.items() if _is_lacking(twin.folder.file(name), file)
    }
    if not files and record == before:
        return "already there"
    with changing(twin.folder.path) as place:
        _copy(files, place)
        if record.measures:
            record.checksums |= RunFolder(place).write_scores({*twin.scores(), *run.scores()})
        RunFolder(place).write_record(record)
    return "added to a twin"


def _replace_twin(run: StoredRun, twin: StoredRun) -> None:
    """The twin is unfinished or damaged. Its files are moved aside."""
    target = twin.folder
    displaced = _other_files(target)
    displaced |= {
        name: target.file(name) for name in RECORD_AND_SCORES if target.file(name).exists()
    }
    places = (target.path.parent / REPLACED / str(number) / target.name for number in count(1))
    aside = next(place for place in places if not place.exists())
    _copy(displaced, aside)
    print(f"{run.folder.path} is the more complete. Its twin is now in {aside}.")
    record = deepcopy(run.record)
    if twin.record.data and twin.record.status != "failed":
        record.set_aliases([*record.aliases(), *twin.record.aliases()])
    copied = _copy_run(run, target, record)
    for name in displaced.keys() - copied:
        (target.path / name).unlink(missing_ok=True)


def _copy_run(run: StoredRun, target: RunFolder, record: Record) -> set[str]:
    """Returns the names of the files that it wrote."""
    files = _other_files(run.folder)
    if record.measures:
        files[scores_file.NAME] = run.folder.file(scores_file.NAME)
    with changing(target.path) as place:
        _copy(files, place)
        RunFolder(place).write_record(record)
        if RunFolder(place).damage(record):
            raise UserError("it changed while it was being copied.")
    return {*files, record_file.NAME}


def _conflict(one: StoredRun, other: StoredRun) -> str | None:
    """Twins conflict unless one training, and one version of each measure, could give both."""
    ours = {score[:-1]: score.value for score in one.scores()}
    theirs = {score[:-1]: score.value for score in other.scores()}
    differing = sum(ours[cell] != theirs[cell] for cell in ours.keys() & theirs.keys())
    if differing:
        return f"{differing} of their scores differ"
    for name in {*one.record.measures} & {*other.record.measures}:
        numbers = {run.record.revisions.get(name, FIRST) for run in (one, other)}
        if len(numbers) > 1 or not _has_same_code(one.record, other.record, name):
            return f"other versions made their {name}"
    losses = {run.record.checksums.get(losses_file.NAME) for run in (one, other)} - {None}
    if len(losses) > 1:
        return "their training losses differ"
    return None


def _other_files(folder: RunFolder) -> dict[str, Path]:
    """By name, all but its record, its scores, hidden files and any training that is under way."""
    names = set()
    for file in folder.path.rglob("*"):
        path = file.relative_to(folder.path)
        is_hidden = any(part.startswith(".") for part in path.parts)
        if file.is_file() and not is_hidden and path.parts[0] != AGAIN:
            names.add(path.as_posix().removeprefix(f"{INCOMING}/"))
    return {name: folder.file(name) for name in sorted(names.difference(RECORD_AND_SCORES))}


def _is_lacking(target: Path, source: Path) -> bool:
    """Whether a file is absent, or is only the start of the source, as a copy that broke off is."""
    if not target.exists():
        return True
    if target.stat().st_size >= source.stat().st_size:
        return False
    with target.open("rb") as start, source.open("rb") as whole:
        blocks = iter(lambda: start.read(BLOCK_BYTES), b"")
        return all(block == whole.read(len(block)) for block in blocks)


def _copy(files: dict[str, Path], place: Path) -> None:
    for name, file in files.items():
        with replacing(place / name) as copy:
            shutil.copyfile(file, copy)  # without a read-only source's permissions
