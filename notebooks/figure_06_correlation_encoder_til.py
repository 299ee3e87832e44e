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
# # Figure 6: BWT against FWT for one encoder in TIL
#
# Does a method that gains more also lose more? If so, the points fall from left to right. A
# correlation needs six pairs of a method and a dataset.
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
# - In *task-incremental learning (TIL)* the model is told which task a text is from.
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
backbone = "auto"  # the encoder with the most points, which is the paper's among equals
algorithm = "spectral"  # another clustering, or one of the runs' `measures`
score = "acc"  # of a clustering: acc, ari or nmi

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
import numpy as np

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
# One row for each run and level. Joint and the methods with a frozen backbone are left out, since
# their backbone does not change from task to task.

# %%
PAPER_BACKBONE = "roberta-base"

if backbone == "auto":
    runs = stored.levels(algorithm, score, scenario="til")
    runs = runs[runs["backbone"].isin(report.nearest_backbones(runs, PAPER_BACKBONE)[:1])]
else:
    runs = stored.levels(algorithm, score, scenario="til", backbone=backbone)
stored.need(runs, "TIL runs of the chosen encoder")
runs[["setup", "arm", "seed", "measure", "BWT", "FWT"]].round(report.digits_for(runs))


# %% [markdown]
# A *point* is one arm on one dataset, averaged over its seeds. Here is Pearson's r over the points
# at each level, beside the one that the paper prints for its backbone.

# %%
def correlations(runs):
    levels = report.over_seeds(runs).groupby(report.MEASURE, sort=False)[["BWT", "FWT"]]
    ours = levels.apply(lambda points: report.correlation(points["BWT"], points["FWT"]))
    printed = report.paper_table(stored, 6, runs).set_index(report.MEASURE)
    papers = printed.loc[printed["backbone"] == PAPER_BACKBONE, "correlation"]
    return ours.to_frame("ours").assign(paper=papers).droplevel(["variant", "score"])


correlations(runs).round(2)


# %% [markdown]
# A panel for each level, with the least-squares line. A point's shape gives its arm, and its fill
# the dataset.

# %%
@report.styled()
def draw(points, r):
    levels = report.in_order(points, "level")
    marks = report.Marks(stored, points)
    figure, panels = exporter.page.panels(len(levels), 1.9)
    legend = {}
    for axes, level in zip(panels, levels, strict=True):
        cloud = points[points["level"] == level]
        legend |= marks.scatter(axes, cloud, "BWT", "FWT", report.COLOURS[level])
        title = report.the_one(cloud, "measure")
        if np.isnan(r[level]):
            axes.set_title(f"{title}\nno r (n = {len(cloud)})")
        else:
            axes.set_title(f"{title}\nr = {report.number(r[level], 2)} (n = {len(cloud)})")
            line = np.polynomial.Polynomial.fit(cloud["BWT"], cloud["FWT"], deg=1)
            axes.plot(*line.linspace(2), color="0.5", linewidth=0.8, zorder=0)
    report.legend_below(figure, legend)
    return figure


# %% [markdown]
# **The paper** shows RoBERTa-base. It reports a correlation of −0.4 to −0.9 at the backbone, which
# is stronger than at the other levels. The next cell draws and exports whatever `runs` holds.

# %%
points = report.over_seeds(runs)
r = correlations(runs)
found = []
for level, ours, papers in r.itertuples():
    words = f"{level} {report.number(ours, 2)}"
    if not np.isnan(papers):
        words += f" (the paper's: {report.number(papers, 2)})"
    found.append(words)

caption = f"""BWT against FWT in {report.the_one(runs, "scenario").upper()}, with a point for each
method and dataset. Each level has a scale of its own. From {report.MIN_POINTS} points on, it also
has Pearson's r and the least-squares line. {report.unit_note(runs)}
{report.stand_ins(stored, runs, PAPER_BACKBONE)}"""
exporter.export(
    draw(points, r["ours"]),
    "figure_06_correlation_encoder_til",
    caption,
    runs,
    data=points[["backbone", "arm", "dataset", "scenario", *report.MEASURE, "BWT", "FWT", "seeds"]],
    reading=f"Pearson's r: {', '.join(found)}. Noise alone would make it negative.",
    missing=report.absent_levels(points),
)
