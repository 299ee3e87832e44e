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
# # Figure 1: three levels of transfer
#
# Has a model forgotten? That can depend on what scores its features. This diagram shows how each
# level is measured, around the scores of one run of three tasks or more.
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
task = "auto"  # the one that the diagram follows; by default the third, if there are four
algorithm = "spectral"  # another clustering, or one of the runs' `measures`
score = "acc"  # of a clustering: acc, ari or nmi

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
from matplotlib.patches import Rectangle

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
# One row for each run and level, for the runs that have three tasks or more.

# %%
runs = stored.levels(algorithm, score, scenario=scenario)
runs = runs[runs["n_tasks"] >= 3]
stored.need(runs, f"a {scenario.upper()} run with three tasks or more")
runs[["setup", "arm", "seed", "measure", "BWT", "FWT"]].round(report.digits_for(runs))


# %% [markdown]
# The diagram shows one of them. It prefers a run with all three levels, then Base to other methods,
# a decoder to an encoder, and the lowest seed.

# %%
def first_run(runs):
    runs = runs.assign(absent=-runs.groupby("run")["level"].transform("size"))
    preferred = runs.sort_values(["absent", "arm_place", "kind", "seed"], kind="stable")
    return runs[runs["run"] == preferred["run"].iloc[0]]


first_run(runs)[["run", "measure"]]


# %% [markdown]
# The top of the diagram is the stream of tasks, with up to two on each side of the one that it
# follows.

# %%
def draw_stream(axes, followed, last):
    shown = range(max(followed - 2, 1), min(followed + 2, last) + 1)
    for number in shown:
        x = 0.5 + 0.2 * (number - followed)
        if number < followed:
            report.box(axes, (x, 0.9), (0.16, 0.17), f"task {number}: learnt", (0.5, 0.5, 0.5))
        elif number == followed:
            label = f"task {number}: now"
            report.box(axes, (x, 0.9), (0.16, 0.17), label, (0.5, 0.5, 0.5), weight="bold")
        else:
            report.box(axes, (x, 0.9), (0.16, 0.17), f"task {number}: to come")
        if number != shown[-1]:
            report.arrow(axes, (x + 0.082, 0.9), (x + 0.118, 0.9))


# %% [markdown]
# Below it, the same features go to each level's scorer.

# %%
def draw_scorers(axes, levels, followed):
    report.arrow(axes, (0.5, 0.8), (0.5, 0.62))
    features = f"features of every task's test texts, after task {followed}"
    report.box(axes, (0.5, 0.52), (0.5, 0.17), features)
    for place, row in enumerate(levels.itertuples()):
        if row.level == "classifier":
            scorer = "the model's own head"
        elif row.level == "probe":
            scorer = "a new linear layer"
        elif report.is_clustering(row.variant):
            scorer = "clustering, with no head"
        else:
            scorer = report.algorithm_title(row.variant)
        x = (place + 0.5) / len(levels)
        report.arrow(axes, (0.5 + (x - 0.5) / 2, 0.42), (x, 0.21))
        report.box(axes, (x, 0.11), (0.27, 0.17), scorer, report.COLOURS[row.level])


# %% [markdown]
# Each level has a matrix of scores, with a column for each task. Row 0 is the pretrained model. We
# outline the three scores whose differences are the followed task's FWT and BWT.

# %%
def draw_level(axes, row, scores, followed):
    last = row.n_tasks
    report.draw_matrix(axes, report.matrix(scores, last), row.level, score=row.score)
    digits = report.decimals(row.score, scores["value"])
    bwt = report.number(row.BWT, digits)
    fwt = report.number(row.FWT, digits)
    axes.set_title(f"{row.measure}\nBWT {bwt}, FWT {fwt}")
    for trained, line in ((followed - 1, "--"), (followed, "-"), (last, "-")):
        corner = (followed - 1, trained)
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, lw=0.9, ls=line, clip_on=False))
    steps = {"FWT": (followed - 1, followed, "--"), "BWT": (followed, last, "-")}
    for metric, (top, bottom, line) in steps.items():
        report.arrow(axes, (last * 1.05, top + 0.5), (last * 1.05, bottom + 0.5), line)
        axes.text(last * 1.09, (top + bottom + 1) / 2, metric, va="center", size=6.5)


# %% [markdown]
# Put the parts together. The diagram always spans the page.

# %%
@report.styled()
def draw(levels, scores, followed):
    figure = report.picture(3.7, exporter.page.text)
    grid = figure.add_gridspec(2, len(levels), height_ratios=[1, 1.5])
    top = report.canvas(figure.add_subplot(grid[0, :]))
    draw_stream(top, followed, levels["n_tasks"].iloc[0])
    draw_scorers(top, levels, followed)
    for place, row in enumerate(levels.itertuples()):
        axes = figure.add_subplot(grid[1, place])
        draw_level(axes, row, scores[scores["level"] == row.level], followed)
    return figure


# %% [markdown]
# **The paper** draws this at task 3 of 5, as a schematic with no values. The followed task needs
# another before it and another after it. The next cell draws and exports whatever `runs` holds.

# %%
levels = first_run(runs)
scores = stored.scores.merge(levels[["run", *report.MEASURE]])
last_but_one = int(levels["n_tasks"].iloc[0]) - 1
if task == "auto":
    followed = min(3, last_but_one)
else:
    followed = report.whole_number("task", task, least=2, most=last_but_one)

caption = f"""How transfer is measured, here under {report.the_one(levels, "arm")}. Learning a
task moves its score down one row, onto the diagonal (dashed; FWT). Later tasks move it on to the
last row (solid; BWT). Each metric is the mean over tasks. {report.unit_note(levels)}
{report.stand_ins(stored, levels)}"""
exporter.export(
    draw(levels, scores, followed),
    report.name_for_scenario("figure_01_three_levels", levels),
    caption,
    levels,
    data=scores[["run", *report.MEASURE, "trained", "tested", "value"]],
    reading=f"Task {followed}'s scores are outlined: before it is learnt, just after, and last.",
)
