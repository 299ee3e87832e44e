"""Which arms differ by more than chance: paired tests between all arms of a table."""

from itertools import combinations

import numpy as np
import pandas as pd

from jlt_nb.errors import UserError
from jlt_nb.report.averaging import AVERAGE
from jlt_nb.report.labels import counted
from jlt_nb.report.parameters import one_of
from jlt_nb.report.results import Results
from jlt_nb.report.statistics import ALPHA, MIN_PAIRS, PairedTest, holm, paired_test


class PairedTests:
    """A paired test for every two arms of a panel, on each dataset and on their average.

    The best arm is known only once the scores are, so Holm's correction is over all those pairs.

    Args:
        stored: The results.
        runs: Rows of `stored.table`, one for each run.
        metric: `A_T`, or `pooled` if the rows have it.
        paired_over: "runs" pairs those with the same seed, class order and data, and needs three.
            "texts" pairs the answers to each test text, and so says nothing about other seeds.
            "auto" takes runs if every fair arm has three, and else texts if it can.

    Attributes:
        unit: "runs" or "texts".
        table: Each test, once from either side: `panel`, `dataset_title`, `arm`, `against`, `n`,
            `difference`, its 95% interval `low` to `high`, `p`, and `corrected_p`.
    """

    def __init__(
        self, stored: Results, runs: pd.DataFrame, metric: str, paired_over: str = "auto"
    ) -> None:
        self.unit = _unit(stored, runs, paired_over)
        rows = []
        for panel, runs_of_panel in runs.groupby("panel", sort=False):
            differences = {}
            for dataset, rivals in runs_of_panel.groupby("dataset_title", sort=False):
                if self.unit == "runs":
                    differences[dataset] = _over_runs(rivals, metric)
                else:
                    differences[dataset] = _over_texts(stored, rivals, metric)
            for pair in combinations(sorted(set(runs_of_panel["arm"])), 2):
                found = {name: pairs[pair] for name, pairs in differences.items() if pair in pairs}
                for dataset, values in found.items():
                    rows.append((panel, dataset, *pair, *paired_test([values])))
                if len(found) == len(differences) > 1:
                    rows.append((panel, AVERAGE, *pair, *paired_test(list(found.values()))))

        tests = pd.DataFrame(
            rows, columns=["panel", "dataset_title", "arm", "against", *PairedTest._fields]
        )
        tests["corrected_p"] = holm(tests["p"])
        self.count = int(tests["p"].notna().sum())
        mirrored = tests.assign(
            arm=tests["against"],
            against=tests["arm"],
            difference=-tests["difference"],
            low=-tests["high"],
            high=-tests["low"],
        )
        self.table = pd.concat([tests, mirrored], ignore_index=True)

    def standings(self, means: pd.DataFrame, metric: str) -> pd.Series:
        """How each fair arm stands to the best fair arm of its panel and dataset.

        Args:
            means: A row for each panel, dataset and arm, with `fair` and the `metric`.
            metric: The column by which the best is chosen.

        Returns:
            For each row "best", "tied" (not significantly behind), "behind" or "untested". It is
            empty for a row that is not fair, or that has no fair rival.
        """
        standings = pd.Series("", means.index, dtype=object)
        keys = ["panel", "dataset_title", "arm", "against"]
        tests = self.table.dropna(subset="p").set_index(keys).to_dict("index")
        fair = means[means["fair"]].dropna(subset=metric)
        for (panel, dataset), rivals in fair.groupby(["panel", "dataset_title"]):
            best = rivals[metric].idxmax()
            others = rivals["arm"].drop(best)
            for index, arm in others.items():
                test = tests.get((panel, dataset, arm, rivals["arm"][best]))
                if test is None:
                    standings[index] = "untested"
                elif test["corrected_p"] < ALPHA and test["difference"] < 0:
                    standings[index] = "behind"
                else:
                    standings[index] = "tied"
            if standings[others.index].isin(["tied", "behind"]).any():
                standings[best] = "best"
        return standings

    def in_words(self) -> str:
        """The test and its correction, for a caption."""
        if self.unit == "runs":
            pairs = "runs with the same seed and class order"
        else:
            pairs = "the test texts, which does not speak for other seeds"
        correction = f"Holm's correction for all {counted(self.count, 'comparison')}"
        return f"a paired t-test over {pairs}, with {correction}"

    def key(self, standings: pd.Series) -> str:
        """What bold and the arrow mean in a table that has these `standings`."""
        sentences = []
        if (standings == "best").any():
            sentences.append(
                "Bold: the best fair entry, and those not significantly behind it. "
                f"↓ Significantly behind it (p < {ALPHA}), by {self.in_words()}."
            )
        if (standings == "untested").any():
            if self.unit == "runs":
                cause = (
                    f"too few runs for a test, which needs {MIN_PAIRS} on the same data and seeds"
                )
            else:
                cause = "other test texts than the best, and so no test"
            sentences.append(f"A fair entry that is neither bold nor marked has {cause}.")
        return " ".join(sentences)


def _unit(stored: Results, runs: pd.DataFrame, paired_over: str) -> str:
    unit = one_of("paired_over", paired_over, ["auto", "runs", "texts"])
    repeats = runs[runs["fair"]].groupby(["setup", "arm"]).size()
    if unit == "runs" or (unit == "auto" and (repeats >= MIN_PAIRS).all()):
        return "runs"
    is_own_head = (runs["level"] == "classifier").all()
    if is_own_head and all(stored.final_predictions(run) is not None for run in runs["run"]):
        return "texts"
    if unit == "texts":
        raise UserError(
            "paired_over cannot be 'texts' here. That needs the model's own head, and stored "
            "predictions for every run."
        )
    return "runs"


def _over_runs(runs: pd.DataFrame, metric: str) -> dict[tuple, np.ndarray]:
    """For every two arms of one setup, the differences between their runs that make a pair."""
    scores = runs.pivot(index=["repeat", "data_hash"], columns="arm", values=metric)
    return {
        (first, second): (scores[first] - scores[second]).dropna().to_numpy()
        for first, second in combinations(sorted(scores.columns), 2)
    }


def _over_texts(stored: Results, runs: pd.DataFrame, metric: str) -> dict[tuple, np.ndarray]:
    """For every two arms of one setup, their difference on each test text, in points.

    An arm's score on a text is its mean over its runs. Arms with other texts have no differences.
    """
    by_run = {run: _text_scores(stored, run, metric) for run in runs["run"]}
    is_right = pd.concat({run: scores["right"] for run, scores in by_run.items()}, axis=1)
    weight = pd.concat({run: scores["weight"] for run, scores in by_run.items()}, axis=1)
    arm_scores = {}
    arm_weights = {}
    for arm, names in runs.groupby("arm")["run"]:
        arm_scores[arm] = 100 * is_right[list(names)].to_numpy().mean(axis=1)
        arm_weights[arm] = weight[list(names)].to_numpy().mean(axis=1)

    differences = {}
    for first, second in combinations(sorted(arm_scores), 2):
        was_tested = ~np.isnan(arm_scores[first])
        if (was_tested != ~np.isnan(arm_scores[second])).any():
            was_tested[:] = False
        weights = (arm_weights[first] + arm_weights[second]) / 2
        differences[first, second] = (weights * (arm_scores[first] - arm_scores[second]))[
            was_tested
        ]
    return differences


def _text_scores(stored: Results, run: str, metric: str) -> pd.DataFrame:
    """Whether a run has each test text `right`, and the text's `weight` in the metric.

    A text is known by its class and its place within the class, which no class order changes.
    """
    answers = stored.final_predictions(run)
    assert answers is not None
    data = stored.records[run].data
    task_names = data.get("task_names") or [""] * len(data["tasks"])
    task = answers["tested"].map(lambda number: task_names[number - 1])
    place = answers.groupby([task, answers["label"]]).cumcount()

    weight = np.ones(len(answers))
    if metric == "A_T":  # each task counts equally, however many texts it has
        texts_of_task = answers.groupby("tested")["row"].transform("size").to_numpy()
        weight = len(answers) / len(data["tasks"]) / texts_of_task
    columns = {"right": answers["correct"].to_numpy(float), "weight": weight}
    return pd.DataFrame(columns, pd.MultiIndex.from_arrays([task, answers["label"], place]))
