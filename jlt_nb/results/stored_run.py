"""A run's folder and its record, with a reader's verdict on them."""

from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.results import predictions_file, scores_file
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.record import Record
from jlt_nb.scores import Score

if TYPE_CHECKING:
    import pandas as pd

Verdict = Literal["stale", "damaged", "twin"]


@dataclass(frozen=True)
class StoredRun:
    """With a verdict, `record` lists only the measures that may still be used."""

    folder: RunFolder
    record: Record
    verdict: Verdict | None = None
    cause: str = ""  # of the verdict

    @property
    def status(self) -> str:
        return self.verdict or self.record.status

    @property
    def error(self) -> str:
        return self.cause or self.record.error or ""

    def left_out(
        self, verdict: Verdict, cause: str, measures: Set[str] | None = None
    ) -> "StoredRun":
        """This run without some of its measures, or without all."""
        if measures is None:
            measures = set(self.record.measures)
        return StoredRun(self.folder, self.record.without(measures), verdict, cause)

    def is_usable(self) -> bool:
        """Whether any of its measures, or its unfinished training, may be used."""
        return bool(self.record.measures) or not self.verdict

    def completeness(self) -> tuple[bool, int, int]:
        """A sort key for copies of one run."""
        if not self.is_usable():
            return False, 0, 0
        return True, len(self.record.measures), self.record.trained

    def missing(self, settings: Settings) -> set[str]:
        """The measures that are asked for and not stored, and `keep_model` if the model is."""
        declaration = self.record.declaration
        if declaration:  # a study file cannot tell that a user's class has no head
            settings = settings.without_unfit_heads(declaration.traits)
        stored = () if self.verdict == "damaged" else self.record.measures
        missing: set[str] = {key for key in settings.asked() if not key.is_among(stored)}
        if settings.keep_model and not self.has_model():
            missing.add("keep_model")
        return missing

    def scores(self) -> list[Score]:
        """The rows of the measures that may be used."""
        if not self.record.measures:
            return []
        if self.verdict == "damaged":
            intact = self.folder.intact_scores(self.record)
            return [row for rows in intact.values() for row in rows]
        listed = scores_file.listed(self.record)
        return [row for row in self.folder.scores() if row.key in listed]

    def predictions(self) -> "pd.DataFrame":
        """Raises `UserError` if it has none, or not those that belong to its scores."""
        name = self.folder.name
        file = predictions_file.NAME
        if file not in self.record.checksums and self.record.settings["checkpoints"]:
            raise UserError(f"{name} has no predictions: its checkpoints have no head.")
        if file not in self.record.checksums:
            raise UserError(
                f"{name} has no predictions: an earlier release made it. To get them, move its "
                "folder away and run it again."
            )
        with suppress(OSError, ValueError):
            columns = predictions_file.decoded(self.folder.read(file))
            if (
                scores_file.checksum(predictions_file.encoded(columns))
                == self.record.checksums[file]
            ):
                return predictions_file.long_table(columns, self.record.data["classes"])
        raise UserError(f"The {file} of {name} is missing or damaged. Its scores are unharmed.")

    def training(self) -> dict[str, Any]:
        """The training settings that ask for this run."""
        return self.record.asked_by().training() | {"revision": self.record.revision}

    def has_model(self) -> bool:
        return bool(self.record.model.get("kept")) and self.folder.checkpoint.exists()

    def latest_training(self) -> "StoredRun":
        """Itself or, if it is finished and being trained again, that training."""
        record = self.folder.latest_record() if self.status == "finished" else None
        return StoredRun(self.folder, record) if record else self
