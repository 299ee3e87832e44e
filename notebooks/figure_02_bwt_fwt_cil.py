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
# # Figure 2: BWT against FWT in CIL
#
# Where does a model forget: in its head or in its backbone? Needs CIL runs with the probe and a
# clustering.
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
algorithm = None  # a clustering such as kmeans, or one of the runs' `measures`
score = None  # of a clustering: acc, ari or nmi

# %%
import seaborn as sns

from jlt_nb import report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model or data is loaded.

# %%
stored, chosen = report.start(
    "figure_02_bwt_fwt_cil", globals(), scenario="cil or dil", algorithm="spectral", score="acc"
)
kinds = ["encoder", "decoder"]
print(chosen)
stored

# %% [markdown]
# One row for each run and level. An *arm* is a method, with any settings that set it apart from
# its namesakes. Joint, SEQ* and KLDA are left out, as their backbone does not change from task to
# task. To drop a dataset, filter `runs` here. The levels share their axes, so a measure with a
# unit of its own is drawn alone.

# %%
runs = stored.levels(chosen.algorithm, chosen.score, scenario=chosen.scenario)
runs = runs if chosen.in_percent else runs[runs["level"] == "backbone"]
runs = runs[runs["kind"].isin(kinds)].dropna(subset=["BWT", "FWT"])
stored.need(runs, f"{chosen.scenario.upper()} runs of {' or '.join(kinds)}s")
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
# **The paper** reports that under Base the classifier's BWT is near −90 and its FWT above 80. The
# backbone's BWT is about −20 for decoders and smaller for encoders, and the probe stays near the
# origin.
#
# That is in CIL, and says nothing about DIL.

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
    f"BWT against FWT in {chosen.scenario.upper()}, in {unit}. One point for each backbone, "
    "method and dataset, averaged over seeds.",
    points[["backbone", "arm", "dataset", "scenario", *report.MEASURE, "BWT", "FWT", "seeds"]],
    figure,
    reading=f"Mean BWT and FWT: {'; '.join(seen)}.",
    scale=stored.scale(runs),
    missing=stored.missing(scenario=chosen.scenario) + absent,
)

# %% [markdown]
# Export it. Unchanged, this notebook gives the files that `jlt-nb figures` writes. It never
# replaces them with an edited exhibit: that goes to `drafts`, under a name of its own.

# %%
chosen.export(exhibit)
exhibit
