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
# # Table 4: clustering after the last task, for one encoder
#
# At the end of the stream, can clustering the features beat the model's own head, although it fits
# no labels? This needs runs of one method, with clusterings.
#
# - *A_T* is the mean accuracy over all tasks, after the last one.
# - A clustering's *ACC* is its accuracy once clusters are matched to classes. Its *ARI* (adjusted
#   Rand index) and *NMI* (normalized mutual information) need no matching. All three are 100 at
#   best.
# - In *class-incremental learning (CIL)* the model is not told which task a text is from. Nor is it
#   in *domain-incremental learning (DIL)*, where tasks share their labels.
# - An *arm* is a method, with any settings that set it apart. *Base* is the method that does
#   nothing against forgetting.
# - An *encoder* is a model such as BERT, and a *decoder* is one that writes text, such as Pythia.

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
scenario = "cil"  # or dil
backbone = "auto"  # the paper's if it has runs, and the encoder that has the most
method = "er"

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
# One row for each run and measure: the classifier, and every clustering under each of its scores.

# %%
PAPER_BACKBONE = "roberta-base"

if backbone == "auto":
    runs = stored.select(scenario=scenario, method=method)
    fullest = runs["backbone"].isin(report.nearest_backbones(runs, PAPER_BACKBONE)[:1])
    runs = runs[fullest | (runs["backbone"].map(report.as_in_paper) == PAPER_BACKBONE)]
else:
    runs = stored.select(scenario=scenario, method=method, backbone=backbone)
is_classifier = (runs["level"] == "classifier") & (runs["score"] == "acc")
runs = runs[is_classifier | runs["variant"].map(report.is_clustering).astype(bool)]
stored.need(runs, f"{scenario.upper()} runs of {method} on the chosen encoder")
runs[["setup", "arm", "seed", "measure", "A_T"]].round(1)


# %% [markdown]
# For each arm, the best clustering's accuracy against the classifier's, averaged over seeds.

# %%
def best_accuracies(runs):
    points = report.over_seeds(runs[runs["score"] == "acc"])
    best = points.groupby(["setup", "arm", "level"])["A_T"].max().unstack()
    return best.reindex(columns=["backbone", "classifier"])


best_accuracies(runs).round(1)


# %% [markdown]
# Under each dataset is a column for each of our backbones and arms, and then the paper's. Measures
# may have different numbers of seeds, so an entry that has several says how many.

# %%
def scores_table(ours, printed):
    names = ours["backbone_title"]
    if ours["arm"].nunique() > 1:
        names = names + ", " + ours["arm"]
    counts = ours["seeds"].map(" ({})".format).where(ours["seeds"] > 1, "")
    ours = ours.assign(column=names, entry=report.mean_and_sd(ours, "A_T") + counts)

    places = ["dataset", "dataset_title", "dataset_place", *report.MEASURE, "measure_place"]
    printed = printed.merge(ours[places].drop_duplicates())
    printed = printed.assign(column="The paper's", entry=report.mean_and_sd(printed, "A_T"))

    rows = report.with_measure_names(pd.concat([ours, printed], ignore_index=True))
    frame = report.wide(rows, ["Level", "Form", "Score"], ["dataset_title", "column"], "entry")
    return report.table(frame, groups=frame.index.droplevel("Score"))


# %% [markdown]
# **The paper** reports that clustering accuracy beats the classifier's A_T, except on Topic3. The
# next cell prints and exports whatever `runs` holds.

# %%
ours = report.over_seeds(runs)
printed = report.paper_table(stored, 4, runs).rename(columns={"mean": "A_T", "sd": "A_T_sd"})
both = pd.concat([ours.assign(source="ours"), printed.assign(source="paper")])
best = best_accuracies(runs).dropna()
ahead = (best["backbone"] > best["classifier"]).sum()

caption = f"""Scores under {report.the_one(runs, "method_title")} after the last task in
{report.the_one(runs, "scenario").upper()}, in percent. With several seeds, an entry has their
standard deviation and, in brackets, their number.
{report.stand_ins(stored, runs, PAPER_BACKBONE)}"""
if len(printed):
    caption += " The paper's values are of ER on RoBERTa-base, with three seeds."
exporter.export(
    scores_table(ours, printed),
    report.name_for_scenario("table_04_final_clustering_encoder", runs),
    caption,
    runs,
    data=both[["source", "backbone", "dataset", "arm", *report.MEASURE, "A_T", "A_T_sd", "seeds"]],
    reading=f"The best clustering's ACC beats the classifier in {ahead} of {len(best)} columns.",
    missing=report.absent_clusterings(runs),
)
