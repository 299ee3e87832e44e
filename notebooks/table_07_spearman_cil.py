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
# # Table 7: Spearman correlation of BWT and FWT in CIL
#
# At which level do BWT and FWT trade off, and does that depend on the clustering? A backbone needs
# six pairs of a method and a dataset.
#
# BWT and FWT both contain the score just after a task is learnt, with opposite signs. So noise
# alone makes them correlate negatively. The `claims` notebook tests against that.
#
# - *Backward transfer (BWT)* is the change on a task between learning it and the end, so forgetting
#   is negative. *Forward transfer (FWT)* is the gain on a task from learning it.
# - There are three *levels*. The *classifier* is the model's own head, the *probe* is a new linear
#   layer on its features, and the *backbone* is scored by clustering those features.
# - A clustering's *ACC* is its accuracy once clusters are matched to classes. Its *ARI* (adjusted
#   Rand index) and *NMI* (normalized mutual information) need no matching. All three are 100 at
#   best.
# - In *class-incremental learning (CIL)* the model is not told which task a text is from. Nor is it
#   in *domain-incremental learning (DIL)*, where tasks share their labels.
# - An *arm* is a method, with any settings that set it apart. *Base* is the method that does
#   nothing against forgetting.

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
# One row for each run and measure. A *measure* is a level and, at the backbone, a clustering and
# its score. Joint and the methods with a frozen backbone are left out, since their backbone does
# not change from task to task.

# %%
runs = stored.select(scenario=scenario).dropna(subset=["BWT", "FWT"])
runs = runs[runs["trains_backbone"] & (runs["level"] != "jlt") & (runs["score"] != "first_token")]
stored.need(runs, f"{scenario.upper()} runs")
runs[["setup", "arm", "seed", "measure", "BWT", "FWT"]].round(1)


# %% [markdown]
# A *point* is one arm on one dataset, averaged over its seeds. Each backbone and measure gets the
# correlation over its points, if there are enough.

# %%
def correlations(runs):
    rows = []
    for _, points in report.over_seeds(runs).groupby(["backbone", *report.MEASURE], sort=False):
        about = points.iloc[0][["backbone", "backbone_title", *report.MEASURE, "measure_place"]]
        r = report.correlation(points["BWT"], points["FWT"], "spearman")
        rows.append({**about, "correlation": r, "points": len(points)})
    found = pd.DataFrame(rows)
    return found[found["points"] >= report.MIN_POINTS]


correlations(runs)[["backbone", *report.MEASURE, "correlation", "points"]].round(2)


# %% [markdown]
# Beside ours go the paper's values: for each backbone that we share, and the lowest, median and
# highest over all of its backbones. They are left out unless some of our runs are on its
# benchmarks.

# %%
def papers_columns(printed, ours):
    shared = printed[printed["backbone"].isin(ours["backbone"].map(report.as_in_paper))]
    parts = [shared.assign(column=shared["backbone"].map(report.short_title))]
    for column, statistic in {"lowest": "min", "median": "median", "highest": "max"}.items():
        summary = printed.groupby(report.MEASURE, as_index=False)["correlation"].agg(statistic)
        parts.append(summary.assign(column=column))
    measured = ours[[*report.MEASURE, "measure_place"]].drop_duplicates()
    return pd.concat(parts).merge(measured).assign(source="The paper's")


# %% [markdown]
# A row for each measure, and a column for each backbone. A measure with fewer points than its
# column's n says how many it has.

# %%
def correlation_table(ours, printed):
    most = ours.groupby("backbone")["points"].transform("max")
    ours = ours.assign(source="Ours", column=ours["backbone_title"] + most.map(" (n = {})".format))
    ours["count"] = ours["points"].map(" (n = {})".format).where(ours["points"] < most, "")
    rows = pd.concat([ours, papers_columns(printed, ours)], ignore_index=True)
    rows["entry"] = [report.number(r, 2) for r in rows["correlation"]] + rows["count"].fillna("")

    rows = report.with_measure_names(rows)
    frame = report.wide(rows, ["Level", "Form", "Score"], ["source", "column"], "entry")
    return report.table(frame, groups=frame.index.droplevel("Score"))


# %% [markdown]
# **The paper** reports a stronger negative correlation at the backbone than at the classifier or
# the probe. The next cell prints and exports whatever `runs` holds.

# %%
ours = correlations(runs)
stored.need(ours, f"a backbone with {report.MIN_POINTS} pairs of a method and a dataset")
shown = runs[runs["backbone"].isin(ours["backbone"])]
printed = report.paper_table(stored, 7, shown)
both = pd.concat([ours.assign(source="ours"), printed.assign(source="paper")])

# The paper has no measure of the backbone but clustering.
alike = both[(both["level"] != "backbone") | both["variant"].map(report.is_clustering)]
medians = alike.groupby(["source", "level"], sort=False)["correlation"].median()
found = [f"{level} {report.number(r, 2)} ({source})" for (source, level), r in medians.items()]
too_few = runs.drop(shown.index)["backbone_title"].unique()

caption = f"""Spearman correlation of BWT with FWT in {report.the_one(runs, "scenario").upper()},
over n pairs of a method and a dataset. {report.stand_ins(stored, shown)}"""
if len(printed):
    caption += f" The paper's values are over its {printed['backbone'].nunique()} backbones."
exporter.export(
    correlation_table(ours, printed),
    report.name_for_scenario("table_07_spearman_cil", runs),
    caption,
    shown,
    data=both[["source", "backbone", *report.MEASURE, "correlation", "points"]],
    reading=f"The median correlation by level: {', '.join(found)}.",
    missing=[*(f"more points for {title}" for title in too_few), *report.absent_clusterings(ours)],
)
