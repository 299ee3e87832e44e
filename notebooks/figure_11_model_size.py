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
# # Figure 11: transfer against model size
#
# Do larger backbones forget less? Needs CIL runs of one method on several sizes of a family of
# decoders.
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
method = None
algorithm = None  # a clustering such as kmeans, or one of the runs' `measures`
score = None  # of a clustering: acc, ari or nmi

# %%
import seaborn as sns
from matplotlib.ticker import NullLocator

from jlt_nb import report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model or data is loaded.

# %%
stored, chosen = report.start(
    "figure_11_model_size",
    globals(),
    scenario="cil or dil",
    method="base",
    algorithm="spectral",
    score="acc",
)
print(chosen)
stored

# %% [markdown]
# The backbone level of each decoder's runs. The sizes of a family may differ in their learning
# rates. Any other difference in the protocol puts them on separate lines.

# %%
wanted = {
    "method": chosen.method,
    "scenario": chosen.scenario,
    "level": "backbone",
    "kind": "decoder",
}
runs = stored.levels(chosen.algorithm, chosen.score, **wanted).dropna(subset=["BWT", "FWT"])
runs = report.with_arms(runs, ["family", "dataset"], report.SHARED_PROTOCOL)
method_title = stored.method_title(chosen.method)
stored.need(runs, f"{chosen.scenario.upper()} runs of decoders under {method_title}")
runs[["family", "backbone", "parameters", "dataset", "seed", "BWT", "FWT"]].round(chosen.decimals)

# %% [markdown]
# A point is one backbone on one dataset, averaged over seeds. It is *shared* if every size of its
# line has that dataset.

# %%
about = runs[["backbone", "family", "parameters"]].drop_duplicates("backbone")
points = report.over_seeds(runs).merge(about)
points["line"] = points["family"] + points["arm"].str.removeprefix(method_title)
sizes = points.groupby("line")["backbone"].transform("nunique")
points["shared"] = points.groupby(["line", "dataset"])["backbone"].transform("nunique") == sizes
points[["line", "backbone", "dataset", "shared", "BWT", "FWT", "seeds"]].round(chosen.decimals)

# %% [markdown]
# Average each seed over the shared datasets only, so that size is all that changes along a line.
# A seed that lacks one of them is left out.

# %%
drawn = runs.merge(points.loc[points["shared"], ["line", "backbone", "arm", "dataset"]])
datasets = drawn.groupby("line")["dataset"].transform("nunique")
drawn = drawn[drawn.groupby(["line", "backbone", "seed"])["dataset"].transform("size") == datasets]
stored.need(drawn, "a dataset that all the sizes of a family have")
size, metrics = ["line", "parameters", "backbone"], ["BWT", "FWT", "BWT + FWT"]
seeds = drawn.groupby([*size, "seed"])[["BWT", "FWT"]].mean().reset_index()
seeds["BWT + FWT"] = seeds["BWT"] + seeds["FWT"]
seeds.round(chosen.decimals)

# %% [markdown]
# The mean and the standard deviation over seeds.

# %%
groups = seeds.groupby(size)[metrics]
lines = groups.mean().join(groups.std().add_suffix("_sd")).assign(seeds=groups.size()).reset_index()
lines.round(chosen.decimals)

# %% [markdown]
# Mark the sizes themselves on the axis if they have room, and powers of ten if not.

# %%
ticks = sorted(set(lines["parameters"]))
if len(ticks) > 4 or any(b / a < 1.5 for a, b in zip(ticks, ticks[1:], strict=False)):
    ticks = [10**power for power in range(4, 12) if ticks[0] / 3 < 10**power < 3 * ticks[-1]]
labels = [f"{n / 1e9:.2g}B" if n >= 1e9 else f"{n / 1e6:.3g}M" for n in ticks]

# %% [markdown]
# A panel for each metric, and a line for each family.

# %%
look = {"style": "line", "markers": True, "color": report.COLOURS["backbone"], "errorbar": "sd"}
look |= {"err_style": "bars", "err_kws": {"elinewidth": 0.6}}
with report.styled():
    figure, panels = stored.page.panels(3, 1.8)
    for axes, metric in zip(panels, metrics, strict=True):
        sns.lineplot(seeds, x="parameters", y=metric, ax=axes, **look)
        axes.set(xscale="log", xticks=ticks, xticklabels=labels, xmargin=0.12, ymargin=0.12)
        axes.xaxis.set_minor_locator(NullLocator())
    report.one_legend(figure)
figure

# %% [markdown]
# Put the ends of each line, and the datasets that were left out, into words.

# %%
spans = [
    f"{line} {' to '.join(report.number(v, chosen.decimals) for v in own['BWT'].iloc[[0, -1]])}"
    for line, own in lines.groupby("line")
    if len(own) > 1
]
left_out = points.loc[~points["shared"], ["line", "dataset"]].drop_duplicates()
gaps = [f"some sizes of {line} on {stored.title(name)}" for line, name in left_out.values]

# %% [markdown]
# **The paper** reports that within Pythia, Llama and Qwen3, backbone BWT improves with size while
# FWT stays flat.
#
# That is in CIL, and says nothing about DIL.

# %%
exhibit = report.Exhibit(
    f"Transfer in the {report.level_titles(points)['backbone']} against model size, under "
    f"{method_title} in {chosen.scenario.upper()}. A family is averaged over the datasets that all "
    "of its sizes have. Whiskers are the standard deviation over seeds, where there are several."
    + chosen.unit_note,
    lines,
    figure,
    reading=f"BWT from the smallest size to the largest: {'; '.join(spans) or 'one size only'}.",
    scale=stored.scale(drawn),
    missing=stored.missing(method=chosen.method, scenario=chosen.scenario) + gaps,
)

# %% [markdown]
# Export it. Unchanged, this notebook gives the files that `jlt-nb figures` writes. It never
# replaces them with an edited exhibit: that goes to `drafts`, under a name of its own.

# %%
chosen.export(exhibit)
exhibit
