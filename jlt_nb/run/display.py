"""How a run and a measurement show themselves, in Jupyter and in a log."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from jlt_nb.config.measures import LAYERS, OWN_UNIT
from jlt_nb.config.settings import Settings
from jlt_nb.errors import UserError
from jlt_nb.report.escaping import html, html_table
from jlt_nb.report.labels import (
    LEVELS,
    decimals,
    measure_title,
    method_title,
    saw_in_run,
    short_title,
)
from jlt_nb.report.metrics import MEASURE, metrics_of
from jlt_nb.results.folder import StoredRun, losses_table
from jlt_nb.results.ledger import Ledger
from jlt_nb.results.predictions import tidy
from jlt_nb.results.reading import by_layer
from jlt_nb.results.record import Record
from jlt_nb.results.scores import Score

if TYPE_CHECKING:
    from matplotlib.figure import Figure

TRAINED = ("weights_trained", "bytes_tuned")  # an older run's reports lack them


def in_order(
    scores: pd.DataFrame, reports: Sequence[dict], scenario: str = "cil"
) -> list[tuple[str, pd.DataFrame]]:
    """Each measure's title and cells: the three levels, then JLT."""
    groups = sorted(
        scores.groupby(MEASURE), key=lambda group: ((*LEVELS, "jlt").index(group[0][0]), group[0])
    )
    return [
        (measure_title(level, variant, score, saw_in_run(variant, reports, scenario)), cells)
        for (level, variant, score), cells in groups
    ]


def _text(value: float, cells: pd.DataFrame) -> str:
    """A value, to the decimals that suit the measure whose cells these are."""
    return f"{value:z.{decimals(cells['score'].iloc[0], cells['value'])}f}"


def _html(table: pd.DataFrame, measures: list[tuple[str, pd.DataFrame]], caption: str) -> str:
    rows = {t: table.loc[t].map(partial(_text, cells=cells), "ignore") for t, cells in measures}
    return html_table(pd.DataFrame(rows).T, caption)


class Measurement:
    """The scores after one task. `table` has a row for each measure and a column for each task."""

    def __init__(
        self,
        scores: pd.DataFrame,
        trained: int,
        tasks: int,
        reports: Sequence[dict] = (),
        scenario: str = "cil",
    ) -> None:
        self.trained, self._tasks = trained, tasks
        self._scores = scores[scores["trained"] == trained]
        self._measures = in_order(self._scores, reports, scenario)
        rows = {title: cells.set_index("tested")["value"] for title, cells in self._measures}
        self.table = pd.DataFrame(rows, index=range(1, tasks + 1)).T.rename_axis(columns="task")

    def __repr__(self) -> str:
        main = self._scores[self._scores["score"].isin(["acc", OWN_UNIT])]
        so_far = in_order(main.query("level != 'jlt' and tested <= @self.trained"), ())
        means = [f"{title} {_text(cells['value'].mean(), cells)}" for title, cells in so_far]
        return f"Task {self.trained}/{self._tasks}: {', '.join(means) or 'not measured'}"

    def _repr_html_(self) -> str:
        if self.table.empty:
            return html(repr(self))
        own = [title for title, cells in self._measures if cells["score"].iloc[0] == OWN_UNIT]
        caption = f"Test scores in percent after task {self.trained}."
        caption += f" In a unit of their own: {', '.join(own)}." if own else ""
        return _html(self.table, self._measures, caption)


class RunView:
    """The part of a run that only reads its scores."""

    settings: Settings
    _ledger: Ledger
    _measured: int

    @property
    def record(self) -> Record:
        """What run.json holds."""
        return self._ledger.record

    @property
    def scores(self) -> pd.DataFrame:
        """The rows of scores.csv, as far as they are measured, but for those of `layers()`."""
        return self._scores(layers=False)

    def layers(self) -> pd.DataFrame:
        """The scores that the setting `layers` asks for, with a column `layer`."""
        return by_layer(self._scores(layers=True))

    def _scores(self, layers: bool) -> pd.DataFrame:
        unopened = self._measured < 0 and self.record.status == "finished"
        scores = self._ledger.stored_scores() if unopened else self._ledger.scores
        own = [row for row in scores if (row.level == LAYERS) == layers]
        return pd.DataFrame(own, columns=Score._fields)

    def predictions(self) -> pd.DataFrame:
        """The classifier's answer for each test row at each checkpoint, as `load_predictions` has.

        For the texts: `run.predictions().merge(run.stream.test_rows())`.
        """
        ledger = self._ledger
        if ledger.predictions:
            return tidy(ledger.predictions, self.record.data["classes"])
        self._drawable()
        assert ledger.folder is not None
        return StoredRun(ledger.folder, self.record).predictions()

    def transfer(self) -> pd.DataFrame:
        """A_T, average incremental accuracy, BWT and both FWTs. An undefined one is missing."""
        tasks = len(self.record.data.get("tasks", ()))
        return pd.DataFrame({title: metrics_of(cells, tasks) for title, cells in self._titled()}).T

    def losses(self) -> pd.DataFrame:
        """The training loss by task and step. A long task has the means of groups of steps."""
        folder, live = self._ledger.folder, self._ledger.losses
        return folder.losses() if folder and not live else losses_table(live)

    def heat_maps(self) -> "Figure":
        """The matrix of each level and of each of `measures`, with its BWT and FWT."""
        from jlt_nb.report.matrices import heat_maps

        return heat_maps(self._drawable(), len(self.record.data.get("tasks", ())))

    def kept(self) -> pd.DataFrame:
        """For each task: what the method kept and trained, and how any samples turned out."""
        rows = {
            report["task"]: {f"{key} kept": value for key, value in report["kept"].items()}
            | {key.replace("_", " "): report[key] for key in TRAINED if key in report}
            | {f"samples {k}": v for k, v in report.get("samples", {}).items() if k != "examples"}
            for report in self.record.method
        }
        return pd.DataFrame(rows).T.rename_axis("task")

    def samples(self) -> pd.DataFrame:
        """A few of the samples that generative replay drew before each task."""
        rows = [
            (report["task"], *example)
            for report in self.record.method
            for example in report.get("samples", {}).get("examples", ())
        ]
        return pd.DataFrame(rows, columns=["before task", "generated text", "generated label"])

    def _titled(self) -> list[tuple[str, pd.DataFrame]]:
        return in_order(self.scores, self.record.method, self.settings.scenario)

    def _drawable(self) -> pd.DataFrame:
        if (scores := self.scores).empty:
            raise UserError("Nothing is measured yet. Call run.learn(task) or run.finish() first.")
        return scores

    def __repr__(self) -> str:
        s = self.settings
        return (
            f"{method_title(s.method)} on {short_title(s.backbone)}, "
            f"{short_title(s.dataset)}, {s.scenario.upper()}, seed {s.seed}: "
            f"{self.record.trained} tasks measured"
        )

    def _repr_html_(self) -> str:
        if self.scores.empty or self.record.status != "finished":
            return html(repr(self))
        said = [f"Warning: {message}" for message in self.record.warnings]
        return _html(self.transfer(), self._titled(), repr(self)) + (html(*said) if said else "")
