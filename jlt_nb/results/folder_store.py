"""Writing a run to its folder: its lock, its record and, once they are whole, its scores."""

import shutil
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from jlt_nb.errors import UserError
from jlt_nb.origin import cause_of
from jlt_nb.results import losses_file, revisions
from jlt_nb.results.adoption import adopt, note_inputs
from jlt_nb.results.assessment import ResultsFolder
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.locks import locked
from jlt_nb.results.matching import Wanted, located
from jlt_nb.results.progress import Progress
from jlt_nb.results.record import Record
from jlt_nb.results.record_file import NewerFormat
from jlt_nb.results.scores_file import checksum
from jlt_nb.results.store import Store
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.results.writing import changing, recover
from jlt_nb.scores import CLASSIFIER, Score


class FolderStore(Store):
    """A folder that has scores stays as it is until `commit`. Further training goes in `again/`."""

    stored: StoredRun
    _open_stores: ClassVar[dict[Path, "FolderStore"]] = {}  # of this process, by their folders

    def __init__(self, results: Path, wanted: Wanted) -> None:
        super().__init__(wanted.settings)
        self.wanted = wanted
        self._results_path = results
        self._lock: ExitStack | None = None
        self._locate()

    @property
    def folder(self) -> RunFolder:
        return self.stored.folder

    def is_finished(self) -> bool:
        return not self.stored.missing(self.settings)

    def keeps_model(self) -> bool:
        """Once a finished run has kept its model, training it again keeps the new one."""
        return self.settings.keep_model or bool(self.stored.record.settings.get("keep_model"))

    def open(self) -> None:
        self._locate()
        if not self.is_finished():
            self._take_lock()
        if self.is_finished():  # perhaps only since a moment ago
            self.close()
            adopt(self._results, self.stored, self.wanted)
            return
        has_results = self.folder.has_scores() or self.stored.verdict == "damaged"
        self.work = self.folder.again if has_results else self.folder
        if self.stored.verdict:
            print(f"{self.folder.path} is {self.stored.verdict}: {self.stored.cause}.")

    def prepare_training(self) -> None:
        """To train a finished run again, resume the attempt in `again/`, or start a new one."""
        work = self.work
        if work is None or work == self.folder:
            return
        attempts = ResultsFolder(self._results_path, only=[work])
        if work in attempts.stored:
            attempt = attempts.assess(attempts.stored[work], self.wanted.versions())
            if attempt.is_usable() and attempt.record.data:
                self.record = attempt.record
                return
        shutil.rmtree(work.path, ignore_errors=True)
        self.record = Record(self.settings.stored())
        if self.stored.status in ("partial", "failed") and self.folder.checkpoint.exists():
            # The attempt is beside the scores, and is moved to where it belongs.
            self.record = replace(deepcopy(self.stored.record), measures=[], checksums={})
            work.write_record(self.record)
            self.folder.checkpoint.rename(work.checkpoint)

    def start_over(self) -> None:
        super().start_over()
        if self.work:
            shutil.rmtree(self.work.path / "snapshots", ignore_errors=True)
            self.work.remove_checkpoints()

    def begin(self, progress: Progress, facts: dict[str, Any], machine: dict[str, Any]) -> None:
        earlier = self.stored.record
        self.record.identity = self.wanted.identity()
        self.record.former_identity = earlier.former_identity
        self.record.settings = self.settings.stored()
        self.record.set_aliases(earlier.aliases() if earlier.data else [])
        self.record.add_alias(self.settings)
        checkpoints = self.wanted.contents.checkpoints
        if checkpoints:
            facts = facts | {"model": facts["model"] | {"checkpoints": list(checkpoints)}}
        super().begin(progress, facts, machine)

    def save(self, progress: Progress) -> None:
        super().save(progress)
        self._write_record()

    def commit(self, progress: Progress) -> None:
        """The measures that only an earlier training has stay, if this one repeated it."""
        earlier = self.stored
        if earlier.record.measures and not self.is_same_training(progress):
            print(
                "This training did not repeat the stored one, as happens on a GPU or another "
                "machine. So all scores are replaced."
            )
            earlier = earlier.left_out("stale", "another training has replaced it")
        record = replace(self.record, trained=progress.trained, method=progress.reports)
        record.model = record.model | {"kept": self.keeps_model()}
        record.checksums = dict(progress.snapshots)
        self._store(record, progress, earlier, is_new_training=True)

    def commit_measures(self, progress: Progress) -> None:
        """Store the scores that were computed from a finished run's snapshots."""
        record = replace(self.record, checksums={})
        record.set_aliases(self.stored.record.aliases())
        self._store(record, progress, self.stored, is_new_training=False)

    def fail(self, error: BaseException) -> None:
        if self._lock and self.work:
            with suppress(UserError):  # the disk may be what failed
                if self.record.measures:  # a measure was being added, with no training
                    self.record = self.work.record() or Record(self.settings.stored())
                self.record.status = "failed"
                self.record.error = cause_of(error)
                self._write_record()
        self.close()

    def close(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None
            for path, store in list(self._open_stores.items()):
                if store is self:
                    del self._open_stores[path]

    def is_same_training(self, progress: Progress) -> bool:
        """Whether some progress has the losses and the classifier's scores that are stored."""

        def classifiers(scores: list[Score]) -> list[Score]:
            return sorted(score for score in scores if score.key == CLASSIFIER)

        losses = self.stored.record.checksums.get(losses_file.NAME)
        has_same_losses = losses in (None, checksum(losses_file.encoded(progress.losses)))
        return has_same_losses and classifiers(self.stored.scores()) == classifiers(progress.scores)

    def _locate(self) -> None:
        self._results = ResultsFolder(self._results_path)
        run = located(self._results, self.wanted)
        if not run.record.settings:
            run = replace(run, record=Record(self.settings.stored()))
        self.stored = run
        self.record = deepcopy(run.record)

    def _take_lock(self) -> None:
        folder = self.folder
        earlier = self._open_stores.get(folder.path.resolve())
        if earlier:  # a notebook's cell was run again
            earlier.is_superseded = earlier is not self
            earlier.close()
        with ExitStack() as lock:
            lock.enter_context(locked(folder.path / ".lock"))
            _refuse_newer_format(folder)
            recover(folder.path)
            self._locate()
            if self.folder != folder:
                raise UserError(f"Another process has changed {folder.path}. Run this again.")
            self._lock = lock.pop_all()
        self._open_stores[folder.path.resolve()] = self

    def _write_record(self) -> None:
        if self.work:
            note_inputs(self.record, self.wanted, self._results_path)
            self.work.write_record(self.record)

    def _store(
        self, record: Record, progress: Progress, earlier: StoredRun, is_new_training: bool
    ) -> None:
        """Put the new scores beside the `earlier` ones, in one change to the folder."""
        cells = {score[:-1]: score for score in (*earlier.scores(), *progress.scores)}
        record.status = "finished"
        record.error = None
        record.settings = self.settings.stored() | {"keep_model": self.keeps_model()}
        record.measures = sorted(map(str, self.settings.asked()))
        record.revisions = record.revisions | {
            name: revisions.of_measure(name) for name in record.measures
        }
        record.add_alias(self.settings)
        if earlier.record.measures:
            record.add_measures_of(earlier.record)
        note_inputs(record, self.wanted, self._results_path)
        folder = self.folder
        staged = folder.again.path if is_new_training and self.work != folder else None
        with changing(folder.path, staged) as place:
            new = RunFolder(place)
            if earlier.verdict:
                print(f"The earlier files are kept in {folder.set_aside(new)}.")
            if progress.losses:
                record.checksums |= new.write_losses(progress.losses)
            if progress.predictions:
                record.checksums |= new.write_predictions(progress.predictions)
            record.checksums |= new.write_scores(cells.values())
            new.write_record(record)
        self._remove_unneeded(record, has_other_snapshots=is_new_training and bool(earlier.verdict))
        self.record = record
        self.stored = StoredRun(folder, record)
        progress.scores = sorted(cells.values())
        self.close()

    def _remove_unneeded(self, record: Record, has_other_snapshots: bool) -> None:
        folder = self.folder
        folder.remove_checkpoints(keep_model=bool(record.model.get("kept")))
        if not folder.again.checkpoint.exists():  # it holds at most the cause of a failure
            shutil.rmtree(folder.again.path, ignore_errors=True)
        if has_other_snapshots:
            for file in folder.path.glob("snapshots/*"):
                if f"snapshots/{file.name}" not in record.checksums:
                    with suppress(OSError):
                        file.unlink()


def _refuse_newer_format(folder: RunFolder) -> None:
    """Any other record that cannot be read is damaged, and is replaced."""
    try:
        folder.record()
    except UserError as error:
        if isinstance(error, NewerFormat):
            raise
