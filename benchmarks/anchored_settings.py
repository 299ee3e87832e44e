"""Compare settings of the anchored head on validation rows, replayed from stored features.

jlt-nb run params/anchored_validation.yaml && python benchmarks/anchored_settings.py
"""

import pandas as pd
import torch

from jlt_nb import load_study
from jlt_nb.measures.jlt.statistics import RECIPE, Recipe, carried, statistics_of, typical_rows
from jlt_nb.results.folder import StoredRun

# Each is a recipe, and how it picks anchors.
CANDIDATES = {
    "shipped": (RECIPE, "typical"),
    "drift map alone": (
        Recipe(shrinkage=0.1, anchor_weight=30, ridge=1, rescale=False, pull=0, noise=0),
        "first",
    ),
    "arbitrary anchors": (RECIPE, "first"),
    **{
        f"{name} {value}": (RECIPE._replace(**{name: value}), "typical")
        for name, values in {
            "noise": (0, 0.1, 1),
            "pull": (0, 0.6),
            "shrinkage": (0.1, 0.3),
            "anchor_weight": (3, 30),
            "ridge": (0.3, 3),
            "rescale": (False,),
        }.items()
        for value in values
    },
    "no anchors": (RECIPE, None),
    "no anchors, rescale False": (RECIPE._replace(rescale=False), None),
}


def final_accuracy(run: StoredRun, recipe: Recipe, picking: str | None) -> float:
    tasks = len(run.record.data["tasks"])
    stored = [run.folder.features(trained, "train") for trained in range(tasks + 1)]
    features = [torch.from_numpy(split.values) for split in stored]
    labels, task_of = torch.from_numpy(stored[0].labels), torch.from_numpy(stored[0].tasks)
    statistics, anchors = None, []
    for task in range(tasks):
        rows = (task_of == task).nonzero().flatten()
        before, after = features[task], features[task + 1]
        new = statistics_of(after[rows], labels[rows])
        if statistics is not None:
            marks = rows.tolist() + anchors
            new = carried(statistics, before[marks], after[marks], len(anchors), recipe).plus(new)
        statistics, factor = new, new.factor(recipe.shrinkage)
        if picking == "typical":
            anchors += rows[typical_rows(statistics, after[rows], labels[rows], factor)].tolist()
        elif picking == "first":
            anchors += [int((labels == k).nonzero()[0]) for k in labels[rows].unique()]
    scored = run.folder.features(tasks)
    chosen = statistics.head(factor)(torch.from_numpy(scored.values)).argmax(dim=1).numpy()
    return 100 * (chosen == scored.labels).mean()


if __name__ == "__main__":
    table = pd.DataFrame(
        {
            f"{settings.backbone} {settings.dataset}": {
                name: final_accuracy(run, *candidate) for name, candidate in CANDIDATES.items()
            }
            for settings, run in load_study("params/anchored_validation.yaml").stored()
            if run and run.record.measures
        }
    )
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string())
