"""Bringing the runs of several results folders together."""

import shutil
import tempfile
from collections import Counter
from itertools import count
from pathlib import Path

from jlt_nb.errors import UserError
from jlt_nb.identity import completeness, examined, folders_in, identity_of
from jlt_nb.locks import locked
from jlt_nb.revisions import FIRST
from jlt_nb.run import ledger
from jlt_nb.store import RunFolder, StoredRun

REPLACED = "replaced"  # the folder, under the results, of the twins that gave way


def merge_into(results: Path, sources: list[Path]) -> int:
    """Print what happens to each run. Returns how many could not be merged."""
    incoming = []
    for source in sources:
        folders = [folder for twins in folders_in(source).values() for folder in twins]
        folders = [RunFolder(source)] if (source / "run.json").is_file() else folders
        if not (runs := [run for folder in folders if (run := examined(folder))]):
            raise UserError(f"There are no runs in {source}. Nothing was merged.")
        incoming += runs
    results.mkdir(parents=True, exist_ok=True)
    existing, outcomes = folders_in(results), Counter[str]()
    for run in incoming:
        twins = existing.setdefault(identity_of(run.folder), [])
        twin = max(twins, key=lambda folder: completeness(examined(folder)), default=None)
        try:
            if run.record.status == "damaged":
                raise UserError(f"it is damaged: {run.record.error}.")
            if twin is None:
                twin = RunFolder(results / run.folder.path.name)
                _copy(run.folder, twin)
                twins.append(twin)
                outcomes["copied"] += 1
            else:
                outcomes[_reconcile(run, twin)] += 1
        except (UserError, OSError) as error:
            print(f"{run.folder.path} was not merged: {error}")
            outcomes["not merged"] += 1
    print(", ".join(f"{number} {outcome}" for outcome, number in outcomes.items()))
    return outcomes["not merged"]


def _reconcile(run: StoredRun, folder: RunFolder) -> str:
    with locked(folder.path / ".lock"):
        here = examined(folder)
        if here and (conflict := _conflict(run, here)):
            raise UserError(f"it conflicts with {folder.path}, which stays: {conflict}.")
        if here is None or completeness(run) > completeness(here):
            aside = _copy(run.folder, folder, replacing=True)
            print(f"{run.folder.path} is the more complete. Its twin is now in {aside}.")
            if here and completeness(here):
                ledger.unite(folder, here._replace(folder=RunFolder(aside)))
            return "replaced a twin"
        names = [[own for _, own in twin.record.known_as()] for twin in (run, here)]
        if set(run.record.measures) <= set(here.record.measures) and all(
            own in names[1] for own in names[0]
        ):
            return "already there"
        ledger.unite(folder, run)
        return "added to a twin"


def _conflict(one: StoredRun, other: StoredRun) -> str | None:
    """Twins conflict unless one training, and one version of each measure, could give both."""
    ours, theirs = ({row[:-1]: row.value for row in run.scores()} for run in (one, other))
    if cells := sum(ours[cell] != theirs[cell] for cell in ours.keys() & theirs.keys()):
        return f"{cells} of their scores differ"
    for name in {*one.record.measures} & {*other.record.measures}:
        if len({run.record.revisions.get(name, FIRST) for run in (one, other)}) > 1:
            return f"other versions made their {name}"
    losses = {run.record.checksums.get("losses.csv") for run in (one, other)} - {None}
    return "their training losses differ" if len(losses) > 1 else None


def _copy(source: RunFolder, target: RunFolder, replacing: bool = False) -> Path:
    """A copy appears whole or not at all. Returns where the folder that it replaces went."""
    results, name = target.path.parent, target.path.name
    places = (results / REPLACED / str(number) / name for number in count(1))
    aside = next(place for place in places if not place.exists())
    with tempfile.TemporaryDirectory(prefix=".", dir=results) as scratch:
        copy = Path(scratch, name)
        # Not copytree, which would carry a read-only source's permissions along.
        for file in source.path.rglob("[!.]*"):
            if file.is_file():
                (own := copy / file.relative_to(source.path)).parent.mkdir(
                    parents=True, exist_ok=True
                )
                shutil.copyfile(file, own)
        if not completeness(examined(RunFolder(copy))):
            raise UserError("it changed while it was being copied.")
        if replacing:
            aside.parent.mkdir(parents=True, exist_ok=True)
            target.path.rename(aside)
        copy.rename(target.path)
    return aside
