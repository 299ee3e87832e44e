"""How a run and a measurement show themselves, in Jupyter and in a log."""

from functools import partial
from typing import Any

import pandas as pd

from jlt_nb.config.settings import Settings
from jlt_nb.report.escaping import html, html_table
from jlt_nb.report.fairness import head_facts
from jlt_nb.report.labels import (
    LEVELS,
    decimals,
    measure_title,
    method_title,
    short_title,
)
from jlt_nb.report.metrics import MEASURE, metrics_of
from jlt_nb.results.record import Record
from jlt_nb.scores import OWN_UNIT

Titled = list[tuple[str, pd.DataFrame]]  # each measure's title, and its scores


def titled(scores: pd.DataFrame, record: Record) -> Titled:
    """The three levels come first, and then JLT."""
    order = (*LEVELS, "jlt")
    groups = sorted(scores.groupby(MEASURE), key=lambda group: (order.index(group[0][0]), group[0]))
    measures = []
    for (level, variant, score), rows in groups:
        saw = head_facts(variant, record).saw
        measures.append((measure_title(level, variant, score, saw), rows))
    return measures


class Measurement:
    """The scores after one task. `table` has a row for each measure and a column for each task."""

    def __init__(self, scores: pd.DataFrame, trained: int, record: Record) -> None:
        self.trained = trained
        self._record = record
        self._tasks = len(record.data["tasks"])
        self._scores = scores[scores["trained"] == trained]
        self._measures = titled(self._scores, record)
        values = {title: rows.set_index("tested")["value"] for title, rows in self._measures}
        table = pd.DataFrame(values, index=range(1, self._tasks + 1))
        self.table = table.T.rename_axis(columns="task")

    def __repr__(self) -> str:
        scores = self._scores
        is_main = scores["score"].isin(["acc", OWN_UNIT]) & (scores["level"] != "jlt")
        learnt = titled(scores[is_main & (scores["tested"] <= self.trained)], self._record)
        means = [f"{title} {_formatted(rows['value'].mean(), rows)}" for title, rows in learnt]
        return f"Task {self.trained}/{self._tasks}: {', '.join(means) or 'not measured'}"

    def _repr_html_(self) -> str:
        if self.table.empty:
            return html(repr(self))
        caption = f"Test scores in percent after task {self.trained}."
        others = [title for title, rows in self._measures if rows["score"].iloc[0] == OWN_UNIT]
        if others:
            caption += f" In a unit of their own: {', '.join(others)}."
        return _as_html(self.table, self._measures, caption)


def run_title(settings: Settings, trained: int) -> str:
    return (
        f"{method_title(settings.method)} on {short_title(settings.backbone)}, "
        f"{short_title(settings.dataset)}, {settings.scenario.upper()}, seed {settings.seed}: "
        f"{trained} tasks measured"
    )


def run_html(title: str, scores: pd.DataFrame, record: Record) -> str:
    if scores.empty or record.status != "finished":
        return html(title)
    text = _as_html(transfer_of(scores, record), titled(scores, record), title)
    if record.warnings:
        text += html(*(f"Warning: {message}" for message in record.warnings))
    return text


def transfer_of(scores: pd.DataFrame, record: Record) -> pd.DataFrame:
    tasks = len(record.data.get("tasks", ()))
    return pd.DataFrame(
        {title: metrics_of(rows, tasks) for title, rows in titled(scores, record)}
    ).T


def kept_table(reports: list[dict[str, Any]]) -> pd.DataFrame:
    rows = {}
    for report in reports:
        row = {f"{unit} kept": count for unit, count in report["kept"].items()}
        for key in ("weights_trained", "bytes_tuned"):
            if key in report:
                row[key.replace("_", " ")] = report[key]
        for outcome, count in report.get("samples", {}).items():
            if outcome != "examples":
                row[f"samples {outcome}"] = count
        for head, head_report in report.get("heads", {}).items():
            row |= {f"{unit} kept by {head}": count for unit, count in head_report["kept"].items()}
        rows[report["task"]] = row
    return pd.DataFrame(rows).T.rename_axis("task")


def samples_table(reports: list[dict[str, Any]]) -> pd.DataFrame:
    rows = [
        (report["task"], *example)
        for report in reports
        for example in report.get("samples", {}).get("examples", ())
    ]
    return pd.DataFrame(rows, columns=["before task", "generated text", "generated label"])


def _formatted(value: float, rows: pd.DataFrame) -> str:
    """A value, to the decimals that suit the measure whose rows these are."""
    return f"{value:z.{decimals(rows['score'].iloc[0], rows['value'])}f}"


def _as_html(table: pd.DataFrame, measures: Titled, caption: str) -> str:
    texts = {
        title: table.loc[title].map(partial(_formatted, rows=rows), na_action="ignore")
        for title, rows in measures
    }
    return html_table(pd.DataFrame(texts).T, caption)
