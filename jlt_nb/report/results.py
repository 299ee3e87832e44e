"""A study's stored results, and the selections from them that exhibits share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import Any

import pandas as pd

from jlt_nb.catalogue import BACKBONES, CLUSTERINGS, METHODS
from jlt_nb.errors import UserError, unknown
from jlt_nb.notebooks import injected, reused
from jlt_nb.report.escaping import html_table
from jlt_nb.report.labels import DATASETS, LEVELS, listed, method_title, short_title, told_apart
from jlt_nb.report.metrics import MEASURE, METRICS, transfer_table
from jlt_nb.run.ledger import run_status
from jlt_nb.settings import Settings
from jlt_nb.store import StoredRun, scores_table, stored_runs
from jlt_nb.study import load_study

CELL = ["backbone", "method", "dataset", "scenario"]
PROTOCOL = [key for key in Settings.of().training() if key not in (*CELL, "seed")]
# Across backbones, each may need rates of its own. Any other difference keeps runs apart.
SHARED_PROTOCOL = [key for key in PROTOCOL if key not in ("lr", "head_lr")]
# Two runs make a pair when they agree on all of this, bar what is being compared.
PAIRING = ["backbone", "method", "scenario", "data_hash", "seed", *PROTOCOL]
UNCHANGING = [name for name, entry in METHODS.items() if entry.frozen] + ["joint"]


class NothingToShow(UserError):
    """The results hold none of the runs that an exhibit is about."""


@dataclass
class Results:
    runs: list[StoredRun]
    figures: Path
    unfinished: list[Settings]
    exhibits: dict[str, dict[str, Any]] = field(default_factory=dict)  # the study's choices
    departures: dict[str, Any] = field(default_factory=dict)  # from the study that owns `figures`
    is_study: bool = True  # false where `figures` is only a guess from the results folder's name

    def __post_init__(self) -> None:
        self.records = {folder.path.name: record for folder, record in self.runs}
        self.scores = scores_table(self.runs)
        table = transfer_table(self.scores)
        table["arm"] = table["method"].map(method_title)
        table["parameters"] = [self.records[run].model["parameters"] for run in table["run"]]
        families = {name: self.title(name) for name in set(table["backbone"])}
        families |= {name: entry.family for name, entry in BACKBONES.items()}
        table["family"] = table["backbone"].map(families)
        self.table = with_arms(table, CELL, PROTOCOL)  # one row for each run and measure

    def title(self, name: str) -> str:
        """A backbone or a dataset in print, with as much of its path as sets it apart."""
        keys = ("backbone", "dataset")
        return short_title(name, {r.settings[key] for r in self.records.values() for key in keys})

    def spelt(self, parameter: str, value: Any) -> Any:
        """A parameter's value as the results spell it, in whatever case it was given."""
        column = {"algorithm": "variant", "paper_backbone": "backbone"}.get(parameter, parameter)
        usual: dict[str, Any] = {
            "backbone": BACKBONES,
            "method": METHODS,
            "dataset": [*DATASETS, "demo"],
            "scenario": ("cil", "til"),
            "variant": CLUSTERINGS,
            "score": ("acc", "ari", "nmi"),
        }
        if parameter == "task" and not isinstance(value, int):
            raise UserError(f"task is a task's number, counted from 1; got {value!r}.")
        if value is None or column not in usual:
            return value
        table = self.where(level="backbone") if column in MEASURE else self.table
        awaited = [getattr(s, column) for s in self.unfinished if column in CELL]
        if column == "variant":
            awaited = [s.cluster_variant(name) for s in self.unfinished for name in s.clustering]
        names = list(dict.fromkeys([*table[column], *awaited, *usual[column]]))
        for name in sorted(names, key=lambda name: name != value):
            if name.lower() == str(value).lower():
                return name
        said = str(unknown(parameter, value, names)).partition(" Choose from")[0]
        raise UserError(f"{said} Choose from: {', '.join(names)}.")

    def where(self, **values: Any) -> pd.DataFrame:
        """The rows of `table` with these values. None means any."""
        table = self.table
        for column, value in values.items():
            table = table if value is None else table[table[column] == value]
        return table

    def levels(self, algorithm: str, score: str, **values: Any) -> pd.DataFrame:
        """One measure for each level, of the methods whose backbone trains from task to task."""
        algorithm, score = self.spelt("algorithm", algorithm), self.spelt("score", score)
        table = self.where(**values)
        table = table[~table["method"].isin(UNCHANGING)]
        # The probe has two forms, which are never mixed. The commoner is taken.
        probe = next(iter(table.loc[table["level"] == "probe", "variant"].mode()), "")
        wanted = [
            ("classifier", "", "acc"),
            ("probe", probe, "acc"),
            ("backbone", algorithm, score),
        ]
        return table[pd.MultiIndex.from_frame(table[MEASURE]).isin(wanted)]

    def nearest_to(self, backbone: str, **values: Any) -> str:
        """One of the paper's backbones if it has runs, or else the most run one of its kind."""
        runs = self.where(kind=BACKBONES[backbone].kind, **values).drop_duplicates("run")
        present = runs["backbone"]
        return backbone if present.empty or backbone in set(present) else present.mode().iloc[0]

    def scale(self, used: pd.DataFrame) -> str:
        """What some rows of `table` rest on, in words."""
        records = [self.records[run] for run in set(used["run"])]
        streams: dict[str, set[tuple[str, ...]]] = {}
        for record in (record for record in records if record.data["departures"]):
            title = self.title(record.settings["dataset"])
            streams.setdefault(title, set()).add(tuple(record.data["departures"]))
        departures = [f"{title}: {_merged(sorted(own))}" for title, own in streams.items()]
        return (
            f"Runs: {len(records)}. Backbones: {listed(map(self.title, set(used['backbone'])))}. "
            f"Methods: {listed(used['arm'])}. "
            f"Datasets: {listed(map(self.title, set(used['dataset'])))}. "
            f"Seeds: {listed(map(str, used['seed']))}."
            + (f" Not the paper's streams ({'; '.join(sorted(departures))})." if departures else "")
        )

    def missing(self, **values: Any) -> list[str]:
        """The study's unfinished runs that have these settings."""
        values = {k: v for k, v in values.items() if v is not None and k in Settings.model_fields}
        runs = [s for s in self.unfinished if values.items() <= s.stored().items()]
        names = told_apart([(s.name(), s.stored()) for s in runs])
        more = f" and {len(names) - 3} more" if len(names) > 3 else ""
        return [f"unfinished runs {', '.join(names[:3])}{more}"] if names else []

    def need(self, rows: pd.DataFrame, what: str) -> None:
        """Stop the notebook here if there are no rows. Under papermill that is not a failure."""
        if rows.empty:
            missing = "; ".join([what, *self.missing()])
            error = NothingToShow(f"There is nothing to show. Missing: {missing}.")
            if not injected():
                raise error
            print(error)
            raise SystemExit(0) from error

    def __repr__(self) -> str:
        return f"Runs with scores: {len(self.runs)}. Unfinished: {len(self.unfinished)}."

    def _repr_html_(self) -> str:
        runs = self.table.drop_duplicates("run")
        counts = runs.groupby(["scenario", "backbone", "dataset"]).size().unstack(fill_value=0)
        return html_table(counts, repr(self))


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
    for name, path in (("study", study), ("results", results), ("figures", figures)):
        if not isinstance(path, str | os.PathLike | None):
            raise reused(name, path)
    if (results or not study) and not (results and Path(results).expanduser().is_dir()):
        there = listed(path.as_posix() for path in Path().glob("results/*"))
        raise UserError(f"There is no results folder {results}. Choose from: {there}.")
    if study is None:
        folder = Path(str(results)).expanduser()
        runs = [run for run in stored_runs(folder) if run.record.measures]
        return Results(runs, Path(figures or f"figures/{folder.name}"), [], is_study=bool(figures))
    folders = {key: path for key, path in (("results", results), ("figures", figures)) if path}
    changes = (overrides or {}) | folders
    loaded = load_study(study, **changes)
    stored = loaded.stored()
    runs = list({run.folder: run for _, run in stored if run and run.record.measures}.values())
    unfinished = [s for s, run in stored if run_status(s, run and run.record) != "finished"]
    departures = changes if changes and "figures" not in changes else {}
    if departures and load_study(study) == loaded:
        departures = {}
    return Results(runs, loaded.figures, unfinished, loaded.exhibits or {}, departures)


def with_arms(table: pd.DataFrame, alike: Sequence[str], protocol: Sequence[str]) -> pd.DataFrame:
    """Where rows that are `alike` differ in protocol or data, add the difference to their `arm`.

    Exhibits group by arm, so they never average over such rows.
    """
    table, text = table.copy(), table[list(protocol)].astype(str).fillna("None")
    for _, group in table.groupby([*alike, "arm"]):
        own = text.loc[group.index].drop_duplicates()
        said = [f"{key} " + text.loc[group.index, key] for key in own if own[key].nunique() > 1]
        if group["data_hash"].nunique() > len(own):
            said.append("data " + group["data_hash"].str[:6])
        if said:
            words = [f" ({', '.join(row)})" for row in zip(*said, strict=True)]
            table.loc[group.index, "arm"] = group["arm"] + words
    # What is left to tell apart is two versions of a user's method or backbone folder.
    for _, group in table.groupby([*CELL, "arm", "seed"]):
        if group["run"].nunique() > 1:
            table.loc[group.index, "arm"] = group["arm"] + " (" + group["run"].str[-6:] + ")"
    return table


def over_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """The mean of each metric over seeds, its standard deviation, and how many seeds there were."""
    groups = table.groupby([*CELL, "kind", "arm", *MEASURE], sort=False)
    deviations = groups[METRICS].std().add_suffix("_sd")
    means = groups[METRICS].mean().join(deviations).assign(seeds=groups.size())
    return ordered(means.reset_index())


def paired(first: pd.DataFrame, second: pd.DataFrame, metric: str, *differing: str) -> pd.DataFrame:
    """A metric in the runs that agree on everything but `differing`, and the difference."""
    keys = [key for key in PAIRING if key not in differing]
    left, right = (side[keys].map(str).astype(str) for side in (first, second))
    left = left.assign(arm=first["arm"], dataset=first["dataset"], first=first[metric])
    pairs = left.merge(right.assign(second=second[metric]), on=keys)
    pairs["difference"] = pairs["first"] - pairs["second"]
    return pairs[["backbone", "arm", "dataset", "seed", "first", "second", "difference"]].dropna()


def ordered(table: pd.DataFrame) -> pd.DataFrame:
    """Rows in the catalogue's order of backbones and methods, and the paper's of datasets."""
    orders = {"backbone": list(BACKBONES), "method": list(METHODS), "dataset": list(DATASETS)}

    def rank(column: pd.Series) -> pd.Series:
        order = orders.get(column.name, [])
        order = order + sorted(set(column) - set(order))
        return column.map(order.index)

    keys = [key for key in (*orders, "arm", *MEASURE) if key in table]
    return table.sort_values(keys, key=rank, kind="stable", ignore_index=True)


def absent_levels(points: pd.DataFrame) -> list[str]:
    """The levels that some or all of the points lack."""
    cells = len(points[["backbone", "arm", "dataset"]].drop_duplicates())
    counts = {level: cells - (points["level"] == level).sum() for level in LEVELS}
    return [f"the {level} level for {n} of {cells} points" for level, n in counts.items() if n]


def paper_table(number: int) -> pd.DataFrame:
    """The values printed in one of the paper's tables."""
    with files("jlt_nb.report").joinpath(f"paper/table{number}.csv").open() as file:
        table = pd.read_csv(file).rename(columns={"algorithm": "variant"})
    return table.fillna({"variant": ""})


def beside(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    """Our values and the paper's in one table, with a column that says whose each is."""
    both = pd.concat({"ours": ours, "paper": theirs}, names=["source"])
    return both.reset_index(level="source").reset_index(drop=True)
