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
# At which level do methods differ, and by how much? Each panel has a scale of its own, so that
# small differences show. Its ends are printed under it. This needs runs of encoders.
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
scenario = "cil"  # or dil
algorithm = "spectral"  # another clustering, or one of the runs' `measures`
score = "acc"  # of a clustering: acc, ari or nmi

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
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
runs = stored.levels(algorithm, score, scenario=scenario)
runs = runs[runs["kind"] == "encoder"]
stored.need(runs, f"{scenario.upper()} runs of encoders")
runs[["setup", "arm", "seed", "measure", "BWT", "FWT"]].round(report.digits_for(runs))

# %% [markdown]
# Which backbones and datasets does each arm have, and with how many seeds? A 0 is a gap.

# %%
runs.groupby(["setup", "arm"], sort=False)["run"].nunique().unstack(fill_value=0)


# %% [markdown]
# Arms are compared only on the backbones and datasets that all of them have. A *point* is one arm
# on one of those, averaged over its seeds. We take the mean and the standard deviation of each
# arm's points.

# %%
def summarize(points):
    arms = points.sort_values("arm_place", kind="stable").groupby(["level", "arm"], sort=False)
    summary = arms[["BWT", "FWT"]].mean().join(arms[["BWT", "FWT"]].std().add_suffix("_sd"))
    return summary.assign(points=arms.size())


summarize(report.on_shared_setups(report.over_seeds(runs))).round(report.digits_for(runs))


# %% [markdown]
# A panel has a dot for each arm's mean, with its value above it, and a whisker of one standard
# deviation.

# %%
def draw_panel(axes, points, metric, arms):
    level = report.the_one(points, "level")
    summary = summarize(points).loc[level].reindex(arms)
    means = summary[metric]
    spreads = summary[f"{metric}_sd"]
    look = {"color": report.COLOURS[level], "markersize": 4, "elinewidth": 0.8}
    axes.errorbar(means, range(len(arms)), xerr=spreads, fmt=report.MARKERS[level], **look)
    for place, mean in enumerate(means):
        label = report.number(mean, report.digits_for(points))
        axes.annotate(
            label, (mean, place), (0, 3.5), textcoords="offset points", ha="center", size=6
        )

    low, high = report.round_limits([*means, *(means - spreads), *(means + spreads)])
    ends = [f"{end:g}".replace("-", "−") for end in (low, high)]
    axes.axvline(0, color="0.8", linewidth=0.5, zorder=0)
    axes.set(xlim=(low, high), xticks=[low, high], xticklabels=ends)
    axes.set_xlabel(f"{metric} (a range of {high - low:g})", labelpad=1)
    axes.set(yticks=range(len(arms)), yticklabels=[report.wrapped(arm, 20) for arm in arms])
    axes.set_ylim(len(arms) - 0.5, -0.9)


# %% [markdown]
# A column for each level, with BWT above FWT. On a narrow page, a row for each level.

# %%
@report.styled()
def draw(points):
    levels = report.in_order(points, "level")
    arms = report.in_order(points, "arm")
    page = exporter.page
    shape = (len(levels), 2) if page.narrow else (2, len(levels))
    figure = page.figure(shape[0] * (0.55 + 0.2 * len(arms)))
    panels = figure.subplots(*shape, sharey=True, squeeze=False)
    by_level = panels if page.narrow else panels.T
    for level, (bwt_axes, fwt_axes) in zip(levels, by_level, strict=True):
        at_level = points[points["level"] == level]
        draw_panel(bwt_axes, at_level, "BWT", arms)
        draw_panel(fwt_axes, at_level, "FWT", arms)
        bwt_axes.set_title(report.the_one(at_level, "measure"), color=report.COLOURS[level])
    return figure


# %% [markdown]
# **The paper** finds the probe's BWT and FWT near 0 for Base, ER, DER++ and CLS-ER, so that the
# probe cannot tell them apart. The next cell draws and exports whatever `runs` holds.

# %%
every_point = report.over_seeds(runs)
points = report.on_shared_setups(every_point)
shown = runs.merge(points[["setup", "arm", "level"]])
summary = summarize(points).reset_index()
ranges = [
    f"{level} {report.span(rows['BWT'], report.digits_for(points[points['level'] == level]))}"
    for level, rows in summary.groupby("level", sort=False)
]
unshared = every_point.drop(points.index).groupby("setup", sort=False)["arm"]
gaps = [f"other arms to set beside {report.in_prose(arms)} on {setup}" for setup, arms in unshared]

caption = f"""Each method's mean BWT and FWT on {report.the_one(runs, "kind")}s in
{report.the_one(runs, "scenario").upper()}. Each panel has a scale of its own."""
if summary["points"].max() > 1:
    caption += " Whiskers are one standard deviation over backbones and datasets."
caption += f" {report.unit_note(runs)} {report.stand_ins(stored, shown)}"
exporter.export(
    draw(points),
    report.name_for_scenario("figure_03_encoder_methods", runs),
    caption,
    shown,
    data=summary,
    reading=f"Over the methods, the mean BWT is: {'; '.join(ranges)}.",
    missing=[*gaps, *report.absent_levels(every_point)],
)
