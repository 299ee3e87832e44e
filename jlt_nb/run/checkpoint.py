"""What the checkpoint after a task holds, and whether it is a given run's."""

from dataclasses import asdict, fields
from pathlib import Path
from typing import Any, NamedTuple

from jlt_nb.errors import UserError
from jlt_nb.results import revisions
from jlt_nb.results.folder_store import FolderStore
from jlt_nb.results.progress import Progress
from jlt_nb.results.scores_file import row_keys
from jlt_nb.run.experiment import Experiment
from jlt_nb.scores import MeasureKey
from jlt_nb.state import tensor_file
from jlt_nb.state.reader import Reader
from jlt_nb.state.tensor_file import Unusable
from jlt_nb.state.upgrade import upgraded, upgraded_owner
from jlt_nb.state.writer import Writer
from jlt_nb.usercode.recording import unrecorded


class Checkpoint(NamedTuple):
    """A checkpoint's file, once it is open."""

    reader: Reader
    digest: str | None

    @classmethod
    def open(cls, path: Path, experiment: Experiment) -> "Checkpoint":
        with unrecorded():
            tree, file, digest = tensor_file.read(path)
        reader = Reader(upgraded(tree), file, experiment.state.context())
        return cls(reader, digest)

    def progress(self) -> Progress:
        return Progress(**{field.name: self.reader.value(field.name) for field in fields(Progress)})

    def restore(self, experiment: Experiment) -> None:
        """Take a new experiment to this checkpoint. Before any training there is no state."""
        trained = self.reader.value("trained")
        if trained:
            experiment.restore(trained, lambda: experiment.state.restore_from(self.reader))

    def valid_measures(self, store: FolderStore) -> set[MeasureKey]:
        """Its measures that still hold. Raises `Unusable` if it is not this run's."""
        record = store.record
        owner = upgraded_owner(self.reader.value("run"), record)
        if owner["identity"] not in {
            record.identity,
            record.former_identity,
            store.folder.hash_in_name,
        } - {""}:
            raise Unusable("The checkpoint is another run's.")
        if not _is_current("method", owner, store):
            raise Unusable("The checkpoint was made by another version of its method.")
        keys = map(MeasureKey, self.reader.value("measures"))
        return {key for key in keys if _is_current(key, owner, store)}


def contents(store: FolderStore, experiment: Experiment, progress: Progress) -> Writer:
    writer = Writer(experiment.state.context())
    for field in fields(Progress):
        writer.add_value(field.name, getattr(progress, field.name))
    writer.add_value("measures", sorted(map(str, store.settings.asked())))
    code = {str(part): asdict(store.record.code[part]) for part in store.wanted.code}
    owner = {"identity": store.record.identity, "revisions": store.record.revisions, "code": code}
    writer.add_value("run", owner)
    if progress.trained:
        experiment.state.add_to(writer)
    return writer


def resumable_progress(saved: Checkpoint, store: FolderStore) -> tuple[Progress, set[MeasureKey]]:
    """A checkpoint's progress, and the measures that it lacks, which snapshots can give.

    Raises `Unusable` if the run must start again.
    """
    asked = store.settings.asked()
    valid = saved.valid_measures(store)
    lacking = asked - valid
    needing_model = sorted(key for key in lacking if key.needs_model)
    if needing_model:
        raise Unusable(f"The checkpoint was made without {', '.join(needing_model)}.")
    progress = saved.progress()
    kept = row_keys(asked & valid)
    progress.scores = [score for score in progress.scores if score.key in kept]
    return progress, lacking


def restore_kept_model(store: FolderStore, experiment: Experiment) -> None:
    """Give a new experiment a finished run's last model, and what its JLT heads need."""
    saved = Checkpoint.open(store.folder.checkpoint, experiment)
    heads = {key for key in store.settings.asked() if key.level == "jlt"}
    if not heads <= saved.valid_measures(store):
        raise UserError("The checkpoint was made for other measures.")
    progress = saved.progress()
    if progress.trained != len(experiment.stream.tasks):
        raise UserError("The checkpoint is not of the last task.")
    if not store.is_same_training(progress):
        raise UserError("The checkpoint is of another training than the stored scores.")
    saved.restore(experiment)


def _is_current(part: str, owner: dict[str, Any], store: FolderStore) -> bool:
    """Whether the method, or a measure, is still what it was when the checkpoint was made."""
    if part not in store.wanted.code:
        number = owner["revisions"].get(part, revisions.FIRST)
        return part == "method" or number == revisions.of_measure(part)
    recorded = store.record.code.get(part)  # it is absent if its files have changed
    if recorded is None:
        return False
    then = owner["code"].get(part)
    if then is None:
        return bool(recorded.former_version)
    is_same_version = then["version"] in (store.wanted.code[part].version, recorded.former_version)
    return is_same_version and all(
        recorded.reads.get(entry, was) == was for entry, was in then["reads"].items()
    )
