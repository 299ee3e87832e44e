"""The stages of a run: finding what is stored, loading or resuming, training and measuring."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from jlt_nb.data.stream import Stream, Task
from jlt_nb.errors import Interrupted, UserError, collecting_warnings, is_out_of_memory, warn
from jlt_nb.measures.classifier import warn_of_unlearnt_tasks
from jlt_nb.measures.features import PastFeatures, snapshot_scores
from jlt_nb.origin import cause_of
from jlt_nb.results import losses_file
from jlt_nb.results.folder import RunFolder
from jlt_nb.results.folder_store import FolderStore
from jlt_nb.results.matching import Wanted
from jlt_nb.results.progress import NOT_BEGUN, Progress
from jlt_nb.results.store import Store
from jlt_nb.run import checkpoint
from jlt_nb.run.checkpoint import Checkpoint
from jlt_nb.run.checkpointer import Checkpointer
from jlt_nb.run.components import Components
from jlt_nb.run.experiment import Experiment, recorded_measures
from jlt_nb.run.measuring import add_scores, scored_points, write_snapshots
from jlt_nb.run.proof import NotRepeated
from jlt_nb.run.stopwatch import Stopwatch
from jlt_nb.run.trackers import Tracker
from jlt_nb.run.within_task import TaskSaver
from jlt_nb.scores import Features, MeasureKey, Score
from jlt_nb.state.tensor_file import Unusable

OUT_OF_MEMORY = (
    "Out of memory. Try gradient_checkpointing=true, dtype=bfloat16, or device=spread over several "
    "GPUs. A lower batch_size or max_length helps too, but changes the protocol."
)


class Execution:
    """Takes a run to any task. It holds the live `experiment`, its `progress` and its `store`."""

    def __init__(self, components: Components, stream: Stream, results: Path | None) -> None:
        self.components = components
        self.stream = stream
        self.experiment: Experiment | None = None  # None until it trains, or if it was read back
        self.progress = Progress()
        self.failure: str | None = None  # the kind of error that stopped it
        self.test_features: dict[int, Features] = {}  # the snapshots of a run that has no folder
        self._results = results
        self._code = components.versioned(results)
        self.store = Store(components.settings)
        if results:
            self.store = FolderStore(results, Wanted.of(components.settings, stream, self._code))
        self._stopwatch = Stopwatch(lambda stage, seconds: self.store.add_seconds(stage, seconds))
        self._tracker = Tracker(components.settings)
        self._checkpointer: Checkpointer | None = None

    def reach(self, tasks: int, is_measured: bool) -> None:
        """Go on until `tasks` tasks are learnt and, if `is_measured`, the last is measured too."""
        while self.progress.trained < tasks:
            has_learnt = self.experiment and self.experiment.trained > self.progress.trained
            if (
                has_learnt
                and self.experiment
                and self.experiment.trained == tasks
                and not is_measured
            ):
                return
            with self.guarded():
                if has_learnt:
                    self._measure()
                elif self.experiment:
                    self._train(self.stream.tasks[self.experiment.trained])
                else:
                    self._start()
            if has_learnt:
                self._tracker.send(self.store, self.progress)

    def with_model(self) -> Experiment:
        """The experiment. For a run that was read back, it is made from the model that was kept."""
        store = self.store
        if self.experiment:
            return self.experiment
        if not (isinstance(store, FolderStore) and store.stored.has_model()):
            raise UserError("This run was read back without its model. Set keep_model=True.")
        experiment = Experiment(self.components, self.stream, self._code)
        try:
            checkpoint.restore_kept_model(store, experiment)
        except UserError as error:
            raise UserError(
                f"{error} To train again, remove {store.folder.checkpoint} and set keep_model=True."
            ) from None
        self.experiment = experiment
        return experiment

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """The context of each stage. It stores warnings, and the cause of an error."""
        self._check_code()
        try:
            with (
                _explaining_errors(),
                collecting_warnings(lambda message: self.store.add_warning(message)),
                torch.inference_mode(False),  # gradients are on, whatever the caller has
            ):
                yield
        except KeyboardInterrupt:
            self._unload()
            raise Interrupted(f"Interrupted. {self._what_is_kept()}") from None
        except BaseException as error:
            self.failure = type(error).__name__
            self.store.fail(error)
            raise
        finally:
            for code in self._code.values():
                code.accept_changes()

    def _check_code(self) -> None:
        """Between two stages, a notebook's cell may change a value that a user's code reads."""
        if self.experiment is None or self.store.is_finished():
            return
        for code in self._code.values():
            if code.is_edited():
                raise UserError(
                    f"Something that {code.name} reads has changed since this Run began. "
                    "Make a new Run, or change it back."
                )

    def _what_is_kept(self) -> str:
        work = self.store.work
        if work is None:
            return "Nothing is stored without `results`, so running this again starts from task 1."
        if work.checkpoint.exists():
            return "Run this again to go on from the last checkpoint."
        return "There is no checkpoint yet, so running this again starts from task 1."

    def _start(self) -> None:
        """Read the run back if it is finished. Otherwise load the model, and resume or begin."""
        self._take_version_of_code()
        store = self.store
        store.open()
        if isinstance(store, FolderStore):
            if store.is_finished():
                self.progress = Progress(
                    len(self.stream.tasks), store.stored.scores(), store.record.method
                )
                for message in list(store.record.warnings):
                    warn(message)
                return
            if store.stored.record.measures:
                if self._complete_from_snapshots(store):
                    return
                self._ask_for_stored_heads(store)
            store.prepare_training()
        self._load()

    def _take_version_of_code(self) -> None:
        """A version is of the code as training begins. A cell or a stopped run may change it."""
        code = self.components.versioned(self._results)
        has_changed = any(code[part].version != self._code[part].version for part in code)
        self._code.update(code)  # the store has the same dict
        if has_changed and isinstance(self.store, FolderStore) and self._results:
            self.store = FolderStore(self._results, self.store.wanted)

    def _complete_from_snapshots(self, store: FolderStore) -> bool:
        """Add the missing measures to a finished run, if its stored features are enough."""
        lacking = set(map(MeasureKey, replace(store.stored, verdict=None).missing(store.settings)))
        tasks = len(self.stream.tasks)
        if not any(key.needs_model for key in lacking):
            scores = self._snapshot_scores(store.folder, lacking, tasks)
            if scores is not None:
                self.progress = Progress(tasks, scores, store.record.method)
                store.commit_measures(self.progress)
                return True
        print(
            f"Training again: {', '.join(sorted(lacking))} needs what was not kept. "
            "The stored scores stay until the new ones are whole."
        )
        return False

    def _ask_for_stored_heads(self, store: FolderStore) -> None:
        """A kept model must serve every stored head, so the new training fits ours again."""
        settings = store.settings
        stored = store.stored.record.settings
        built_in = [name for name in stored["jlt"] if ":" not in name]
        changes = {
            "jlt": tuple(dict.fromkeys([*settings.jlt, *built_in])),
            "jlt_full_matrix": settings.jlt_full_matrix or stored["jlt_full_matrix"],
        }
        store.settings = settings.model_copy(update=changes)
        self.components = replace(self.components, settings=store.settings)

    def _snapshot_scores(
        self,
        folder: RunFolder,
        keys: set[MeasureKey],
        trained: int,
        past: PastFeatures | None = None,
    ) -> list[Score] | None:
        """The scores up to `trained` tasks, or None if the features for them were not kept."""
        if not keys:
            return []
        settings = self.store.settings
        points = [point for point in scored_points(settings, self.stream) if point <= trained]
        functions = recorded_measures(self.components, self._code)
        with self._stopwatch.timing("probe_and_clustering"):
            return snapshot_scores(folder.features, points, settings, keys, functions, past)

    def _load(self) -> None:
        """Make the experiment: from the checkpoint if there is a usable one, or else anew."""
        store = self.store
        if self._has_resumed():
            self._tracker.skip_up_to(store.record.trained)
        else:
            store.start_over()
            self._tracker.skip_up_to(NOT_BEGUN)
            self.progress = Progress()
            with self._stopwatch.timing("loading"):
                self._new_experiment()
        assert self.experiment is not None
        store.begin(self.progress, self.experiment.facts(), self.experiment.machine())
        if self.progress.trained == len(self.stream.tasks):
            store.commit(self.progress)

    def _has_resumed(self) -> bool:
        store = self.store
        if not (store.work and store.record.data and store.work.checkpoint.exists()):
            return False
        try:
            self._resume()
        except Unusable as error:
            print(f"{error} The run starts again from task 1.")
            return False
        return True

    def _new_experiment(self) -> None:
        self.experiment = self._checkpointer = None  # so that two models are never in memory
        self.experiment = Experiment(self.components, self.stream, self._code)
        store = self.store
        if isinstance(store, FolderStore) and store.work:
            self._checkpointer = Checkpointer(store, store.work, self.experiment, self._stopwatch)

    def _resume(self) -> None:
        self._new_experiment()
        checkpointer = self._checkpointer
        assert checkpointer is not None
        experiment = checkpointer.experiment
        saved = Checkpoint.open(checkpointer.work.checkpoint, experiment)
        progress, lacking = checkpoint.resumable_progress(saved, checkpointer.store)
        if 0 < progress.trained < len(self.stream.tasks):
            checkpointer.expect_proof(saved)
        saved.restore(experiment)
        scores = self._snapshot_scores(
            checkpointer.work, lacking, progress.trained, experiment.past
        )
        if scores is None:
            raise Unusable(f"{', '.join(sorted(lacking))} needs features that were not kept.")
        progress.scores += scores
        if progress.trained:
            print(f"Resuming after task {progress.trained} of {len(self.stream.tasks)}.")
        checkpointer.is_up_to_date = True
        self.progress = progress

    def _train(self, task: Task) -> None:
        """If a checkpoint turns out to be of no use, the run goes back to before it."""
        work = self.store.work
        try:
            self._learn(task)
        except NotRepeated as error:
            assert work is not None
            print(f"{error} Some state was lost, so the run starts again from task 1.")
            work.remove_checkpoints()
            self._unload()
        except Unusable as error:
            assert work is not None
            print(f"{error} Task {task.index + 1} starts again.")
            work.within_task.unlink()
            self._unload()

    def _unload(self) -> None:
        """Drop the experiment, which may be half-way through a step. The next stage loads anew."""
        self.store.close()
        self.experiment = None
        self._checkpointer = None
        measured = [
            score for score in self.progress.scores if score.trained <= self.progress.trained
        ]
        self.progress = Progress(scores=measured)

    def _learn(self, task: Task) -> None:
        experiment = self.experiment
        checkpointer = self._checkpointer
        assert experiment is not None
        saver = TaskSaver(checkpointer, self.progress) if checkpointer else None
        with self._stopwatch.timing("jlt"):
            experiment.prepare()
        try:
            with self._stopwatch.timing("training"):
                report, losses = experiment.learn(task, saver)
        except (AttributeError, LookupError, TypeError) as error:
            if checkpointer and checkpointer.is_verifying:  # these steps did not fail before
                raise NotRepeated(
                    f"The steps after the checkpoint fail: {cause_of(error)}."
                ) from None
            raise
        if checkpointer:
            checkpointer.after_learning()
        self.progress.reports.append(report)
        self.progress.losses += losses_file.rows_of(task.index + 1, losses)

    def _measure(self) -> None:
        """Score the model as it is now, and store the scores."""
        experiment = self.experiment
        assert experiment is not None
        store = self.store
        progress = self.progress
        if experiment.trained in scored_points(store.settings, self.stream):
            add_scores(progress, experiment, self._stopwatch)
            if store.settings.keep_snapshots and store.work:
                write_snapshots(progress, experiment, store.work)
            elif store.settings.keep_snapshots:
                self.test_features[experiment.trained] = experiment.features("test")
        is_last = experiment.trained == len(self.stream.tasks)
        if is_last:
            experiment.check_options_were_read()
            warn_of_unlearnt_tasks(progress.scores)
        progress.trained = experiment.trained
        store.record.declared = experiment.declared()
        if self._checkpointer and (store.keeps_model() or not is_last):
            self._checkpointer.save_after_task(progress)
        if is_last:
            store.commit(progress)
        else:
            store.save(progress)


@contextmanager
def _explaining_errors() -> Iterator[None]:
    try:
        yield
    except SystemExit as error:
        raise UserError(f"The run's code tried to end the program: {cause_of(error)}") from error
    except (RuntimeError, MemoryError) as error:
        if is_out_of_memory(error):
            raise UserError(OUT_OF_MEMORY) from error
        raise
