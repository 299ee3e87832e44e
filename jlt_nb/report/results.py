"""A study's stored results, and the selections from them that exhibits share."""

import os
from collections import Counter
from dataclasses import dataclass, field
from importlib.resources import files
from itertools import cycle
from math import inf, nan
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import yaml

from jlt_nb.catalogue import BACKBONES, CLUSTERINGS, METHODS
from jlt_nb.errors import UserError, unknown
from jlt_nb.measures.names import MEASURES, OWN_UNIT, entry, is_clustering, variant_of
from jlt_nb.notebooks import injected, reused
from jlt_nb.report.arms import CELL, PROTOCOL, in_words, settings_text, with_arms, with_exceptions
from jlt_nb.report.escaping import html_table
from jlt_nb.report.labels import (
    DATASETS,
    LEVELS,
    listed,
    method_title,
    saw_in_run,
    setting_text,
    short_title,
    told_apart,
)
from jlt_nb.report.metrics import MEASURE, transfer_table
from jlt_nb.report.page import page_of
from jlt_nb.report.statistics import UNITS
from jlt_nb.report.style import METHOD_COLOURS, colours
from jlt_nb.settings import Settings
from jlt_nb.store import Record, StoredRun, scores_table
from jlt_nb.study import Style, load_study
from jlt_nb.survey import LEFT_OUT, stored_runs, warn_of

UNCHANGING = [name for name, entry in METHODS.items() if entry.frozen] + ["joint"]
DIL = (
    "domain-incremental learning (DIL), where tasks share their labels and the model is not told "
    "the task"
)


class NothingToShow(UserError):
    """The results hold none of the runs that an exhibit is about."""


class Unusable(NamedTuple):
    """A run that an exhibit lacks, although it has a folder."""

    status: str
    name: str
    settings: dict[str, Any]  # empty if they cannot be read


@dataclass
class Results:
    runs: list[StoredRun]
    figures: Path
    unfinished: list[Settings]
    exhibits: dict[str, dict[str, Any]] = field(default_factory=dict)  # the study's choices
    departures: dict[str, Any] = field(default_factory=dict)  # from the study that owns `figures`
    is_study: bool = True  # false where `figures` is only a guess from the results folder's name
    style: Style = field(default_factory=Style)
    left_out: list[StoredRun] = field(default_factory=list)  # folders, whole or in some measures
    unusable: list[Unusable] = field(default_factory=list)  # with a study, among `unfinished`

    def __post_init__(self) -> None:
        self.page = page_of(self.style.venue, self.style.columns)
        self.records = {folder.path.name: record for folder, record in self.runs}
        self.scores = scores_table(self.runs)
        table = transfer_table(self.scores)
        names = {*table["method"], *(settings.method for settings in self.unfinished)}
        self.methods = sorted(names, key=lambda name: ([*METHODS, name].index(name), name))
        order = [*self.style.order, *self.methods]
        table["place"] = table["method"].map(order.index)
        table["title"] = table["arm"] = table["method"].map(self.method_title)
        table["protocol"] = ""  # the words that set an arm apart from its namesakes
        table["parameters"] = [self.records[run].model["parameters"] for run in table["run"]]
        heads = table[["variant", "run", "scenario"]].values
        table["saw"] = [saw_in_run(head, self.records[run].method, s) for head, run, s in heads]
        families = {name: self.title(name) for name in set(table["backbone"])}
        families |= {name: entry.family for name, entry in BACKBONES.items()}
        table["family"] = table["backbone"].map(families)
        # One row for each run and measure.
        self.table = with_exceptions(with_arms(table, CELL, PROTOCOL))

    def akin(self, *methods: str) -> list[str]:
        """Some built-in methods, and the user's that derive from them."""
        derived = (r for r in self.records.values() if r.model.get("extends") in methods)
        return [*methods, *(record.settings["method"] for record in derived)]

    def method_title(self, method: str) -> str:
        """A method in print. Two that would share a title are told apart by their names."""
        names = {*self.methods, method}
        titles = {name: self.style.labels.get(name, method_title(name)) for name in names}
        shared = list(titles.values()).count(titles[method]) > 1
        return f"{titles[method]} [{method}]" if shared else titles[method]

    def colours(self, rows: pd.DataFrame, hue: str = "arm") -> dict[Any, Any]:
        """A palette for a column. A value that means one method has that method's one colour."""
        if hue == "level" or rows.groupby(hue)["method"].nunique().max() > 1:
            return colours(rows[hue])
        chosen = self.style.colours
        free = [c for c in METHOD_COLOURS if c not in {own.upper() for own in chosen.values()}]
        palette = dict(zip((m for m in self.methods if m not in chosen), cycle(free))) | chosen
        return dict(zip(rows[hue], rows["method"].map(palette), strict=True))

    def title(self, name: str) -> str:
        """A backbone or a dataset in print, with as much of its path as sets it apart."""
        keys = ("backbone", "dataset")
        others = {record.settings[key] for record in self.records.values() for key in keys}
        return self.style.labels.get(name) or short_title(name, others)

    def paper_table(self, number: int, ours: pd.DataFrame) -> pd.DataFrame:
        """What the paper prints for the benchmarks and the scenario of some rows of `table`."""
        table = paper_table(number)
        ours = ours[ours["dataset"].isin(list(DATASETS))]
        if number != 3:
            ours = ours[ours["scenario"] == ("til" if number == 6 else "cil")]
        if ours.empty or not self.style.paper_rows:
            return table.iloc[:0]
        return table[table["dataset"].isin(ours["dataset"])] if "dataset" in table else table

    def costs(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, with each run's seconds of training, its device, and what it keeps."""
        records = [self.records[run] for run in rows["run"]]
        kept: list[dict] = [r.method[-1].get("kept", {}) if r.method else {} for r in records]
        return rows.assign(
            seconds=[record.seconds.get("training", nan) for record in records],
            device=[record.hardware.get("device", "unknown") for record in records],
            kept_rows=[own.get("rows", nan) for own in kept],
            kept_bytes=[own.get("bytes", nan) for own in kept],
        )

    def losses(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows, each repeated for every training loss that its run stored."""
        wanted = set(rows["run"])
        found = [f.losses().assign(run=f.path.name) for f, _ in self.runs if f.path.name in wanted]
        return rows.merge(pd.concat([own for own in found if len(own)] or found), on="run")

    def stream_notes(self) -> dict[str, str]:
        """For each stream's hash, how it was cut. Two that would read alike have their settings."""
        records = {record.data["hash"]: record for record in self.records.values()}
        streams = [
            (
                f"{record.settings['dataset']}\n{_stream_note(record)}",
                {key: record.settings.get(key) for key in Settings.marked("data")},
            )
            for record in records.values()
        ]
        notes = told_apart([(name, own | {"method_options": {}}) for name, own in streams])
        return {key: note.partition("\n")[2] for key, note in zip(records, notes, strict=True)}

    def study_lines(self, rows: pd.DataFrame) -> str:
        """A study file's grid that would score these runs' settings on test rows."""
        usual = Settings.of().stored()
        blocks: dict[str, dict[str, Any]] = {}
        for row in rows.drop_duplicates("run").sort_values("seed").itertuples():
            given = self.records[row.run].settings
            # These two are always said, since their defaults depend on the dataset.
            said = [*CELL, "epochs", "max_length", *(k for k in given if given[k] != usual.get(k))]
            block = {key: given[key] for key in said if key != "seed"} | {"score_on": "test"}
            blocks.setdefault(repr(block), block | {"seed": []})["seed"].append(given["seed"])
        options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": inf}
        lines = (yaml.safe_dump(b, default_flow_style=True, **options) for b in blocks.values())
        return "grid:\n" + "".join(f"  - {line}" for line in lines) if blocks else ""

    def spelt(self, parameter: str, value: Any) -> Any:
        """A parameter's value as the results spell it, in whatever case it was given."""
        columns = {"algorithm": "variant", "paper_backbone": "backbone", "baseline": "method"}
        column = columns.get(parameter, parameter)
        usual: dict[str, Any] = {
            "backbone": BACKBONES,
            "method": METHODS,
            "dataset": [*DATASETS, "demo"],
            "scenario": ("cil", "til", "dil"),
            "variant": [*CLUSTERINGS, *MEASURES],
            "score": ("acc", "ari", "nmi", OWN_UNIT),
            "unit": UNITS,
            "head": ["own", *self.where(level="jlt")["variant"]],
        }
        if parameter == "task" and not isinstance(value, int):
            raise UserError(f"task is a task's number, counted from 1; got {value!r}.")
        if value is None or column not in usual:
            return value
        table = self.where(level="backbone") if column in MEASURE else self.table
        awaited = [getattr(s, column) for s in self.unfinished if column in CELL]
        if column == "variant":
            awaited = [s.cluster_variant(name) for s in self.unfinished for name in s.clustering]
            awaited += [variant_of(name) for s in self.unfinished for name in s.measures]
        names = list(dict.fromkeys([*table.get(column, ()), *awaited, *usual[column]]))
        for name in sorted(names, key=lambda name: name != value):
            if name.lower() == str(value).lower():
                return name
        said = str(unknown(parameter, value, names)).partition(" Choose from")[0]
        raise UserError(f"{said} Choose from: {', '.join(names)}.")

    def backbone_measure(self, algorithm: str, score: str) -> tuple[str, str]:
        """The variant and score that two parameters mean. Only a clustering has several scores."""
        algorithm, score = self.spelt("algorithm", algorithm), self.spelt("score", score)
        scores = ["acc", "ari", "nmi"] if is_clustering(algorithm) else [entry(algorithm).score]
        if score not in (*scores, "acc"):  # every notebook's default
            raise UserError(f"{algorithm} has no score {score}. Choose from: {', '.join(scores)}.")
        return algorithm, score if score in scores else scores[0]

    def where(self, **values: Any) -> pd.DataFrame:
        """The rows of `table` with these values. None means any."""
        table = self.table
        for column, value in values.items():
            table = table if value is None else table[table[column] == value]
        return table

    def levels(self, algorithm: str, score: str, **values: Any) -> pd.DataFrame:
        """One measure for each level, of the methods whose backbone trains from task to task."""
        algorithm, score = self.backbone_measure(algorithm, score)
        table = self.where(**values)
        table = table[~table["method"].isin(self.akin(*UNCHANGING))]
        # The probe has two forms, which are never mixed. The commoner is taken.
        probe = next(iter(table.loc[table["level"] == "probe", "variant"].mode()), "")
        wanted = [
            ("classifier", "", "acc"),
            ("probe", probe, "acc"),
            ("backbone", algorithm, score),
        ]
        return table[pd.MultiIndex.from_frame(table[MEASURE]).isin(wanted)]

    def usual_scenario(self) -> str:
        """CIL, unless there are DIL runs and no CIL runs, finished or not."""
        present = {*self.table["scenario"], *(settings.scenario for settings in self.unfinished)}
        return "dil" if "dil" in present and "cil" not in present else "cil"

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
        odd = used.loc[used["exception"] != "", ["title", "exception", "backbone", "dataset"]]
        exceptions = [
            f"{title} has {words} on {self.title(backbone)}, {self.title(dataset)}"
            for title, words, backbone, dataset in odd.drop_duplicates().values
        ]
        dil = sum(record.settings["scenario"] == "dil" for record in records)
        # LoRA is in the arms' names, unless every run has the same.
        alike = self.table["lora"].nunique(dropna=False) == 1
        lora = in_words(settings_text(self.table.head(1).dropna(subset="lora"), ["lora"]))
        return (
            f"Runs: {len(records)}. Backbones: {listed(map(self.title, set(used['backbone'])))}. "
            f"Methods: {listed(used['arm'])}. "
            f"Datasets: {listed(map(self.title, set(used['dataset'])))}. "
            f"Seeds: {listed(map(str, used['seed']))}."
            + (f" Runs in {DIL}: {dil}." if dil else "")
            + (f" Every run has {lora[0]}." if lora and alike else "")
            + (f" Unlike other methods, {'; '.join(sorted(exceptions))}." if exceptions else "")
            + (f" Not the paper's streams ({'; '.join(sorted(departures))})." if departures else "")
        )

    def missing(self, **values: Any) -> list[str]:
        """The unfinished, stale and damaged runs that have these settings, or one in a set."""
        values = {k: v for k, v in values.items() if v is not None and k in Settings.model_fields}
        allowed = {k: [*v] if isinstance(v, set) else [v] for k, v in values.items()}
        lacking = [Unusable("unfinished", s.name(), s.stored()) for s in self._to_finish()]
        runs = [
            run
            for run in lacking + self.unusable
            if not run.settings or all(run.settings.get(k) in own for k, own in allowed.items())
        ]
        names = told_apart([(run.name, {"method_options": {}} | run.settings) for run in runs])
        found: dict[str, list[str]] = {}
        for run, name in zip(runs, names, strict=True):
            found.setdefault(run.status, []).append(name)
        return [f"{status} runs {_some(own, 3)}" for status, own in found.items()]

    def _to_finish(self) -> list[Settings]:
        unusable = {repr(run.settings) for run in self.unusable}
        return [s for s in self.unfinished if not unusable or repr(s.stored()) not in unusable]

    def left_out_note(self) -> str:
        """The folders that are left out, and why. Empty if there are none."""
        said = [f"{f.path.name} ({record.status}: {record.error})" for f, record in self.left_out]
        return f"Left out: {_some(said, 20)}." if said else ""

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
        counts = f"Runs with scores: {len(self.runs)}. Unfinished: {len(self._to_finish())}."
        return f"{counts} {self.left_out_note()}".strip()

    def _repr_html_(self) -> str:
        runs = self.table.drop_duplicates("run")
        counts = runs.groupby(["scenario", "backbone", "dataset"]).size().unstack(fill_value=0)
        return html_table(counts, repr(self))


def _some(names: list[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _stream_note(record: Record) -> str:
    classes, notes = record.data["classes"], [*(record.data["departures"] or ["whole"])]
    if record.settings["scenario"] == "dil":
        notes.append("domain-incremental (DIL): the tasks share their classes")
    elif (labels := len(set(classes))) < len(classes):
        notes.append(f"the tasks share {labels} labels, which count as classes of each")
    if any(names := record.data.get("task_names", ())):
        notes.append(f"tasks {setting_text('task_names', names)}")
    return "; ".join(notes)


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
        found = stored_runs(folder)
        left_out = [run for run in found if run.record.status in LEFT_OUT]
        current = [run.training() for run in found if run.record.status == "finished"]
        return Results(
            [run for run in found if run.record.measures],
            Path(figures or f"figures/{folder.name}"),
            [],
            is_study=bool(figures),
            left_out=left_out,
            unusable=[
                Unusable(run.record.status, run.folder.path.name, run.record.settings)
                for run in left_out
                if run.record.status != "twin"
                and not (run.record.settings and run.training() in current)
            ],
        )
    folders = {key: path for key, path in (("results", results), ("figures", figures)) if path}
    changes = (overrides or {}) | folders
    loaded = load_study(study, **changes)
    matched, left_out = loaded.survey()
    warn_of(left_out)
    stored = list(zip(loaded.runs, matched, strict=True))
    runs = list({run.folder: run for _, run in stored if run and run.record.measures}.values())
    lacking = [(s, run) for s, run in stored if not (run and s.asked() <= {*run.record.measures})]
    departures = changes if changes and "figures" not in changes else {}
    if departures and load_study(study) == loaded:
        departures = {}
    return Results(
        runs,
        loaded.figures,
        [settings for settings, _ in lacking],
        loaded.exhibits or {},
        departures,
        style=loaded.style,
        left_out=left_out,
        unusable=_unusable(lacking, left_out),
    )


def _unusable(
    lacking: list[tuple[Settings, StoredRun | None]], left_out: list[StoredRun]
) -> list[Unusable]:
    """The entries whose run is stale or damaged.

    A folder with no readable settings is known only by its name, which several entries may share.
    """
    unread = Counter(f.path.name.rpartition("_")[0] for f, own in left_out if not own.settings)
    unmatched = Counter(settings.name() for settings, run in lacking if not run)
    found = []
    for settings, run in lacking:
        name = settings.name()
        if run and run.record.status in LEFT_OUT:
            found.append(Unusable(run.record.status, name, settings.stored()))
        elif not run and unread[name]:
            status = "damaged" if unmatched[name] <= unread[name] else "damaged or unfinished"
            found.append(Unusable(status, name, settings.stored()))
    return found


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
