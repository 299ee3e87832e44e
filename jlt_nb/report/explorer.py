"""The explorer: any two stored runs side by side."""

import base64
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets as widgets
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from jlt_nb.config.naming import differences
from jlt_nb.errors import UserError
from jlt_nb.report.embedding import draw_layout, layouts
from jlt_nb.report.escaping import html, html_table
from jlt_nb.report.forgetting import draw_confusion, task_confusion
from jlt_nb.report.labels import decimals, in_prose, number
from jlt_nb.report.matrices import draw_matrix, matrix_width, scale_title
from jlt_nb.report.metrics import MEASURE, matrix
from jlt_nb.report.missing import left_out_note
from jlt_nb.report.notes import unfair_note
from jlt_nb.report.reading import read_study_or_folder, sources_under
from jlt_nb.report.results import Results, with_measures
from jlt_nb.report.style import Picture, one_legend, picture, rendered, styled
from jlt_nb.report.widgets import show
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.scores import Features

FILTERS = ["backbone", "method", "dataset", "scenario"]
LAYOUT = [["study", "other study"], FILTERS[:2], FILTERS[2:], ["run"], ["compare"], MEASURE]


class ShownRun(NamedTuple):
    results: Results
    run: StoredRun
    label: str

    @property
    def rows(self) -> pd.DataFrame:
        table = self.results.table
        return table[table["run"] == self.run.folder.name]

    @property
    def tasks(self) -> int:
        return len(self.run.record.data["tasks"])


class Explorer:
    """One run, or two side by side: a measure's matrix, where the answers go, and the features.

    Args:
        results: A results folder, a folder of such folders, or what `read_results` gave. The study
            files in ./params whose runs are there are offered too, and those name their arms.
    """

    def __init__(self, results: Results | str | Path = "results") -> None:
        self._results: dict[str, Results] = {}
        if isinstance(results, Results):
            self._results["these results"] = results
            self._sources = list(self._results)
        else:
            self._sources = sources_under(results)
        self._layouts: dict[Path, dict[int, Features]] = {}
        self._shown: list[ShownRun] = []
        self._updating = False

        names = [name for line in LAYOUT for name in line]
        self.controls = {name: widgets.Dropdown(description=name) for name in names}
        self.controls["run"].layout.width = "95%"
        self.controls["compare"].layout.width = "95%"
        self.trained = widgets.IntSlider(1000, max=1000, description="after task")
        self.trained.continuous_update = False
        self.image = widgets.Image(format="png")
        self.settings = widgets.HTML()
        self.notes = widgets.HTML()

        self._start_at_a_study_with_runs()
        self._update()
        for control in (*self.controls.values(), self.trained):
            control.observe(lambda _: self._update(), "value")

    def _start_at_a_study_with_runs(self) -> None:
        self._offer("study", {source: source for source in self._sources})
        self._offer("other study", {"": "the same"} | {source: source for source in self._sources})
        for source in self._sources:
            self.controls["study"].value = source
            if not self._study("study").table.empty:
                return
        left_out = left_out_note(self._study("study").left_out)
        raise UserError(f"There is no finished run to explore. {left_out}")

    def _study(self, control: str) -> Results:
        source = self.controls[control].value or self.controls["study"].value
        if source not in self._results:
            self._results[source] = read_study_or_folder(source)
        return self._results[source]

    def _offer(self, name: str, labels: dict[str, str]) -> str:
        """Give a control these values and labels. It keeps its value if that is among them."""
        control = self.controls[name]
        value = control.value
        if value not in labels:
            value = next(iter(labels), None)
        options = tuple((label, option) for option, label in labels.items())
        if options != control.options:
            control.options = options
        control.value = value
        return value or ""

    def _update(self) -> None:
        """Let each control offer what the ones before it leave, and redraw once."""
        if self._updating:
            return
        self._updating = True
        try:
            self._shown = self._choose_runs()
            if self._shown:
                self._choose_measure()
                self._redraw()
            else:
                self.image.value = b""
            self.notes.value = html(*self._notes())
        finally:
            self._updating = False

    def _choose_runs(self) -> list[ShownRun]:
        results = self._study("study")
        other_results = self._study("other study")
        runs = _labelled_runs(results)
        rivals = _labelled_runs(other_results)
        for column in FILTERS:
            titles = (
                runs["scenario"].str.upper() if column == "scenario" else runs[f"{column}_title"]
            )
            value = self._offer(column, {"": "any"} | dict(zip(runs[column], titles, strict=True)))
            if value:
                runs = runs[runs[column] == value]
            if value and other_results is results:
                # The second run stays, so that runs from two filters can meet.
                is_second = rivals["run"] == self.controls["compare"].value
                rivals = rivals[(rivals[column] == value) | is_second]

        first = self._choose_run("run", results, runs, {})
        second = self._choose_run("compare", other_results, rivals, {"": "nothing"})
        return first + second if first else []

    def _choose_run(
        self, control: str, results: Results, runs: pd.DataFrame, labels: dict[str, str]
    ) -> list[ShownRun]:
        labels = labels | dict(zip(runs["run"], runs["label"], strict=True))
        name = self._offer(control, labels)
        return [
            ShownRun(results, run, labels[name]) for run in results.runs if run.folder.name == name
        ]

    def _choose_measure(self) -> None:
        rows = self._shown[0].rows
        rows = rows.sort_values("variant", key=lambda names: names != "spectral", kind="stable")
        rows = rows.sort_values("level", key=lambda levels: levels.map(_level_place), kind="stable")
        for column in MEASURE:
            value = self._offer(column, {name: name or "default" for name in rows[column]})
            rows = rows[rows[column] == value]

    def _measured(self) -> list[pd.DataFrame]:
        """For each shown run, its row of the chosen measure. It is empty if the run lacks that."""
        level, variant, score = (self.controls[name].value for name in MEASURE)
        return [with_measures(shown.rows, (level, variant, score)) for shown in self._shown]

    def _redraw(self) -> None:
        was_at_end = self.trained.value == self.trained.max
        self.trained.max = max(shown.tasks for shown in self._shown)
        if was_at_end:
            self.trained.value = self.trained.max
        self.image.value = rendered(self.figure(), "png", dpi=150)
        differing = pd.DataFrame(differences([shown.run.training() for shown in self._shown]))
        differing = differing.map(str, na_action="ignore").rename({0: "run", 1: "compare"})
        self.settings.value = html_table(differing, "What differs") if differing.size else ""

    def _notes(self) -> list[str]:
        notes = []
        if self._shown:
            notes.append(unfair_note(pd.concat(self._measured())))
        for role, shown in zip(("run", "compare"), self._shown, strict=False):
            names = shown.run.record.data.get("task_names", ())
            if any(names):
                tasks = ", ".join(f"{task} {name}" for task, name in enumerate(names, start=1))
                notes.append(f"Tasks of {role}: {tasks}.")
        return [*notes, left_out_note(self._study("study").left_out)]

    @styled()
    def figure(self) -> Picture:
        """What the controls select. The matrices are on one scale."""
        drawers: list[Any] = []
        if any(
            run.results.final_predictions(run.run.folder.name) is not None for run in self._shown
        ):
            drawers.append(self._draw_confusion)
        if any(self._layout(shown) for shown in self._shown):
            drawers.append(self._draw_features)
        measured = self._measured()
        scores = [
            shown.results.scores.merge(row[["run", *MEASURE]])
            for shown, row in zip(self._shown, measured, strict=True)
        ]
        every_value = pd.concat(scores)["value"]

        width = max(matrix_width(self.trained.max), 2.7)
        figure = picture((width + 0.4) * (1 + len(drawers)), width * len(self._shown) + 0.6)
        both = pd.concat(measured)
        dagger = "" if both["level"].iloc[0] != "jlt" or both["fair"].all() else "†"
        figure.suptitle(in_prose(both["measure"]) + dagger, wrap=True, size=9)
        panels = figure.subplots(1 + len(drawers), len(self._shown), squeeze=False)
        for place, shown in enumerate(self._shown):
            top, *below = panels[:, place]
            trained = min(self.trained.value, shown.tasks)
            _draw_scores(top, shown, measured[place], scores[place], trained, width, every_value)
            for draw, axes in zip(drawers, below, strict=True):
                axes.set_title(draw(axes, shown, trained))
                axes.axison = axes.has_data()

        shades = panels[0, 0].collections[0]
        if shades.colorbar is None:
            label = scale_title(self.controls["score"].value)
            figure.colorbar(shades, ax=panels[0], shrink=0.7, label=label)
        one_legend(figure, columns=4 * len(self._shown))
        return figure

    def _draw_confusion(self, axes: Axes, shown: ShownRun, trained: int) -> str:
        predictions = shown.results.predictions(shown.run.folder.name)
        if predictions is None:
            return "no predictions are stored"
        answers = predictions.query("trained == @trained and tested <= @trained")
        if answers.empty:
            return "no task is learnt and measured yet"
        draw_confusion(axes, task_confusion(answers))
        return f"where the answers go after task {trained} (%)"

    def _draw_features(self, axes: Axes, shown: ShownRun, trained: int) -> str:
        layout = self._layout(shown).get(trained)
        if layout is None:
            return "no snapshot is stored"
        draw_layout(axes, layout, trained, self.trained.max)
        return f"test features after {trained} of {shown.tasks} tasks"

    def _layout(self, shown: ShownRun) -> dict[int, Features]:
        folder = shown.run.folder
        if folder.path not in self._layouts:
            stored = {trained: folder.features(trained) for trained in range(shown.tasks + 1)}
            kept = {trained: features for trained, features in stored.items() if features}
            self._layouts[folder.path] = layouts(kept)
        return self._layouts[folder.path]

    def _ipython_display_(self) -> None:
        lines = [widgets.HBox([self.controls[name] for name in names]) for names in LAYOUT]
        below = [self.trained, widgets.Box([self.image]), self.settings, self.notes]
        png = base64.b64encode(self.image.value).decode()
        show(widgets.VBox([*lines, *below]), {"image/png": png, "text/plain": "<Explorer>"})


def _level_place(level: str) -> int:
    return ["classifier", "probe", "backbone", "jlt"].index(level)


def _draw_scores(
    axes: Axes,
    shown: ShownRun,
    row: pd.DataFrame,
    scores: pd.DataFrame,
    trained: int,
    width: float,
    every_value: pd.Series,
) -> None:
    label = textwrap.fill(shown.label, int(17 * width))
    if row.empty:
        axes.set_title(f"{label}\nnot measured in this run")
        axes.set_axis_off()
        return
    measure = row.iloc[0]
    digits = decimals(measure["score"], every_value)
    metrics = ", ".join(f"{name} {number(measure[name], digits)}" for name in ("A_T", "BWT", "FWT"))
    axes.set_title(f"{label}\n{metrics}")
    values = matrix(scores, shown.tasks)
    draw_matrix(axes, values, measure["level"], width, measure["score"], every_value)
    axes.add_patch(Rectangle((0, trained), shown.tasks, 1, fill=False, lw=1, clip_on=False))


def _labelled_runs(results: Results) -> pd.DataFrame:
    """A row for each run, whose `label` starts with its arm as the exports print it."""
    runs = results.table.drop_duplicates("run")
    labels = []
    for run in runs.itertuples():
        dagger = "" if run.fair else "†"
        labels.append(f"{run.arm}{dagger}, seed {run.repeat}, {run.setup}")
    return runs.assign(label=labels)
