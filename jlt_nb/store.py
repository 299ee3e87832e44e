"""A run's folder on disk: run.json, scores.csv and snapshots. Nothing here is ever unpickled."""

import csv
import json
import os
import uuid
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file, save_file

from jlt_nb.errors import UserError
from jlt_nb.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1

Loss = tuple[int, int, float]  # one row of losses.csv
LOSS_COLUMNS = {"task": int, "step": int, "loss": float}


class Score(NamedTuple):
    """One row of scores.csv. Tasks count from 1, and `trained` 0 is the pretrained model."""

    level: str
    variant: str
    score: str
    trained: int
    tested: int
    value: float  # percent


class Features(NamedTuple):
    """One split's features at one checkpoint. Classes and tasks count from 0."""

    values: np.ndarray  # [rows, width]
    labels: np.ndarray  # [rows]
    tasks: np.ndarray  # [rows]

    def where(self, keep: np.ndarray) -> "Features":
        return Features(self.values[keep], self.labels[keep], self.tasks[keep])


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


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary name, and rename it to `path` once it is written and on disk."""
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except (OSError, SafetensorError) as error:
        raise UserError(
            f"Could not write {path}: {error}. Check the disk's free space and permissions, "
            "then run again. What was stored before is unharmed."
        ) from error
    finally:
        if temporary.exists():
            temporary.unlink()


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.safetensors"

    def record(self) -> Record | None:
        """The stored record, or None if the run has not started."""
        file = self.path / "run.json"
        if not file.is_file():
            return None
        try:
            values = json.loads(file.read_bytes())
            version = values["format"]
            record = Record(**values) if version == FORMAT else None
        except (ValueError, KeyError, TypeError) as error:
            raise UserError(f"{file} is damaged ({error}). Restore or remove it.") from error
        if record is None:
            raise UserError(f"{file} has format {version}, not {FORMAT}. Upgrade jlt-nb.")
        return record

    def write_record(self, record: Record) -> None:
        record.updated = datetime.now(UTC).isoformat(timespec="milliseconds")
        with replacing(self.path / "run.json") as file:
            file.write_text(json.dumps(asdict(record), indent=1) + "\n", encoding="utf-8")

    def scores(self) -> list[Score]:
        file = self.path / "scores.csv"
        try:
            _, *rows = csv.reader(file.read_text(encoding="utf-8").splitlines())
            return [Score(a, b, c, int(t), int(i), float(v)) for a, b, c, t, i, v in rows]
        except (OSError, ValueError) as error:
            raise UserError(
                f"Cannot read {file} ({error}). Restore it, or remove its folder."
            ) from error

    def write_scores(self, scores: Iterable[Score]) -> None:
        with replacing(self.path / "scores.csv") as file, file.open("w", newline="") as stream:
            csv.writer(stream, lineterminator="\n").writerows([Score._fields, *sorted(scores)])

    def losses(self) -> "pd.DataFrame":
        """The rows of losses.csv. There are none if the run stored no such file."""
        import pandas as pd

        file = self.path / "losses.csv"
        try:
            return losses_table(pd.read_csv(file)[list(LOSS_COLUMNS)] if file.exists() else [])
        except (OSError, ValueError, KeyError) as error:
            raise UserError(f"Cannot read {file} ({error}). Restore or remove it.") from error

    def write_losses(self, losses: list[Loss]) -> None:
        with replacing(self.path / "losses.csv") as file:
            losses_table(losses).to_csv(file, index=False, float_format="%.6g", lineterminator="\n")

    def snapshot(self, trained: int, split: str) -> Path:
        return self.path / "snapshots" / f"{trained:02d}_{split}.safetensors"

    def features(self, trained: int, split: str = "test") -> Features | None:
        """The features of `train` or `test` after `trained` tasks, or None if not kept whole."""
        try:
            return Features(**load_file(self.snapshot(trained, split)))
        except (OSError, SafetensorError, TypeError):
            return None

    def write_features(self, trained: int, split: str, features: Features) -> None:
        with replacing(self.snapshot(trained, split)) as file:
            save_file({k: np.ascontiguousarray(v) for k, v in features._asdict().items()}, file)


class StoredRun(NamedTuple):
    folder: RunFolder
    record: Record

    def training(self) -> dict[str, Any]:
        """The stored training settings. One that a later release added is at its default."""
        return Settings.model_construct(**self.record.settings).training()


def stored_runs(results: str | Path) -> list[StoredRun]:
    """Every run in a results folder, oldest first. A damaged one is skipped with a warning."""
    runs = []
    for file in sorted(Path(results).glob("*/run.json")):
        folder = RunFolder(file.parent)
        try:
            if record := folder.record():
                if record.measures and not (file.parent / "scores.csv").is_file():
                    raise UserError(f"{file.parent} has lost its scores.csv. Restore or remove it.")
                runs.append(StoredRun(folder, record))
        except UserError as error:
            warnings.warn(str(error), stacklevel=2)
    return sorted(runs, key=lambda run: run.record.updated)


def scores_table(runs: Iterable[StoredRun]) -> "pd.DataFrame":
    """The scores of these runs as one long table, beside their training settings."""
    import pandas as pd

    about = ["run", "kind", "data_hash", "n_tasks", *Settings.of().training()]
    frames, scores, counts = [], [], []
    for run in runs:
        if not run.record.measures:
            continue
        values = {
            "run": run.folder.path.name,
            "kind": run.record.model["kind"],
            "data_hash": run.record.data["hash"],
            "n_tasks": len(run.record.data["tasks"]),
        }
        for key, value in run.training().items():
            nested = isinstance(value, dict | list)
            values[key] = json.dumps(value, sort_keys=True) if nested else value
        frames.append(pd.DataFrame([values]))
        scores += (own := run.folder.scores())
        counts.append(len(own))
    if not frames:
        return pd.DataFrame(columns=[*about, *Score._fields])
    table = pd.concat(frames, ignore_index=True)[about]
    repeated = table.loc[table.index.repeat(counts)].reset_index(drop=True)
    return repeated.join(pd.DataFrame(scores, columns=Score._fields))


def losses_table(rows: Any) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows, columns=list(LOSS_COLUMNS)).astype(LOSS_COLUMNS)


def load_results(results: str | Path) -> "pd.DataFrame":
    """Every finished score under a results folder: one row per cell of each matrix."""
    if not Path(results).is_dir():
        raise UserError(f"There is no results folder {results}. `jlt-nb run STUDY.yaml` makes one.")
    return scores_table(stored_runs(results))
