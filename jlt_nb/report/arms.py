"""Naming arms. An *arm* is a method with its settings, and only an arm's runs are averaged.

An arm is called by its block's `name`, or else by its method. Where runs on one backbone and
dataset differ in a setting, the name has that setting's value too, unless it is the default.
"""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from jlt_nb.report.hyperparameters import (
    Hyperparameters,
    in_words,
    is_option,
    key_in_words,
    short_value,
)
from jlt_nb.report.labels import in_prose

ByRun = Mapping[str, Hyperparameters]


def value_text(settings: Hyperparameters, key: str) -> str:
    """A run's value for a key. An option that it was not given has the class's default."""
    if key not in settings.values:
        return "default"
    return short_value(key, settings.values[key])


def varying_keys(runs: pd.DataFrame, settings: ByRun) -> list[str]:
    """The settings and options in which some of these runs differ, within one setup."""
    varying: dict[str, None] = {}
    for _, names in runs.groupby("setup", sort=False)["run"]:
        group = [settings[name] for name in names.unique()]
        for key in dict.fromkeys(key for run in group for key in run.values):
            users = [run for run in group if key in run.values or is_option(key)]
            if len({value_text(run, key) for run in users}) > 1:
                varying[key] = None
    return list(varying)


def arm_names(runs: pd.DataFrame, settings: ByRun) -> pd.Series:
    """Each run's arm. `runs` has a row for each, with its `title` and whether it is `named`."""
    across_methods = {key for key in varying_keys(runs, settings) if not is_option(key)}
    across_methods.discard("method")

    arms = runs["title"].copy()
    for title, namesakes in runs.groupby("title"):
        varying = set(varying_keys(namesakes, settings))
        for index, run, named in namesakes[["run", "named"]].itertuples():
            keys = varying
            if not named:
                # An option that is not the published one is always said.
                published = set(filter(is_option, settings[run].defaults))
                keys = varying | across_methods | published
            said = {key: value for key, value in settings[run].changed().items() if key in keys}
            if said:
                arms[index] = f"{title} ({in_words(said)})"
    return _with_versions(runs, arms)


def _with_versions(runs: pd.DataFrame, arms: pd.Series) -> pd.Series:
    """Tell apart runs that have the same settings, on two versions of a file or of a class."""
    runs = runs.assign(arm=arms)
    versions_of_data = runs.groupby(["setup", "arm", "order"], dropna=False)["data_hash"]
    other_data = versions_of_data.transform("nunique") > 1
    runs["arm"] = arms.mask(other_data, arms + " [data " + runs["data_hash"].str[:6] + "]")
    other_code = runs.duplicated(["setup", "arm", "training"], keep=False)
    return runs["arm"].mask(other_code, runs["arm"] + " [" + runs["run"].str[-6:] + "]")


def differences_within_arms(runs: pd.DataFrame, settings: ByRun) -> list[str]:
    """A sentence for each setting that an arm changes from one backbone or dataset to another.

    A default that depends on the dataset, such as its epochs, is no change.
    """
    arms_by_difference = defaultdict(list)
    for arm, rows in runs.drop_duplicates("run").groupby("arm", sort=False):
        changed_keys = [key for run in rows["run"] for key in settings[run].changed()]
        for key in dict.fromkeys(changed_keys):
            values = rows["run"].map(lambda run, key=key: value_text(settings[run], key))
            if values.nunique() > 1:
                difference = f"{key_in_words(key)} {_where_each_value_is(rows, values)}"
                arms_by_difference[difference].append(str(arm))

    sentences = []
    for difference, arms in arms_by_difference.items():
        verb = "has" if len(arms) == 1 else "have"
        sentences.append(f"{in_prose(arms)} {verb} {difference}.")
    return sentences


def _where_each_value_is(rows: pd.DataFrame, values: pd.Series) -> str:
    """Such as "0.1 on MiniLM; 0.2 on MPNet", by the simplest column that decides the value."""
    places = rows["setup"]
    for column in ("dataset_title", "backbone_title"):
        if values.groupby(rows[column]).nunique().max() == 1:
            places = rows[column]
    groups = places.groupby(values, sort=False)
    return "; ".join(f"{value} on {in_prose(names)}" for value, names in groups)
