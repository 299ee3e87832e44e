"""Discriminants on the search's untrained backbones, scored on its validation rows."""

from collections.abc import Iterator

import pandas as pd
import torch

from jlt_nb import Run, load_study
from jlt_nb.measures.jlt.statistics import statistics_of
from jlt_nb.models.lifted_head import LiftedHead
from jlt_nb.results.folder import Features

LIFTS = [(0, 1), (2048, 0.25), (2048, 0.5), (2048, 1), (2048, 2), (4096, 1)]  # features, sigma
SHRINKAGES = [0.6, 0.2, 0.05, 0.01, 0.002]


def accuracies(train: Features, scored: Features, features: int, sigma: float) -> Iterator[float]:
    """Nothing drifts, so the last task's statistics are those of all the rows at once."""
    values, labels = torch.from_numpy(train.values), torch.from_numpy(train.labels)
    head = LiftedHead.drawn(values.shape[1], labels.unique().tolist(), features, sigma, seed=0)
    head.standardize(values[train.tasks == 0], least=0.1)
    statistics = statistics_of(head.lift(values), labels)
    for shrinkage in SHRINKAGES:
        head.hold(statistics.head(statistics.factor(shrinkage)))
        chosen = head(torch.from_numpy(scored.values)).argmax(dim=1).numpy()
        hits = pd.Series(chosen == scored.labels)
        yield 100 * hits.groupby(scored.tasks).mean().mean()


if __name__ == "__main__":
    rows = {}
    for settings in load_study("params/anchored_search.yaml").runs:
        if (options := settings.options()).get("trained_tasks") == 0:
            run = Run(**settings.model_dump())
            run.learn(run.tasks[0])
            splits = run.features(1, "train"), run.features(1, "test")
            for lift in LIFTS:
                rows[settings.backbone, options["mean_pooled"], *lift] = [
                    *accuracies(*splits, *lift)
                ]
    table = pd.DataFrame(rows, pd.Index(SHRINKAGES, name="shrinkage")).T
    print(table.rename_axis(["backbone", "mean_pooled", "features", "sigma"]).round(1).to_string())
