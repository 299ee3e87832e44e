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
# # Figure 7: BWT against FWT in TIL
#
# Does the picture of Figure 2 hold when the model is told the task? Needs TIL runs of encoders.
#
# Backward transfer (BWT) is the change on a task between learning it and the end. Forward transfer
# (FWT) is the gain on a task from learning it. In task-incremental learning (TIL) the model is
# told which task a text is from.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

# None takes the study's choice, or else the default in the cell that reads the study.
algorithm = None  # a clustering such as kmeans, or one of the runs' `measures`
score = None  # of a clustering: acc, ari or nmi

# %%
import seaborn as sns

from jlt_nb import report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model or data is loaded.

# %%
stored, chosen = report.start("figure_07_bwt_fwt_til", globals(), algorithm="kmeans", score="acc")
scenario, kinds = "til", ["encoder"]
print(chosen)
stored

# %% [markdown]
# One row for each run and level. An *arm* is a method, with any settings that set it apart from
# its namesakes. Joint, SEQ* and KLDA are left out, as their backbone does not change from task to
# task. To drop a dataset, filter `runs` here. The levels share their axes, so a measure with a
# unit of its own is drawn alone.

# %%
runs = stored.levels(chosen.algorithm, chosen.score, scenario=scenario)
runs = runs if chosen.in_percent else runs[runs["level"] == "backbone"]
runs = runs[runs["kind"].isin(kinds)].dropna(subset=["BWT", "FWT"])
stored.need(runs, f"{scenario.upper()} runs of {' or '.join(kinds)}s")
runs[["backbone", "arm", "dataset", "seed", "level", "BWT", "FWT"]].round(chosen.decimals)

# %% [markdown]
# A point is one backbone, method and dataset at one level, averaged over seeds.

# %%
points = report.over_seeds(runs)
points[["backbone", "arm", "dataset", "level", "BWT", "FWT", "seeds"]].round(chosen.decimals)

# %% [markdown]
# The middle of each cloud of points.

# %%
means = points.groupby(["kind", "level"])[["BWT", "FWT"]].mean()
means.round(chosen.decimals)

# %% [markdown]
# A panel for each kind of backbone. To colour by method, set `hue` to `"arm"`.

# %%
hue = "level"
look = {"hue": hue, "palette": stored.colours(points, hue), "style": "level", "alpha": 0.85}
present = [kind for kind in kinds if kind in set(points["kind"])]
with report.styled():
    figure, panels = stored.page.panels(len(present), 2.2, sharex=True, sharey=True)
    for axes, kind, letter in zip(panels, present, "ab", strict=False):
        own = points[points["kind"] == kind]
        sns.scatterplot(own, x="BWT", y="FWT", markers=report.MARKERS, ax=axes, **look)
        for line in (axes.axhline, axes.axvline):
            line(0, color="0.8", linewidth=0.5, zorder=0)
        axes.set_title(f"({letter}) {kind}s" if len(present) > 1 else f"{kind}s")
    report.one_legend(figure, report.level_titles(points))
figure

# %% [markdown]
# **The paper** uses K-means ACC here, and reports about the same backbone FWT as in CIL.

# %%
digits = chosen.decimals
unit = (
    "points of score"
    if chosen.in_percent
    else f"units of {report.algorithm_title(chosen.algorithm)}"
)
seen = [
    f"{kind}s' {level} {report.number(bwt, digits)} and {report.number(fwt, digits)}"
    for (kind, level), (bwt, fwt) in means.iterrows()
]
absent = [f"{kind}s" for kind in kinds if kind not in present]
absent += report.absent_levels(points) if chosen.in_percent else []
exhibit = report.Exhibit(
    f"BWT against FWT in {scenario.upper()}, in {unit}. One point for each backbone, "
    "method and dataset, averaged over seeds.",
    points[["backbone", "arm", "dataset", "scenario", *report.MEASURE, "BWT", "FWT", "seeds"]],
    figure,
    reading=f"Mean BWT and FWT: {'; '.join(seen)}.",
    scale=stored.scale(runs),
    missing=stored.missing(scenario=scenario) + absent,
)

# %% [markdown]
# Export it. Unchanged, this notebook gives the files that `jlt-nb figures` writes. It never
# replaces them with an edited exhibit: that goes to `drafts`, under a name of its own.

# %%
chosen.export(exhibit)
exhibit
