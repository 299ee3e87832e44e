"""How a run and a measurement show themselves, in Jupyter and in a log."""

from typing import TYPE_CHECKING

import pandas as pd

from jlt_nb.errors import UserError
from jlt_nb.report.escaping import html, html_table
from jlt_nb.report.labels import LEVELS, measure_title, method_title, short_title
from jlt_nb.report.metrics import MEASURE, metrics_of
from jlt_nb.run.ledger import Ledger
from jlt_nb.settings import Settings
from jlt_nb.store import Record, Score, losses_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def in_order(scores: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each measure's title and cells: the three levels, then JLT."""
    groups = sorted(
        scores.groupby(MEASURE), key=lambda group: ((*LEVELS, "jlt").index(group[0][0]), group[0])
    )
    return [(measure_title(*measure), cells) for measure, cells in groups]


class Measurement:
    """The scores after one task. `table` has a row for each measure and a column for each task."""

    def __init__(self, scores: pd.DataFrame, trained: int, tasks: int) -> None:
        self.trained, self._tasks = trained, tasks
        self._scores = scores[scores["trained"] == trained]
        rows = {t: cells.set_index("tested")["value"] for t, cells in in_order(self._scores)}
        self.table = pd.DataFrame(rows, index=range(1, tasks + 1)).T.rename_axis(columns="task")

    def __repr__(self) -> str:
        so_far = self._scores.query("score == 'acc' and level != 'jlt' and tested <= @self.trained")
        means = [f"{title} {cells['value'].mean():.1f}" for title, cells in in_order(so_far)]
        return f"Task {self.trained}/{self._tasks}: {', '.join(means) or 'not measured'}"

    def _repr_html_(self) -> str:
        if self.table.empty:
            return html(repr(self))
        return html_table(self.table, f"Test scores in percent after task {self.trained}.")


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
        """The rows of scores.csv, as far as they are measured."""
        unopened = self._measured < 0 and self.record.status == "finished"
        scores = self._ledger.stored_scores() if unopened else self._ledger.scores
        return pd.DataFrame(scores, columns=Score._fields)

    def transfer(self) -> pd.DataFrame:
        """A_T, average incremental accuracy, BWT and both FWTs. An undefined one is missing."""
        tasks = len(self.record.data.get("tasks", ()))
        rows = {title: metrics_of(cells, tasks) for title, cells in in_order(self.scores)}
        return pd.DataFrame(rows).T

    def losses(self) -> pd.DataFrame:
        """The training loss by task and step. A long task has the means of groups of steps."""
        folder, live = self._ledger.folder, self._ledger.losses
        return folder.losses() if folder and not live else losses_table(live)

    def heat_maps(self) -> "Figure":
        """The accuracy matrix of each level, with its BWT and FWT."""
        from jlt_nb.report.matrices import heat_maps

        return heat_maps(self._drawable(), len(self.record.data.get("tasks", ())))

    def kept(self) -> pd.DataFrame:
        """What the method held after each task and, if it generates, how its samples turned out."""
        rows = {
            report["task"]: {f"{key} kept": value for key, value in report["kept"].items()}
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
        return html_table(self.transfer().round(1), repr(self))
