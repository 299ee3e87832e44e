"""UMAPs of a run's test features, laid out so that one checkpoint can be compared with the next."""

import math
import warnings

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from scipy.linalg import orthogonal_procrustes
from sklearn.metrics import euclidean_distances
from threadpoolctl import threadpool_limits

from jlt_nb.report.labels import number
from jlt_nb.report.style import Picture, one_legend, picture, styled
from jlt_nb.scores import Features

MAX_POINTS = 1500


def layouts(checkpoints: dict[int, Features]) -> dict[int, Features]:
    """The same rows at each checkpoint, in two dimensions.

    Each UMAP starts from the previous one, and is then turned and scaled to lie closest to it.
    """
    result: dict[int, Features] = {}
    previous = None
    for trained, features in sorted(checkpoints.items()):
        rows = np.random.default_rng(0).permutation(len(features.labels))[:MAX_POINTS]
        sample = features.where(np.sort(rows))
        places = _umap(sample.values, previous)
        places = places - places.mean(axis=0)
        places = places / (np.linalg.norm(places, axis=1).max() or 1)
        if previous is not None:
            places = places @ orthogonal_procrustes(places, previous)[0]
        result[trained] = sample._replace(values=places)
        previous = places
    return result


def _umap(values: np.ndarray, start: np.ndarray | None) -> np.ndarray:
    if len(values) <= 3:
        return values[:, :2]
    # UMAP warns of optional extras, and sets the OpenMP thread count, which torch shares.
    with warnings.catch_warnings(action="ignore"), threadpool_limits():
        from umap import UMAP

        umap = UMAP(
            n_neighbors=min(15, len(values) - 1),
            metric="precomputed",
            min_dist=0.3,
            n_epochs=200,
            init="pca" if start is None else start.copy(),
            random_state=0,
        )
        return umap.fit_transform(euclidean_distances(values))


def draw_layout(axes: Axes, layout: Features, trained: int, tasks: int) -> None:
    """Points coloured by task, from a palette for `tasks` of them. Tasks still to come are pale."""
    names = [f"task {task + 1}" for task in range(tasks)]
    sns.scatterplot(
        x=layout.values[:, 0],
        y=layout.values[:, 1],
        hue=[names[task] for task in layout.tasks],
        hue_order=names,
        palette=sns.color_palette("colorblind" if tasks <= 10 else "viridis", tasks),
        s=6,
        linewidth=0,
        ax=axes,
    )
    axes.collections[0].set_alpha([0.9 if task < trained else 0.25 for task in layout.tasks])
    axes.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05), xticks=[], yticks=[], aspect="equal")
    axes.spines[:].set(visible=True, color="0.8")


@styled()
def feature_maps(checkpoints: dict[int, Features], scores: pd.DataFrame) -> Picture:
    """A UMAP for each checkpoint, titled with the head's accuracy on task 1 if there is a head."""
    first_task = scores.query("level == 'classifier' and score == 'acc' and tested == 1")
    accuracy = first_task.set_index("trained")["value"]
    rows = math.ceil(len(checkpoints) / 3)
    figure = picture(0.3 + 2.0 * rows)
    for place, (trained, layout) in enumerate(layouts(checkpoints).items(), start=1):
        axes = figure.add_subplot(rows, 3, place)
        draw_layout(axes, layout, trained, int(layout.tasks.max()) + 1)
        title = f"after task {trained}" if trained else "pretrained"
        if trained in accuracy:
            title += f"\nhead on task 1: {number(accuracy[trained], 0)}%"
        axes.set_title(title)
    one_legend(figure, columns=6)
    return figure
