"""The small table that `jlt-nb run` prints."""

import pandas as pd

from jlt_nb.report.labels import measure_title
from jlt_nb.report.metrics import transfer_table
from jlt_nb.store import scores_table
from jlt_nb.study import Study

MAX_RUNS = 40


def summary(study: Study) -> str:
    """A_T, BWT and FWT of each finished run, at each level and for each JLT head."""
    rows = {}
    stored = [(settings, run) for settings, run in study.stored() if run and run.record.measures]
    for settings, run in stored[:MAX_RUNS]:
        table = transfer_table(scores_table([run])).set_index(["level", "variant", "score"])
        measures = [("classifier", "", "acc"), ("probe", "", "acc"), ("probe", "published", "acc")]
        clusterings = sorted(settings.clustering, key=lambda name: name != "spectral")[:1]
        measures += [("backbone", settings.cluster_variant(name), "acc") for name in clusterings]
        measures += [measure for measure in table.index if measure[0] == "jlt"]
        rows[run.folder.path.name] = pd.DataFrame(
            {
                measure_title(*m): table.loc[m, ["A_T", "BWT", "FWT"]]
                for m in measures
                if m in table.index
            }
        ).T.astype(float)
    width = max((len(title) for table in rows.values() for title in table.index), default=0) + 2
    lines = []
    for name, table in rows.items():
        lines.append(f"{name:{width}}{'A_T':>7}{'BWT':>7}{'FWT':>7}")
        for title, values in table.iterrows():
            cells = "".join(f"{'–':>7}" if pd.isna(v) else f"{v:z7.1f}" for v in values)
            lines.append(f"  {title:{width - 2}}{cells}")
    if len(stored) > MAX_RUNS:
        lines.append(f"… and {len(stored) - MAX_RUNS} more runs.")
    return "\n".join(lines)
