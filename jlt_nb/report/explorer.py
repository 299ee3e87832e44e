"""The explorer: any two stored runs side by side."""

import base64
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import ipywidgets as widgets
import pandas as pd
from matplotlib.patches import Rectangle

from jlt_nb.config.naming import differences
from jlt_nb.errors import UserError
from jlt_nb.report.arms import CELL, ordered
from jlt_nb.report.embedding import draw_layout, layouts
from jlt_nb.report.escaping import html, html_table
from jlt_nb.report.forgetting import draw_confusion, task_confusion
from jlt_nb.report.labels import LEVELS, decimals, measure_title, number, saw
from jlt_nb.report.matrices import draw_matrix, matrix_width, scale_title
from jlt_nb.report.metrics import MEASURE, matrix
from jlt_nb.report.reading import read_results, results_folders
from jlt_nb.report.results import Results
from jlt_nb.report.style import Picture, one_legend, picture, styled
from jlt_nb.report.widgets import show
from jlt_nb.results.folder import Features, StoredRun


class Shown(NamedTuple):
    results: Results
    run: StoredRun
    label: str

    @property
    def name(self) -> str:
        return self.run.folder.name

    @property
    def tasks(self) -> int:
        return len(self.run.record.data["tasks"])


class Explorer:
    """One run, or two side by side: a measure's matrix, where the answers go, and the features.

    Args:
        results: A results folder, a folder of such folders, or what `read_results` gave.
    """

    def __init__(self, results: Results | str | Path = "results") -> None:
        given = isinstance(results, Results)
        self._read: dict[str, Results] = (
            {"these results": results} if isinstance(results, Results) else {}
        )
        self._studies = list(self._read) if given else results_folders(str(results))
        self._layouts: dict[Path, dict[int, Features]] = {}
        names = ("study", "other study", *CELL, *MEASURE)
        self.controls = {name: widgets.Dropdown(description=name) for name in names}
        for name in ("run", "compare"):
            self.controls[name] = widgets.Dropdown(description=name, layout={"width": "95%"})
        self.trained = widgets.IntSlider(1000, max=1000, description="after task")
        self.trained.continuous_update = False
        self.image, self.settings = widgets.Image(format="png"), widgets.HTML()
        self.notes, self._updating = widgets.HTML(), False
        self._shown: list[Shown] = []
        self._update()
        if not self._shown:
            raise UserError(
                f"There is no finished run to explore. {self._study('study').left_out_note()}"
            )
        for control in (*self.controls.values(), self.trained):
            control.observe(lambda _: self._update(), "value")

    def _study(self, control: str) -> Results:
        name = self.controls[control].value or self.controls["study"].value
        if name not in self._read:
            self._read[name] = read_results(None, name)
        return self._read[name]

    def _offer(self, name: str, options: dict[str, str]) -> str:
        """Give a control these values and labels. It keeps its value if that is among them."""
        control = self.controls[name]
        value = control.value if control.value in options else next(iter(options), None)
        if (pairs := tuple(zip(options.values(), options, strict=True))) != control.options:
            control.options = pairs
        control.value = value
        return value or ""

    def _update(self) -> None:
        """Let each control offer what the ones before it leave, and redraw once."""
        if self._updating:
            return
        self._updating = True
        try:
            self._shown = list(self._choose_runs())
            notes = [*self._task_names(), self._study("study").left_out_note()]
            self.notes.value = html(*notes)
            if self._shown:
                self._redraw()
            else:
                self.image.value = b""
        finally:
            self._updating = False

    def _choose_runs(self) -> Iterator[Shown]:
        self._offer("study", {name: name for name in self._studies})
        self._offer("other study", {"": "the same"} | {name: name for name in self._studies})
        results, other = self._study("study"), self._study("other study")
        table, rivals = _runs(results), _runs(other)
        for column in CELL:
            titles = {name: _title(results, column, name) for name in table[column].unique()}
            if value := self._offer(column, {"": "any"} | titles):
                table = table[table[column] == value]
                # The second run stays, so that two filters' runs can meet.
                fits = (rivals[column] == value) | (rivals["run"] == self.controls["compare"].value)
                rivals = rivals[fits] if other is results else rivals
        for control, own, rows, first in (
            ("run", results, table, {}),
            ("compare", other, rivals, {"": "nothing"}),
        ):
            labels = first | dict(zip(rows["run"], rows["label"], strict=True))
            if name := self._offer(control, labels):
                yield Shown(own, next(r for r in own.runs if r.folder.name == name), labels[name])

    def _redraw(self) -> None:
        table, first = self._shown[0].results.where(run=self._shown[0].name), [*LEVELS, "spectral"]
        for column in MEASURE:
            values = [v for v in [*first, *sorted(table[column])] if v in set(table[column])]
            table = table[table[column] == self._offer(column, {v: v or "default" for v in values})]
        at_end = self.trained.value == self.trained.max
        self.trained.max = max(own.tasks for own in self._shown)
        self.trained.value = self.trained.max if at_end else self.trained.value
        self.image.value = self.figure().png(150)
        differing = pd.DataFrame(differences([own.run.training() for own in self._shown]))
        differing = differing.map(str, na_action="ignore").rename({0: "run", 1: "compare"})
        self.settings.value = html_table(differing, "What differs") if differing.size else ""

    def _task_names(self) -> Iterator[str]:
        for role, own in zip(("run", "compare"), self._shown, strict=False):
            if any(names := own.run.record.data.get("task_names", ())):
                yield f"Tasks of {role}: {', '.join(f'{n} {s}' for n, s in enumerate(names, 1))}."

    def figure(self) -> Picture:
        """What the controls select. The matrices are on one scale."""
        shown, measure = self._shown, {name: self.controls[name].value for name in MEASURE}
        rows = [own.results.where(run=own.name, **measure) for own in shown]
        cells = [
            own.results.scores.merge(row[["run", *measure]])
            for own, row in zip(shown, rows, strict=True)
        ]
        below = [self._confusion] * any(own.results.has_predictions(own.name) for own in shown)
        below += [self._features] * any(map(self._layout, shown))
        width, every = max(matrix_width(self.trained.max), 2.7), pd.concat(cells)["value"]
        seen = saw(measure["variant"], pd.concat(rows)) if measure["level"] == "jlt" else ""
        with styled():
            figure = picture((width + 0.4) * (1 + len(below)), width * len(shown) + 0.6)
            figure.suptitle(measure_title(**measure, seen=seen), wrap=True)
            panels = figure.subplots(1 + len(below), len(shown), squeeze=False)
            for own, row, values, (top, *rest) in zip(shown, rows, cells, panels.T, strict=True):
                trained, digits = (
                    min(self.trained.value, own.tasks),
                    decimals(measure["score"], every),
                )
                said = ", ".join(
                    f"{m} {number(v, digits)}" for m in ("A_T", "BWT", "FWT") for v in row[m]
                )
                label = textwrap.fill(own.label, int(17 * width))
                top.set_title(f"{label}\n{said or 'not measured in this run'}", size=8)
                if row.empty:
                    top.set_axis_off()
                else:
                    draw_matrix(
                        top,
                        matrix(values, own.tasks),
                        measure["level"],
                        width,
                        measure["score"],
                        every,
                    )
                    top.add_patch(
                        Rectangle((0, trained), own.tasks, 1, fill=False, lw=1, clip_on=False)
                    )
                for draw, axes in zip(below, rest, strict=True):
                    axes.set_title(draw(axes, own, trained), size=8)
                    axes.axison = axes.has_data()
            if (scale := panels[0, 0].collections[0]).colorbar is None:
                figure.colorbar(
                    scale, ax=panels[0], shrink=0.7, label=scale_title(measure["score"])
                )
            one_legend(figure, columns=4 * len(shown))
        return figure

    def _confusion(self, axes: Any, shown: Shown, trained: int) -> str:
        try:
            predictions = shown.results.predictions(shown.name)
        except UserError:
            return "no predictions are stored"
        then = predictions[(predictions["trained"] == trained) & (predictions["tested"] <= trained)]
        if then.empty:
            return "no task is learnt and measured yet"
        draw_confusion(axes, task_confusion(then))
        return f"where the answers go after task {trained} (%)"

    def _features(self, axes: Any, shown: Shown, trained: int) -> str:
        if not (layout := self._layout(shown).get(trained)):
            return "no snapshot is stored"
        draw_layout(axes, layout, trained, self.trained.max)
        return f"test features after {trained} of {shown.tasks} tasks"

    def _layout(self, shown: Shown) -> dict[int, Features]:
        folder = shown.run.folder
        if folder.path not in self._layouts:
            stored = {trained: folder.features(trained) for trained in range(shown.tasks + 1)}
            kept = {trained: features for trained, features in stored.items() if features}
            self._layouts[folder.path] = layouts(kept) if kept else {}
        return self._layouts[folder.path]

    def _ipython_display_(self) -> None:
        lines = (["study", "other study"], CELL[:2], CELL[2:], ["run"], ["compare"], MEASURE)
        rows = [widgets.HBox([self.controls[name] for name in names]) for names in lines]
        below = [self.trained, widgets.Box([self.image]), self.settings, self.notes]
        png = base64.b64encode(self.image.value).decode()
        show(widgets.VBox([*rows, *below]), {"image/png": png, "text/plain": "<Explorer>"})


def _title(results: Results, column: str, name: str) -> str:
    if column == "scenario":
        return name.upper()
    return results.method_title(name) if column == "method" else results.title(name)


def _runs(results: Results) -> pd.DataFrame:
    """A row for each run, whose `label` starts with what sets it apart from its neighbours."""
    table = ordered(results.table.drop_duplicates("run").sort_values(["repeat", "run"]))
    table["label"] = [
        "VALIDATION: "
        * (row.score_on == "validation")
        + f"{row.arm}, seed {row.repeat}, {results.title(row.backbone)}, "
        f"{results.title(row.dataset)}, {row.scenario.upper()}"
        for row in table.itertuples()
    ]
    return table
