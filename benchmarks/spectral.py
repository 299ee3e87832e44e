"""How spectral clustering grows with the classes: `python benchmarks/spectral.py`.

The features are invented: 30 rows a class, 384 wide, in clusters that overlap.
"""

import time

import numpy as np

from jlt_nb.measures.clustering import clustering
from jlt_nb.scores import Features

if __name__ == "__main__":
    print("| Classes | Rows | Spectral | K-means |")
    for classes in (150, 300):
        rng, labels = np.random.default_rng(0), np.repeat(np.arange(classes), 30)
        values = rng.normal(size=(classes, 384))[labels] + 2.2 * rng.normal(size=(len(labels), 384))
        test, times = Features(values.astype(np.float32), labels, labels // 10), []
        for algorithm in ("spectral", "kmeans"):
            start = time.process_time()
            clustering(test, algorithm, til=False, gmm_dims=None, cap=12_000)
            times.append(f"{time.process_time() - start:.0f} s")
        print(f"| {classes} | {len(labels):,} | {' | '.join(times)} |", flush=True)
