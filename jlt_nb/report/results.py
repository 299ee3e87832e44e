"""A study's stored results, and the selections from them that exhibits share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from jlt_nb.catalogue import BACKBONES, METHODS
from jlt_nb.errors import UserError, unknown
from jlt_nb.report.display import html_table
from jlt_nb.report.labels import (
    ALGORITHMS,
    DATASETS,
    backbone_title,
    dataset_title,
    method_title,
)
from jlt_nb.report.metrics import MEASURE, METRICS, transfer_table
from jlt_nb.settings import Settings
from jlt_nb.store import StoredRun, scores_table, stored_runs
from jlt_nb.study import load_study, run_status

CELL = ["backbone", "method", "dataset", "scenario"]
PROTOCOL = [key for key in Settings.of().training() if key not in (*CELL, "seed")]
UNCHANGING = [name for name, entry in METHODS.items() if entry.frozen] + ["joint"]


@dataclass
class Results:
    runs: list[StoredRun]
    figures: Path
    unfinished: list[Settings]

    def __post_init__(self) -> None:
        self.scores = scores_table(self.runs)
        table = transfer_table(self.scores)
        table["arm"] = table["method"].map(method_title)
        self.table = with_arms(table, CELL, PROTOCOL)  # one row for each run and measure

    def where(self, **values: Any) -> pd.DataFrame:
        """The rows of `table` with these values. None means any."""
        table = self.table
        for column, value in values.items():
            table = table if value is None else table[table[column] == value]
        return table

    def levels(self, algorithm: str, score: str, **values: Any) -> pd.DataFrame:
        """One measure for each level, of the methods whose backbone trains from task to task."""
        if algorithm.partition("_")[0] not in ALGORITHMS:
            raise unknown("algorithm", algorithm, ALGORITHMS)
        if score not in ("acc", "ari", "nmi"):
            raise unknown("score", score, ("acc", "ari", "nmi"))
        table = self.where(**values)
        table = table[~table["method"].isin(UNCHANGING)]
        wanted = [
            ("classifier", "", "acc"), ("probe", probe_variant(table), "acc"),
            ("backbone", algorithm, score),
        ]  # fmt: skip
        return table[pd.MultiIndex.from_frame(table[MEASURE]).isin(wanted)]

    def nearest_to(self, backbone: str, **values: Any) -> str:
        """One of the paper's backbones if it has runs, or else the most run one of its kind."""
        runs = self.where(kind=BACKBONES[backbone].kind, **values).drop_duplicates("run")
        present = runs["backbone"]
        return backbone if present.empty or backbone in set(present) else present.mode().iloc[0]

    def scale(self, used: pd.DataFrame) -> str:
        """What some rows of `table` rest on, in words."""
        names = set(used["run"])
        streams: dict[str, set[tuple[str, ...]]] = {}
        for folder, record in self.runs:
            if folder.path.name in names and record.data["departures"]:
                title = dataset_title(record.settings["dataset"])
                streams.setdefault(title, set()).add(tuple(record.data["departures"]))
        departures = [f"{title}: {_merged(sorted(own))}" for title, own in streams.items()]
        return (
            f"Runs: {len(names)}. Backbones: {listed(map(backbone_title, used['backbone']))}. "
            f"Methods: {listed(used['arm'])}. "
            f"Datasets: {listed(map(dataset_title, used['dataset']))}. "
            f"Seeds: {listed(map(str, used['seed']))}."
            + (f" Not the paper's streams ({'; '.join(sorted(departures))})." if departures else "")
        )

    def missing(self, **values: Any) -> list[str]:
        """The study's unfinished runs that have these settings."""
        values = {k: v for k, v in values.items() if v is not None and k in Settings.model_fields}
        names = [s.name() for s in self.unfinished if values.items() <= s.stored().items()]
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        return [f"unfinished runs {', '.join(names[:3])}{more}"] if names else []

    def __repr__(self) -> str:
        return f"Runs with scores: {len(self.runs)}. Unfinished: {len(self.unfinished)}."

    def _repr_html_(self) -> str:
        runs = self.table.drop_duplicates("run")
        counts = runs.groupby(["backbone", "dataset", "scenario"]).size().rename("runs")
        return html_table(counts.reset_index(), repr(self), index=False)


def _merged(streams: list[tuple[str, ...]]) -> str:
    """What all of a dataset's streams share, said once, and then where they differ."""
    shared = [item for item in streams[0] if all(item in stream for stream in streams)]
    rest = [" and ".join(item for item in stream if item not in shared) for stream in streams]
    differing = " or ".join(words or "nothing more" for words in rest)
    return ", ".join([*shared, differing] if len(streams) > 1 else shared)


def read_results(
    study: str | None,
    results: str | None = None,
    figures: str | None = None,
    overrides: dict[str, Any] | None = None,
) -> Results:
    """The runs of a study file; or, with no study, every run in a results folder."""
    if study is None:
        if results is None or not Path(results).is_dir():
            raise UserError(f"Give a study file or a results folder; {results} is neither.")
        runs = [run for run in stored_runs(results) if run.record.measures]
        return Results(runs, Path(figures or Path("figures", Path(results).name)), [])
    folders = {key: path for key, path in (("results", results), ("figures", figures)) if path}
    loaded = load_study(study, **(overrides or {}) | folders)
    stored = loaded.stored()
    runs = list({run.folder: run for _, run in stored if run and run.record.measures}.values())
    unfinished = [s for s, run in stored if run_status(s, run and run.record) != "finished"]
    return Results(runs, loaded.figures, unfinished)


def with_arms(table: pd.DataFrame, alike: Sequence[str], protocol: Sequence[str]) -> pd.DataFrame:
    """Where rows that are `alike` differ in protocol or data, add the difference to their `arm`.

    Exhibits group by arm, so they never average over such rows.
    """
    table = table.copy()
    for _, group in table.groupby([*alike, "arm"]):
        differing = [key for key in protocol if group[key].astype(str).nunique(dropna=False) > 1]
        if group["data_hash"].nunique() > len(group[["arm", *differing]].drop_duplicates()):
            differing.append("data_hash")
        if differing:
            table.loc[group.index, "arm"] = [
                f"{row['arm']} ({', '.join(_setting(key, row[key]) for key in differing)})"
                for _, row in group.iterrows()
            ]
    # What is left to tell apart is two versions of a user's method or backbone folder.
    for _, group in table.groupby([*CELL, "arm", "seed"]):
        if group["run"].nunique() > 1:
            table.loc[group.index, "arm"] = group["arm"] + " (" + group["run"].str[-6:] + ")"
    return table


def _setting(key: str, value: Any) -> str:
    return f"data {value[:6]}" if key == "data_hash" else f"{key} {value}"


def over_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """The mean of each metric over seeds, its standard deviation, and how many seeds there were."""
    groups = table.groupby([*CELL, "kind", "arm", *MEASURE], sort=False)
    deviations = groups[METRICS].std().add_suffix("_sd")
    means = groups[METRICS].mean().join(deviations).assign(seeds=groups.size())
    return ordered(means.reset_index())


def ordered(table: pd.DataFrame) -> pd.DataFrame:
    """Rows in the catalogue's order of backbones and methods, and the paper's of datasets."""
    orders = {"backbone": list(BACKBONES), "method": list(METHODS), "dataset": list(DATASETS)}

    def rank(column: pd.Series) -> pd.Series:
        order = orders.get(column.name, [])
        order = order + sorted(set(column) - set(order))
        return column.map(order.index)

    keys = [key for key in (*orders, "arm", *MEASURE) if key in table]
    return table.sort_values(keys, key=rank, kind="stable", ignore_index=True)


def probe_variant(table: pd.DataFrame) -> str:
    """The form of the probe that most of these runs have. The two are never mixed."""
    variants = table.loc[table["level"] == "probe", "variant"].mode()
    return variants.iloc[0] if len(variants) else ""


def paper_table(number: int) -> pd.DataFrame:
    """The values printed in one of the paper's tables."""
    with files("jlt_nb.report").joinpath(f"paper/table{number}.csv").open() as file:
        table = pd.read_csv(file).rename(columns={"algorithm": "variant"})
    return table.fillna({"variant": ""})


def listed(names: Iterable[str]) -> str:
    return ", ".join(sorted(set(names))) or "none"
