"""Table 3: our streams beside the paper's counts."""

import pandas as pd

from jlt_nb.report.exhibit import Exhibit, Panel
from jlt_nb.report.labels import dataset_title
from jlt_nb.report.results import Results, paper_table

COUNTS = ["classes", "tasks", "train", "test"]
# Why even a whole stream differs from the printed counts.
WHOLE_STREAM = {
    "banking77": "The printed counts fit 70 classes with a fifth of the training rows held out, "
    "but the paper states 77 classes. We use all 77, and all rows.",
    "tacred": "The printed counts fit a sample of the LDC's rows whose making is unknown.",
    "topic3": "Up to 2,000 test rows a class give 49,600. The printed 46,000 is unexplained.",
}


def dataset_table(results: Results) -> Exhibit:
    """For each dataset: the paper's counts, what was read here, and each stream cut from it."""
    caption = "Datasets: the counts that the paper prints, the files that we read, and our streams."
    theirs = paper_table(3).set_index("dataset")
    streams = {run.record.data["hash"]: run.record for run in results.runs}
    names = [record.settings["dataset"] for record in streams.values()]
    rows: list[list] = []
    rules = []
    for name in dict.fromkeys([*theirs.index, *sorted(names)]):
        rules.append(len(rows))
        title = dataset_title(name)
        if name in theirs.index:
            rows.append(
                [title, "the paper's", *theirs.loc[name, COUNTS], WHOLE_STREAM.get(name, "")]
            )
        own = [record.data for record in streams.values() if record.settings["dataset"] == name]
        for source, whole in {data["source"]: data["whole"] for data in own}.items():
            rows.append(
                [
                    title,
                    "ours, as read",
                    whole["classes"],
                    None,
                    whole["train"],
                    whole["test"],
                    source,
                ]
            )
        for data in sorted(own, key=lambda data: (data["train"], data["hash"])):
            counts = [len(data["classes"]), len(data["tasks"]), data["train"], data["test"]]
            rows.append([title, "ours, as run", *counts, "; ".join(data["departures"]) or "whole"])
    data = pd.DataFrame(rows, columns=["dataset", "source", *COUNTS, "note"])
    data[COUNTS] = data[COUNTS].astype("Int64")
    cells = data.astype(object).rename(columns=str.title)
    for column in map(str.title, COUNTS):
        cells[column] = ["" if pd.isna(count) else f"{count:,}" for count in cells[column]]
    cells.loc[cells["Dataset"].duplicated(), "Dataset"] = ""
    panel = Panel("Ours beside the paper's Table 3", cells, 2, tuple(rules[1:]), prose=True)
    whole = sum(not record.data["departures"] for record in streams.values())
    return Exhibit(
        caption, data, panels=[panel],
        reading=f"{whole} of our {len(streams)} streams are whole benchmarks.",
        missing=[f"runs on {dataset_title(name)}" for name in theirs.index if name not in names],
    )  # fmt: skip
