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
# How are backward and forward transfer (BWT, FWT) measured at the classifier, the probe and the
# backbone? The diagram is drawn around one run's matrices, so it needs a class-incremental (CIL)
# run of three tasks or more.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

# None takes the study's choice, or else the default in the cell that reads the study.
scenario = None  # cil, or dil: domain-incremental learning, which the paper does not study
backbone = None
method = None
dataset = None
task = None
algorithm = None  # a clustering such as kmeans, or one of the runs' `measures`
score = None  # of a clustering: acc, ari or nmi

# %%
import pandas as pd
from matplotlib.patches import Rectangle

from jlt_nb import report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model or data is loaded.

# %%
stored, chosen = report.start(
    "figure_01_three_levels",
    globals(),
    scenario="cil or dil",
    backbone=None,
    method="base",
    dataset=None,
    task=3,
    algorithm="spectral",
    score="acc",
)
print(chosen)
stored

# %% [markdown]
# Of the runs that fit the parameters, take the first: a decoder before an encoder, and the lowest
# seed. It has a row for each level.

# %%
wanted = {"backbone": chosen.backbone, "method": chosen.method, "dataset": chosen.dataset}
runs = stored.levels(chosen.algorithm, chosen.score, scenario=chosen.scenario, **wanted)
runs = report.ordered(runs[runs["n_tasks"] >= 3]).sort_values(["kind", "seed"], kind="stable")
stored.need(runs, f"a {chosen.scenario.upper()} run of {chosen.method} with three tasks or more")
run = runs[runs["run"] == runs["run"].iloc[0]]
run[["run", *report.MEASURE, "BWT", "FWT"]].round(chosen.decimals)

# %% [markdown]
# Each level has a matrix of scores. Row 0 is the pretrained model. The diagram follows
# one task, which needs another before it and another after it.

# %%
cells = stored.scores.merge(run[["run", *report.MEASURE]])
tasks, titles = int(run["n_tasks"].iloc[0]), report.level_titles(run)
now = min(max(chosen.task, 2), tasks - 1)
matrices = {level: report.matrix(cells[cells["level"] == level], tasks) for level in titles}
frames = {level: pd.DataFrame(a, columns=range(1, tasks + 1)) for level, a in matrices.items()}
table = pd.concat(frames, axis=1)
table.round().astype("Int64") if chosen.in_percent else table.round(chosen.decimals)

# %% [markdown]
# The top of the diagram is the stream, with up to two tasks on each side of that one.


# %%
def draw_stream(axes):
    for other in range(max(now - 2, 1), min(now + 2, tasks) + 1):
        x = 0.5 + 0.2 * (other - now)
        state = "learnt" if other < now else "now" if other == now else "to come"
        fill = (0.5, 0.5, 0.5) if other <= now else None
        weight = "bold" if other == now else "normal"
        report.box(axes, (x, 0.9), (0.16, 0.17), f"task {other}: {state}", fill, weight=weight)
        if other < min(now + 2, tasks):
            report.arrow(axes, (x + 0.082, 0.9), (x + 0.118, 0.9))


# %% [markdown]
# Below it, the same features go to each level's scorer.

# %%
scorers = {
    "classifier": "the model's own head",
    "probe": "a new linear layer",
    "backbone": "clustering, with no head",
}
if not report.is_clustering(chosen.algorithm):
    scorers["backbone"] = report.algorithm_title(chosen.algorithm)


def draw_scorers(axes):
    report.arrow(axes, (0.5, 0.8), (0.5, 0.62))
    features = f"features of every task's test rows, after task {now}"
    report.box(axes, (0.5, 0.52), (0.5, 0.17), features)
    for place, level in enumerate(titles):
        x = (place + 0.5) / len(titles)
        report.arrow(axes, (0.5 + (x - 0.5) / 2, 0.42), (x, 0.21))
        report.box(axes, (x, 0.11), (0.27, 0.17), scorers[level], report.COLOURS[level])


# %% [markdown]
# On each matrix, outline the three scores whose differences are this task's FWT and BWT.


# %%
def draw_changes(axes):
    for row, line in ((now - 1, "--"), (now, "-"), (tasks, "-")):
        axes.add_patch(Rectangle((now - 1, row), 1, 1, fill=False, lw=0.9, ls=line, clip_on=False))
    for start, end, name, line in ((now - 1, now, "FWT", "--"), (now, tasks, "BWT", "-")):
        report.arrow(axes, (tasks * 1.05, start + 0.5), (tasks * 1.05, end + 0.5), line)
        axes.text(tasks * 1.09, (start + end + 1) / 2, name, va="center", size=6.5)


# %% [markdown]
# Put the parts together.

# %%
with report.styled():
    figure = report.picture(3.7, stored.page.text)
    grid = figure.add_gridspec(2, len(titles), height_ratios=[1, 1.5])
    draw_stream(top := report.canvas(figure.add_subplot(grid[0, :])))
    draw_scorers(top)
    for place, (level, title) in enumerate(titles.items()):
        axes, own = figure.add_subplot(grid[1, place]), run.set_index("level").loc[level]
        report.draw_matrix(axes, matrices[level], level, score=own.score)
        digits = chosen.decimals if level == "backbone" else 1
        bwt, fwt = report.number(own.BWT, digits), report.number(own.FWT, digits)
        axes.set_title(f"{title}\nBWT {bwt}, FWT {fwt}")
        draw_changes(axes)
figure

# %% [markdown]
# **The paper** draws this at task 3 of 5, as a schematic with no values.

# %%
exhibit = report.Exhibit(
    "How each level measures transfer: after every task, the same features are scored in three "
    "ways. Learning a task moves its score down one row, onto the diagonal (dashed; FWT), and "
    "later tasks move it on to the last row (solid; BWT). Each metric is the mean over tasks."
    + chosen.unit_note,
    cells[["run", *report.MEASURE, "trained", "tested", "value"]],
    figure,
    reading=f"The outlined cells are task {now}'s: before it is learnt, just after, and at the "
    "end.",
    scale=stored.scale(run),
)

# %% [markdown]
# Export it. Unchanged, this notebook gives the files that `jlt-nb figures` writes. It never
# replaces them with an edited exhibit: that goes to `drafts`, under a name of its own.

# %%
chosen.export(exhibit)
exhibit
