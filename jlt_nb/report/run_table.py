"""The table that every exhibit selects from: a row for each run and measure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from jlt_nb.config.catalogue import BACKBONES, JLT_HEADS, METHODS
from jlt_nb.config.study import Style
from jlt_nb.report.arms import ByRun, arm_names
from jlt_nb.report.fairness import head_facts, why_unfair
from jlt_nb.report.labels import (
    DATASETS,
    LEVELS,
    by_number,
    family_of,
    head_measure_title,
    measure_title,
    method_title,
    short_title,
)
from jlt_nb.report.metrics import MEASURE, transfer_table
from jlt_nb.results.record import Record
from jlt_nb.scores import CLUSTERINGS, is_clustering

# Each of these has a column NAME_place, which sorts it.
SORTED = ["backbone", "scenario", "dataset", "arm", "measure"]
RUN_COLUMNS = [
    "run",
    "method",
    "backbone",
    "dataset",
    "scenario",
    "order",
    "repeat",
    "training",
    "data_hash",
    "named",
    "title",
    "method_title",
    "backbone_title",
    "dataset_title",
    "panel",
    "setup",
    "extends",
    "family",
    "parameters",
    "trains_backbone",
]


def is_slice(record: Record) -> bool:
    """Whether a run had only some of its dataset's classes or rows."""
    all_classes = record.data.get("whole", {}).get("classes", 0)
    if len(record.data["classes"]) < all_classes:
        return True
    return bool(record.settings.get("train_per_class") or record.settings.get("test_per_class"))


def printed_names(records: Iterable[Record], style: Style) -> dict[str, dict[str, str]]:
    """For `method`, `backbone` and `dataset`, how each of the runs' values is printed."""
    records = list(records)
    printed = {}
    for key in ("method", "backbone", "dataset"):
        names = {record.settings[key] for record in records}
        titles = {}
        for name in names:
            title = method_title(name) if key == "method" else short_title(name, names)
            runs = [record for record in records if record.settings[key] == name]
            if key == "dataset" and all(map(is_slice, runs)):
                title += " slice"
            titles[name] = style.labels.get(name, title)
        counts = Counter(titles.values())
        for name, title in titles.items():
            if counts[title] > 1:
                titles[name] = f"{title} [{name}]"
        printed[key] = titles
    return printed


def _describe(
    run: str, record: Record, block_name: str | None, printed: dict[str, dict[str, str]]
) -> dict[str, Any]:
    settings = record.asked_by()
    backbone = printed["backbone"][settings.backbone]
    dataset = printed["dataset"][settings.dataset]
    method = printed["method"][settings.method]
    panel = f"{backbone}, {settings.scenario.upper()}"
    if settings.score_on == "validation":
        dataset += " (validation)"
        panel += ", validation"

    order = None
    repeat = str(settings.seed)
    if isinstance(settings.class_order, int):
        order = settings.class_order
        repeat += f", order {order}"
    return {
        "run": run,
        "method": settings.method,
        "backbone": settings.backbone,
        "dataset": settings.dataset,
        "scenario": settings.scenario,
        "order": order,
        "repeat": repeat,
        "training": repr(settings.training()),
        "data_hash": record.data["hash"],
        "named": block_name is not None,
        "title": block_name or method,
        "method_title": method,
        "backbone_title": backbone,
        "dataset_title": dataset,
        "panel": panel,
        "setup": f"{backbone}, {dataset}, {settings.scenario.upper()}",
        "extends": settings.extends,
        "family": family_of(settings.backbone),
        "parameters": record.model["parameters"],
        "trains_backbone": not settings.traits.frozen and not settings.traits.trains_once,
    }


def _places(values: pd.Series, known: Sequence[str]) -> pd.Series:
    """Each value's position: those that are `known` in that order, and then the others."""
    order = [*known, *sorted(set(values) - set(known), key=by_number)]
    return values.map(order.index)


def _arm_places(runs: pd.DataFrame, style: Style) -> pd.Series:
    """By method, in the study's order and then the catalogue's, and then by name."""
    method_places = _places(runs["method"], [*style.order, *METHODS])
    first_place = method_places.groupby(runs["arm"]).min()
    arms = sorted(first_place.index, key=lambda arm: (first_place[arm], by_number(arm)))
    return runs["arm"].map(arms.index)


def measure_place(level: str, variant: str, score: str) -> tuple:
    """A sort key for measures: the paper's order of levels, clusterings and scores."""
    algorithm = variant.partition("_")[0] if is_clustering(variant) else variant
    known = ["", "published", *CLUSTERINGS, *JLT_HEADS, algorithm]
    return [*LEVELS, "jlt"].index(level), known.index(algorithm), variant, score


def _describe_measure(record: Record, level: str, variant: str, score: str) -> tuple:
    """Its title, its head's title, what the head saw, and why the score is not fair."""
    if level != "jlt":
        head = "own head" if level == "classifier" else ""
        return measure_title(level, variant, score), head, "", why_unfair(record)
    facts = head_facts(variant, record)
    title = head_measure_title(facts.title, facts.saw, score)
    return title, facts.title, facts.saw, why_unfair(record, variant)


def run_table(
    scores: pd.DataFrame,
    records: Mapping[str, Record],
    settings: ByRun,
    block_names: Mapping[str, str],
    style: Style,
) -> pd.DataFrame:
    """The table that `Results` describes, in the order in which exhibits print its rows."""
    printed = printed_names(records.values(), style)
    rows = [
        _describe(run, record, block_names.get(run), printed) for run, record in records.items()
    ]
    runs = pd.DataFrame(rows, columns=RUN_COLUMNS)
    runs["arm"] = arm_names(runs, settings)
    runs["arm_place"] = _arm_places(runs, style)
    runs["backbone_place"] = _places(runs["backbone"], list(BACKBONES))
    runs["dataset_place"] = _places(runs["dataset"], list(DATASETS))
    runs["scenario_place"] = _places(runs["scenario"], ["cil", "til", "dil"])

    table = transfer_table(scores)
    described_twice = [column for column in runs if column in table and column != "run"]
    table = table.merge(runs.drop(columns=[*described_twice, "training", "named"]), on="run")

    measures = list(table[MEASURE].itertuples(index=False, name=None))
    in_order = sorted(set(measures), key=lambda measure: measure_place(*measure))
    table["measure_place"] = [in_order.index(measure) for measure in measures]
    descriptions = [
        _describe_measure(records[run], *measure)
        for run, measure in zip(table["run"], measures, strict=True)
    ]
    table = table.join(pd.DataFrame(descriptions, columns=["measure", "head", "saw", "unfair"]))
    table["fair"] = table["unfair"] == ""

    places = [f"{name}_place" for name in SORTED]
    table = table.sort_values([*places[:-1], "setup", "seed", "repeat", "measure_place", "run"])
    # Runs that differ only in a setting that their method does not use are one run.
    return table.drop_duplicates(["setup", "arm", "repeat", *MEASURE], ignore_index=True)
