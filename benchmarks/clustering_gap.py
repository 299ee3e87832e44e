"""Why RoBERTa's clusters score above the paper's Table 4: our scoring, or the clustering's seed?

jlt-nb run params/full.yaml && python benchmarks/clustering_gap.py

These are test scores, for diagnosis only. No setting is chosen by them. It reads the run's last
snapshot, which is not committed: delete the RoBERTa folder to have it made again. Deep clustering
gives the stored scores only on the run's two threads.
"""

import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from jlt_nb.measures.clustering import NEIGHBOURS, SEED
from jlt_nb.measures.deep_clustering import deep_clusters
from jlt_nb.report.reading import read_results
from jlt_nb.results.folder import Features

SEEDS = [SEED, *range(9)]
# Those with a score more than 3 points from the paper's.
ALGORITHMS: dict[str, Callable[[np.ndarray, int, int], np.ndarray]] = {
    "kmeans": lambda x, k, seed: KMeans(k, n_init=10, random_state=seed).fit_predict(x),
    "spectral": lambda x, k, seed: SpectralClustering(
        k, affinity="nearest_neighbors", n_neighbors=NEIGHBOURS, random_state=seed
    ).fit_predict(x.astype(np.float64)),
    "deep": deep_clusters,
}


def scores(test: Features, found: np.ndarray) -> pd.Series:
    """Means over the tasks, without the library's scoring, so that they check it."""
    counts = pd.crosstab(found, test.labels)
    rows, columns = linear_sum_assignment(counts, maximize=True)
    matched = dict(zip(counts.index[rows], counts.columns[columns], strict=True))
    table = pd.DataFrame({"true": test.labels, "found": found})
    by_task = [
        {
            "acc": (task["found"].map(matched) == task["true"]).mean(),
            "ari": adjusted_rand_score(task["true"], task["found"]),
            **{
                f"nmi, {mean}": normalized_mutual_info_score(
                    task["true"], task["found"], average_method=mean
                )
                for mean in ("geometric", "arithmetic")
            },
        }
        for _, task in table.groupby(test.tasks)
    ]
    return 100 * pd.DataFrame(by_task).mean()


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Graph is not fully connected")
    for folder, record in read_results("params/full.yaml").runs:
        if record.settings["backbone"] == "roberta-base":
            test = folder.features(record.trained, "test")
            k = len(np.unique(test.labels))
            for name, cluster in ALGORITHMS.items():
                seeds = pd.DataFrame({s: scores(test, cluster(test.values, k, s)) for s in SEEDS})
                spread = seeds.agg(["mean", "std", "min", "max"], axis=1)
                print(name, seeds[[SEED]].join(spread).round(2), sep="\n", flush=True)
