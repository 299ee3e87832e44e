"""The small table that `jlt-nb run` prints."""

import pandas as pd

from jlt_nb.config.settings import Settings
from jlt_nb.report.fairness import head_facts
from jlt_nb.report.labels import MISSING, decimals, measure_title
from jlt_nb.report.metrics import MEASURE, transfer_table
from jlt_nb.results.reading import scores_table
from jlt_nb.results.record import warnings_of
from jlt_nb.results.stored_run import StoredRun
from jlt_nb.results.study import Study
from jlt_nb.scores import measure_entry, variant_of

MOST_RUNS = 40
METRICS = ["A_T", "BWT", "FWT"]


def summary(study: Study) -> str:
    """A_T, BWT and FWT of each finished run, at each level, measure and JLT head."""
    finished = [
        (name, settings, run)
        for name, (settings, run) in zip(study.names(), study.stored(), strict=True)
        if run and run.record.measures
    ]
    rows = []
    for name, settings, run in finished[:MOST_RUNS]:
        rows.append((name, "".join(f"{metric:>7}" for metric in METRICS)))
        rows += [(f"  {title}", values) for title, values in _rows_of(settings, run).items()]
    width = max((len(title) for title, _ in rows), default=0) + 2
    lines = [f"{title:{width}}{values}" for title, values in rows]
    if len(finished) > MOST_RUNS:
        lines.append(f"… and {len(finished) - MOST_RUNS} more runs.")
    return "\n".join(lines + warnings_of((name, run.record) for name, _, run in finished))


def _rows_of(settings: Settings, run: StoredRun) -> dict[str, str]:
    """Each measure's values, under its title. Of the clusterings, only one is shown."""
    table = transfer_table(scores_table([run])).set_index(MEASURE)
    measures = [("classifier", "", "acc"), ("probe", "", "acc"), ("probe", "published", "acc")]
    spectral_first = sorted(settings.clustering, key=lambda name: name != "spectral")
    measures += [("backbone", settings.cluster_variant(name), "acc") for name in spectral_first[:1]]
    for variant in map(variant_of, settings.measures):
        measures.append(("backbone", variant, measure_entry(variant).score))
    measures += [measure for measure in table.index if measure[0] == "jlt"]
    rows = {}
    for level, variant, score in filter(table.index.__contains__, measures):
        saw = head_facts(variant, run.record).saw
        values = table.loc[(level, variant, score)][METRICS]
        rows[measure_title(level, variant, score, saw)] = _formatted(values, score)
    return rows


def _formatted(values: pd.Series, score: str) -> str:
    digits = decimals(score, values)
    texts = [MISSING if pd.isna(value) else f"{value:z.{digits}f}" for value in values]
    return "".join(f" {text:>6}" for text in texts)
