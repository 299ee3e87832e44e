"""The words under an exhibit: what it rests on, and which runs it lacks."""

from collections.abc import Callable, Iterable
from math import inf
from typing import Any, NamedTuple

import pandas as pd
import yaml

from jlt_nb.config.naming import setting_text, told_apart
from jlt_nb.config.scenarios import SCENARIOS
from jlt_nb.config.settings import Settings
from jlt_nb.report.arms import CELL, in_words, settings_text
from jlt_nb.report.labels import LEVELS, in_prose, listed, span
from jlt_nb.results.folder import StoredRun
from jlt_nb.results.record import Record, warnings_of

DIL = (
    "domain-incremental learning (DIL), where tasks share their labels and the model is not told "
    "the task"
)


class Unusable(NamedTuple):
    """A run that an exhibit lacks, although it has a folder."""

    status: str
    name: str
    settings: dict[str, Any]  # empty if they cannot be read


def scale(
    used: pd.DataFrame, table: pd.DataFrame, records: list[Record], title: Callable[[str], str]
) -> str:
    """What some rows of `table` rest on, in words. `records` are those of their runs."""
    streams: dict[str, set[tuple[str, ...]]] = {}
    for record in (record for record in records if record.data["departures"]):
        dataset = title(record.settings["dataset"]).removesuffix(" slice")
        streams.setdefault(dataset, set()).add(tuple(record.data["departures"]))
    departures = [f"{dataset}: {_merged(sorted(own))}" for dataset, own in streams.items()]
    odd = used.loc[
        (used["exception"] != "") & ~used["named"], ["title", "exception", "backbone", "dataset"]
    ]
    exceptions = [
        f"{method} has {words} on {title(backbone)}, {title(dataset)}"
        for method, words, backbone, dataset in odd.drop_duplicates().values
    ]
    dil = sum(SCENARIOS[record.settings["scenario"]].shares_labels for record in records)
    # LoRA is in the arms' names, unless every run has the same.
    alike = table["lora"].nunique(dropna=False) == 1
    lora = in_words(settings_text(table.head(1).dropna(subset="lora"), ["lora"]))
    named = [(Settings.model_construct(**record.settings).name(), record) for record in records]
    named.sort(key=lambda pair: (pair[0], pair[1].warnings))  # runs may share a name
    return (
        f"Runs: {len(records)}. Backbones: {listed(map(title, set(used['backbone'])))}. "
        f"Methods: {listed(used['arm'])}. "
        f"Datasets: {listed(map(title, set(used['dataset'])))}. "
        f"Seeds: {listed(map(str, used['seed']))}."
        + (f" Runs in {DIL}: {dil}." if dil else "")
        + (f" Every run has {lora[0]}." if lora and alike else "")
        + (f" Unlike other methods, {'; '.join(sorted(exceptions))}." if exceptions else "")
        + (f" Not the paper's streams ({'; '.join(sorted(departures))})." if departures else "")
        + "".join(f" {line}" for line in warnings_of(named))
    )


def is_slice(record: Record) -> bool:
    """Whether a run had only some of its dataset's classes or rows."""
    fewer = len(record.data["classes"]) < record.data.get("whole", {}).get("classes", 0)
    return fewer or any(record.settings.get(k) for k in ("train_per_class", "test_per_class"))


def basis(runs: pd.DataFrame, records: list[Record], title: Callable[[str], str]) -> str:
    """One sentence on some runs' backbones, data and repeats. `records` are theirs, in order."""
    names: dict[bool, list[str]] = {False: [], True: []}
    for record in records:
        names[is_slice(record)].append(title(record.settings["dataset"]).removesuffix(" slice"))
    data = [in_prose(names[False])] if names[False] else []
    if cut := [record.data for record in records if is_slice(record)]:
        classes = span(len(own["classes"]) for own in cut)
        texts = span(own["train"] / len(own["classes"]) for own in cut)
        kind = "slices" if len(set(names[True])) > 1 else "a slice"
        data.append(
            f"{kind} of {in_prose(names[True])} ({classes} classes, {texts} training texts a class)"
        )
    arms = runs.groupby([*CELL, "arm"])
    seeds, orders = arms["seed"].nunique(), arms["order"].nunique()
    repeats = f"{span(seeds)} seed{'s' * int(seeds.max() > 1)}"
    if orders.max():
        most = f"up to {orders.max()}" if orders.nunique() > 1 else orders.max()
        repeats += f" and {most} shuffled class order{'s' * int(orders.max() > 1)}"
    held_out = runs["score_on"] == "validation"
    scored = f", {'' if held_out.all() else 'some '}scored on validation texts" * int(
        held_out.any()
    )
    backbones = in_prose(map(title, runs["backbone"]))
    return f"From {backbones} on {' and on '.join(data)}, with {repeats}{scored}."


def stream_notes(runs: Iterable[Record]) -> dict[str, str]:
    """For each stream's hash, how it was cut. Two that would read alike have their settings."""
    records = {record.data["hash"]: record for record in runs}
    streams = [
        (
            f"{record.settings['dataset']}\n{_stream_note(record)}",
            {key: record.settings.get(key) for key in Settings.marked("data")},
        )
        for record in records.values()
    ]
    notes = told_apart([(name, own | {"method_options": {}}) for name, own in streams])
    return {key: note.partition("\n")[2] for key, note in zip(records, notes, strict=True)}


def study_lines(rows: pd.DataFrame, records: dict[str, Record]) -> str:
    """A study file's grid that would score these runs' settings on test rows."""
    usual = Settings.of().stored()
    blocks: dict[str, dict[str, Any]] = {}
    for row in rows.drop_duplicates("run").sort_values("seed").itertuples():
        given = records[row.run].settings
        # These two are always said, since their defaults depend on the dataset.
        said = [*CELL, "epochs", "max_length", *(k for k in given if given[k] != usual.get(k))]
        block = {key: given[key] for key in said if key != "seed"} | {"score_on": "test"}
        blocks.setdefault(repr(block), block | {"seed": []})["seed"].append(given["seed"])
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": inf}
    lines = (yaml.safe_dump(b, default_flow_style=True, **options) for b in blocks.values())
    return "grid:\n" + "".join(f"  - {line}" for line in lines) if blocks else ""


def missing(lacking: list[Unusable], values: dict[str, Any]) -> list[str]:
    """The runs that have these settings, or one in a set, in a phrase for each status."""
    values = {k: v for k, v in values.items() if v is not None and k in Settings.model_fields}
    allowed = {k: [*v] if isinstance(v, set) else [v] for k, v in values.items()}
    runs = [
        run
        for run in lacking
        if not run.settings or all(run.settings.get(k) in own for k, own in allowed.items())
    ]
    names = told_apart([(run.name, {"method_options": {}} | run.settings) for run in runs])
    found: dict[str, list[str]] = {}
    for run, name in zip(runs, names, strict=True):
        found.setdefault(run.status, []).append(name)
    return [f"{status} runs {_some(own, 3)}" for status, own in found.items()]


def left_out_note(left_out: list[StoredRun]) -> str:
    """The folders that are left out, and why. Empty if there are none."""
    said = [f"{f.path.name} ({record.status}: {record.error})" for f, record in left_out]
    return f"Left out: {_some(said, 20)}." if said else ""


def absent_levels(points: pd.DataFrame) -> list[str]:
    """In words, each level that some or all of `points`, rows of a results table, lack."""
    cells = len(points[["backbone", "arm", "dataset"]].drop_duplicates())
    counts = {level: cells - (points["level"] == level).sum() for level in LEVELS}
    return [f"the {level} level for {n} of {cells} points" for level, n in counts.items() if n]


def _some(names: list[str], most: int) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _stream_note(record: Record) -> str:
    classes, notes = record.data["classes"], [*(record.data["departures"] or ["whole"])]
    if SCENARIOS[record.settings["scenario"]].shares_labels:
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
