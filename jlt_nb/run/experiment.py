"""The live part of a run: a method, its model and the stream's rows, after some task."""

import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import nn

from jlt_nb.config.catalogue import BENCHMARKS
from jlt_nb.config.measures import head_options
from jlt_nb.config.yaml_values import as_json
from jlt_nb.data.stream import Stream, Task
from jlt_nb.errors import UserError, warn
from jlt_nb.measures.classifier import answers
from jlt_nb.measures.features import PastFeatures, feature_scores
from jlt_nb.measures.jlt.heads import JLT
from jlt_nb.measures.jlt.regressed import buffer_report
from jlt_nb.measures.jlt.users import UserFitter
from jlt_nb.measures.layers import layer_scores
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.methods.base import Method
from jlt_nb.methods.registry import built_in_class
from jlt_nb.models.adapters import check_shared_unchanged
from jlt_nb.models.devices import device_name
from jlt_nb.models.model import Model
from jlt_nb.models.precision import tf32_products
from jlt_nb.models.pretrained import Pretrained
from jlt_nb.models.rows import Row, Rows
from jlt_nb.models.sentence_models import warn_of_unused_declarations
from jlt_nb.models.tokenizing import check_unknown_tokens, count_truncated, rows_of
from jlt_nb.models.withholding import without_test
from jlt_nb.origin import declares_options
from jlt_nb.results import predictions_file
from jlt_nb.results.record import declared_by
from jlt_nb.run.components import Components
from jlt_nb.run.run_state import RunState
from jlt_nb.scores import Features, MeasureKey, Score, variant_of
from jlt_nb.seeding import seeded
from jlt_nb.speed import release_freed_memory
from jlt_nb.usercode.version import UserCode

HEAD_TRAITS = ("sees_old_data", "told_task", "over_tokens")


class Experiment:
    """Making one loads the model and tokenizes every row, so bad input fails before training.

    `snapshot` shows the measured model. Where the classifier level or JLT uses another head than
    that model's, `classifier_snapshot` and `jlt_snapshot` differ from it.
    """

    def __init__(self, components: Components, stream: Stream, code: dict[str, UserCode]) -> None:
        self.settings = settings = components.settings
        self.stream = stream
        self.trained = 0  # the number of tasks learnt
        self._code = code
        self._measures = recorded_measures(components, code)
        self._rows_by_form: dict[Any, Rows] = {}
        self._snapshots: dict[str, Snapshot] = {}
        self._feature_scores: list[Score] | None = None  # while the backbone is as it was for them
        with self._recording(), tf32_products(False):  # the backbone's checks need exact products
            self.method = self._new_method(components.method or built_in_class(settings.method))
            self.rows = self._rows_for(self.method.model)
            self._truncated = self._check_texts()
            self.jlt = JLT(settings, self._users_heads(components))
            self.past = PastFeatures(settings.asked())
            self.state = RunState(self.method, self.jlt, self.past, stream, code)
            self._take_snapshots()

    @property
    def snapshot(self) -> Snapshot:
        return self._snapshots["features"]

    @property
    def classifier_snapshot(self) -> Snapshot | None:
        """None for checkpoints that have no head."""
        return self._snapshots.get("classifier")

    @property
    def jlt_snapshot(self) -> Snapshot:
        return self._snapshots["jlt"]

    @contextmanager
    def working(self) -> Iterator[None]:
        """The context for all that uses the model."""
        with self._recording(), tf32_products(self.settings.dtype == "tf32"):
            yield

    def prepare(self) -> None:
        """Read what JLT needs of the model before it trains again."""
        with self.working():
            self.jlt.before_task(self.jlt_snapshot)

    def learn(self, task: Task, saver: Any = None) -> tuple[dict[str, Any], list[float]]:
        """Train on a task. Returns a report for run.json, and the loss of each step."""
        self.state.forget_measuring()
        with self.working():
            with seeded(self.settings.seed, task.index):
                log = self.method.learn(
                    without_test(task), list(self.rows["train"][task.index]), saver
                )
            if "method" in self._code:
                check_shared_unchanged(self.method.model.backbone)
            self.trained = task.index + 1
            self._take_snapshots()
        release_freed_memory()
        report = {
            "task": self.trained,
            **self.state.method_report(log),
            **_plain(self.method.notes),
        }
        return report | buffer_report(self.snapshot, self._buffer()), log.losses

    def restore(self, trained: int, restore_state: Callable[[], None]) -> None:
        """Go to the point where `trained` tasks are learnt."""
        self.trained = self.method.task_number = trained
        with self.working():
            self.method.resumed()
            restore_state()
            self._snapshots = {}
            self._take_snapshots()

    def features(self, split: str) -> Features:
        with self.working():
            return self.snapshot.features(split)

    def classifier_scores(self) -> tuple[list[Score], predictions_file.Columns]:
        """The accuracies, and the predictions that they count."""
        snapshot = self.classifier_snapshot
        if snapshot is None:
            return [], {}
        with self.working():
            if "method" in self._code:
                snapshot.check_same_output_alone()
            by_task = [answers(snapshot, task) for task in range(snapshot.tasks)]
        scores = [
            Score("classifier", "", name, self.trained, tested, value)
            for tested, task_answers in enumerate(by_task, start=1)
            for name, value in task_answers.accuracy().items()
        ]
        columns = predictions_file.row_columns([entry.labels.tolist() for entry in by_task])
        columns[str(self.trained)] = torch.cat([entry.predicted for entry in by_task]).numpy()
        return scores, columns

    def feature_scores(self) -> list[Score]:
        """The probe and the backbone's measures. They are computed once for each backbone."""
        snapshot = self.snapshot
        settings = self.settings
        with self.working():
            if self._feature_scores is None:
                arguments = settings, settings.asked(), self._measures, snapshot.model.device
                scores = list(feature_scores(snapshot.features, self.trained, *arguments))
                if settings.layers:
                    scores += list(layer_scores(snapshot, settings, scores))
                self._feature_scores = scores
            scores = [score._replace(trained=self.trained) for score in self._feature_scores]
            return [*scores, *self.past.scores(snapshot.features, self.trained)]

    def jlt_scores(self) -> list[Score]:
        if not self.trained:
            return []
        release_freed_memory()
        with self.working():
            self.jlt.after_task(self.jlt_snapshot, self._buffer())
            return list(self.jlt.scores(self.jlt_snapshot))

    def model_and_head(self, jlt: str | None, task: Task | None) -> tuple[Model, nn.Module | None]:
        """For a predictor: the model, and the JLT head of this name if one is given."""
        if jlt is None:
            if self.classifier_snapshot is None:
                raise UserError(
                    "These checkpoints have no head. Name one of the run's `jlt` heads."
                )
            return self.classifier_snapshot.model, None
        if task is None and self.jlt.is_per_task(jlt):
            raise UserError(f"A {jlt} head is tuned for one task: pass task=run.tasks[i].")
        with self.working():
            head = self.jlt.head(jlt, self.jlt_snapshot, task.index if task else 0)
        return self.jlt_snapshot.model, head

    def planned_steps(self) -> list[dict[str, int]]:
        """For each task, the steps of each of its training loops."""
        sizes = [len(task.train) for task in self.stream.tasks]
        return [
            self.method.planned_steps(task, sizes) for task in self.method.pretrained.stream.tasks
        ]

    def check_options_were_read(self) -> None:
        """Call after the last task. The options of a class with no `Options` show only then."""
        if not declares_options(type(self.method)):
            self.method.options.check_all_read(type(self.method).__name__)

    def facts(self) -> dict[str, Any]:
        """What run.json keeps under `data`, `model` and `declared`."""
        form = self.jlt_snapshot.model.form
        model = self.method.pretrained.about | {
            "max_length": form.max_length,
            "texts_cut": self._truncated,
        }
        if form.writes_labels:
            counts = Counter(targets[0] for targets in set(form.targets))
            model["first_tokens"] = len(counts)
            model["labels_sharing_a_first_token"] = sum(n for n in counts.values() if n > 1)
        return {"data": self.stream.summary(), "model": model, "declared": self.declared()}

    def declared(self) -> dict[str, Any]:
        """The traits of the method and of the user's heads, and the options in effect so far."""
        declared = declared_by(self.settings.declaration)
        declared["options"] = self.method.options.in_effect()
        for name, fitter in self.jlt.users.items():
            head = fitter.users_head
            traits = {trait: getattr(head, trait) for trait in HEAD_TRAITS}
            heads = declared.setdefault("heads", {})
            heads[variant_of(name)] = traits | {"options": head.options.in_effect()}
        return _plain(declared)

    def machine(self) -> dict[str, Any]:
        return {"device": device_name(self.method.model.device), "threads": torch.get_num_threads()}

    def _recording(self) -> AbstractContextManager:
        code = self._code.get("method")
        return code.running() if code else nullcontext()

    def _new_method(self, method_class: type[Method]) -> Method:
        settings = self.settings
        pretrained = Pretrained(settings, self.stream)
        with seeded(settings.seed):
            method = method_class(pretrained)
        weights = method.model.backbone.parameters()
        if settings.lora and not any(weight.requires_grad for weight in weights):
            raise UserError(
                f"lora needs a method that trains the backbone, unlike {settings.method}."
            )
        return method

    def _users_heads(self, components: Components) -> dict[str, UserFitter]:
        tasks = self.method.pretrained.stream.tasks
        fitters = {}
        for name, head in components.heads.items():
            recording = self._code[MeasureKey.of("jlt", variant_of(name))].running
            fitters[name] = UserFitter(self.settings, head, head_options(name), tasks, recording)
        return fitters

    def _check_texts(self) -> int:
        """Refuse texts that the model cannot tell apart. Returns how many are truncated."""
        model = self.method.model
        stream = self.stream
        check_unknown_tokens(self.rows, model, stream)
        warn_of_unused_declarations(self.method.pretrained, model.form)
        benchmark = BENCHMARKS.get(self.settings.dataset)
        repeated = stream.test_rows_in_training() if benchmark is None else 0
        if repeated:
            warn(f"In the data's own split, {repeated:,} test rows repeat a training row.")
        is_benchmark_length = bool(benchmark and benchmark.max_length == self.settings.max_length)
        return count_truncated(self.rows, model, stream, is_benchmark_length)

    def _rows_for(self, model: Model) -> Rows:
        if model.form not in self._rows_by_form:
            self._rows_by_form[model.form] = rows_of(self.stream, model)
        return self._rows_by_form[model.form]

    def _take_snapshots(self) -> None:
        measured = self.method.evaluated
        models = {
            "features": measured,
            "classifier": self.method.for_classifier(measured),
            "jlt": self.method.for_jlt(measured),
        }
        earlier = self._snapshots
        if "method" in self._code and not self.settings.traits.frozen:
            earlier = {}  # a user's code may change the features without changing a weight
        self._snapshots = {}
        for role, model in models.items():
            if role != "features" and model is measured:
                self._snapshots[role] = self.snapshot
            elif model is not None:
                # An external classifier's states are its logits, which its backbone does not fix.
                before = None if role == "classifier" else earlier.get(role)
                self._snapshots[role] = Snapshot(model, self._rows_for(model), self.trained, before)
        if not self.snapshot.is_unchanged:
            self._feature_scores = None
        if self.snapshot.blind:
            self.state.remember_before_measuring()

    def _buffer(self) -> list[Row]:
        """The method's replay buffer, as rows for the model whose head JLT tunes."""
        buffer = getattr(self.method, "buffer", None)
        if not isinstance(buffer, list):
            return []
        rows = [row for row in buffer if isinstance(row, Row)]
        if self.method.language_model is None:
            return rows
        form = self.method.language_model.form
        return [form.row(row.text, row.label)._replace(task=row.task) for row in rows]


def _plain(values: dict[str, Any]) -> dict[str, Any]:
    """A user's values as JSON can hold them. Any other object becomes its text."""
    return json.loads(json.dumps(as_json(values), default=str))


def recorded_measures(components: Components, code: dict[str, UserCode]) -> dict[str, Callable]:
    """The user's measures, each of which notes the files that it reads."""
    return {
        variant: code[MeasureKey.of("backbone", variant)].recorded(function)
        for variant, function in components.measures.items()
    }
