"""`Results`: a study's stored runs, and the selections that exhibits make from them."""

import copy
from collections.abc import Mapping, Sequence
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jlt_nb.config.catalogue import BACKBONES, JLT_HEADS, METHODS
from jlt_nb.config.scenarios import SCENARIOS
from jlt_nb.config.study import Style
from jlt_nb.errors import NothingToShow, UserError
from jlt_nb.report.escaping import html_table
from jlt_nb.report.fairness import texts_kept, why_unfair
from jlt_nb.report.forgetting import with_predicted_task
from jlt_nb.report.hyperparameters import hyperparameters
from jlt_nb.report.labels import DATASETS, in_prose, method_title, short_title
from jlt_nb.report.metrics import MEASURE, matrices_of, transfer_table
from jlt_nb.report.missing import MissingRun, left_out_note, missing_phrases
from jlt_nb.report.parameters import list_of_names, one_of, whole_number
from jlt_nb.report.run_table import run_table
from jlt_nb.results.reading import layers_table, scores_table
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.scores import CLUSTERINGS, MEASURES, OWN_UNIT, is_clustering, measure_entry

KNOWN_NAMES: dict[str, list[str]] = {
    "backbone": list(BACKBONES),
    "method": list(METHODS),
    "dataset": list(DATASETS),
    "scenario": list(SCENARIOS),
}


class Results:
    """Stored runs, ready for reporting. `read_results` makes one.

    `scores` has every stored score. `table` has a row for each run and measure, with:

    - the run's training settings, and its backbone's `kind`, `family` and `parameters`;
    - `level`, `variant` and `score`, which name the measure, and `measure`, which is its title;
    - the metrics `A_T`, `avg_incremental`, `BWT`, `FWT` and `GEM_FWT`;
    - `arm`, and `repeat`, which tells a run from the others of its arm;
    - `setup`, which names its backbone, dataset and scenario, and `panel`, which has no dataset;
    - `fair`, and as `unfair` the reason why not. A JLT `head` also has what it `saw`;
    - `backbone_title`, `dataset_title` and `method_title`, as they are printed.
    """

    def __init__(
        self,
        runs: Sequence[StoredRun],
        figures: Path,
        *,
        block_names: Mapping[str, str] | None = None,
        style: Style | None = None,
        missing: Sequence[MissingRun] = (),
        left_out: Sequence[StoredRun] = (),
    ) -> None:
        self.runs = list(runs)
        self.figures = figures
        self.style = style or Style()
        self.missing_runs = list(missing)
        self.left_out = list(left_out)
        self.records = {run.folder.name: run.record for run in runs}
        self.settings = {name: hyperparameters(record) for name, record in self.records.items()}
        self.scores = scores_table(self.runs)
        self.table = run_table(
            self.scores, self.records, self.settings, block_names or {}, self.style
        )
        self.unfiltered = self.table
        self._final_predictions: dict[str, pd.DataFrame | None] = {}

    def only(self, *, methods: Any = (), backbones: Any = (), datasets: Any = ()) -> "Results":
        """The results of some methods, backbones and datasets. An empty list keeps all.

        A method may also be given by its arm, or by its block's `name`.
        """
        kept = copy.copy(self)
        for column, given in (("method", methods), ("backbone", backbones), ("dataset", datasets)):
            parameter = f"{column}s"
            names = [self.name(parameter, column, name) for name in list_of_names(parameter, given)]
            awaited = [run.settings.get(column) for run in self.missing_runs]
            for name in names:
                if name not in awaited and not _has(self.table, column, [name]).any():
                    there = in_prose(self.table[column])
                    raise NothingToShow(
                        f"{parameter}: {name!r} matches no run. There are: {there}."
                    )
            if names:
                kept.table = kept.table[_has(kept.table, column, names)]
                kept.missing_runs = [run for run in kept.missing_runs if run.may_be(column, names)]
        return kept

    def name(self, parameter: str, column: str, value: Any) -> str:
        """A parameter's value as a column of `table` spells it. An unknown one is refused."""
        awaited = [run.settings[column] for run in self.missing_runs if run.settings]
        in_study = list(dict.fromkeys([*self.table[column], *awaited]))
        if column == "scenario":
            return one_of(parameter, value, KNOWN_NAMES[column])
        title_of = method_title if column == "method" else short_title
        aliases = {title_of(name): name for name in KNOWN_NAMES[column]}
        aliases |= {name: name for name in KNOWN_NAMES[column]}
        if column == "method":
            aliases |= {name: name for name in (*self.table["arm"], *self.table["title"])}
        aliases |= dict(zip(self.table[f"{column}_title"], self.table[column], strict=True))
        return one_of(parameter, value, in_study, aliases)

    def select(self, **values: Any) -> pd.DataFrame:
        """The rows of `table` that have this `backbone`, `method`, `dataset` or `scenario`."""
        rows = self.table
        for column, value in values.items():
            rows = rows[_has(rows, column, [self.name(column, column, value)])]
        return rows

    def backbone_measure(self, algorithm: Any, score: Any) -> tuple[str, str, str]:
        """The level, variant and score that an exhibit's `algorithm` and `score` stand for."""
        measured = self.table.loc[self.table["level"] == "backbone", "variant"]
        variant = one_of("algorithm", algorithm, [*measured.unique(), *CLUSTERINGS, *MEASURES])
        if is_clustering(variant):
            return "backbone", variant, one_of("score", score, ["acc", "ari", "nmi"])
        # Any other measure has one score, for which the usual `acc` stands.
        only_score = measure_entry(variant).score
        return "backbone", variant, one_of("score", score, [only_score], {"acc": only_score})

    def head_measure(self, head: Any) -> tuple[str, str, str]:
        """The level, variant and score of "own" or of a JLT head, on the whole label."""
        measured = self.table.loc[self.table["level"] == "jlt", "variant"]
        name = one_of("head", head, ["own", *measured.unique()], {key: key for key in JLT_HEADS})
        if name == "own":
            return "classifier", "", "acc"
        return "jlt", name, "acc"

    def probe_measure(self) -> tuple[str, str, str]:
        """The probe has two forms, which are never mixed. This is the one that more runs have."""
        forms = self.table.loc[self.table["level"] == "probe", "variant"].mode()
        return "probe", next(iter(forms), ""), "acc"

    def levels(self, algorithm: Any, score: Any, **values: Any) -> pd.DataFrame:
        """One measure at each level, for the runs that `select` gives.

        Joint and the methods with a frozen backbone are left out, since their backbone does not
        change from task to task.
        """
        backbone = self.backbone_measure(algorithm, score)
        rows = self.select(**values)
        rows = with_measures(rows, ("classifier", "", "acc"), self.probe_measure(), backbone)
        return rows[rows["trains_backbone"].astype(bool)].dropna(subset=["BWT", "FWT"])

    def need(self, rows: pd.DataFrame, what: str) -> None:
        """Stop the notebook if there are no rows. For `jlt-nb figures` that is no failure."""
        if not rows.empty:
            return
        there = [f"{column}s {in_prose(self.table[column])}" for column in KNOWN_NAMES]
        missing = "; ".join([what, *self.missing()])
        raise NothingToShow(f"Missing: {missing}. There are {'; '.join(there)}.")

    def with_text_limit(self, rows: pd.DataFrame, texts_per_class: Any) -> pd.DataFrame:
        """The rows, with `fair` and `unfair` judged by a limit on the texts kept for each class."""
        if texts_per_class is None:
            return rows
        limit = whole_number("texts_per_class", texts_per_class, least=0)
        heads = rows["variant"].where(rows["level"] == "jlt", "")
        reasons = [
            why_unfair(self.records[run], head, limit)
            for run, head in zip(rows["run"], heads, strict=True)
        ]
        return rows.assign(unfair=reasons, fair=[not reason for reason in reasons])

    def costs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, with what each run cost. What is not known is missing, and never 0.

        The columns are the `seconds` of training, `all_seconds`, the `device`, the `kept_texts`
        and `kept_bytes` of its method, and the `tuned_bytes` of the pretrained model.
        """
        costs = []
        for run in rows["run"]:
            record = self.records[run]
            reports = record.method or [{}]
            tuned = np.array([report.get("bytes_tuned") for report in reports], dtype=float)
            costs.append(
                (
                    record.seconds.get("training"),
                    sum(record.seconds.values()) or None,
                    texts_kept(record),
                    (reports[-1].get("kept") or {}).get("bytes"),
                    tuned.max(),
                )
            )
        columns = ["seconds", "all_seconds", "kept_texts", "kept_bytes", "tuned_bytes"]
        rows = rows.join(pd.DataFrame(costs, rows.index, columns, dtype=float))
        return rows.assign(device=[self.records[run].devices() for run in rows["run"]])

    def with_pooled(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, with `pooled`: the final accuracy over all test texts, whatever their task.

        It is missing for a score that is no accuracy, and for a run without stored predictions.
        """
        pooled = []
        matrices = matrices_of(self.scores, rows)
        for run, score, values in zip(rows["run"], rows["score"], matrices, strict=True):
            predictions = self.final_predictions(run)
            if predictions is None or score in ("ari", "nmi", OWN_UNIT):
                pooled.append(nan)
            else:
                pooled.append(np.average(values[-1], weights=predictions.groupby("tested").size()))
        return rows.assign(pooled=pd.Series(pooled, rows.index, dtype=float))

    def losses(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, each repeated for every training loss that its run stored."""
        tables = [self._run(run).folder.losses().assign(run=run) for run in rows["run"].unique()]
        filled = [table for table in tables if len(table)]
        return rows.merge(pd.concat(filled or tables), on="run")

    def predictions(self, run: str) -> pd.DataFrame | None:
        """A run's rows of `load_predictions` with `predicted_task`, or None if it has none."""
        try:
            predictions = self._run(run).predictions()
        except UserError:
            return None
        return with_predicted_task(predictions, self.records[run].data["tasks"])

    def final_predictions(self, run: str) -> pd.DataFrame | None:
        """What a run answered after its last task, or None if that is not stored."""
        if run not in self._final_predictions:
            try:
                predictions = self._run(run).predictions()
                final = predictions[predictions["trained"] == predictions["trained"].max()]
            except UserError:
                final = None
            self._final_predictions[run] = final
        return self._final_predictions[run]

    def layers(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The transfer metrics of these rows' runs, for each `layer` and measure."""
        scores = layers_table(self._run(run) for run in rows["run"].unique())
        tables = [transfer_table(layer) for _, layer in scores.groupby("layer")]
        return pd.concat(tables or [transfer_table(scores)], ignore_index=True)

    def missing(self) -> list[str]:
        """The study's unfinished, stale and damaged runs, in a phrase for each of those."""
        return missing_phrases(self.missing_runs)

    def _run(self, name: str) -> StoredRun:
        return next(run for run in self.runs if run.folder.name == name)

    def __repr__(self) -> str:
        unfinished = sum(run.status == "unfinished" for run in self.missing_runs)
        counts = f"Runs with scores: {self.table['run'].nunique()}. Unfinished: {unfinished}."
        return f"{counts} {left_out_note(self.left_out)}".strip()

    def _repr_html_(self) -> str:
        runs = self.table.groupby(["panel", "dataset_title"], sort=False)["run"].nunique()
        counts = runs.unstack(fill_value=0).rename_axis(index=None, columns=None)
        return html_table(counts, repr(self))


def _has(rows: pd.DataFrame, column: str, names: list[str]) -> pd.Series:
    """Which rows have one of these names. A method may be named by its arm or its block too."""
    found = rows[column].isin(names)
    if column == "method":
        found |= rows["arm"].isin(names) | rows["title"].isin(names)
    return found


def with_measures(rows: pd.DataFrame, *measures: tuple[str, str, str]) -> pd.DataFrame:
    """Those of `rows` that have one of the `measures`, each a level, a variant and a score."""
    return rows.loc[pd.MultiIndex.from_frame(rows[MEASURE]).isin(measures)]
