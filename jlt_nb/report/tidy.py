"""`load_metrics`: the small table from which a researcher draws figures of their own."""

from pathlib import Path

import pandas as pd

from jlt_nb.errors import UserError
from jlt_nb.report.reading import read_study_or_folder
from jlt_nb.report.results import with_measures
from jlt_nb.results.study import Study
from jlt_nb.scores import is_clustering

COLUMNS = [
    "run",
    "backbone",
    "dataset",
    "scenario",
    "method",
    "arm",
    "seed",
    "level",
    "measure",
    "fair",
    "A_T",
    "BWT",
    "FWT",
    "pooled",
]


def load_metrics(study_or_folder: str | Path | Study) -> pd.DataFrame:
    """One row for each run and level, with its metrics in percent. No model is loaded.

    Args:
        study_or_folder: A study file, what `load_study` returned, or a results folder. Only a study
            has the names of its blocks.

    Returns:
        A table with these columns. A level that a run did not measure has no row.

        run: The name of its folder.
        backbone, dataset, scenario, seed: Its settings. A dataset that was scored on validation
            rows has " (validation)" after its name.
        method: As in the study, such as "er" or "mine:Mine".
        arm: The method in print, with the settings that set it apart. Average only within an arm.
        level: "classifier", "probe" or "backbone", or a JLT head such as "jlt/anchored".
        measure: How the level was scored. The backbone's is spectral clustering's accuracy or,
            if no run has that, another clustering's. A head is scored on the whole label.
        fair: It was not told the task, and kept few training texts.
        A_T: The mean accuracy over the tasks, after the last one.
        BWT: The mean change on a task between learning it and the end.
        FWT: The mean gain on a task from learning it.
        pooled: The final accuracy over all test rows, so that a large task counts for more. It
            needs the run's stored predictions.
    """
    stored = read_study_or_folder(study_or_folder)
    table = stored.table
    if table.empty:
        raise UserError("There is no finished run to load. `jlt-nb run STUDY.yaml` makes some.")

    measures = [("classifier", "", "acc"), stored.probe_measure()]
    clusterings = [variant for variant in table["variant"].unique() if is_clustering(variant)]
    if clusterings:
        spectral = [variant for variant in clusterings if variant.startswith("spectral")]
        measures.append(("backbone", (spectral or clusterings)[0], "acc"))
    heads = table.loc[table["level"] == "jlt", "variant"].unique()
    measures += [("jlt", head, "acc") for head in heads]

    rows = stored.with_pooled(with_measures(table, *measures))
    rows["level"] = rows["level"].mask(rows["level"] == "jlt", "jlt/" + rows["variant"])
    on_validation = rows["score_on"] == "validation"
    rows["dataset"] = rows["dataset"].mask(on_validation, rows["dataset"] + " (validation)")
    return rows[COLUMNS].reset_index(drop=True)
