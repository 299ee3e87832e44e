"""A run's JLT heads, and which tasks each of them scores after each task."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from types import SimpleNamespace

from torch import nn

from jlt_nb.config.catalogue import JLT_HEADS
from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.measures.classifier import accuracy
from jlt_nb.measures.jlt.fitter import HeadFitter
from jlt_nb.measures.jlt.users import UserFitter
from jlt_nb.measures.snapshot import Snapshot
from jlt_nb.models.rows import Row
from jlt_nb.scores import Score


class JLT:
    def __init__(self, settings: Settings, users: dict[str, UserFitter] | None = None) -> None:
        """`users` has the user's heads, by their names in the setting `jlt`."""
        self.settings = settings
        self.users = users or {}
        # What the built-in heads keep. `absorbed` is the number of tasks that they have been shown.
        self.state = SimpleNamespace(absorbed=0)
        self._fitters: dict[str, HeadFitter] = {
            name: self.users.get(name) or _built_in(name)(settings, self.state)
            for name in settings.jlt
        }

    def before_task(self, snapshot: Snapshot) -> None:
        for fitter in self._fitters.values():
            fitter.before_task(snapshot)
        snapshot.forget_computed()

    def after_task(self, snapshot: Snapshot, method_buffer: Sequence[Row]) -> None:
        new_tasks = range(self.state.absorbed, snapshot.trained)
        for fitter in self._fitters.values():
            fitter.after_task(snapshot, new_tasks, method_buffer)
        self.state.absorbed = snapshot.trained

    def is_per_task(self, name: str) -> bool:
        return self._fitters[name].per_task

    def head(self, name: str, snapshot: Snapshot, task: int) -> nn.Module:
        if self._fitters[name].is_control:
            raise UserError(
                f"{name} is a control on the pretrained backbone, so it has no predictor."
            )
        return self._fitters[name].head(snapshot, task).to(snapshot.model.device)

    def scores(self, snapshot: Snapshot) -> Iterator[Score]:
        """Every head's scores on the tasks so far and on the next."""
        for name, fitter in self._fitters.items():
            if not fitter.is_control:
                yield from self._scores_of(name, snapshot)
        for fitter in self._fitters.values():
            yield from fitter.further_scores(snapshot.trained)
        snapshot.forget_computed()  # an LM head is large

    def _scores_of(self, name: str, snapshot: Snapshot) -> Iterator[Score]:
        trained = snapshot.trained
        variant = self.settings.jlt_variant(name)
        latest_head = self.head(name, snapshot, trained - 1)
        # Fitting a head for each old task is slow, so by default it is done only at the end.
        # A_T, BWT and FWT need no more than that.
        is_full = name == "per_task" and self.settings.jlt_full_matrix
        scores_old_tasks = is_full or trained == snapshot.tasks
        for task in range(min(trained + 1, snapshot.tasks)):
            head = latest_head
            if self.is_per_task(name) and task < trained - 1:
                if not scores_old_tasks:
                    continue
                head = self.head(name, snapshot, task)
            for score, value in accuracy(snapshot, task, head).items():
                yield Score("jlt", variant, score, trained, task + 1, value)


def _built_in(name: str) -> type[HeadFitter]:
    module, _, class_name = JLT_HEADS[name].path.partition(":")
    return getattr(import_module(f"{__package__}.{module}"), class_name)
