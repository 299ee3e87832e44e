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
# # Figure 10: BWT against FWT for one decoder in CIL
#
# Does a method that gains more also lose more? Needs CIL runs of one backbone, with at least six
# combinations of method and dataset for a correlation.
#
# Backward transfer (BWT) is the change on a task between learning it and the end. Forward transfer
# (FWT) is the gain on a task from learning it. In class-incremental learning (CIL) the model is
# not told which task a text is from.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

# None takes the study's choice, or else the default in the cell that reads the study.
scenario = None  # cil, or dil: domain-incremental learning, which the paper does not study
backbone = None
algorithm = None  # a clustering such as kmeans, or one of the runs' `measures`
score = None  # of a clustering: acc, ari or nmi

# %%
import pandas as pd
import seaborn as sns

from jlt_nb import report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model or data is loaded.

# %%
stored, chosen = report.start(
    "figure_10_correlation_decoder_cil",
    globals(),
    scenario="cil or dil",
    backbone=None,
    algorithm="spectral",
    score="acc",
)
paper = "pythia-160m"
print(chosen)
stored

# %% [markdown]
# One row for each run and level. If no backbone is chosen, take the paper's, or failing that the
# decoder with the most runs. An *arm* is a method, with any settings that set it apart from its
# namesakes. Joint, SEQ* and KLDA are left out, as their backbone does not change from task to
# task. To drop a dataset, filter `runs` here.

# %%
shown = chosen.backbone or stored.nearest_to(paper, scenario=chosen.scenario)
runs = stored.levels(chosen.algorithm, chosen.score, scenario=chosen.scenario, backbone=shown)
runs = runs.dropna(subset=["BWT", "FWT"])
stored.need(runs, f"{chosen.scenario.upper()} runs of {shown}")
runs[["backbone", "arm", "dataset", "seed", "level", "BWT", "FWT"]].round(chosen.decimals)

# %% [markdown]
# A point is one method on one dataset, averaged over seeds.

# %%
points = report.over_seeds(runs)
points.pivot(index=["arm", "dataset"], columns="level", values=["BWT", "FWT"]).round(
    chosen.decimals
)

# %% [markdown]
# Pearson's r over the points at each level, beside the one that the paper prints for its backbone.

# %%
titles = report.level_titles(points)
r = points.groupby(report.MEASURE).apply(lambda own: report.correlation(own["BWT"], own["FWT"]))
printed = stored.paper_table(6 if chosen.scenario == "til" else 1, runs).set_index(report.MEASURE)
papers = printed.loc[printed["backbone"] == paper, "correlation"]
r = r.to_frame("ours").assign(papers=papers).droplevel(["variant", "score"]).loc[list(titles)]
r.set_axis([f"ours: {shown}", f"the paper's: {paper}"], axis=1).round(2)

# %% [markdown]
# A panel for each level, with the least-squares line. To colour by method, set `hue` to `"arm"`.
# For another line, give `regplot` an option such as `order=2`.

# %%
hue = "level"
look = {"hue": hue, "palette": stored.colours(points, hue), "legend": hue != "level"}
line = {"scatter": False, "ci": None, "color": "0.5", "line_kws": {"linewidth": 0.8, "zorder": 0}}
with report.styled():
    figure, panels = stored.page.panels(len(titles), 1.95)
    for axes, level in zip(panels, titles, strict=True):
        own = points[points["level"] == level]
        sns.scatterplot(own, x="BWT", y="FWT", marker=report.MARKERS[level], ax=axes, **look)
        if pd.notna(ours := r["ours"][level]):
            sns.regplot(own, x="BWT", y="FWT", ax=axes, **line)
        axes.set_title(f"{titles[level]}\nr = {report.number(ours, 2)} (n = {len(own)})")
    report.one_legend(figure)
figure

# %% [markdown]
# **The paper** shows pythia-160m, and reports a correlation of −0.4 to −0.9 at the backbone,
# stronger than at the other levels.
#
# That is in CIL, and says nothing about DIL.

# %%
seen = [
    f"{level} {report.number(ours, 2)}"
    + (f" (the paper's {paper}: {report.number(papers, 2)})" if pd.notna(papers) else "")
    for level, (ours, papers) in r.iterrows()
]
exhibit = report.Exhibit(
    f"BWT against FWT for {stored.title(shown)} in {chosen.scenario.upper()}, with Pearson's r. "
    "One point for each method and dataset, averaged over seeds."
    + chosen.unit_note
    + ("" if shown == paper or printed.empty else f" The paper's figure shows {paper} instead."),
    points[["backbone", "arm", "dataset", "scenario", *report.MEASURE, "BWT", "FWT", "seeds"]],
    figure,
    reading=f"Pearson's r: {', '.join(seen)}. It needs {report.MIN_POINTS} points that vary. "
    "BWT and FWT share the matrix's diagonal, so noise alone makes r negative."
    + ("" if chosen.scenario == "dil" else " The claims notebook allows for that."),
    scale=stored.scale(runs),
    missing=stored.missing(scenario=chosen.scenario, backbone=shown) + report.absent_levels(points),
)

# %% [markdown]
# Export it. Unchanged, this notebook gives the files that `jlt-nb figures` writes. It never
# replaces them with an edited exhibit: that goes to `drafts`, under a name of its own.

# %%
chosen.export(exhibit)
exhibit
