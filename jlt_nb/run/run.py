"""Stepping through one run, task by task."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import torch

from jlt_nb.config.measures import head_meant_by
from jlt_nb.config.settings import IN_MEMORY, Settings
from jlt_nb.data import stream_for
from jlt_nb.data.stream import Task
from jlt_nb.errors import UserError
from jlt_nb.predictor import Predictor
from jlt_nb.results import losses_file, predictions_file
from jlt_nb.results.reading import by_layer
from jlt_nb.results.record import Record
from jlt_nb.run import display
from jlt_nb.run.components import Components
from jlt_nb.run.display import Measurement
from jlt_nb.run.execution import Execution
from jlt_nb.scores import LAYERS, Features, Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run:
    """One backbone learning one stream of tasks with one method.

    Call `finish()`, or `learn(task)` and `measure(task)` for each of `tasks`. Then:

    - `transfer()` has the accuracy, BWT and FWT, and `scores` has every score.
    - `predictions().merge(run.stream.test_rows()).query("not correct")` has the texts got wrong.
    - `predictor().predict("a new text")` labels a new text.

    Args:
        results: A folder to store the run under. A finished run is then read back, and an
            interrupted one resumes. Without it nothing is written.
        **settings: Any of docs/settings.md. The main ones follow.
        backbone: A short name such as "minilm" or "pythia-70m", a Hub id, or a folder.
        method: A name such as "base", "er" or "derpp", or your subclass of `Method`.
        checkpoints: In place of a method, a model that was trained elsewhere for each task.
        dataset: "demo", a benchmark such as "banking77", a path, or a DataFrame.
        scenario: "cil" to choose among all classes so far, "til" to be told the task, or "dil" for
            tasks that share their labels.
        seed: Changes the training, but never which examples are used.
        epochs, batch_size, lr: For each task. By default, the paper's.
        tasks, train_per_class: Cut the stream, for a quick look.
        probe, clustering, measures, jlt: What is measured beside the classifier.
    """

    def __init__(self, *, results: str | Path | None = None, **settings: Any) -> None:
        values = dict(settings)
        method = settings.get("method")
        if isinstance(method, type):
            values["method"] = f"{method.__module__}:{method.__name__}"
        table = None
        if not isinstance(settings.get("dataset", "demo"), str | Path):
            table = settings["dataset"]
            values["dataset"] = IN_MEMORY
        components = Components.of(Settings.of(**values), settings)
        self.stream = stream_for(components.settings, table)
        self.tasks = self.stream.tasks
        self.learnt = 0  # how many tasks `learn` has been through
        self._execution = Execution(
            components, self.stream, None if results is None else Path(results)
        )

    def learn(self, task: Task) -> None:
        """Train on the next task. The previous one is measured first, if it has not been.

        Args:
            task: The next of `run.tasks`. One that is learnt already is not learnt again.
        """
        self._check(task)
        if task.index > self.learnt:
            raise UserError(f"Tasks are learnt in order: task {self.learnt + 1} is next.")
        if task.index < self.learnt:
            print(f"Task {task.index + 1} is already learnt. To start again, make a new Run.")
            return
        self._execution.reach(task.index + 1, is_measured=False)
        self.learnt += 1

    def measure(self, task: Task) -> Measurement:
        """Every level's scores after a learnt task. Asking again computes nothing.

        Args:
            task: One of `run.tasks` that has been learnt.

        Returns:
            The scores. Its `table` has a row for each measure and a column for each task, in
            percent.
        """
        self._check(task)
        trained = task.index + 1
        if trained > self.learnt:
            raise UserError(f"Call run.learn on task {trained} before measuring it.")
        self._execution.reach(trained, is_measured=True)
        return Measurement(self.scores, trained, self.record)

    def steps(self) -> Iterator[Measurement]:
        """Learn and measure each remaining task, and yield what `measure` gives for it."""
        for task in self.tasks[self.learnt :]:
            self.learn(task)
            yield self.measure(task)

    def finish(self) -> None:
        """Learn and measure each remaining task, and print a line for each."""
        for measurement in self.steps():
            print(measurement, flush=True)
        self.measure(self.tasks[-1])

    @property
    def settings(self) -> Settings:
        """Every setting, with its default filled in."""
        return self._execution.store.settings

    @property
    def record(self) -> Record:
        """What run.json holds."""
        return self._execution.store.record

    @property
    def folder(self) -> Path | None:
        """Where the run is stored, if it has `results`."""
        stored = self._execution.store.stored
        return stored.folder.path if stored else None

    @property
    def scores(self) -> pd.DataFrame:
        """The rows of scores.csv, as far as they are measured, except those of `layers()`."""
        return self._scores(of_layers=False)

    def layers(self) -> pd.DataFrame:
        """The scores that the setting `layers` asks for, with a column `layer`."""
        return by_layer(self._scores(of_layers=True))

    def transfer(self) -> pd.DataFrame:
        """A_T, average incremental accuracy, BWT and both FWTs. An undefined one is missing."""
        return display.transfer_of(self.scores, self.record)

    def predictions(self) -> pd.DataFrame:
        """The classifier's answer for each test row at each checkpoint, as `load_predictions` has.

        For the texts: `run.predictions().merge(run.stream.test_rows())`.
        """
        columns = self._execution.progress.predictions
        stored = self._execution.store.stored
        if columns:
            return predictions_file.long_table(columns, self.stream.classes)
        self._measured_scores()
        if stored is None:
            raise UserError("This run has no predictions: its checkpoints have no head.")
        return stored.predictions()

    def losses(self) -> pd.DataFrame:
        """The training loss by task and step. A long task has the means of groups of steps."""
        rows = self._execution.progress.losses
        stored = self._execution.store.stored
        if stored and not rows:
            return stored.folder.losses()
        return losses_file.table(rows)

    def kept(self) -> pd.DataFrame:
        """For each task: what the method kept and trained. A count that is unknown is missing."""
        return display.kept_table(self._execution.progress.reports or self.record.method)

    def samples(self) -> pd.DataFrame:
        """A few of the samples that generative replay drew before each task."""
        return display.samples_table(self._execution.progress.reports or self.record.method)

    def heat_maps(self) -> "Figure":
        """The matrix of each level and of each of `measures`, with its BWT and FWT."""
        from jlt_nb.report.matrices import heat_maps

        return heat_maps(self._measured_scores(), len(self.tasks))

    def feature_maps(self) -> "Figure":
        """A UMAP of the test features after each task so far, laid out alike."""
        from jlt_nb.report.embedding import feature_maps

        scores = self._measured_scores()
        checkpoints = sorted(scores["trained"].unique().tolist())
        return feature_maps({trained: self.features(trained) for trained in checkpoints}, scores)

    def features(self, trained: int, split: str = "test") -> Features:
        """The backbone's features: live if the model is at that point, or else as stored.

        Args:
            trained: The number of tasks learnt. 0 is the pretrained model.
            split: "test" or "train".

        Returns:
            Arrays of `values` [examples, width], `labels` and `tasks`, which count from 0.
        """
        execution = self._execution
        if execution.experiment and execution.experiment.trained == trained:
            return execution.experiment.features(split)
        if split == "test" and trained in execution.test_features:
            return execution.test_features[trained]
        stored = execution.store.stored
        folders = [execution.store.work, stored.folder] if stored else []
        for folder in filter(None, folders):
            features = folder.features(trained, split)
            if features:
                return features
        raise UserError(
            f"The {split} features after task {trained} were not kept. "
            "They need `results` and keep_snapshots."
        )

    def predictor(self, jlt: Any = None, task: Task | None = None) -> Predictor:
        """A copy of the model as it is now, for labelling new texts.

        Args:
            jlt: One of the run's JLT heads, by name or by class, or None for the model's own head.
            task: For a head that is told the task, such as "per_task", the one of `run.tasks`.

        Returns:
            A `Predictor`.
        """
        execution = self._execution
        head_name = None if jlt is None else head_meant_by(jlt, self.settings.jlt)
        learnt = self.learnt or (len(self.tasks) if execution.store.is_finished() else 0)
        if not learnt:
            raise UserError("Learn a task, or call run.finish(), before asking for a predictor.")
        self._check(self.tasks[0])
        execution.reach(learnt, is_measured=True)
        experiment = execution.with_model()
        if experiment.trained != learnt:
            raise UserError(
                f"The model is stored as of task {experiment.trained}. Step up to it first."
            )
        with torch.inference_mode(False):
            model, head = experiment.model_and_head(head_name, task)
        return Predictor.of(model, head, self.stream.classes)

    def __repr__(self) -> str:
        return display.run_title(self.settings, self.record.trained)

    def _repr_html_(self) -> str:
        return display.run_html(repr(self), self.scores, self.record)

    def _scores(self, of_layers: bool) -> pd.DataFrame:
        progress = self._execution.progress
        stored = self._execution.store.stored
        scores = progress.scores
        if stored and not progress.has_begun and self.record.status == "finished":
            scores = stored.scores()
        rows = [score for score in scores if (score.level == LAYERS) == of_layers]
        return pd.DataFrame(rows, columns=Score._fields)

    def _measured_scores(self) -> pd.DataFrame:
        scores = self.scores
        if scores.empty:
            raise UserError("Nothing is measured yet. Call run.learn(task) or run.finish() first.")
        return scores

    def _check(self, task: Task) -> None:
        if not any(task is known for known in self.tasks):
            raise UserError("Pass one of this run's own tasks, such as run.tasks[0].")
        if self._execution.store.is_superseded:
            raise UserError("A newer Run with the same settings has taken over. Use that one.")
        failure = self._execution.failure
        if failure:
            then = "resumes from the last checkpoint" if self.folder else "starts from task 1"
            raise UserError(
                f"This run stopped part-way ({failure}). Make a new Run, which {then}. "
                "In a notebook, run the cell with `run = Run(...)` again, and then those below it."
            )
