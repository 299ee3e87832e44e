"""The columns of `Results.table` that say what each run is."""

import json
from typing import TYPE_CHECKING

import pandas as pd

from jlt_nb.config import unstated
from jlt_nb.config.catalogue import BACKBONES, METHODS
from jlt_nb.report.arms import (
    CELL,
    PROTOCOL,
    settings_text,
    with_arms,
    with_exceptions,
    with_options,
)
from jlt_nb.report.labels import saw_in_run
from jlt_nb.report.metrics import MEASURE
from jlt_nb.results.record import Record

if TYPE_CHECKING:
    from jlt_nb.report.results import Results


def with_traits(table: pd.DataFrame, records: dict[str, Record]) -> pd.DataFrame:
    """Add each run's built-in method, with its options and the settings that it
    does not use."""
    runs = table.drop_duplicates("run").set_index("run")
    about = {}
    for run, row in runs.iterrows():
        parent = records[run].asked_by().extends
        options = unstated.inherited(parent) | json.loads(row["method_options"])
        writes = row["kind"] == "decoder" and row["classifier"] == "lm"
        unused = METHODS[parent].unused(writes) if parent == row["method"] else []
        about[run] = parent, json.dumps(options, sort_keys=True), " ".join(unused)
    for place, column in enumerate(("extends", "method_options", "unused")):
        table[column] = pd.Series([about[run][place] for run in table["run"]], dtype=object)
    # Runs that differ only in what their method does not use are one run.
    same = table[[*CELL, "data_hash", "repeat", *MEASURE]].join(settings_text(table))
    return table[~(same.duplicated() & (table["unused"] != ""))].reset_index(drop=True)


def with_descriptions(table: pd.DataFrame, stored: "Results") -> pd.DataFrame:
    """Add each run's title, arm, place in a legend and backbone family, and what its heads saw."""
    order = [*stored.style.order, *stored.methods]
    table["place"] = table["method"].map(order.index)
    titles = table[["run", "method"]].values
    table["title"] = table["arm"] = [
        stored.names.get(r) or stored.method_title(m) for r, m in titles
    ]
    table["named"] = table["run"].isin(list(stored.names))
    table["protocol"] = ""  # the words that set an arm apart from its namesakes
    table["parameters"] = [stored.records[run].model["parameters"] for run in table["run"]]
    heads = table[["variant", "run", "scenario"]].values
    table["saw"] = [saw_in_run(head, stored.records[run].method, s) for head, run, s in heads]
    families = {name: stored.title(name) for name in set(table["backbone"])}
    families |= {name: entry.family for name, entry in BACKBONES.items()}
    table["family"] = table["backbone"].map(families)
    return with_exceptions(with_arms(with_options(table), CELL, PROTOCOL))
