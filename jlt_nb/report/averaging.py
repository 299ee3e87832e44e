"""Averaging, ordering and reshaping rows of `stored.table`. Arms are never averaged together."""

from collections.abc import Sequence
from math import inf

import pandas as pd

from jlt_nb.errors import UserError
from jlt_nb.report.labels import decimals, in_prose, number
from jlt_nb.report.metrics import MEASURE, METRICS
from jlt_nb.report.run_table import SORTED
from jlt_nb.scores import OWN_UNIT, is_clustering, measure_entry

AVERAGE = "Average"  # in place of a dataset's title
# What all the runs of one arm in one setup share.
SHARED = [
    "backbone",
    "backbone_title",
    "kind",
    "family",
    "parameters",
    "dataset",
    "dataset_title",
    "scenario",
    "score_on",
    "panel",
    "method",
    "method_title",
    "extends",
    "trains_backbone",
    "title",
    "n_tasks",
    "measure",
    "head",
]


def over_seeds(runs: pd.DataFrame, metrics: Sequence[str] = METRICS) -> pd.DataFrame:
    """Average each arm over its seeds and shuffled class orders.

    Args:
        runs: Rows of `stored.table`.
        metrics: The columns to average. A mean is missing if one of its values is.

    Returns:
        A row for each setup, arm and measure. It has each metric's mean, its standard deviation as
        NAME_sd, and as `seeds` the number of runs.
    """
    groups = runs.groupby(["setup", "arm", *MEASURE], sort=False)
    points = groups[[*SHARED, *(f"{name}_place" for name in SORTED)]].first()
    points["seeds"] = groups.size()
    points["fair"] = groups["fair"].all()
    points["saw"] = groups["saw"].max()
    for metric in metrics:
        is_whole = groups[metric].count() == points["seeds"]
        points[metric] = groups[metric].mean().where(is_whole)
        points[f"{metric}_sd"] = groups[metric].std().where(is_whole)
    return points.reset_index()


def over_datasets(runs: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Average each arm that has all the datasets of its panel. Each dataset counts equally.

    Args:
        runs: Rows of `stored.table`, one for each run.
        metrics: The columns to average.

    Returns:
        Rows like those of `over_seeds`, whose `dataset_title` is "Average". A standard deviation
        is over the seeds and class orders that the arm has on every dataset.
    """
    points = over_seeds(runs, metrics)
    needed = points.groupby("panel")["dataset_title"].transform("nunique")
    points = points[points.groupby(["panel", "arm"])["dataset_title"].transform("size") == needed]

    arms = points.groupby(["panel", "arm"], sort=False)
    averages = arms[["backbone_title", "method", *MEASURE, "measure", "arm_place"]].first()
    averages["seeds"] = arms["seeds"].min()
    averages["fair"] = arms["fair"].all()
    for metric in metrics:
        averages[metric] = arms[metric].mean().where(arms[metric].count() == arms.size())
        repeats = runs.groupby(["panel", "arm", "repeat"])[metric].agg(["mean", "count"])
        datasets = arms.size().reindex(repeats.index.droplevel("repeat")).to_numpy()
        complete = repeats.loc[repeats["count"] == datasets, "mean"]
        averages[f"{metric}_sd"] = complete.groupby(["panel", "arm"]).std()
    return averages.assign(dataset_title=AVERAGE, dataset_place=inf).reset_index()


def on_shared_setups(points: pd.DataFrame) -> pd.DataFrame:
    """At each level, those of `points` that are on the backbones and datasets that every arm has.

    If there are none such, the arms are those of the backbone and dataset that have the most.
    """
    kept = pd.Series(False, points.index)
    for _, level in points.groupby("level"):
        setups = [arms for _, arms in level.groupby("setup")["arm"]]
        arm_sets = [set(arms) for arms in setups]
        fullest = max(arm_sets, key=lambda arms: (len(arms), arm_sets.count(arms)))
        for arms in setups:
            kept[arms.index] = set(arms) == fullest
    return points[kept]


def in_order(rows: pd.DataFrame, column: str) -> list:
    """The distinct values in a `column` of some `rows`, in the order in which exhibits print them.

    Backbones, datasets, arms and measures have an order. Other values keep that of the rows.
    """
    place = f"{column.removesuffix('_title')}_place"
    if column in ("level", "head"):
        place = "measure_place"
    if place in rows:
        rows = rows.sort_values(place, kind="stable")
    return list(rows[column].unique())


def wide(
    rows: pd.DataFrame, index: str | list[str], columns: str | list[str], values: str
) -> pd.DataFrame:
    """Like `DataFrame.pivot`, but it keeps the order of the rows, and so sorts nothing by name.

    Args:
        rows: A long table, with one row for each entry of the result.
        index: The columns that name a row of the result.
        columns: Those that name a column. They come in the order of `in_order`.
        values: The column that holds the entries.
    """
    keys = [columns] if isinstance(columns, str) else columns
    table = rows.pivot(index=index, columns=columns, values=values)
    ranks = {key: rows[key].map(in_order(rows, key).index) for key in keys}
    by_column = rows.loc[pd.DataFrame(ranks).sort_values(keys, kind="stable").index]
    return table.reindex(
        index=rows.set_index(index).index.unique(),
        columns=by_column.set_index(columns).index.unique(),
    )


def the_one(rows: pd.DataFrame, column: str) -> str:
    """The value that all of `rows` have in a `column`. Rows that differ in it are refused."""
    values = list(rows[column].unique())
    if len(values) != 1:
        found = in_prose(map(str, values))
        raise UserError(f"This exhibit is of one {column}, and these rows have {found}.")
    return str(values[0])


def digits_for(rows: pd.DataFrame, metric: str = "A_T") -> int:
    """How many digits after the point suit these `rows`, judging by one `metric`."""
    if (rows["score"] == OWN_UNIT).all():
        return decimals(OWN_UNIT, rows[metric])
    return 1


def is_ranked(rows: pd.DataFrame) -> bool:
    """Whether higher is known to be better for the one measure of these `rows`."""
    variant = the_one(rows, "variant")
    if the_one(rows, "level") != "backbone" or is_clustering(variant):
        return True
    return measure_entry(variant).is_ranked


def mean_and_sd(points: pd.DataFrame, metric: str) -> pd.Series:
    """A `metric` of `points` from `over_seeds`, as text such as "54.8 ± 0.8"."""
    digits = digits_for(points, metric)
    pairs = points[[metric, f"{metric}_sd"]].to_numpy()
    return pd.Series([number(mean, digits, sd) for mean, sd in pairs], points.index, dtype=object)


def marked_arms(rows: pd.DataFrame) -> pd.Series:
    """The arm of each of `rows`, with a dagger if the row is not fair."""
    return rows["arm"].where(rows["fair"], rows["arm"] + "†")
