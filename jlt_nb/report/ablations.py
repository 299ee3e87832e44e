"""Which settings a study varies within a method, and which values win."""

from math import inf
from typing import Any

import pandas as pd
import yaml

from jlt_nb.config.settings import Settings
from jlt_nb.report.arms import value_text, varying_keys
from jlt_nb.report.hyperparameters import key_in_words
from jlt_nb.report.results import Results

# A block of a study always states these. The last two have defaults that depend on the dataset.
ALWAYS_STATED = ("backbone", "method", "dataset", "scenario", "epochs", "max_length")


def varied_settings(stored: Results, runs: pd.DataFrame) -> pd.DataFrame:
    """The settings and options that vary among some runs of one method, whatever they are named.

    Args:
        stored: The results.
        runs: Rows of `stored.table`.

    Returns:
        A row for each of `runs`, and a column of text for each setting that varies within a setup.
    """
    columns = {
        key_in_words(key): [value_text(stored.settings[run], key) for run in runs["run"]]
        for key in varying_keys(runs, stored.settings)
    }
    return pd.DataFrame(columns, runs.index)


def sweeps(stored: Results, runs: pd.DataFrame) -> pd.DataFrame:
    """The runs in which one setting takes three values or more, while the others are held.

    Args:
        stored: The results.
        runs: Rows of `stored.table`, one for each run.

    Returns:
        Those rows, once for each such `setting`, with its `value`. `line` names the method and
        the values that are held.
    """
    found = [runs.iloc[:0].assign(setting="", value="", line="")]
    for (_, method), rivals in runs.groupby(["setup", "method_title"], sort=False):
        varied = varied_settings(stored, rivals)
        for setting in varied:
            lines = []
            for held in varied.drop(columns=setting).to_numpy():
                names = varied.columns.drop(setting)
                words = ", ".join(
                    f"{name} {value}" for name, value in zip(names, held, strict=True)
                )
                lines.append(f"{method} ({words})" if words else method)
            rows = rivals.assign(setting=setting, value=varied[setting], line=lines)
            found.append(rows[rows.groupby("line")["value"].transform("nunique") >= 3])
    return pd.concat(found, ignore_index=True)


def winners(runs: pd.DataFrame, metric: str = "A_T", digits: int = 1) -> pd.DataFrame:
    """The runs whose arm is its method's best in their setup, among those on validation rows.

    Args:
        runs: Rows of `stored.table`, one for each run.
        metric: Arms are ranked by its mean over the repeats that all of them have.
        digits: Arms that are equal to so many digits after the point all win.
    """
    won = [runs.iloc[:0]]
    validated = runs[runs["score_on"] == "validation"]
    for _, rivals in validated.groupby(["setup", "method"], sort=False):
        scores = rivals.pivot(index="repeat", columns="arm", values=metric).dropna()
        if len(scores) > 0 and len(scores.columns) > 1:
            means = scores.mean().round(digits)
            won.append(rivals[rivals["arm"].isin(means.index[means == means.max()])])
    return pd.concat(won)


def study_grid(stored: Results, runs: pd.DataFrame) -> str:
    """The `grid` of a study file that scores the settings of `stored`'s `runs` on test rows."""
    defaults = Settings.of().stored()
    blocks: dict[str, dict[str, Any]] = {}
    for run in runs.sort_values("seed", kind="stable")["run"].unique():
        settings = dict(stored.records[run].settings)
        seed = settings.pop("seed")
        block = {key: settings[key] for key in ALWAYS_STATED}
        block |= {key: value for key, value in settings.items() if value != defaults.get(key)}
        block["score_on"] = "test"
        blocks.setdefault(repr(block), block | {"seed": []})["seed"].append(seed)
    if not blocks:
        return ""
    text = "grid:\n"
    for block in blocks.values():
        text += "  - " + yaml.safe_dump(
            block, default_flow_style=True, sort_keys=False, allow_unicode=True, width=inf
        )
    return text
