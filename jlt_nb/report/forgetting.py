"""Where a run forgot, from its predictions."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from jlt_nb.data import stream_for
from jlt_nb.errors import UserError
from jlt_nb.report.style import COLOURS
from jlt_nb.results.record import Record

NO_TASK = 0  # the task of an answer that is no class


def with_predicted_task(predictions: pd.DataFrame, tasks: Sequence[Sequence[str]]) -> pd.DataFrame:
    """Add `predicted_task`, from 1, or 0 where the answer was no class.

    A label that several tasks share counts for the row's own task, if that has it.

    Args:
        predictions: One run's.
        tasks: The class names of each of its tasks.
    """
    labels_of_task = dict(enumerate(map(set, tasks), start=1))
    first_task: dict[str, int] = {}
    for task, labels in labels_of_task.items():
        for label in labels:
            first_task.setdefault(label, task)

    found = []
    for task, answer in predictions[["tested", "predicted"]].to_numpy():
        if answer in labels_of_task[task]:
            found.append(task)
        else:
            found.append(first_task.get(answer, NO_TASK))
    return predictions.assign(predicted_task=found)


def task_confusion(predictions: pd.DataFrame) -> pd.DataFrame:
    """For each task tested, the percent of its rows whose answer is of each task, or of none (0).

    The `predictions` are of one checkpoint, and have `predicted_task`.
    """
    shares = pd.crosstab(predictions["tested"], predictions["predicted_task"], normalize="index")
    columns = list(range(1, predictions["tested"].max() + 1))
    if NO_TASK in shares:
        columns.append(NO_TASK)
    return 100 * shares.reindex(columns=columns, fill_value=0)


def errors_to_newest(predictions: pd.DataFrame) -> pd.Series:
    """At each checkpoint, the percent of errors on older tasks that name a class of the newest.

    The `predictions` are one run's, and have `predicted_task`.
    """
    errors = predictions[(predictions["tested"] < predictions["trained"]) & ~predictions["correct"]]
    names_newest = errors["predicted_task"] == errors["trained"]
    return 100 * names_newest.groupby(errors["trained"]).mean()


def forgotten_classes(predictions: pd.DataFrame) -> pd.DataFrame:
    """The classes of one run's `predictions` before its last task, with the most `lost` first.

    Each has its accuracy in percent when just `learnt` and at the `end`, and what it is then most
    often `taken_for`, if anything.
    """
    key = ["tested", "label"]
    last = predictions["trained"].max()
    old_tasks = predictions[predictions["tested"] < last]
    just_learnt = old_tasks[old_tasks["trained"] == old_tasks["tested"]]
    at_the_end = old_tasks[old_tasks["trained"] == last]
    errors = at_the_end[~at_the_end["correct"]].fillna({"predicted": "no class"})

    table = pd.DataFrame(
        {
            "learnt": 100 * just_learnt.groupby(key)["correct"].mean(),
            "end": 100 * at_the_end.groupby(key)["correct"].mean(),
        }
    )
    table["lost"] = table["learnt"] - table["end"]
    table["taken_for"] = errors.groupby(key)["predicted"].agg(lambda answers: answers.mode()[0])
    table = table.dropna(subset="lost").sort_values("lost", ascending=False, kind="stable")
    return table.reset_index()


def texts_of(record: Record) -> pd.DataFrame | None:
    """The test rows of the run whose `record` this is, or None if that very data is not at hand."""
    try:
        stream = stream_for(record.asked_by())
    except UserError:
        return None
    if stream.digest() != record.data["hash"]:
        return None
    return stream.test_rows()


def draw_confusion(axes: Axes, confusion: pd.DataFrame) -> None:
    """Draw on `axes` a `confusion` from `task_confusion`, in shades from 0 to 100."""
    has_numbers = len(confusion) <= 8
    numbers = confusion.map(lambda share: f"{share:.0f}" if share >= 0.5 else "")
    sns.heatmap(
        confusion.rename(columns={NO_TASK: "none"}),
        ax=axes,
        vmin=0,
        vmax=100,
        cmap=sns.light_palette(COLOURS["classifier"], as_cmap=True),
        annot=np.asarray(numbers) if has_numbers else False,
        fmt="",
        annot_kws={"size": 6.5},
        cbar=not has_numbers,
        square=True,
        linewidths=0.4,
    )
    axes.tick_params(length=0, rotation=0)
    axes.set(xlabel="task of the answer", ylabel="task of the text")
