"""The explorer and the tour's text box. In batch, and on GitHub, each is a static output."""

import base64
import os
from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets as widgets
from matplotlib.patches import Rectangle

from jlt_nb.errors import UserError
from jlt_nb.report.embedding import draw_layout, layouts, task_legend
from jlt_nb.report.labels import LEVELS, measure_title, number
from jlt_nb.report.matrices import draw_matrix
from jlt_nb.report.metrics import matrix
from jlt_nb.report.results import Results
from jlt_nb.report.style import Picture, picture, styled
from jlt_nb.store import Features


def in_batch() -> bool:
    """Whether nobody is there to use a widget: under `jlt-nb`, or with papermill's parameters."""
    from IPython import get_ipython

    cells = getattr(get_ipython(), "user_ns", {}).get("In", ())
    return bool(os.environ.get("JLT_PLAIN_PROGRESS")) or any(
        c.startswith("# Parameters\n") for c in cells
    )


def _with_fallback(widget: widgets.Widget, static: dict[str, Any]) -> dict[str, Any]:
    return static if in_batch() else widget._repr_mimebundle_() | static


class Explorer:
    """One or two runs: a measure's matrix beside a UMAP of the features, task by task."""

    def __init__(self, results: Results) -> None:
        if not results.runs:
            raise UserError("There is no finished run to explore. `make demo` makes four.")
        self.results = results
        self._runs = {run.folder.path.name: run for run in results.runs}
        self._layouts: dict[str, dict[int, Features]] = {}
        names, wide = sorted(self._runs), widgets.Layout(width="36em")
        self.run = widgets.Dropdown(options=names, description="run", layout=wide)
        self.compare = widgets.Dropdown(options=["", *names], description="compare", layout=wide)
        self.level = widgets.Dropdown(description="level")
        self.variant = widgets.Dropdown(description="algorithm")
        self.score = widgets.Dropdown(description="score")
        self.trained = widgets.IntSlider(description="after task", continuous_update=False)
        self.image = widgets.Image(format="png", layout=widgets.Layout(width="46em"))
        self._updating = False
        self._update()
        self.trained.value = self.trained.max
        self._update()
        controls = (self.run, self.compare, self.level, self.variant, self.score, self.trained)
        for control in controls:
            control.observe(lambda _: self._update(), "value")
        measure = widgets.HBox([self.level, self.variant, self.score])
        self.widget = widgets.VBox([self.run, self.compare, measure, self.trained, self.image])

    def figure(self) -> Picture:
        """What the controls select."""
        names = [name for name in (self.run.value, self.compare.value) if name]
        measure = {key: getattr(self, key).value for key in ("level", "variant", "score")}
        with styled():
            figure = picture(0.25 + 2.7 * len(names))
            for name, part in zip(
                names, figure.subfigures(len(names), squeeze=False).flat, strict=True
            ):
                part.suptitle(f"{name}\n{measure_title(**measure)}", size=8)
                self._draw(name, measure, *part.subplots(1, 2))
            if self._layout(names[0]):
                task_legend(figure, self.trained.max)
        return figure

    def _draw(self, name: str, measure: dict[str, str], left: Any, right: Any) -> None:
        tasks = len(self._runs[name].record.data["tasks"])
        trained, metrics = min(self.trained.value, tasks), self.results.where(run=name, **measure)
        if metrics.empty:
            _say(left, "not measured in this run")
        else:
            cells = self.results.scores.merge(metrics[["run", *measure]])
            draw_matrix(left, matrix(cells, tasks), measure["level"])
            left.add_patch(Rectangle((0, trained), tasks, 1, fill=False, lw=1, clip_on=False))
            left.set_title(", ".join(f"{m} {number(metrics[m].iloc[0])}" for m in ("BWT", "FWT")))
        if layout := self._layout(name).get(trained):
            draw_layout(right, layout, trained)
            right.set_title(
                f"test features after task {trained}" if trained else "pretrained features"
            )
        else:
            _say(right, "no snapshot is stored")

    def _layout(self, name: str) -> dict[int, Features]:
        if name not in self._layouts:
            folder, record = self._runs[name]
            stored = {t: folder.features(t) for t in range(len(record.data["tasks"]) + 1)}
            kept = {trained: features for trained, features in stored.items() if features}
            self._layouts[name] = layouts(kept) if kept else {}
        return self._layouts[name]

    def _update(self) -> None:
        """Offer only what the chosen run has, and redraw once."""
        if self._updating:
            return
        self._updating = True
        try:
            table = self.results.where(run=self.run.value)
            self.trained.max = int(table["n_tasks"].iloc[0])
            for column in ("level", "variant", "score"):
                control, order = getattr(self, column), [*LEVELS, "spectral"]
                values = sorted(
                    set(table[column]),
                    key=lambda v: (v not in order, v in order and order.index(v), v),
                )
                chosen = control.value if control.value in values else values[0]
                control.options = [(value or "default", value) for value in values]
                control.value = chosen
                table = table[table[column] == chosen]
            self.image.value = self.figure().png(150)
        finally:
            self._updating = False

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        png = base64.b64encode(self.image.value).decode()
        return _with_fallback(self.widget, {"image/png": png, "text/plain": "<Explorer>"})


def _say(axes: Any, text: str) -> None:
    axes.text(0.5, 0.5, text, ha="center", size=8, color="0.4")
    axes.set_axis_off()


class TextBox:
    """A sentence that the reader can edit, and each predictor's label for it."""

    def __init__(self, sentence: str, predictors: dict[str, Callable[[str], list[str]]]) -> None:
        self.predictors, self.answer = predictors, widgets.HTML()
        self.text = widgets.Text(
            sentence, continuous_update=False, layout=widgets.Layout(width="36em")
        )
        self.text.observe(lambda _: self._update(), "value")
        self._update()

    def _update(self) -> None:
        sentence = self.text.value.strip()
        answers = [
            f"{name}: {predict(sentence)[0]}"
            for name, predict in self.predictors.items()
            if sentence
        ]
        lines = "<br>".join(map(escape, [f"“{sentence}”", *answers]))
        self.answer.value = f"<p class='tex2jax_ignore mathjax_ignore'>{lines}</p>"

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        static = {"text/html": self.answer.value, "text/plain": "<TextBox>"}
        return _with_fallback(widgets.VBox([self.text, self.answer]), static)
