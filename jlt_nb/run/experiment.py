"""The live part of a run: a method, its model and the stream's rows, at one checkpoint."""

from collections import Counter
from statistics import fmean
from typing import Any

import torch

from jlt_nb.config.catalogue import BENCHMARKS, METHODS
from jlt_nb.config.settings import Settings
from jlt_nb.config.watched_options import WatchedOptions
from jlt_nb.data.stream import Stream, Task
from jlt_nb.errors import UserError, warn
from jlt_nb.measures.classifier import answers
from jlt_nb.measures.features import Past, feature_scores
from jlt_nb.measures.jlt.heads import JLT
from jlt_nb.measures.jlt.regressed import buffer_report
from jlt_nb.measures.layers import layer_scores
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.methods.base import Method
from jlt_nb.models.forms import Row
from jlt_nb.models.loading import Pretrained
from jlt_nb.models.rows import count_cuts, rows_of
from jlt_nb.results import predictions
from jlt_nb.results.folder import Loss
from jlt_nb.results.scores import Score
from jlt_nb.run.checkpoint import reader
from jlt_nb.run.kept import kept, tuned_bytes
from jlt_nb.speed import release_freed_memory
from jlt_nb.training import seeded

LOSS_ROWS = 100  # at most, for each task


class Experiment:
    """Building one loads the model and tokenizes every row, so bad input fails before training."""

    def __init__(self, settings: Settings, stream: Stream, method: type[Method]) -> None:
        self.settings = settings
        pretrained = Pretrained(settings, stream)
        with seeded(settings.seed):
            self.method = method(pretrained)
        self._options = self.method.settings.method_options
        if settings.lora and not any(
            w.requires_grad for w in self.method.model.backbone.parameters()
        ):
            raise UserError(
                f"lora needs a method that trains the backbone, unlike {settings.method}."
            )
        self.rows = rows_of(stream, self.method.model)
        benchmark = BENCHMARKS.get(settings.dataset)
        is_protocol = benchmark is not None and benchmark.max_length == settings.max_length
        self._cut = count_cuts(self.rows, self.method.model, stream, is_protocol)
        if benchmark is None and (repeated := stream.test_rows_in_training()):
            warn(f"In the data's own split, {repeated:,} test rows repeat a training row.")
        self.jlt = JLT(settings)
        self.past = Past(settings.asked())
        language_model = self.method.language_model
        self._jlt_rows = rows_of(stream, language_model) if language_model else self.rows
        self._take_snapshot(0)
        self._frozen_scores: list[Score] | None = None

    def _take_snapshot(self, trained: int) -> None:
        model = self.method.evaluated
        self.snapshot = self.jlt_snapshot = Snapshot(model, self.rows, trained)
        if self.method.language_model:
            self.jlt_snapshot = Snapshot(self.method.for_jlt(model), self._jlt_rows, trained)

    def about_model(self) -> dict[str, Any]:
        """What run.json keeps under `model`."""
        about, form = dict(self.method.pretrained.about), self.jlt_snapshot.model.form
        about |= {"max_length": form.max_length, "texts_cut": self._cut}
        if self.settings.extends not in ("base", self.settings.method):
            about["extends"] = self.settings.extends
        if form.writes_labels:
            counts = Counter(targets[0] for targets in set(form.targets))
            about["first_tokens"] = len(counts)
            about["labels_sharing_a_first_token"] = sum(n for n in counts.values() if n > 1)
        return about

    def about_machine(self) -> dict[str, Any]:
        device = self.method.model.device
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        if device.type == "cpu":
            name = torch.cpu.get_capabilities().get("cpu_name") or name
        return {"device": name, "threads": torch.get_num_threads()}

    def prepare(self) -> None:
        """Read what JLT needs of the model before it trains again."""
        self.jlt.before_task(self.jlt_snapshot)

    def learn(self, task: Task) -> dict[str, Any]:
        """Train on a task, and report what the method did and what it now keeps."""
        method, rows = self.method, list(self.rows["train"][task.index])
        with seeded(self.settings.seed, task.index):
            method.learn(method.pretrained.stream.tasks[task.index], rows)
        self._take_snapshot(task.index + 1)
        release_freed_memory()
        costs: dict[str, Any] = {
            "kept": kept(method),
            "weights_trained": sum(method._trained.values()),
        }
        costs["bytes_tuned"] = tuned_bytes(method)
        return {"task": task.index + 1, **costs, **method.notes} | buffer_report(
            self.snapshot, self._buffer()
        )

    def _buffer(self) -> list[Row]:
        buffer = getattr(self.method, "buffer", None)
        rows = [row for row in buffer if isinstance(row, Row)] if isinstance(buffer, list) else []
        if lm := self.method.language_model:
            return [lm.form.row(row.text, row.label)._replace(task=row.task) for row in rows]
        return rows

    def losses(self) -> list[Loss]:
        """The latest task's rows of losses.csv: the mean loss of each group of steps."""
        values, size = self.method._step_losses, -(-len(self.method._step_losses) // LOSS_ROWS)
        groups = [(at, values[at : at + size]) for at in range(0, len(values), size or 1)]
        return [(self.snapshot.trained, at + len(own), fmean(own)) for at, own in groups]

    def classifier_scores(self) -> tuple[list[Score], predictions.Columns]:
        """The accuracies, and the predictions that they count."""
        snapshot = self.snapshot
        if self.settings.method not in METHODS:
            snapshot.check_against_predictor()
        tasks = [answers(snapshot, task) for task in range(snapshot.tasks)]
        scores = [
            Score("classifier", "", name, snapshot.trained, tested, value)
            for tested, own in enumerate(tasks, 1)
            for name, value in own.accuracy().items()
        ]
        columns = predictions.about_rows([own.labels.tolist() for own in tasks])
        columns[str(snapshot.trained)] = torch.cat([own.predicted for own in tasks]).numpy()
        return scores, columns

    def feature_scores(self, measures: dict[str, Any] | None = None) -> list[Score]:
        """The probe and the backbone's measures. On a frozen backbone they are computed once."""
        snapshot, settings = self.snapshot, self.settings
        features, trained = snapshot.features, snapshot.trained
        if (scores := self._frozen_scores) is None:
            scores = list(feature_scores(features, trained, settings, settings.asked(), measures))
            scores += list(layer_scores(snapshot, settings, scores)) if settings.layers else []
        if snapshot.model.feature_cache is not None:
            self._frozen_scores = scores
        now = [score._replace(trained=trained) for score in scores]
        return [*now, *self.past.scores(features, trained)]

    def jlt_scores(self) -> list[Score]:
        if not self.snapshot.trained:
            return []
        release_freed_memory()
        self.jlt.after_task(self.jlt_snapshot, self._buffer())
        return list(self.jlt.scores(self.jlt_snapshot))

    def check_options_were_read(self) -> None:
        """Call after the last task."""
        if isinstance(self._options, WatchedOptions):
            self._options.check_all_read(type(self.method).__name__)

    def state(self) -> dict[str, Any]:
        read = sorted(getattr(self._options, "read", ()), key=str)
        return {
            "method": self.method,
            "jlt": self.jlt,
            "options_read": read,
            "past": self.past.values,
        }

    def restore(self, saved: reader.Checkpoint) -> None:
        method, trained = self.method, saved.value("trained")
        method.task_number = trained
        method.resumed()
        saved.restore("method", method, method)
        saved.restore("jlt", self.jlt, method)
        if isinstance(self._options, WatchedOptions):  # formats 1 and 2 did not note which
            known = "options_read" in saved.parts
            self._options.read.update(saved.value("options_read") if known else self._options)
        self.past.values = saved.value("past") if "past" in saved.parts else None
        self._take_snapshot(trained)
