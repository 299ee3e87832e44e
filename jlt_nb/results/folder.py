"""A run's folder on disk. Nothing in it is ever unpickled."""

import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from jlt_nb.errors import UserError
from jlt_nb.results import losses_file, predictions_file, record_file, scores_file
from jlt_nb.results.record import FORMAT, Record, now
from jlt_nb.results.scores_file import checksum
from jlt_nb.results.writing import INCOMING, replacing
from jlt_nb.scores import CLASSIFIER, Features, MeasureKey, Score

if TYPE_CHECKING:
    import pandas as pd

AGAIN = "again"
CHECKPOINT = "checkpoint.safetensors"
WITHIN_TASK = "within_task.safetensors"
# A user's checkpoint waits under UNPROVEN until the steps after it, in PROOFS, have been taken.
UNPROVEN = "unproven.safetensors"
PROOFS = "proofs.json"


@dataclass(frozen=True)
class RunFolder:
    """Each method that writes a file returns the checksums that belong in the record."""

    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def hash_in_name(self) -> str:
        """A copy such as `NAME (1)` has it too. It is empty if the folder was renamed."""
        hashes = re.findall(r"_([0-9a-f]{12})(?![0-9a-f])", self.path.name)
        return hashes[-1] if hashes else ""

    @property
    def again(self) -> "RunFolder":
        """Where a run that has scores is trained again."""
        return RunFolder(self.path / AGAIN)

    @property
    def checkpoint(self) -> Path:
        return self.file(CHECKPOINT)

    @property
    def within_task(self) -> Path:
        return self.path / WITHIN_TASK

    def file(self, name: str) -> Path:
        """Where one of its files is now."""
        incoming = self.path / INCOMING / name
        return incoming if incoming.exists() else self.path / name

    def has_scores(self) -> bool:
        return self.file(scores_file.NAME).exists()

    def read(self, name: str) -> bytes:
        with suppress(FileNotFoundError, NotADirectoryError):
            return (self.path / INCOMING / name).read_bytes()
        return (self.path / name).read_bytes()

    def write(self, name: str, content: bytes) -> dict[str, str]:
        with replacing(self.path / name) as file:
            file.write_bytes(content)
        return {name: checksum(content)}

    def remove_checkpoints(self, keep_model: bool = False) -> None:
        names = [WITHIN_TASK, UNPROVEN, PROOFS]
        if not keep_model:
            names.append(CHECKPOINT)
        for name in names:
            with suppress(OSError):
                self.file(name).unlink()

    def record(self) -> Record | None:
        """None if the run has not started. Raises `UserError` if it cannot be trusted."""
        try:
            return record_file.decoded(self.read(record_file.NAME), self.hash_in_name)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise UserError(f"run.json cannot be read ({error.strerror})") from None

    def latest_record(self) -> Record | None:
        """The record of its latest training, if that can be read."""
        with suppress(UserError):
            return self.again.record() or self.record()
        return None

    def write_record(self, record: Record) -> None:
        record.format = FORMAT
        record.updated = now()
        self.write(record_file.NAME, record_file.encoded(record))

    def scores(self) -> list[Score]:
        try:
            return scores_file.decoded(self.read(scores_file.NAME))
        except (OSError, ValueError) as error:
            raise UserError(f"Cannot read {self.path / scores_file.NAME} ({error}).") from error

    def write_scores(self, scores: Iterable[Score]) -> dict[str, str]:
        scores = list(scores)
        self.write(scores_file.NAME, scores_file.encoded(scores))
        return scores_file.checksums(scores)

    def damage(self, record: Record) -> str | None:
        """What is wrong with scores.csv, if anything."""
        try:
            return scores_file.damage(self.read(scores_file.NAME), record)
        except FileNotFoundError:
            return "scores.csv is missing" if record.measures else None
        except OSError as error:
            return f"scores.csv cannot be read ({error.strerror})"

    def intact_scores(self, record: Record) -> dict[MeasureKey, list[Score]]:
        """What is whole in a damaged scores.csv, by measure."""
        scores = []
        with suppress(OSError, ValueError):
            header, *lines = self.read(scores_file.NAME).splitlines(keepends=True)
            for line in lines:
                with suppress(ValueError):
                    if line.endswith((b"\n", b"\r")) or record.checksums:
                        scores += scores_file.decoded(header + line)
        return scores_file.intact(scores, record)

    def lost_measures(self, record: Record) -> set[str]:
        """The measures of which a damaged scores.csv lacks rows. Without the classifier's, all."""
        lost = scores_file.listed(record) - self.intact_scores(record).keys()
        if CLASSIFIER in lost:
            return {*lost, *record.measures}
        return {*lost, *(name for name in record.measures if MeasureKey(name).row_keys() & lost)}

    def set_aside(self, staged: "RunFolder") -> Path:
        """Stage copies of the record and the scores for a new folder under `earlier`."""
        names = (f"earlier/{number}" for number in count(1))
        earlier = next(name for name in names if not (self.path / name).exists())
        for name in (record_file.NAME, scores_file.NAME):
            if self.file(name).is_file():
                staged.write(f"{earlier}/{name}", self.read(name))
        return self.path / earlier

    def losses(self) -> "pd.DataFrame":
        """The rows of losses.csv. There are none if it is absent or, with a warning, damaged."""
        file = self.file(losses_file.NAME)
        if not file.exists():
            return losses_file.table([])
        try:
            table = losses_file.decoded(file.read_bytes())
            if not self._is_as_written(file.name, losses_file.encoded(table)):
                raise ValueError("its rows are not those that were written")
        except (OSError, ValueError, KeyError) as error:
            warnings.warn(f"{file} is damaged, and is left out ({error}).", stacklevel=2)
            return losses_file.table([])
        return table

    def write_losses(self, losses: list[losses_file.Loss]) -> dict[str, str]:
        return self.write(losses_file.NAME, losses_file.encoded(losses))

    def write_predictions(self, columns: predictions_file.Columns) -> dict[str, str]:
        return self.write(predictions_file.NAME, predictions_file.encoded(columns))

    def snapshot(self, trained: int, split: str) -> Path:
        return self.file(_snapshot_name(trained, split))

    def features(self, trained: int, split: str = "test") -> Features | None:
        """The features of `train` or `test` after `trained` tasks, or None if not kept whole."""
        name = _snapshot_name(trained, split)
        with suppress(OSError, SafetensorError, TypeError, UserError):
            # While a backbone stays as it is, its training features are stored only once.
            if split == "train" and not self.file(name).exists() and self._is_as_before(trained):
                return self.features(trained - 1, split)
            content = self.read(name)
            if self._is_as_written(name, content):
                return Features(**load(content))
        return None

    def write_features(self, trained: int, split: str, features: Features) -> dict[str, str]:
        arrays = {name: np.ascontiguousarray(array) for name, array in features._asdict().items()}
        return self.write(_snapshot_name(trained, split), save(arrays))

    def _is_as_before(self, trained: int) -> bool:
        before = self.read(_snapshot_name(trained - 1, "test"))
        return self.read(_snapshot_name(trained, "test")) == before

    def _is_as_written(self, name: str, content: bytes) -> bool:
        record = self.record()
        return not record or record.checksums.get(name) in (None, checksum(content))


def _snapshot_name(trained: int, split: str) -> str:
    return f"snapshots/{trained:02d}_{split}.safetensors"
