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
# # Figure 3: methods on encoders in CIL
#
# How much does each method change BWT and FWT at each level? Needs CIL runs of encoders.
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
algorithm = None  # kmeans, gmm, spectral, agglomerative or deep
score = None  # acc, ari or nmi

# %%
import seaborn as sns

from jlt_nb import report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model or data is loaded.

# %%
stored, chosen = report.start(
    "figure_03_encoder_methods", globals(), algorithm="spectral", score="acc"
)
scenario, kind = "cil", "encoder"
print(chosen)
stored

# %% [markdown]
# One row for each run and level. An *arm* is a method, with any settings that set it apart from
# its namesakes. Backbones may differ in their learning rates and still share an arm. Joint, SEQ*
# and KLDA are left out, as their backbone does not change from task to task. To drop a dataset,
# filter `runs` here.

# %%
runs = stored.levels(chosen.algorithm, chosen.score, scenario=scenario, kind=kind)
runs = report.with_arms(runs, ["method", "dataset"], report.SHARED_PROTOCOL)
runs = runs.dropna(subset=["BWT", "FWT"])
stored.need(runs, f"{scenario.upper()} runs of {kind}s")
runs[["backbone", "arm", "dataset", "seed", "level", "BWT", "FWT"]].round(1)

# %% [markdown]
# A point is one backbone, method and dataset at one level, averaged over seeds.

# %%
points = report.over_seeds(runs)
points[["backbone", "arm", "dataset", "level", "BWT", "FWT", "seeds"]].round(1)

# %% [markdown]
# Which backbones and datasets does each method have? A 0 is a gap: that method's bar averages over
# other cells than its neighbours'.

# %%
arms = list(points["arm"].unique())
cells = points.groupby(["backbone", "dataset", "arm"])["seeds"].max().unstack(fill_value=0)[arms]
cells

# %% [markdown]
# A bar is the mean of a method's points, and its whisker is their standard deviation.

# %%
bars = points.groupby(["level", "arm"], sort=False)[["BWT", "FWT"]].agg(["mean", "std", "count"])
bars.columns = ["_".join(names) for names in bars.columns]
bars.round(1)

# %% [markdown]
# A column for each level, with BWT above FWT.

# %%
titles = report.level_titles(points)
look = {"order": arms, "errorbar": "sd", "saturation": 1, "err_kws": {"linewidth": 0.7}}
with report.styled():
    figure = report.picture(1.3 + 0.26 * len(arms))
    panels = figure.subplots(2, len(titles), sharey=True, squeeze=False)
    for column, (level, title) in zip(panels.T, titles.items(), strict=True):
        own = points[points["level"] == level]
        for axes, metric in zip(column, ("BWT", "FWT"), strict=True):
            sns.barplot(own, x=metric, y="arm", color=report.COLOURS[level], ax=axes, **look)
            axes.axvline(0, color="0.3", linewidth=0.5)
            axes.set(ylabel="", title=title if metric == "BWT" else "")
figure

# %% [markdown]
# Put the range of the bars, and the gaps, into words.

# %%
spans = []
for level in titles:
    bwt = bars.loc[level, "BWT_mean"]
    ends = [f"{report.number(bwt[arm])} ({arm})" for arm in (bwt.idxmin(), bwt.idxmax())]
    spans.append(f"{level} {' to '.join(ends)}")
gaps = [
    f"{arm} on {', '.join(map(stored.title, cell))}"
    for arm in arms
    for cell in cells.index[cells[arm] == 0]
]

# %% [markdown]
# **The paper** finds the probe's BWT and FWT near 0 for Base, ER, DER++ and CLS-ER, so that the
# probe cannot tell them apart.

# %%
exhibit = report.Exhibit(
    f"BWT and FWT of each method on {kind}s in {scenario.upper()}: the mean and standard "
    "deviation over backbones and datasets, each first averaged over seeds. Each panel has its "
    "own scale.",
    bars.reset_index(),
    figure,
    reading=f"Mean BWT runs from: {'; '.join(spans)}. A bar from one point has no deviation.",
    scale=stored.scale(runs),
    missing=stored.missing(scenario=scenario) + gaps + report.absent_levels(points),
)

# %% [markdown]
# Export it. Unchanged, this notebook gives the files that `jlt-nb figures` writes. It never
# replaces them with an edited exhibit: that goes to `drafts`, under a name of its own.

# %%
chosen.export(exhibit)
exhibit
