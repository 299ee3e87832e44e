"""The layouts and captions of a methods paper's exhibits."""

from collections.abc import Iterable
from itertools import cycle
from string import ascii_lowercase
from typing import Any

import numpy as np
import pandas as pd

from jlt_nb.report.ablations import KEYS
from jlt_nb.report.arms import ordered
from jlt_nb.report.choices import Chosen
from jlt_nb.report.exhibit import Exhibit
from jlt_nb.report.labels import (
    MISSING,
    UNFAIR,
    algorithm_title,
    head_title,
    in_prose,
    is_fair,
    is_ranked,
    listed,
    measure_title,
    number,
    saw,
    size,
)
from jlt_nb.report.panels import best, panels_by
from jlt_nb.report.style import Picture

METRICS = {"A_T": "A_T", "avg_incremental": "Avg. inc.", "BWT": "BWT", "FWT": "FWT"}
COSTS = ["seconds", "kept_rows", "kept_bytes"]
LINE = ["setup", "fair", "arm"]  # of a table of methods by datasets


class Comparison:
    """One measure of a study's runs, and the words for it.

    `runs` has a row for each, with its `cell`, its `setup` (a cell but for the dataset), whether it
    is `fair`, and its costs.
    """

    def __init__(self, chosen: Chosen) -> None:
        self.chosen, stored, head = chosen, chosen.stored, chosen.head
        measure = {"level": "classifier"} if head == "own" else {"variant": head}
        measure["score"], subject = "acc", f"the {head_title('' if head == 'own' else head)}"
        if chosen.algorithm:
            measure = {"level": "backbone", "variant": chosen.algorithm, "score": chosen.score}
            subject = f"the {measure_title(**measure)}"
        runs = stored.costs(ordered(stored.where(**measure, scenario=chosen.scenario)))
        stored.need(runs, f"runs with {subject}")
        scenarios = runs["scenario"].str.upper()
        rest = scenarios + runs["score_on"].map({"test": "", "validation": ", validation"})
        backbones = runs["backbone"].map(stored.title)
        self.runs = runs.assign(
            cell=backbones + ", " + runs["dataset"].map(stored.title) + ", " + rest,
            setup=backbones + ", " + rest,
            fair=is_fair(runs, stored.with_subclasses("joint")),
        )
        self.whose = f" in {in_prose(scenarios)}"
        if chosen.algorithm:
            self.whose += f", in {subject}"
        elif head != "own":
            self.whose += f", with {subject}, which saw {saw(head, runs)}"
        self.quantity = "accuracy" if measure["score"] == "acc" else "score"
        self.unit = "in percent" if chosen.in_percent else "in its own unit"
        self.axis = (
            f"{self.quantity} (%)" if chosen.in_percent else algorithm_title(chosen.algorithm)
        )
        self.ranked = not chosen.algorithm or is_ranked(chosen.algorithm)

    def export(self, exhibit: Exhibit, part: str) -> Exhibit:
        """Export an `exhibit` as this `part`. A measure of the backbone has files of its own."""
        algorithm = self.chosen.algorithm
        return self.chosen.export(
            exhibit, f"{part}_{algorithm}" if algorithm and part != "losses" else part
        )

    def _made(
        self,
        caption: str,
        data: pd.DataFrame,
        used: pd.DataFrame,
        gaps: Iterable[str] = (),
        **rest: Any,
    ) -> Exhibit:
        if not used["fair"].all() and "panels" in rest:
            rest["key"] = f"{UNFAIR} {rest.get('key', '')}".strip()
        elif not used["fair"].all():
            caption += f" {UNFAIR}"
        return self.chosen.exhibit(caption, data, used, gaps, **rest)

    def _cells(self, table: pd.DataFrame, mean: str, sd: str) -> list[str]:
        return [number(a, self.chosen.decimals, b) for a, b in table[[mean, sd]].values]

    def _best(self, table: pd.DataFrame, metric: str, within: list[str]) -> pd.Index:
        return best(table[table["fair"] & self.ranked], metric, within, self.chosen.decimals)

    def _entries(self, counts: pd.Series, bold: Iterable[pd.Index]) -> str:
        spread = ", as the mean ± standard deviation of n runs" * int(counts.max() > 1)
        return f"{spread}." + " The best fair entry and its ties are bold." * any(map(len, bold))

    def _by_dataset(
        self, table: pd.DataFrame, averages: pd.DataFrame
    ) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, pd.Index]]:
        """Each line's arm, its printed entries, and the bold ones of each column."""
        title = self.chosen.stored.title
        columns = {
            title(n): table[table["dataset"] == n] for n in ordered(table[["dataset"]])["dataset"]
        }
        columns |= {"Average": averages} if len(columns) > 1 else {}
        counts = table.groupby(LINE, sort=False)["seeds"].agg(["min", "max"])
        lines = _fair_first(counts.reset_index(), "setup")
        text, bold = pd.DataFrame({"Method": _names(lines)}), {}
        text["n"] = [
            "–".join(dict.fromkeys(map(str, ends))) for ends in lines[["min", "max"]].values
        ]
        for name, own in columns.items():
            found = lines[LINE].merge(own, "left", LINE)
            text[name] = self._cells(found, "A_T", "A_T_sd")
            bold[name] = self._best(
                found, "A_T", ["setup", "data_hash"] if "data_hash" in own else ["setup"]
            )
        return lines[LINE], text, bold

    def results(self, runs: pd.DataFrame, table: pd.DataFrame, averages: pd.DataFrame) -> Exhibit:
        """Methods by datasets. `table` has each arm's means in each cell."""
        lines, text, bold = self._by_dataset(table, averages)
        return self._made(
            f"Final {self.quantity}{self.whose}, "
            f"{self.unit}{self._entries(table['seeds'], bold.values())}",
            table.drop(columns=["data_hash", "setup"]),
            runs,
            panels=panels_by(text, lines["setup"], bold),
        )

    def leaderboard(self, runs: pd.DataFrame, table: pd.DataFrame, board: pd.DataFrame) -> Exhibit:
        """The same in the order of `board`, which has each arm's means over the datasets."""
        if board.empty:
            return Exhibit("No arm has every dataset, so there is no leaderboard.")
        table = board[LINE].merge(table, on=LINE)
        lines, text, bold = self._by_dataset(table, board)
        board = lines.merge(board, "left", LINE)
        text["BWT"] = [number(value, self.chosen.decimals) for value in board["BWT"]]
        text["Kept"] = board["all_bytes"].map(size)
        runs = runs.merge(lines)
        devices = lines.join(runs.groupby(LINE)["device"].agg(listed), on=LINE)["device"]
        text["Time (s)"], key = _times(board["seconds"], devices)
        return self._made(
            f"Final {self.quantity}{self.whose}, {self.unit}"
            f"{self._entries(table['seeds'], bold.values())} BWT, the size kept and the time of "
            "training are means over the datasets. The size includes the weights that were tuned.",
            board.drop(columns="setup").assign(cell=board["setup"]),
            runs,
            panels=panels_by(text, lines["setup"], bold),
            key=key,
        )

    def details(self, runs: pd.DataFrame, table: pd.DataFrame) -> Exhibit:
        """Every metric and cost of each arm, with a panel for each cell."""
        table = _fair_first(table, "cell")
        text = pd.DataFrame({"Method": _names(table), "n": table["seeds"].astype(str)})
        for metric, title in METRICS.items():
            text[title] = self._cells(table, metric, f"{metric}_sd")
        text["Time (s)"], key = _times(table["seconds"], table["device"])
        text["Texts kept"] = [number(value, 0) for value in table["kept_rows"]]
        text["Size kept"] = table["kept_bytes"].map(size)
        bold = {"A_T": self._best(table, "A_T", ["cell", "data_hash"])}
        return self._made(
            f"Final and average incremental {self.quantity}, BWT and FWT{self.whose}, {self.unit}"
            f"{self._entries(table['seeds'], bold.values())} The time is the method's training, "
            "and what it keeps is beside its model and optimizer.",
            table.drop(columns=["data_hash", "setup"]),
            runs,
            panels=panels_by(text, table["cell"], bold),
            key=key,
            reading=f"Trained on: {listed(runs['device'])}.",
        )

    def lines(
        self, what: str, rows: pd.DataFrame, by: list[str], value: str, figure: Picture | None
    ) -> Exhibit:
        """A figure of `what`: the mean `value` of some `rows`, for each of `by`."""
        if figure is None:
            return Exhibit(f"These runs give no figure of {what[0].lower()}{what[1:]}.")
        means = rows.groupby(by, sort=False)[value].agg(mean="mean", sd="std", seeds="count")
        bands = " Bands are one standard deviation over runs." * int(means["seeds"].max() > 1)
        whose = self.whose if value != "loss" else ""
        undrawn = rows[by[0]].unique()[len(figure.axes) :]
        gaps = [f"room to draw {title}" for title in undrawn]
        if value == "loss" and (without := self.runs["run"].nunique() - rows["run"].nunique()):
            gaps.append(f"the losses of {without} runs")
        drawn = rows[~rows[by[0]].isin(undrawn)]
        return self._made(f"{what}{whose}.{bands}", means.reset_index(), drawn, gaps, figure=figure)

    def ablation(self, varied: pd.DataFrame, table: pd.DataFrame, won: pd.DataFrame) -> Exhibit:
        """A `table` of the `varied` settings' values. `won` has the runs that win a sweep."""
        if varied.empty:
            return Exhibit("No setting or option varies within a method, so there is no ablation.")
        table = table.assign(fair=varied.groupby(KEYS, sort=False)["fair"].all().to_numpy())
        text = pd.DataFrame({"Method": _names(table.assign(arm=table["title"]))})
        text[["Setting", "Value", "Held"]] = table[["setting", "value", "held"]]
        text = text if table["held"].any() else text.drop(columns="Held")
        layout = {"text_columns": text.shape[1]}
        text["n"], text["A_T"] = table["seeds"].astype(str), self._cells(table, "mean", "sd")
        bold = {"A_T": self._best(table, "mean", KEYS[:-1])}
        verdicts = [
            f"On {cell}, {in_prose(own['arm'])} {'tie' if own['tied'].any() else 'wins'}."
            for (cell, _), own in won.groupby(["cell", "title"], sort=False)
        ]
        verdicts += ["The lines at the end would run that on test rows."] * bool(verdicts)
        return self._made(
            f"Final {self.quantity}{self.whose} as each setting varies, {self.unit}"
            + self._entries(table["seeds"], bold.values()),
            table,
            varied,
            panels=panels_by(text, table["cell"], bold, **layout),
            reading=" ".join(verdicts),
            code=self.chosen.stored.study_lines(won),
        )

    def differences(self, runs: pd.DataFrame, pairs: pd.DataFrame, table: pd.DataFrame) -> Exhibit:
        """A `table` of the mean differences of `pairs`, with their intervals."""
        if table.empty:
            return Exhibit("No run shares its data, seed and class order with the baseline.")
        digits, unfair = self.chosen.decimals, set(runs.loc[~runs["fair"], "arm"])
        table = _fair_first(table.assign(fair=~table["arm"].isin(unfair)), "cell")
        text = pd.DataFrame({"Method": _names(table), "Against": table["against"]})
        text["Difference"] = [number(value, digits) for value in table["difference"]]
        if intervals := bool(table["low"].notna().any()):
            ends = [[number(end, digits) for end in own] for own in table[["low", "high"]].values]
            text["95% interval"] = [MISSING if MISSING in own else " to ".join(own) for own in ends]
        text["n"] = table["n"].astype(str)
        sides = [
            pairs[["cell", side, "repeat"]].rename(columns={side: "arm"})
            for side in ("arm", "against")
        ]
        used = runs.merge(pd.concat(sides).drop_duplicates())
        lone = runs[
            ~runs.set_index(["cell", "arm"]).index.isin(used.set_index(["cell", "arm"]).index)
        ]
        over = "pairs or, across cells, n cells" if "cells" in set(table["unit"]) else "pairs"
        return self._made(
            f"Differences in final {self.quantity}{self.whose}, between runs that have the same "
            "data, "
            f"seed and class order, as the mean of n {over}."
            + " Intervals are Student's, and not corrected for the number of comparisons."
            * intervals,
            table,
            used,
            [f"a pair for {arm} on {cell}" for arm, cell in lone.groupby(["arm", "cell"]).groups],
            panels=panels_by(text, table["cell"], text_columns=2),
        )


def _fair_first(table: pd.DataFrame, within: str) -> pd.DataFrame:
    return table.iloc[np.lexsort((~table["fair"], pd.factorize(table[within])[0]))].reset_index(
        drop=True
    )


def _times(seconds: pd.Series, devices: pd.Series) -> tuple[pd.Series, str]:
    """The printed times and their key. Those of different devices are marked, as not comparable."""
    times = seconds.map(lambda value: number(value, 0))
    letters = dict(zip(devices.unique(), cycle(ascii_lowercase)))
    if len(letters) == 1:
        return times, ""
    key = "; ".join(f"({letter}) {name}" for name, letter in letters.items())
    return times + " (" + devices.map(letters) + ")", f"Trained on: {key}."


def _names(table: pd.DataFrame) -> pd.Series:
    return table["arm"] + table["fair"].map({True: "", False: "†"})
