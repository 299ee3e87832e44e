"""`Results`: a study's stored runs, as exhibits ask for them."""

import copy
from dataclasses import dataclass, field
from math import nan
from pathlib import Path
from typing import Any

import pandas as pd

from jlt_nb.config.catalogue import BACKBONES, METHODS
from jlt_nb.config.settings import Settings
from jlt_nb.config.study import Style
from jlt_nb.errors import NothingToShow
from jlt_nb.report import notes
from jlt_nb.report.arms import CELL, ordered, pooled_orders
from jlt_nb.report.escaping import html_table
from jlt_nb.report.forgetting import with_predicted_task
from jlt_nb.report.labels import listed, method_title, short_title
from jlt_nb.report.looks import Look, Marks, looks_of
from jlt_nb.report.metrics import MEASURE, transfer_table
from jlt_nb.report.notes import Unusable
from jlt_nb.report.page import page_of
from jlt_nb.report.paper_values import paper_table
from jlt_nb.report.run_columns import with_descriptions, with_traits
from jlt_nb.report.spelling import backbone_measure, spelt
from jlt_nb.report.style import colours
from jlt_nb.results.folder import StoredRun
from jlt_nb.results.predictions import NAME as PREDICTIONS
from jlt_nb.results.reading import layers_table, scores_table

UNCHANGING = [name for name, entry in METHODS.items() if entry.frozen] + ["joint"]


@dataclass
class Results:
    runs: list[StoredRun]
    figures: Path
    unfinished: list[Settings]
    exhibits: dict[str, dict[str, Any]] = field(default_factory=dict)  # the study's choices
    names: dict[str, str] = field(default_factory=dict)  # by folder, the `name` of a run's block
    style: Style = field(default_factory=Style)
    left_out: list[StoredRun] = field(default_factory=list)  # folders, whole or in some measures
    unusable: list[Unusable] = field(default_factory=list)  # with a study, among `unfinished`

    def __post_init__(self) -> None:
        self.page = page_of(self.style.venue, self.style.columns)
        self.records = {folder.path.name: record for folder, record in self.runs}
        self.scores = scores_table(self.runs)
        table = with_traits(pooled_orders(transfer_table(self.scores)), self.records)
        names = {*table["method"], *(settings.method for settings in self.unfinished)}
        self.methods = sorted(names, key=lambda name: ([*METHODS, name].index(name), name))
        self.table = with_descriptions(table, self)  # one row for each run and measure
        self._looks = looks_of(self.table, self.style.colours)
        self._filters: list[str] = []

    def only(self, **filters: Any) -> "Results":
        """The results of some `methods`, `backbones` and `datasets`. An empty list keeps all."""
        kept = copy.copy(self)
        for parameter, given in filters.items():
            column = parameter.removesuffix("s")
            wanted = [given] if isinstance(given, str) else list(given or ())
            arms = [n for n in wanted if column == "method" and n in self.names.values()]
            values = [spelt(self, parameter, name) for name in wanted if name not in arms]
            if wanted:
                table = kept.table
                kept.table = table[table[column].isin(values) | table["title"].isin(arms)]
                kept.unfinished = [s for s in kept.unfinished if getattr(s, column) in values]
                kept._filters = [*kept._filters, f"{parameter} = {wanted}"]
        names = set(kept.table["run"])
        kept.runs = [run for run in self.runs if run.folder.name in names]
        kept.records = {name: own for name, own in self.records.items() if name in names}
        return kept

    def with_subclasses(self, *methods: str) -> list[str]:
        """Some built-in methods, and the user's that derive from them."""
        derived = (r for r in self.records.values() if r.model.get("extends") in methods)
        return [*methods, *(record.settings["method"] for record in derived)]

    def method_title(self, method: str) -> str:
        """A method in print. Two that would share a title are told apart by their names."""
        names = {*self.methods, method}
        titles = {name: self.style.labels.get(name, method_title(name)) for name in names}
        shared = list(titles.values()).count(titles[method]) > 1
        return f"{titles[method]} [{method}]" if shared else titles[method]

    def looks(self, rows: pd.DataFrame) -> dict[str, Look]:
        """Each arm's colour, marker and dashes, which are the same in every figure."""
        if set(rows["arm"]) <= self._looks.keys():
            return self._looks
        arms = self.table.drop_duplicates("title")[["title", "named"]]
        return looks_of(rows.drop(columns="named", errors="ignore").merge(arms), self.style.colours)

    def marks(self, rows: pd.DataFrame) -> Marks:
        """What draws some rows of `table` as points or lines, and their legend."""
        return Marks(rows, self.looks(rows), self.title)

    def colours(self, rows: pd.DataFrame, hue: str = "arm") -> dict[Any, Any]:
        """A palette for a column, for seaborn. A value that means one arm has that arm's colour."""
        if hue == "level" or rows.groupby(hue)["method"].nunique().max() > 1:
            return colours(rows[hue])
        looks = self.looks(rows)
        return {value: looks[arm].colour for value, arm in zip(rows[hue], rows["arm"], strict=True)}

    def title(self, name: str) -> str:
        """A backbone or a dataset in print, with as much of its path as sets it apart."""
        keys = ("backbone", "dataset")
        others = {record.settings[key] for record in self.records.values() for key in keys}
        cut = [notes.is_slice(r) for r in self.records.values() if r.settings["dataset"] == name]
        title = short_title(name, others) + " slice" * (bool(cut) and all(cut))
        return self.style.labels.get(name) or title

    def paper_table(self, number: int, ours: pd.DataFrame) -> pd.DataFrame:
        """What the paper prints for the benchmarks and the scenario of some rows of `table`."""
        table = paper_table(number)
        ours = ours[ours["dataset"].isin(paper_table(3)["dataset"])]
        if number != 3:
            ours = ours[ours["scenario"] == ("til" if number == 6 else "cil")]
        if ours.empty or not self.style.paper_rows:
            return table.iloc[:0]
        return table[table["dataset"].isin(ours["dataset"])] if "dataset" in table else table

    def costs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, with each run's seconds of training, its device, what it keeps, and the most
        of its model that a task tuned."""
        records = [self.records[run] for run in rows["run"]]
        kept: list[dict] = [r.method[-1].get("kept", {}) if r.method else {} for r in records]
        return rows.assign(
            seconds=[record.seconds.get("training", nan) for record in records],
            device=[record.devices() for record in records],
            kept_rows=[own.get("rows", nan) for own in kept],
            kept_bytes=[own.get("bytes", nan) for own in kept],
            tuned_bytes=[
                max((task.get("bytes_tuned", nan) for task in r.method), default=nan)
                for r in records
            ],
        )

    def losses(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, each repeated for every training loss that its run stored."""
        wanted = set(rows["run"])
        found = [f.losses().assign(run=f.path.name) for f, _ in self.runs if f.path.name in wanted]
        return rows.merge(pd.concat([own for own in found if len(own)] or found), on="run")

    def predictions(self, run: str) -> pd.DataFrame:
        """A run's rows of `load_predictions`, with `predicted_task`. It must have some."""
        (stored,) = (own for own in self.runs if own.folder.name == run)
        return with_predicted_task(stored.predictions(), stored.record.data["tasks"])

    def has_predictions(self, run: str) -> bool:
        return PREDICTIONS in self.records[run].checksums

    def layers(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The transfer metrics of these rows' runs, for each `layer` and measure."""
        scores = layers_table(run for run in self.runs if run.folder.name in set(rows["run"]))
        tables = [transfer_table(own) for _, own in scores.groupby("layer")]
        return pd.concat(tables or [transfer_table(scores)], ignore_index=True)

    def where(self, **values: Any) -> pd.DataFrame:
        """The rows of `table` with these values. None means any."""
        table = self.table
        for column, value in values.items():
            table = table if value is None else table[table[column] == value]
        return table

    def levels(self, algorithm: str, score: str, **values: Any) -> pd.DataFrame:
        """One measure for each level, of the methods whose backbone trains from task to task."""
        algorithm, score = backbone_measure(self, algorithm, score)
        table = self.where(**values)
        table = table[~table["method"].isin(self.with_subclasses(*UNCHANGING))]
        # The probe has two forms, which are never mixed. The commoner is taken.
        probe = next(iter(table.loc[table["level"] == "probe", "variant"].mode()), "")
        wanted = [
            ("classifier", "", "acc"),
            ("probe", probe, "acc"),
            ("backbone", algorithm, score),
        ]
        return table[pd.MultiIndex.from_frame(table[MEASURE]).isin(wanted)]

    def nearest_to(self, backbone: str, points: int = 1, **values: Any) -> str:
        """One of the paper's backbones if it has so many pairs of an arm and a dataset, or else the
        one of its kind that has the most."""
        rows = ordered(self.where(kind=BACKBONES[backbone].kind, **values))
        counts = rows.drop_duplicates(["backbone", "arm", "dataset"]).groupby("backbone").size()
        backbone = next((n for n in counts.index if n == f"{backbone}-deduped"), backbone)
        enough = counts.get(backbone, 0) >= min(points, max(counts, default=0))
        return backbone if enough else counts.idxmax()

    def run_titles(self, rows: pd.DataFrame) -> pd.Series:
        """Each row's arm and backbone, with its dataset and scenario if the rows differ
        in those."""
        titles = rows["arm"] + ", " + rows["backbone"].map(self.title)
        for column, title in (("dataset", self.title), ("scenario", str.upper)):
            titles += ", " + rows[column].map(title) if rows[column].nunique() > 1 else ""
        return titles

    def scale(self, used: pd.DataFrame) -> str:
        """What some rows of `table` rest on, in words."""
        records = [self.records[run] for run in set(used["run"])]
        return notes.scale(used, self.table, records, self.title)

    def basis(self, used: pd.DataFrame) -> str:
        """For a caption: the backbones, the data and the seeds of some rows of `table`."""
        runs = ordered(used.drop_duplicates("run"))
        return notes.basis(runs, [self.records[run] for run in runs["run"]], self.title)

    def stream_notes(self) -> dict[str, str]:
        """For each stream's hash, how it was cut."""
        return notes.stream_notes(self.records.values())

    def study_lines(self, rows: pd.DataFrame) -> str:
        """A study file's grid that would score these runs' settings on test rows."""
        return notes.study_lines(rows, self.records)

    def missing(self, **values: Any) -> list[str]:
        """The unfinished, stale and damaged runs that have these settings, or one in a set."""
        lacking = [Unusable("unfinished", s.name(), s.stored()) for s in self._to_finish()]
        return notes.missing(lacking + self.unusable, values)

    def left_out_note(self) -> str:
        """The folders that are left out, and why. Empty if there are none."""
        return notes.left_out_note(self.left_out)

    def _to_finish(self) -> list[Settings]:
        unusable = {repr(run.settings) for run in self.unusable}
        return [s for s in self.unfinished if not unusable or repr(s.stored()) not in unusable]

    def need(self, rows: pd.DataFrame, what: str) -> None:
        """Stop the notebook here if there are no rows. For `jlt-nb figures` that is no failure."""
        if rows.empty:
            among = f" among {' and '.join(self._filters)}" if self._filters else ""
            there = (f"{key}s {listed(self.table[key])}" for key in CELL)
            raise NothingToShow(
                f"Missing{among}: {'; '.join([what, *self.missing()])}. "
                f"There are {'; '.join(there)}."
            )

    def __repr__(self) -> str:
        counts = f"Runs with scores: {len(self.runs)}. Unfinished: {len(self._to_finish())}."
        return f"{counts} {self.left_out_note()}".strip()

    def _repr_html_(self) -> str:
        runs = self.table.drop_duplicates("run")
        counts = runs.groupby(["scenario", "backbone", "dataset"]).size().unstack(fill_value=0)
        return html_table(counts, repr(self))
