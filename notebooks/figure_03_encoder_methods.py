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
    "figure_03_encoder_methods", globals(), scenario="cil or dil", algorithm="spectral", score="acc"
)
kind = "encoder"
print(chosen)
stored

# %% [markdown]
# One row for each run and level. An *arm* is a method, with any settings that set it apart from
# its namesakes. Backbones may differ in their learning rates and still share an arm. Joint, SEQ*
# and KLDA are left out, as their backbone does not change from task to task. To drop a dataset,
# filter `runs` here.

# %%
runs = stored.levels(chosen.algorithm, chosen.score, scenario=chosen.scenario, kind=kind)
runs = report.with_arms(runs, ["method", "dataset"], report.SHARED_PROTOCOL)
runs = runs.dropna(subset=["BWT", "FWT"])
stored.need(runs, f"{chosen.scenario.upper()} runs of {kind}s")
runs[["backbone", "arm", "dataset", "seed", "level", "BWT", "FWT"]].round(chosen.decimals)

# %% [markdown]
# A point is one backbone, method and dataset at one level, averaged over seeds.

# %%
points = report.over_seeds(runs)
points[["backbone", "arm", "dataset", "level", "BWT", "FWT", "seeds"]].round(chosen.decimals)

# %% [markdown]
# Which backbones and datasets does each method have, and with how many seeds? A 0 is a gap.

# %%
cells = points.groupby(["backbone", "dataset", "arm"])["seeds"].max().unstack(fill_value=0)
cells[points["arm"].unique()]

# %% [markdown]
# Methods are compared only on the cells that all of them have. A bar is the mean of a method's
# points there, and its whisker is their standard deviation.

# %%
shared = report.on_shared_cells(points)
bars = shared.groupby(["level", "arm"], sort=False)[["BWT", "FWT"]].agg(["mean", "std", "count"])
bars.columns = ["_".join(names) for names in bars.columns]
bars.round(chosen.decimals)

# %% [markdown]
# A column for each level, with BWT above FWT. On a narrow page, a row for each level.

# %%
titles, arms = report.level_titles(shared), list(shared["arm"].unique())
labels = [report.wrapped(arm, 20) for arm in arms]
look = {"order": arms, "hue": "arm", "palette": stored.colours(shared), "saturation": 1}
look |= {"errorbar": "sd", "err_kws": {"linewidth": 0.7}, "legend": False, "dodge": False}
shape = (len(titles), 2) if stored.page.narrow else (2, len(titles))
height = 0.65 + 0.13 * len(arms) * max(len(label.splitlines()) for label in labels)
with report.styled():
    figure = report.picture(min(shape[0] * height, 7), stored.page.width)
    panels = figure.subplots(*shape, sharey=True, squeeze=False)
    for pair, level in zip(panels if stored.page.narrow else panels.T, titles, strict=True):
        for axes, metric in zip(pair, ("BWT", "FWT"), strict=True):
            sns.barplot(shared[shared["level"] == level], x=metric, y="arm", ax=axes, **look)
            axes.axvline(0, color="0.3", linewidth=0.5)
            axes.set(ylabel="", yticks=range(len(arms)), yticklabels=labels)
        pair[0].set_title(titles[level], loc="left" if stored.page.narrow else "center")
figure

# %% [markdown]
# Put the range of the bars, and the cells that are left out, into words.

# %%
spans = []
for level in titles:
    bwt = bars.loc[level, "BWT_mean"]
    digits = chosen.decimals if level == "backbone" else 1
    ends = [f"{report.number(bwt[arm], digits)} ({arm})" for arm in (bwt.idxmin(), bwt.idxmax())]
    spans.append(f"{level} {' to '.join(ends)}")
cell = ["backbone", "dataset", "arm"]
drawn = runs.merge(shared[[*cell, "level"]])
left_out = points.loc[~points.index.isin(shared.index), cell].drop_duplicates()
gaps = [
    f"other methods to set beside {', '.join(own)} on {', '.join(map(stored.title, names))}"
    for names, own in left_out.groupby(["backbone", "dataset"], sort=False)["arm"]
]

# %% [markdown]
# **The paper** finds the probe's BWT and FWT near 0 for Base, ER, DER++ and CLS-ER, so that the
# probe cannot tell them apart.
#
# That is in CIL, and says nothing about DIL.

# %%
exhibit = report.Exhibit(
    f"BWT and FWT of each method on {kind}s in {chosen.scenario.upper()}: the mean and standard "
    "deviation over the backbones and datasets that all the methods share, each first averaged "
    "over seeds. Each panel has its own scale." + chosen.unit_note,
    bars.reset_index(),
    figure,
    reading=f"Mean BWT runs from: {'; '.join(spans)}. A bar from one point has no deviation.",
    scale=stored.scale(drawn),
    missing=stored.missing(scenario=chosen.scenario) + gaps + report.absent_levels(points),
)

# %% [markdown]
# Export it. Unchanged, this notebook gives the files that `jlt-nb figures` writes. It never
# replaces them with an edited exhibit: that goes to `drafts`, under a name of its own.

# %%
chosen.export(exhibit)
exhibit
