"""The hyperparameters and the compute of some runs, for a paper's appendix."""

from itertools import cycle
from string import ascii_lowercase
from typing import Any

import pandas as pd

from jlt_nb.report.hyperparameters import is_option, key_in_words, whole_value
from jlt_nb.report.labels import number
from jlt_nb.report.results import Results

# The optimizer's recipe where a run's settings state no other. A test holds it against the code.
OPTIMIZER = {
    "optimizer": "AdamW",
    "betas": [0.9, 0.999],
    "epsilon": 1e-8,
    "weight_decay": 5e-4,
    "head_weight_decay": 0.01,
    "schedule": "constant",
    "max_grad_norm": None,
}


def _settings_of(stored: Results, run: str) -> dict[str, Any]:
    record = stored.records[run]
    values = {"model": record.model.get("id", record.settings["backbone"])}
    if record.commit:
        values["commit"] = record.commit[:10]
    values |= stored.settings[run].values
    if "max_length" in record.model:  # a user's data leaves it to fit the texts
        values["max_length"] = record.model["max_length"]
    if record.model["kind"] == "encoder":
        del values["classifier"]  # it chooses a decoder's head

    if "lr" in values:
        for key, usual in OPTIMIZER.items():
            if values.get(key) is None:
                values[key] = usual
        if "head_lr" not in values:
            del values["head_weight_decay"]
    return values


def settings_table(stored: Results, runs: pd.DataFrame) -> pd.DataFrame:
    """The model, training settings, method options and optimizer of some runs.

    A setting that a method does not use has no row for it. Nor has one that all runs leave unset.

    Args:
        stored: The results.
        runs: Rows of `stored.table`.

    Returns:
        A row for each `panel`, `arm`, `dataset_title` and `setting`, with its `value` as text, and
        whether it is an `option` of the method.
    """
    settings = {run: _settings_of(stored, run) for run in runs["run"].unique()}
    stated = set(OPTIMIZER)
    for values in settings.values():
        stated |= {key for key, value in values.items() if value is not None}

    rows = []
    for run in runs.drop_duplicates("run").itertuples():
        place = (run.panel, run.arm, run.dataset_title)
        for key, value in (settings[run.run] | {"method": run.method_title}).items():
            if key in stated or is_option(key):
                rows.append((*place, key_in_words(key), whole_value(value), is_option(key)))
    columns = ["panel", "arm", "dataset_title", "setting", "value", "option"]
    return pd.DataFrame(rows, columns=columns).drop_duplicates(ignore_index=True)


def all_devices(devices: pd.Series) -> str:
    """One name for the `devices` that some runs were trained on."""
    names = {name for joined in devices for name in joined.split(" + ")}
    return " + ".join(sorted(names))


def times_by_device(seconds: pd.Series, devices: pd.Series) -> tuple[pd.Series, str]:
    """Print some times. Those from different devices do not compare, so each gets a letter.

    Args:
        seconds: The times.
        devices: Where each was taken.

    Returns:
        The times as text, and a key to the letters.
    """
    times = seconds.map(lambda value: number(value, 0))
    if devices.nunique() == 1:
        return times, f"Trained on {devices.iloc[0]}."
    letters = dict(zip(devices.unique(), cycle(ascii_lowercase)))
    key = "; ".join(f"({letter}) {device}" for device, letter in letters.items())
    return times + " (" + devices.map(letters) + ")", f"Trained on: {key}."
