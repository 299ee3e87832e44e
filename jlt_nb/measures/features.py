"""The measures that need only features, so that stored snapshots are enough for them."""

from collections.abc import Callable, Iterator

from jlt_nb.measures.clustering import clustering
from jlt_nb.measures.probe import probe
from jlt_nb.settings import Settings
from jlt_nb.store import Features, Score


def feature_scores(
    features: Callable[[str], Features], trained: int, settings: Settings, wanted: set[str]
) -> Iterator[Score]:
    """The probe's and the clusterings' scores, for those among `wanted`."""
    til, published = settings.scenario == "til", settings.probe == "published"
    variant = "published" if published else ""
    if f"probe/{variant}" in wanted:
        train, test = features("train"), features("test")
        values = probe(train, test, til=til, published=published, seed=settings.seed)
        for tested, value in enumerate(values, start=1):
            yield Score("probe", variant, "acc", trained, tested, value)
    for algorithm in settings.clustering:
        variant = settings.cluster_variant(algorithm)
        if f"backbone/{variant}" in wanted:
            tasks = clustering(
                features("test"),
                algorithm,
                til=til,
                gmm_dims=settings.gmm_dims,
                cap=settings.cluster_cap,
            )
            for tested, scores in enumerate(tasks, start=1):
                for name, value in scores.items():
                    yield Score("backbone", variant, name, trained, tested, value)
