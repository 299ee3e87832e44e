# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     formats: ipynb,py:percent
#     notebook_metadata_filter: jupytext,-kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
# ---

# %% [markdown]
# # Table 3: datasets
#
# How do our data compare with the paper's? A *stream* is a dataset cut into tasks. Ours can differ
# from the paper's in two ways: a study may use only a part of a dataset, and some of the paper's
# counts do not match the published files. Our counts come from each run's record.

# %% tags=["parameters"]
study = "params/full.yaml"  # or None, for every run in `results`
results = None  # a results folder, in place of the study's
figures = None  # a folder for the exports, in place of the study's
overrides = {}  # the settings that `jlt-nb run` was given
export = "draft"  # which replaces nothing; "final" replaces the study's files
venue = "iclr"  # or neurips, icml or acl
columns = 2  # or 1, on a page that has two
methods = []  # such as ["base", "er"]; an empty list keeps all
backbones = []
datasets = []

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
import pandas as pd

from jlt_nb import report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model is loaded.

# %%
stored = report.read_results(study, results, figures, overrides).only(
    methods=methods, backbones=backbones, datasets=datasets
)
exporter = report.Exporter(stored, export=export, venue=venue, columns=columns)
stored

# %% [markdown]
# One row for each run.

# %%
runs = stored.table.drop_duplicates("run")
stored.need(runs, "finished runs")
runs.groupby("dataset_title", sort=False).size().to_frame("runs")

# %% [markdown]
# The counts that the paper prints for our datasets, with the reason where even a whole stream of
# ours differs.

# %%
COUNTS = ["classes", "tasks", "train", "test"]
REASONS = {
    "banking77": "The printed counts fit 70 classes with a fifth of the training rows held out. "
    "The paper states 77 classes and its code reads all 77, as we do.",
    "tacred": "The printed counts fit a sample of the LDC's rows whose making is unknown.",
    "topic3": "Up to 2,000 test rows a class give 49,600. The printed 46,000 is unexplained.",
}


def papers_counts(runs):
    printed = report.paper_table(stored, 3, runs)[["dataset", *COUNTS]]
    return printed.assign(source="the paper's", note=printed["dataset"].map(REASONS).fillna(""))


report.table(papers_counts(runs))


# %% [markdown]
# For each stream of ours, the files that were read and what was cut from them. Runs on the same
# stream share a hash, so each stream counts once. In domain-incremental learning (DIL) the tasks
# share their classes, so each class counts once.

# %%
def our_counts(runs):
    records = [stored.records[run] for run in runs.drop_duplicates("data_hash")["run"]]
    notes = report.stream_notes(records)
    as_read = []
    as_run = []
    for record in sorted(records, key=lambda record: (record.data["train"], record.data["hash"])):
        data = record.data
        dataset = record.settings["dataset"]
        as_read.append({"dataset": dataset, **data["whole"], "note": data["source"]})
        counts = [len(data["classes"]), len(data["tasks"]), data["train"], data["test"]]
        stream = dict(zip(COUNTS, counts, strict=True))
        as_run.append({"dataset": dataset, **stream, "note": notes[data["hash"]]})
    files = pd.DataFrame(as_read).drop_duplicates().assign(source="ours, as read")
    return pd.concat([files, pd.DataFrame(as_run).assign(source="ours, as run")])


report.table(our_counts(runs).reset_index(drop=True), digits=0)

# %% [markdown]
# **The paper**'s counts are in the rows marked as its own. The next cell prints and exports
# whatever `runs` holds.

# %%
order = report.in_order(runs, "dataset")
counts = pd.concat([papers_counts(runs), our_counts(runs)])[["dataset", "source", *COUNTS, "note"]]
counts = counts.sort_values("dataset", key=lambda names: names.map(order.index), kind="stable")
counts = counts.reset_index(drop=True)

titles = counts["dataset"].map(
    lambda name: stored.style.labels.get(name) or report.short_title(name, order)
)
entries = counts.assign(dataset=titles.mask(titles.duplicated(), ""))
entries[COUNTS] = counts[COUNTS].map(lambda count: "" if pd.isna(count) else f"{count:,.0f}")
streams = [stored.records[run].data for run in runs.drop_duplicates("data_hash")["run"]]
whole = sum(data["train"] == data["whole"]["train"] for data in streams)

caption = "Datasets: the files that we read, and the streams of tasks that we cut from them."
if (counts["source"] == "the paper's").any():
    caption += f" Above ours are the counts that the paper prints. {report.stand_ins(stored, runs)}"
exporter.export(
    report.table(entries.rename(columns=str.title), groups=titles),
    "table_03_datasets",
    caption,
    runs,
    data=counts,
    reading=f"{whole} of our {len(streams)} streams have all of their dataset's training texts.",
)
