"""Matching a notebook's parameters to the names in stored results."""

from typing import TYPE_CHECKING, Any

from jlt_nb.config.catalogue import BACKBONES, CLUSTERINGS, METHODS
from jlt_nb.config.measures import MEASURES, OWN_UNIT, entry, is_clustering, variant_of
from jlt_nb.config.scenarios import SCENARIOS
from jlt_nb.errors import NothingToShow, UserError, unknown
from jlt_nb.report.arms import CELL
from jlt_nb.report.labels import DATASETS, listed
from jlt_nb.report.metrics import MEASURE
from jlt_nb.report.statistics import UNITS

if TYPE_CHECKING:
    from jlt_nb.report.results import Results


def spelt(stored: "Results", parameter: str, value: Any) -> Any:
    """A parameter's value as the results spell it, in whatever case it was given."""
    columns = {"algorithm": "variant", "paper_backbone": "backbone"}
    columns |= {"baseline": "method", "against": "method"} | {f"{k}s": k for k in CELL}
    column = columns.get(parameter, parameter)
    usual: dict[str, Any] = {
        "backbone": BACKBONES,
        "method": METHODS,
        "dataset": [*DATASETS, "demo"],
        "scenario": SCENARIOS,
        "variant": [*CLUSTERINGS, *MEASURES],
        "score": ("acc", "ari", "nmi", OWN_UNIT),
        "unit": UNITS,
        "head": ["own", *stored.where(level="jlt")["variant"]],
    }
    if parameter == "task" and not isinstance(value, int):
        raise UserError(f"task is a task's number, counted from 1; got {value!r}.")
    if column not in usual:
        return value
    if value in (None, "auto", "any"):
        return None
    if parameter == "baseline" and value in stored.names.values():
        return value
    table = stored.where(level="backbone") if column in MEASURE else stored.table
    awaited = [getattr(s, column) for s in stored.unfinished if column in CELL]
    if column == "variant":
        awaited = [s.cluster_variant(name) for s in stored.unfinished for name in s.clustering]
        awaited += [variant_of(name) for s in stored.unfinished for name in s.measures]
    names = list(dict.fromkeys([*table.get(column, ()), *awaited, *usual[column]]))
    for name in sorted(names, key=lambda name: name != value):
        if str(value).lower() in (name.lower(), _in_print(stored, column, name).lower()):
            there = list(dict.fromkeys([*table.get(column, ()), *awaited]))
            if column in CELL and parameter != "paper_backbone" and name not in there:
                raise NothingToShow(
                    f"{parameter}: {value!r} matches no run. There are: {listed(there)}."
                )
            return name
    if column in CELL and parameter != "paper_backbone":
        names = list(dict.fromkeys([*table[column], *awaited]))
    said = str(unknown(parameter, value, names)).partition(" Choose from")[0]
    raise UserError(f"{said} Choose from: {', '.join(names)}.")


def _in_print(stored: "Results", column: str, name: str) -> str:
    return stored.method_title(name) if column == "method" else stored.title(name)


def backbone_measure(stored: "Results", algorithm: str, score: str) -> tuple[str, str]:
    """The variant and score that two parameters mean. Only a clustering has several scores."""
    algorithm, score = spelt(stored, "algorithm", algorithm), spelt(stored, "score", score)
    scores = ["acc", "ari", "nmi"] if is_clustering(algorithm) else [entry(algorithm).score]
    if score not in (*scores, "acc"):  # every notebook's default
        raise UserError(f"{algorithm} has no score {score}. Choose from: {', '.join(scores)}.")
    return algorithm, score if score in scores else scores[0]
