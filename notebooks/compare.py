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
# # Compare: the exhibits of a methods paper
#
# Which method is best? The first tables below say, for the shipped leaderboard or any other study.
# After them come the other metrics and the costs, learning curves, paired differences, an ablation
# and training losses. Each is exported by itself, and one that the study cannot fill says so.
#
# - *A_T* is the mean accuracy over all tasks after the last one.
# - *Backward transfer (BWT)* is the change on a task between learning it and the end. *Forward
#   transfer (FWT)* is the gain on a task from learning it.
# - In *class-incremental learning (CIL)* the model is not told which task a text is from. Nor is it
#   in *domain-incremental learning (DIL)*, where tasks share their labels, and which the paper does
#   not study.
# - In *task-incremental learning (TIL)* the model is told which task a text is from.
# - An *arm* is a method, with any settings that set it apart. A *slice* is a part of a dataset.
# - A row is *fair* if it is not told the task and does not get the old tasks' data back, as Joint
#   does.
# - The *average incremental accuracy* is the mean, over the stream, of the accuracy on the tasks so
#   far.
# - A *cell* is a backbone, a dataset and a scenario. Arms are only compared within one.
# - *n* counts an arm's runs: its seeds, times its shuffled class orders.

# %% tags=["parameters"]
study = "params/leaderboard.yaml"  # or None, for every run in `results`
results = None  # a folder in place of the study's
figures = None  # the same, for the exports
overrides = {}  # as given to `jlt-nb run`
export = "draft"  # or "final", which replaces the study's files
venue = "iclr"  # or neurips, icml or acl
columns = 2  # or 1, on a page that has two
methods = []  # such as ["base", "er"]; an empty list keeps all
backbones = []
datasets = []
scenario = "any"  # or cil, til or dil
head = "own"  # or a JLT head, such as anchored
algorithm = None  # in place of a head: a clustering such as kmeans, or one of the runs' `measures`
score = "acc"  # of a clustering: acc, ari or nmi
baseline = "auto"  # the method, or the `name`, that the others are set against; or the first

# %%
import pandas as pd
from matplotlib.ticker import MaxNLocator

from jlt_nb import report
from jlt_nb.report.exhibits.comparison import COSTS, METRICS, Comparison

# %% [markdown]
# Read the study's stored scores, and count its runs. No model is loaded.

# %%
stored, chosen = report.start(
    "compare", globals(), "scenario", "head", "algorithm", "score", "baseline"
)
print(chosen)
stored

# %% [markdown]
# One row for each run, scored on the whole label. To drop some, filter `runs` here.

# %%
comparison = Comparison(chosen)
runs = comparison.runs
runs[["cell", "arm", "repeat", "fair", *METRICS]].round(chosen.decimals)

# %% [markdown]
# ## Results
#
# The mean and standard deviation over each arm's runs.

# %%
arms = runs.groupby(["setup", "cell", "dataset", "method", "arm", "fair", "data_hash"], sort=False)
table = arms[[*METRICS, *COSTS]].mean().join(arms[list(METRICS)].std().add_suffix("_sd"))
table = table.assign(seeds=arms.size(), device=arms["device"].agg(report.listed)).reset_index()
table[["cell", "arm", "seeds", "A_T", "A_T_sd"]].round(chosen.decimals)

# %% [markdown]
# An arm that has every dataset gets an average. Its deviation is over the seeds and orders that are
# on all of them.

# %%
line = ["setup", "fair", "arm"]
wide = runs.pivot_table("A_T", [*line, "repeat"], "dataset")
means = wide.groupby(line).mean().mean(axis=1, skipna=False)
spread = wide.mean(axis=1, skipna=False).groupby(line).std()
averages = pd.DataFrame({"A_T": means, "A_T_sd": spread}).reset_index()
main_table = comparison.results(runs, table, averages)
comparison.export(main_table, "results")

# %% [markdown]
# The leaderboard ranks the arms that have every dataset, and sets their costs beside them. Its size
# is all that must be stored beyond the pretrained model: what a method keeps, and the weights that
# it has tuned. A run that did not record the second has no size.

# %%
sized = runs.assign(all_bytes=runs["kept_bytes"] + runs["tuned_bytes"])
per_dataset = sized.groupby([*line, "dataset"])[["BWT", "all_bytes", "seconds"]].mean()
board = averages.dropna(subset="A_T").join(per_dataset.groupby(line).mean(), on=line)
leaderboard = comparison.leaderboard(runs, table, board.sort_values("A_T", ascending=False))
comparison.export(leaderboard, "leaderboard")

# %% [markdown]
# The other metrics, and the costs. The time is that of training alone. What a method keeps is
# counted after the last task: its stored texts, and the size of those and of any tensors. Neither
# counts a JLT head.

# %%
details = comparison.details(runs, table)
comparison.export(details, "details")


# %% [markdown]
# ## Accuracy against tasks learnt
#
# Each figure has a panel for each cell, up to twelve, and a line for each arm.

# %%
def lines(rows, x, y, by="cell", **axis):
    groups, marks = list(rows.groupby(by, sort=False))[:12], stored.marks(rows)
    with report.styled():
        figure, panels = stored.page.panels(len(groups), 1.7)
        for axes, (title, own) in zip(panels, groups, strict=True):
            marks.lines(axes, own, x, y)
            axes.set_title(report.wrapped(title, 32), size=8)
            axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
            axes.set(**axis)
        report.share_scale(panels, "y")
        marks.legend(figure, marked=set(rows.loc[~rows["fair"], "arm"]))
    return figure


# %% [markdown]
# After each task, the mean accuracy on the tasks learnt so far. A run of one task has learnt all of
# its classes, so it stands at the right-hand end.

# %%
curves = report.accuracy_curves(stored.scores, runs)
last = curves.groupby("cell")["learnt"].transform("max")
curves["x"] = curves["learnt"].mask(curves["n_tasks"] == 1, last)
drawn = lines(curves, "x", "accuracy", xlabel="tasks learnt", ylabel=comparison.axis)
what = f"Mean {comparison.quantity} on the tasks learnt so far"
curves_figure = comparison.lines(what, curves, ["cell", "arm", "learnt"], "accuracy", drawn)
comparison.export(curves_figure, "curves")

# %% [markdown]
# ## One method against another
#
# In each cell, every arm is set against the baseline's first arm. A pair is two runs with the same
# backbone, data, seed and class order.

# %%
rival = chosen.baseline or runs.loc[runs["place"].idxmin(), "method"]
found = [report.paired(runs.iloc[:0], runs, "A_T").assign(cell="", kind="")]
for (cell, setup), own in runs.groupby(["cell", "setup"], sort=False):
    rivals = own[(own["method"] == rival) | (own["title"] == rival)]
    second = own["arm"].isin(rivals.sort_values("protocol", kind="stable")["arm"].head(1))
    paired = report.paired(own[~second], own[second], "A_T", "method", *report.PROTOCOL)
    found.append(
        paired.assign(cell=cell, kind=setup[setup.rindex(own["scenario"].iloc[0].upper()) :])
    )
pairs = pd.concat(found, ignore_index=True)
pairs[["cell", "arm", "against", "repeat", "first", "second", "difference"]].round(chosen.decimals)

# %% [markdown]
# Within a cell the unit is the pair, and the interval speaks only for that cell. Across cells, each
# counts once. An interval needs three units.

# %%
rows = []
for (cell, *names), own in pairs.groupby(["cell", "arm", "against"], sort=False):
    rows.append((cell, *names, "pairs", *report.interval(own, ["difference"], ["repeat"])))
for (kind, *names), own in pairs.groupby(["kind", "arm", "against"], sort=False):
    if own["cell"].nunique() > 1:
        across = report.interval(own, ["difference"], ["cell"])
        rows.append((f"Across the cells that both have: {kind}", *names, "cells", *across))
gaps = pd.DataFrame(
    rows, columns=["cell", "arm", "against", "unit", "n", "difference", "low", "high"]
)
differences = comparison.differences(runs, pairs, gaps)
comparison.export(differences, "pairs")

# %% [markdown]
# ## Ablation
#
# A row for each setting or option that varies among a method's runs in a cell. Any others that vary
# are *held* at their values. Among runs scored on validation rows, each method's best arm wins, and
# equal arms tie.

# %%
varied = report.varied_settings(runs)
values = varied.groupby(["cell", "title", "setting", "held", "value"], sort=False)["A_T"]
ablation = values.agg(mean="mean", sd="std", seeds="count").reset_index()
won = report.winners(runs if comparison.ranked else runs.iloc[:0], chosen.decimals)
ablation_table = comparison.ablation(varied, ablation, won)
comparison.export(ablation_table, "ablation")

# %% [markdown]
# A setting with three values or more also gets a figure, with its values evenly spaced in their
# order.

# %%
swept = varied[
    varied.groupby(["cell", "title", "setting", "held"])["value"].transform("nunique") > 2
]
swept = swept.assign(panel=swept["cell"] + ": " + swept["setting"], protocol=swept["held"])
swept["arm"] = (swept["title"] + " (" + swept["held"] + ")").str.removesuffix(" ()")
ticks = {
    name: sorted(set(own), key=report.by_number) for name, own in swept.groupby("panel")["value"]
}
swept["x"] = [ticks[row.panel].index(row.value) for row in swept.itertuples()]
sweep = lines(swept, "x", "A_T", "panel", ylabel=f"final {comparison.axis}") if len(swept) else None
for axes, (name, own) in zip(
    sweep.axes if sweep else (), swept.groupby("panel", sort=False), strict=False
):
    axes.set(xticks=range(len(ticks[name])), xticklabels=ticks[name], xlabel=own["setting"].iloc[0])
what = f"Final {comparison.quantity} as a setting varies"
sweep_figure = comparison.lines(what, swept, ["panel", "arm", "value"], "A_T", sweep)
comparison.export(sweep_figure, "sweep")

# %% [markdown]
# ## Training loss
#
# Methods minimize different losses, so compare shapes and not heights. Each task takes one unit of
# the axis, however many steps it had, and is drawn as the means of its tenths.

# %%
losses = stored.losses(runs)
through = losses["step"] / losses.groupby(["run", "task"])["step"].transform("max")
losses["progress"] = losses["task"] - 1 - (-10 * through // 1) / 10
losses = losses.assign(loss=losses.groupby(["run", "progress"])["loss"].transform("mean"))
losses = losses.drop_duplicates(["run", "progress"])
axis = {"xlabel": "tasks learnt", "ylabel": "training loss"}
axis["yscale"] = "log" if (losses["loss"] > 0).all() else "linear"
plotted = lines(losses, "progress", "loss", **axis) if len(losses) else None
what = "Each method's own training loss"
losses_figure = comparison.lines(what, losses, ["cell", "arm", "progress"], "loss", plotted)
comparison.export(losses_figure, "losses")
