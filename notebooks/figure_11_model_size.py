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
# Do larger backbones forget less? If so, BWT rises from left to right. This needs runs of one
# method on several sizes of a family of decoders. The Pythias are one family, whether or not their
# training corpus was deduplicated.
#
# - *Backward transfer (BWT)* is the change on a task between learning it and the end, so forgetting
#   is negative. *Forward transfer (FWT)* is the gain on a task from learning it.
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
method = "base"
algorithm = "spectral"  # another clustering, or one of the runs' `measures`
score = "acc"  # of a clustering: acc, ari or nmi

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
from matplotlib.ticker import NullLocator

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
# The backbone's scores in each decoder's runs.

# %%
runs = stored.levels(algorithm, score, scenario=scenario, method=method)
runs = runs[(runs["level"] == "backbone") & (runs["kind"] == "decoder")]
stored.need(runs, f"{scenario.upper()} runs of decoders under {method}")
runs[["family", "setup", "parameters", "arm", "seed", "BWT", "FWT"]].round(report.digits_for(runs))


# %% [markdown]
# A *series* is one arm on one family. Only size may change along it, so it keeps the datasets that
# all its sizes have, and the seeds that have all of those.

# %%
def comparable(runs):
    series = runs["family"]
    if runs["arm"].nunique() > 1:
        series = series + ", " + runs["arm"]
    runs = runs.assign(series=series, **{"BWT + FWT": runs["BWT"] + runs["FWT"]})
    sizes = runs.groupby("series")["backbone"].transform("nunique")
    runs = runs[runs.groupby(["series", "dataset_title"])["backbone"].transform("nunique") == sizes]
    shared = runs.groupby("series")["dataset_title"].transform("nunique")
    return runs[runs.groupby(["series", "backbone", "repeat"])["run"].transform("size") == shared]


# %% [markdown]
# Average each seed over those datasets. Then take the mean and the standard deviation over seeds.

# %%
METRICS = ["BWT", "FWT", "BWT + FWT"]


def by_size(runs):
    size = ["series", "parameters", "backbone"]
    seeds = runs.groupby([*size, "repeat"])[METRICS].mean().groupby(size)
    return seeds.mean().join(seeds.std().add_suffix("_sd")).assign(seeds=seeds.size()).reset_index()


by_size(comparable(runs)).round(report.digits_for(runs))


# %% [markdown]
# Mark the sizes themselves on the axis if they have room, and powers of ten if not.

# %%
def size_ticks(counts):
    ticks = sorted(set(counts))
    steps = [larger / smaller for smaller, larger in zip(ticks[:-1], ticks[1:], strict=True)]
    if len(ticks) > 4 or min(steps, default=2) < 2:
        ticks = [10**power for power in range(4, 12) if ticks[0] / 3 < 10**power < 3 * ticks[-1]]
    labels = [f"{tick / 1e9:.2g}B" if tick >= 1e9 else f"{tick / 1e6:.0f}M" for tick in ticks]
    return {"xticks": ticks, "xticklabels": labels}


# %% [markdown]
# A panel for each metric, all on one scale. No line joins the points, since it would make noise
# look like a trend.

# %%
@report.styled()
def draw(sizes):
    figure, panels = exporter.page.panels(len(METRICS), 1.8)
    legend = {}
    for axes, metric in zip(panels, METRICS, strict=True):
        for place, (series, rows) in enumerate(sizes.groupby("series")):
            look = {"color": f"C{place}", "marker": "os^Dv<>"[place % 7], "linestyle": ""}
            spreads = rows[f"{metric}_sd"]
            legend[series] = axes.errorbar(rows["parameters"], rows[metric], spreads, **look)
            lone = rows[rows["seeds"] == 1]
            axes.plot(lone["parameters"], lone[metric], markerfacecolor="white", zorder=3, **look)
        axes.axhline(0, color="0.8", linewidth=0.5, zorder=0)
        axes.set(xscale="log", xlabel="parameters", ylabel=metric, xmargin=0.12)
        axes.set(**size_ticks(sizes["parameters"]))
        axes.xaxis.set_minor_locator(NullLocator())
    report.share_scale(panels)
    report.legend_below(figure, legend)
    return figure


# %% [markdown]
# **The paper** reports that within Pythia, Llama and Qwen3, the backbone's BWT improves with size
# while its FWT stays flat. The next cell draws and exports whatever `runs` holds.

# %%
shown = comparable(runs)
stored.need(shown, "a dataset that all the sizes of a family have")
sizes = by_size(shown)
trends = []
for series, rows in sizes.groupby("series"):
    values = [report.number(bwt, report.digits_for(runs)) for bwt in rows["BWT"]]
    trends.append(f"{series} {', '.join(values)}")
left_out = runs.drop(shown.index)["dataset_title"].unique()

caption = f"""Transfer in the {report.the_one(runs, "measure")} against model size, under
{report.the_one(runs, "method_title")} in {report.the_one(runs, "scenario").upper()}. Whiskers are
one standard deviation over seeds, and a hollow point has one seed. {report.unit_note(runs)}
{report.deduplication_note(shown)} {report.stand_ins(stored, shown)}"""
exporter.export(
    draw(sizes),
    report.name_for_scenario("figure_11_model_size", runs),
    caption,
    shown,
    data=sizes,
    reading=f"BWT from the smallest size to the largest: {'; '.join(trends)}.",
    missing=[f"some sizes or seeds on {dataset}" for dataset in left_out],
)
