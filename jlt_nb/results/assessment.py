"""Whether a stored run may be used. Every command and reader asks `ResultsFolder.assess`.

A run may be used while the facts that it rests on hold. Each fact has a subject, of which one
version is in force. That is the one on disk, if it can be looked at. Otherwise it is the one that
the latest run which did not fail was asked for with.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

from jlt_nb.errors import UserError
from jlt_nb.results import revisions
from jlt_nb.results.facts import Disk, Fact, facts_of, other_version
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.record import Record
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.scores import CLASSIFIER


class ResultsFolder:
    """The runs of a results folder as they are now. It only reads, and imports no user's code."""

    def __init__(self, path: str | Path, only: Iterable[RunFolder] | None = None) -> None:
        self.path = Path(path)
        self.stored: dict[RunFolder, StoredRun] = {}  # unassessed, unless the record is damaged
        self.by_identity: dict[str, list[RunFolder]] = defaultdict(list)
        self._disk = Disk()
        self._damage = cache(self._damage_of)
        if only is None:
            only = map(RunFolder, sorted(self.path.glob("[!.]*/")))
        for folder in only:
            self.add(folder)
        self._share_versions()
        self._latest_versions = self._latest_asked_for()

    def add(self, folder: RunFolder) -> None:
        """Read a folder's record, if it has one."""
        run = _read(folder)
        if run is None:
            return
        if folder not in self.stored:
            self.by_identity[identity_of(run)].append(folder)
        self.stored[folder] = run
        self._damage.cache_clear()

    def unused_folder(self, name: str) -> RunFolder:
        """A folder of this name, with a number if another version of the run has the name."""
        folder = RunFolder(self.path / name)
        numbers = count(2)
        while folder in self.stored:
            folder = RunFolder(self.path / f"{name}_{next(numbers)}")
        return folder

    def as_stored(self, folder: RunFolder) -> StoredRun:
        """A run with all its measures, stale or not, unless it is damaged."""
        run = self.stored[folder]
        if not run.verdict and self._damage(folder):
            return run.left_out("damaged", self._damage(folder))
        return run

    def under_each_alias(self) -> list[StoredRun]:
        """Each run, unassessed, once for each of its aliases. The oldest comes first."""
        runs = [alias for run in self.stored.values() if not run.verdict for alias in _aliases(run)]
        return sorted(runs, key=lambda run: run.record.updated)

    def assess(
        self, run: StoredRun, running: dict[str, str] | None = None, salvage: bool = False
    ) -> StoredRun:
        """The run with its verdict, and with only the measures that may be used.

        A process that is about to run it knows its data and its backbone. It gives the version of
        each piece of the user's code as `running`. `salvage` keeps a damaged file's whole measures.
        """
        if run.verdict:
            return run
        causes = dict(self._stale_parts(run.record, running))
        for part in ("method", CLASSIFIER):
            if part in causes:
                return run.left_out("stale", causes[part])
        damage = self._damage(run.folder)
        stale_measures = causes.keys() & run.record.measures
        if stale_measures:
            run = run.left_out("stale", causes[min(stale_measures)], stale_measures)
        code = {part: code for part, code in run.record.code.items() if part not in causes}
        run = replace(run, record=replace(run.record, code=code))
        if damage and salvage:
            return run.left_out("damaged", damage, run.folder.lost_measures(run.record))
        if damage:
            return run.left_out("damaged", damage)
        return run

    def runs(self) -> list[StoredRun]:
        """Every run, oldest first, under its latest name that holds. Of twins, one counts."""
        runs = []
        for folders in self.by_identity.values():
            twins = [self._under_best_alias(self.stored[folder]) for folder in folders]
            best = max(twins, key=StoredRun.completeness)
            for twin in twins:
                if twin is not best and twin.is_usable():
                    twin = twin.left_out("twin", f"it is the same run as {best.folder.name}")
                runs.append(twin)
        return sorted(runs, key=lambda run: run.record.updated)

    def _under_best_alias(self, run: StoredRun) -> StoredRun:
        if run.verdict:
            return run
        assessed = map(self.assess, _aliases(run))
        return max(assessed, key=lambda alias: (alias.completeness(), alias.record.updated))

    def _stale_parts(
        self, record: Record, running: dict[str, str] | None
    ) -> Iterator[tuple[str, str]]:
        """Each part that rests on a fact which no longer holds, and why. The last cause counts."""
        if not record.data:
            return
        method = record.settings["method"]
        numbers = {name: revisions.of_measure(name) for name in record.measures}
        numbers["method"] = revisions.of_method(record.declared["extends"])
        for part, number in numbers.items():
            if record.revisions.get(part, revisions.FIRST) != number:
                yield part, other_version(part, method)
        for fact, on_disk in self._facts_on_disk(record, is_running=running is not None):
            if self._in_force(fact, on_disk, record, running) not in (None, fact.version):
                yield fact.part, fact.cause(method)
        yield from record.faults.items()

    def _in_force(
        self, fact: Fact, on_disk: str | None, record: Record, running: dict[str, str] | None
    ) -> str | None:
        """The version of a fact's subject that counts now, if that is known."""
        latest = self._latest_versions.get((fact.kind, fact.subject))
        if fact.kind == "former code":  # it counts only until the code has a version of today's
            return None if record.code[fact.part].version else latest
        if running is None:
            return on_disk or latest
        if fact.kind == "code":
            return running.get(fact.part)
        return on_disk

    def _facts_on_disk(self, record: Record, is_running: bool) -> Iterator[tuple[Fact, str | None]]:
        """Each fact, with its subject's version on disk if that can be looked at.

        A reader looks in the directory where the run was made, which may be a colleague's.
        """
        reads: dict[str, str] = {}
        data = None
        if is_running:
            reads = self._disk.reads(record, Path.cwd(), is_certain=True)
        elif record.directory is not None and record.data:
            directory = self.path / record.directory
            reads = self._disk.reads(record, directory, is_certain=False)
            data = self._disk.data(record, directory)
        for fact in facts_of(record):
            if fact.kind == "read":
                yield fact, reads.get(fact.subject)
            elif fact.kind == "data":
                yield fact, data
            else:
                yield fact, None

    def _latest_asked_for(self) -> dict[tuple[str, str], str]:
        """The latest version of each subject. Code whose files have changed is passed over."""
        latest: dict[tuple[str, str], str] = {}
        for run in self.under_each_alias():
            if run.record.status == "failed" and not run.record.measures:
                continue
            facts = list(self._facts_on_disk(run.record, is_running=False))
            edited_parts = {
                fact.part
                for fact, on_disk in facts
                if fact.kind == "read" and on_disk not in (None, fact.version)
            }
            for fact, _ in facts:
                if fact.part not in edited_parts:
                    latest[fact.kind, fact.subject] = fact.version
        return latest

    def _damage_of(self, folder: RunFolder) -> str:
        if not folder.damage(self.stored[folder].record):
            return ""
        # A writer may have changed both files since the record was read.
        run = _read(folder)
        return (run and folder.damage(run.record)) or ""

    def _share_versions(self) -> None:
        """Once an old run's code has a version, so has that of the runs which had the same code."""
        records = [run.record for run in self.stored.values()]
        known = {
            (part, code.former_version): record
            for record in records
            for part, code in record.code.items()
            if code.version and code.former_version
        }
        for record in records:
            for part, code in record.code.items():
                same = known.get((part, code.former_version))
                if same and not code.version:
                    code.version = same.code[part].version
                    code.reads = code.reads or same.code[part].reads
                    record.directory = record.directory or same.directory


def identity_of(run: StoredRun) -> str:
    """A run that has no identity in its record goes by its folder's name."""
    return run.record.identity or run.folder.hash_in_name or run.folder.name


def _read(folder: RunFolder) -> StoredRun | None:
    """None if the run has not started. A record that cannot be trusted has no settings."""
    try:
        record = folder.record()
    except UserError as error:
        return StoredRun(folder, Record({}), "damaged", str(error))
    if record is not None:
        return StoredRun(folder, record)
    if folder.has_scores():
        return StoredRun(folder, Record({}), "damaged", "run.json is missing")
    return None


def _aliases(run: StoredRun) -> list[StoredRun]:
    return [StoredRun(run.folder, record) for record in run.record.under_each_alias()]
