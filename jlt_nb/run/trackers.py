"""Sending a run's losses and scores to TensorBoard or to Weights & Biases."""

import os
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from jlt_nb.config.hashing import digest
from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.results.progress import NOT_BEGUN, Progress
from jlt_nb.results.store import Store
from jlt_nb.scores import Score


class Point(NamedTuple):
    name: str
    value: float
    step: int  # of a loss. For a score, the number of tasks learnt


class Tracker:
    """Each training gets a curve of its own, which goes on if the training resumes.

    A tracker that fails says so once, and the run goes on.
    """

    def __init__(self, settings: Settings) -> None:
        self._service: str | None = settings.report_to
        self._wandb_run: Any = None
        self._sent_up_to = NOT_BEGUN
        if self._service and not find_spec(self._service):
            raise UserError(
                f"report_to needs the package {self._service}: pip install {self._service}"
            )

    def skip_up_to(self, trained: int) -> None:
        """A resumed training may repeat some tasks, whose points the curve has already."""
        self._sent_up_to = trained

    def send(self, store: Store, progress: Progress) -> None:
        """Call after each task is stored."""
        if not self._service or progress.trained <= self._sent_up_to:
            return
        curve = f"{store.settings.name()[-50:]}_{digest(store.record.began)[:8]}"
        send = self._to_wandb if self._service == "wandb" else self._to_tensorboard
        try:
            send(store, curve, list(points(progress)))
        except Exception as error:
            print(f"Nothing more goes to {self._service}, which failed: {error}. The run goes on.")
            self._service = None

    def _to_tensorboard(self, store: Store, curve: str, points: list[Point]) -> None:
        from torch.utils.tensorboard import SummaryWriter

        parent = store.stored.folder.path / "tensorboard" if store.stored else Path("runs")
        with SummaryWriter(str(parent / curve)) as writer:
            for point in points:
                writer.add_scalar(*point)

    def _to_wandb(self, store: Store, curve: str, points: list[Point]) -> None:
        import wandb

        if self._wandb_run is not None and self._wandb_run.id != curve:
            self._finish_wandb_run()
        if self._wandb_run is None:
            self._wandb_run = wandb.init(
                project=os.environ.get("WANDB_PROJECT", "jlt-nb"),
                name=store.settings.name(),
                id=curve,
                resume="allow",
                reinit="create_new",
                config=store.settings.stored(),
                settings=wandb.Settings(console="off", silent=True, save_code=False),
            )
            self._wandb_run.define_metric("*", step_metric="tasks learnt")
            self._wandb_run.define_metric("loss", step_metric="step")
        for name, value, step in points:
            axis = "step" if name == "loss" else "tasks learnt"
            self._wandb_run.log({name: value, axis: step})
        if store.record.status == "finished":
            self._finish_wandb_run()

    def _finish_wandb_run(self) -> None:
        with suppress(Exception):
            self._wandb_run.finish()
        self._wandb_run = None


def points(progress: Progress) -> Iterator[Point]:
    """The latest task's losses, and each measure's mean over the tasks so far."""
    trained = progress.trained
    steps_by_task = {task: step for task, step, _ in progress.losses}
    earlier_steps = sum(steps for task, steps in steps_by_task.items() if task < trained)
    for task, step, loss in progress.losses:
        if task == trained:
            yield Point("loss", loss, earlier_steps + step)
    scores = pd.DataFrame(progress.scores, columns=Score._fields)
    latest = scores[(scores["trained"] == trained) & (scores["tested"] <= trained)]
    for measure, cells in latest.groupby(["level", "variant", "score"]):
        # A head that is fitted for each task has every cell only after the last task.
        if measure[0] != "jlt" or len(cells) == trained:
            yield Point("/".join(filter(None, measure)), cells["value"].mean(), trained)
