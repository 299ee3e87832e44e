"""UMAPs of a run's test features, laid out so that one checkpoint can be compared with the next."""

import warnings

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.linalg import orthogonal_procrustes
from sklearn.metrics import euclidean_distances

from jlt_nb.report.labels import number
from jlt_nb.report.style import Picture, picture, styled
from jlt_nb.store import Features

MAX_POINTS = 1500


def layouts(checkpoints: dict[int, Features]) -> dict[int, Features]:
    """The same rows at each checkpoint, in two dimensions.

    Each UMAP starts from the previous one, and is then turned and scaled to lie closest to it.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # on optional extras, and on seeding making it serial
        from umap import UMAP

        result: dict[int, Features] = {}
        previous = None
        for trained, features in sorted(checkpoints.items()):
            count = len(features.labels)
            sample = features.where(
                np.sort(np.random.default_rng(0).permutation(count)[:MAX_POINTS])
            )
            places = sample.values[:, :2]
            if count > 3:
                places = UMAP(
                    n_neighbors=min(15, count - 1), min_dist=0.3, n_epochs=200, random_state=0,
                    init="pca" if previous is None else previous.copy(), metric="precomputed",
                ).fit_transform(euclidean_distances(sample.values))  # fmt: skip
            places = places - places.mean(axis=0)
            places = places / (np.linalg.norm(places, axis=1).max() or 1)
            if previous is not None:
                places = places @ orthogonal_procrustes(places, previous)[0]
            previous, result[trained] = places, sample._replace(values=places)
    return result


def task_colours(tasks: int) -> list:
    return sns.color_palette("colorblind" if tasks <= 10 else "viridis", tasks)


def draw_layout(axes: Axes, layout: Features, trained: int) -> None:
    """Points coloured by task. Tasks still to come are pale."""
    colours = task_colours(int(layout.tasks.max()) + 1)
    shades = [(*colours[task], 0.9 if task < trained else 0.25) for task in layout.tasks]
    axes.scatter(layout.values[:, 0], layout.values[:, 1], c=shades, s=5, linewidths=0)
    axes.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05), xticks=[], yticks=[], aspect="equal")
    axes.spines[:].set(visible=True, color="0.8")


def task_legend(figure: Picture, tasks: int) -> None:
    keys = [
        Line2D([], [], ls="", marker="o", ms=3, color=colour, label=f"task {task}")
        for task, colour in enumerate(task_colours(tasks), start=1)
    ]
    figure.legend(
        handles=keys, loc="outside lower center", ncols=8, handletextpad=0, columnspacing=1
    )


def feature_maps(checkpoints: dict[int, Features], scores: pd.DataFrame) -> Picture:
    """A UMAP for each checkpoint, titled with the head's accuracy on task 1."""
    first = scores.query("level == 'classifier' and score == 'acc' and tested == 1")
    accuracy = first.set_index("trained")["value"]
    lines = -(-len(checkpoints) // 3)
    with styled():
        figure = picture(0.3 + 2.0 * lines)
        for place, (trained, layout) in enumerate(layouts(checkpoints).items(), start=1):
            axes = figure.add_subplot(lines, 3, place)
            draw_layout(axes, layout, trained)
            when = f"after task {trained}" if trained else "pretrained"
            axes.set_title(f"{when}\nhead on task 1: {number(accuracy[trained], 0)}%")
        task_legend(figure, int(layout.tasks.max()) + 1)
    return figure
