"""What is measured: features, scores, and the key that names a measure."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

CLUSTERINGS = ("kmeans", "gmm", "spectral", "agglomerative", "deep")
OWN_UNIT = "value"  # in place of a metric's name, such as "acc", if the unit is not percent
LAYERS = "layers"  # the `level` under which the scores at inner layers are stored
NO_CLASS = -1  # a prediction: the decoder wrote no label, or the head had none to offer
STORED_LEVELS = ("classifier", "probe", "backbone", "jlt", LAYERS)


class Features(NamedTuple):
    """The features of one split after some task. Classes and tasks count from 0."""

    values: np.ndarray  # [rows, width]
    labels: np.ndarray  # [rows]
    tasks: np.ndarray  # [rows]

    def where(self, keep: np.ndarray) -> "Features":
        return Features(self.values[keep], self.labels[keep], self.tasks[keep])

    def by_task(self) -> list["Features"]:
        return [self.where(self.tasks == task) for task in np.unique(self.tasks)]


class MeasureEntry(NamedTuple):
    """A measure that is a function of features, and what that function needs."""

    title: str
    score: str  # `acc` for a percentage, or OWN_UNIT
    reads_train: bool  # the function takes (train, test), and otherwise only (test)
    path: str = ""  # module:function, under jlt_nb.measures
    reads_past: bool = False  # it takes (the test features just after each task was learnt, test)
    is_ranked: bool = True  # whether a higher value is known to be better


MEASURES = {
    "nearest_mean": MeasureEntry("nearest mean", "acc", True, "separation:nearest_mean"),
    "knn": MeasureEntry("k-NN", "acc", True, "separation:knn"),
    "silhouette": MeasureEntry("silhouette ×100", OWN_UNIT, False, "separation:silhouette"),
    "fisher": MeasureEntry("Fisher ratio", OWN_UNIT, False, "separation:fisher"),
    "drift": MeasureEntry(
        "drift", OWN_UNIT, False, "drift:drift", reads_past=True, is_ranked=False
    ),
}


def measure_entry(variant: str) -> MeasureEntry:
    """The entry of the built-in measure with this name, or a default for a user's measure."""
    users = MeasureEntry(variant, OWN_UNIT, reads_train=True, is_ranked=False)
    return MEASURES.get(variant, users)


def is_clustering(variant: str) -> bool:
    """Whether `variant`, a measure's stored name, is a clustering in any of its forms."""
    forms = r"(_\d+d|_published)?(_cap\d+|_uncapped)?"
    return re.fullmatch(f"({'|'.join(CLUSTERINGS)}){forms}", variant) is not None


def variant_of(name: str) -> str:
    """The name under which a measure or JLT head is stored: "my_file:mine" becomes "mine"."""
    return name.split(":", 1)[-1]


class MeasureKey(str):
    """A measure's name in run.json, such as `classifier/`, `backbone/kmeans` or `jlt/per_task`.

    It is `level/variant`. At an inner layer it is, for example, `layers/backbone/kmeans@3`.
    """

    @classmethod
    def of(cls, level: str, variant: str = "") -> "MeasureKey":
        return cls(f"{level}/{variant}")

    @property
    def level(self) -> str:
        return self.partition("/")[0]

    @property
    def variant(self) -> str:
        return self.partition("/")[2]

    def at_layer(self, layer: int | str) -> "MeasureKey":
        """The same measure at one layer, or at "all"."""
        return MeasureKey.of(LAYERS, f"{self}@{layer}")

    @property
    def needs_model(self) -> bool:
        """Whether it needs the live model. Stored features are enough for the other measures."""
        return self.level not in ("probe", "backbone")

    @property
    def needs_training_features(self) -> bool:
        if self.level == "backbone":
            return not is_clustering(self.variant) and measure_entry(self.variant).reads_train
        return self.level == "probe"

    def is_among(self, stored: Collection[str]) -> bool:
        """Whether this measure is in `stored`. A key that ends in @all includes every layer."""
        if self.level == LAYERS and f"{self.rpartition('@')[0]}@all" in stored:
            return True
        return self in stored

    def row_keys(self) -> set["MeasureKey"]:
        """The keys under which it has rows in scores.csv."""
        if self == FULL_MATRIX:
            return {MeasureKey.of("jlt", "per_task")}
        if self in ("jlt/anchored", "jlt/anchored_0"):
            return {self, MeasureKey.of("jlt", "frozen")}
        return {self}


CLASSIFIER = MeasureKey.of("classifier")
# The JLT head `per_task`, scored on every old task after every task.
FULL_MATRIX = MeasureKey("jlt/per_task/full_matrix")


class Score(NamedTuple):
    """One row of scores.csv. Tasks count from 1, and `trained` 0 is the pretrained model."""

    level: str
    variant: str  # which measure of that level, such as "kmeans"
    score: str  # the metric's name, such as "acc" or "nmi"
    trained: int  # the number of tasks learnt
    tested: int  # the task that was scored
    value: float  # in percent, unless the metric is OWN_UNIT

    @property
    def key(self) -> MeasureKey:
        return MeasureKey.of(self.level, self.variant)

    def at_layer(self, layer: int, stored_under: int | str) -> "Score":
        """This score as one of a `layer`. It is stored under that layer's key, or under "all"."""
        key = self.key.at_layer(stored_under)
        return self._replace(level=key.level, variant=key.variant, score=f"{self.score}@{layer}")


# Parses the "variant/score" of a score at an inner layer, such as "backbone/kmeans@all/acc@3".
LAYER_SCORE = r"(?P<level>\w+)/(?P<variant>\w*)@\w+/(?P<score>\w+)@(?P<layer>\d+)"
