"""Live controls, and the tour's text box. In batch, and on GitHub, each is a static output."""

import os
from collections.abc import Callable

import ipywidgets as widgets
from IPython.display import display

from jlt_nb.report.escaping import html

STILL_COPY = (
    "A still copy of the first view. After a restart, run the cells again for the controls."
)


def show(widget: widgets.Widget, still: dict[str, str]) -> None:
    """A widget lives only as long as its kernel, so the saved notebook gets a still copy too."""
    if os.environ.get("JLT_PLAIN_PROGRESS"):
        display(still, raw=True)
        return
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    display({"application/vnd.jupyter.widget-view+json": view, **still}, raw=True)
    body = still.get("text/html") or f"<img src='data:image/png;base64,{still['image/png']}'>"
    display({"text/html": f"<details><summary>{STILL_COPY}</summary>{body}</details>"}, raw=True)


class TextBox:
    """A sentence that the reader can edit, and each predictor's label for it.

    Args:
        sentence: To start with.
        predictors: Each `Predictor.predict`, by the name to show.
    """

    def __init__(self, sentence: str, predictors: dict[str, Callable[[str], list[str]]]) -> None:
        self.predictors = predictors
        self.answer = widgets.HTML()
        self.text = widgets.Text(sentence, continuous_update=False, layout={"width": "36em"})
        self.text.observe(lambda _: self._update(), "value")
        self._update()

    def _update(self) -> None:
        text = self.text.value.strip()
        lines = [f"“{text}”"]
        if text:
            lines += [f"{name}: {predict(text)[0]}" for name, predict in self.predictors.items()]
        self.answer.value = html(*lines)

    def _ipython_display_(self) -> None:
        still = {"text/html": self.answer.value, "text/plain": "<TextBox>"}
        show(widgets.VBox([self.text, self.answer]), still)
