"""Table 2: each method without and with JLT."""

import pandas as pd

from jlt_nb.catalogue import JLT_SAW, METHODS
from jlt_nb.report.exhibit import Exhibit, Panel, nothing
from jlt_nb.report.labels import (
    MISSING,
    SCORING,
    backbone_title,
    dataset_title,
    method_title,
    number,
)
from jlt_nb.report.measure_tables import beside
from jlt_nb.report.results import Results, listed, over_seeds, paper_table

SHOWN = ["A_T", "BWT", "FWT"]
PAPER_METHODS = ("joint", "seq_star", "klda_e", "base", "l2kd", "lamol_kd", "pcll")
# The blocks of rows: the model's own head, then the JLT that is not fair in CIL, then the fair.
HEADS = ("", "per_task", "seen", "current", "replay", "anchored", "anchored_0", "frozen")


def jlt_table(results: Results, scenario: str, paper_backbone: str) -> Exhibit:
    """A panel for each backbone. The paper's own values follow, for `paper_backbone` at least."""
    caption = (
        f"Final accuracy, BWT and FWT in {scenario.upper()}, in percent, averaged over seeds. "
        "Below each method's own head come the JLT heads that see old data, which is not fair in "
        "CIL, and then the fair ones. per_task on the first token is the paper's JLT."
    )
    rows = results.where(scenario=scenario)
    rows = rows[
        (rows["level"] == "jlt") | (rows["level"] == "classifier") & (rows["score"] == "acc")
    ]
    missing = results.missing(scenario=scenario)
    if rows.empty:
        return nothing(caption, f"{scenario.upper()} runs", missing)
    ours = over_seeds(rows)
    ours["saw"] = [JLT_SAW[variant][0] if variant else "" for variant in ours["variant"]]
    ours["fair"] = [JLT_SAW[variant][1] if variant else None for variant in ours["variant"]]
    # The first token is printed for the paper's two protocols. The CSV has it for all.
    printed = ours[(ours["score"] == "acc") | ours["variant"].isin(["per_task", "current"])]
    theirs = _paper_rows()
    theirs = theirs[theirs["backbone"].isin({paper_backbone, *ours["backbone"]})]
    panels = [
        _panel(f"{source} {backbone_title(backbone)}", own[own["dataset"].isin(datasets)])
        for source, table in (("Ours:", printed), ("The paper's Table 2, as printed:", theirs))
        for backbone, own in table.groupby("backbone", sort=False)
        for datasets in _pages(list(own["dataset"].unique()))
    ]
    if absent := [method_title(m) for m in PAPER_METHODS if m not in set(ours["method"])]:
        missing.append(f"the paper's rows for {', '.join(absent)}")
    columns = ["backbone", "arm", "dataset", "variant", "saw", "fair", "score", *SHOWN]
    data = beside(ours[[*columns, *(f"{m}_sd" for m in SHOWN), "seeds"]], theirs[columns])
    return Exhibit(
        caption, data, panels=panels, reading=_reading(printed),
        scale=f"{results.scale(rows)} {_collisions(results, rows)}".strip(), missing=missing,
    )  # fmt: skip


def _pages(datasets: list[str]) -> list[list[str]]:
    """More than three datasets side by side would be too small to read on a page."""
    return [datasets[start : start + 3] for start in range(0, len(datasets), 3)]


def _paper_rows() -> pd.DataFrame:
    table = paper_table(2).rename(columns={"average_accuracy": "A_T", "bwt": "BWT", "fwt": "FWT"})
    tuned = table["jlt"] == "yes"
    return table.assign(
        arm=table["method"],
        method=table["method"].map({entry.title: name for name, entry in METHODS.items()}),
        variant=tuned.map({True: "per_task", False: ""}),
        saw=tuned.map({True: JLT_SAW["per_task"][0], False: ""}),
        fair=tuned.map({True: False, False: None}),
        score=tuned.map({True: "first_token", False: "acc"}),
    )


def _panel(title: str, table: pd.DataFrame) -> Panel:
    methods = [*PAPER_METHODS, *table["method"]]
    datasets = list(table["dataset"].unique())
    lines = {}
    for (method, arm, variant, score), own in table.groupby(["method", "arm", "variant", "score"]):
        block = 0 if not variant else 2 if JLT_SAW[variant][1] else 1
        values = own.set_index("dataset")[SHOWN].reindex(datasets).to_numpy(float).flatten()
        head = f"{variant}: {JLT_SAW[variant][0]}" if variant else MISSING
        place = (block, methods.index(method), arm, HEADS.index(variant), score != "first_token")
        lines[place] = [arm, head, SCORING[score], *map(number, values)]
    places = sorted(lines)
    header = [("", name) for name in ("Method", "JLT, and what it saw", "Scored on")]
    header += [(dataset_title(dataset), metric) for dataset in datasets for metric in SHOWN]
    cells = pd.DataFrame([lines[p] for p in places], columns=pd.MultiIndex.from_tuples(header))
    rules = tuple(i for i in range(1, len(places)) if places[i][0] != places[i - 1][0])
    return Panel(title, cells, text_columns=3, rules=rules)


def _reading(ours: pd.DataFrame) -> str:
    key = ["backbone", "arm", "dataset"]
    base = ours[ours["method"] == "base"]
    own = base.loc[base["variant"] == "", [*key, "A_T"]]
    pairs = base[base["variant"] != ""].merge(own, on=key, suffixes=("", "_own"))
    gains = (pairs["A_T"] - pairs["A_T_own"]).groupby([pairs["variant"], pairs["score"]]).mean()
    said = [
        f"{variant} on the {SCORING[score]} {number(gain)}"
        for (variant, score), gain in gains.items()
    ]
    return f"Mean gain in final accuracy over Base's own head: {'; '.join(said)}." if said else ""


def _collisions(results: Results, rows: pd.DataFrame) -> str:
    """How many labels the first token cannot tell apart."""
    names = set(rows["run"])
    counts = {
        f"{model['labels_sharing_a_first_token']} of {len(record.data['classes'])} in "
        f"{dataset_title(record.settings['dataset'])} "
        f"({backbone_title(record.settings['backbone'])})"
        for folder, record in results.runs
        for model in [record.model]
        if folder.path.name in names and "first_tokens" in model and record.settings["jlt"]
    }
    return f"Labels that share their first token: {listed(counts)}." if counts else ""
