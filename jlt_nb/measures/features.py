"""The measures that need only features, so that stored snapshots are enough for them."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from importlib import import_module

import numpy as np
import torch

from jlt_nb.config.settings import Settings
from jlt_nb.measures.clustering import clustering
from jlt_nb.measures.probe import probe
from jlt_nb.measures.users import user_measure_values
from jlt_nb.scores import MEASURES, Features, MeasureKey, Score, measure_entry, variant_of

Functions = dict[str, Callable]  # the user's measures, by their stored names


def feature_scores(
    features: Callable[[str], Features],
    trained: int,
    settings: Settings,
    wanted: set[MeasureKey],
    functions: Functions | None = None,
    device: torch.device | None = None,
) -> Iterator[Score]:
    """The `wanted` scores of the probe, the clusterings and `settings.measures`.

    `features(split)` gives the features of "train" or of "test". The probe is fitted on `device`.
    """
    features = cache(features)
    til = settings.tells_task
    key = settings.probe_key()
    if key in wanted:
        published = settings.probe == "published"
        splits = features("train"), features("test")
        values = probe(
            *splits,
            til=til,
            published=published,
            seed=settings.seed,
            device=device,
            speedups=settings.speedups,
        )
        for tested, value in enumerate(values, start=1):
            yield Score("probe", key.variant, "acc", trained, tested, value)
    for algorithm in settings.clustering:
        variant = settings.cluster_variant(algorithm)
        if MeasureKey.of("backbone", variant) in wanted:
            dims = settings.gmm_dims
            cap = settings.cluster_cap
            by_task = clustering(features("test"), algorithm, til=til, gmm_dims=dims, cap=cap)
            for tested, scores in enumerate(by_task, start=1):
                for name, value in scores.items():
                    yield Score("backbone", variant, name, trained, tested, value)
    for variant in map(variant_of, settings.measures):
        if MeasureKey.of("backbone", variant) not in wanted or measure_entry(variant).reads_past:
            continue
        if variant in MEASURES:
            values = _built_in_values(variant, features, til)
        else:
            function = (functions or {})[variant]
            splits = features("train"), features("test")
            values = user_measure_values(variant, function, *splits, trained, settings.seed)
        yield from _scores(variant, trained, values)


def _built_in(variant: str) -> Callable:
    module, _, name = MEASURES[variant].path.partition(":")
    return getattr(import_module(f"jlt_nb.measures.{module}"), name)


def _built_in_values(variant: str, features: Callable[[str], Features], til: bool) -> list[float]:
    function = _built_in(variant)
    splits = [features("test")]
    if MEASURES[variant].reads_train:
        splits.insert(0, features("train"))
    if not til:
        return function(*splits)
    by_task = zip(*(split.by_task() for split in splits), strict=True)
    return [function(*task_splits)[0] for task_splits in by_task]


def _scores(variant: str, trained: int, values: Iterable[float]) -> Iterator[Score]:
    """A value that is NaN is undefined, and gets no row."""
    score = measure_entry(variant).score
    for tested, value in enumerate(values, start=1):
        if not np.isnan(value):
            yield Score("backbone", variant, score, trained, tested, float(value))


class PastFeatures:
    """Each task's test features just after it was learnt, and the measures that read them."""

    def __init__(self, wanted: set[MeasureKey]) -> None:
        self.variants = [
            variant
            for variant, entry in MEASURES.items()
            if entry.reads_past and MeasureKey.of("backbone", variant) in wanted
        ]
        self.values: np.ndarray | None = None  # of the learnt tasks' rows, in task order

    def scores(self, features: Callable[[str], Features], trained: int) -> Iterator[Score]:
        """Call after each task in turn."""
        if not (self.variants and trained):
            return
        now = features("test")
        then = now.where(now.tasks < trained)
        if self.values is not None:
            then.values[: len(self.values)] = self.values
        self.values = then.values
        for variant in self.variants:
            yield from _scores(variant, trained, _built_in(variant)(then, now))


def snapshot_scores(
    stored_features: Callable[[int, str], Features | None],
    task_counts: Iterable[int],
    settings: Settings,
    wanted: set[MeasureKey],
    functions: Functions | None = None,
    past: PastFeatures | None = None,
) -> list[Score] | None:
    """`feature_scores` after each of these numbers of tasks. None if features were not kept.

    An empty `past` is filled in place. One that holds features is ignored, and a new one is used.
    """
    if past is None or past.values is not None:
        past = PastFeatures(wanted)
    splits = ["test"]
    if any(key.needs_training_features for key in wanted):
        splits.append("train")
    scores: list[Score] = []
    for trained in task_counts:
        features = {}
        for split in splits:
            stored = stored_features(trained, split)
            if stored is None:
                return None
            features[split] = stored
        scores += feature_scores(features.__getitem__, trained, settings, wanted, functions)
        scores += past.scores(features.__getitem__, trained)
    return scores
