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
# # Figure 5: Just LM-Head Tuning
#
# How much of the lost accuracy does a new head win back? That may depend on what the head is
# allowed to see, and on how it is scored. The diagram needs no results. Its bars need a run with
# JLT.
#
# - *Just LM-Head Tuning (JLT)* fits a new head to the trained backbone's features.
# - *A_T* is the mean accuracy over all tasks, after the last one.
# - A score is *fair* if the model was not told the task, and kept few of its training texts.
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

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
import numpy as np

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
# One row for each head of each run with JLT. Every head is scored on the whole label. The paper
# scores its per-task head on the label's first token, so that is kept too, beside the own head's
# first token.

# %%
runs = stored.select(scenario=scenario)
runs = runs[runs["run"].isin(runs.loc[runs["level"] == "jlt", "run"])]
runs = runs[runs["level"].isin(["classifier", "jlt"])]
runs = runs[(runs["score"] == "acc") | runs["variant"].isin(["", "per_task"])]
runs[["setup", "arm", "seed", "head", "score", "fair", "A_T"]].round(1)


# %% [markdown]
# The bars are of one run. It prefers Base to other methods, then the most heads, and the lowest
# seed.

# %%
def first_run(runs):
    runs = runs.assign(fewer_heads=-runs.groupby("run")["level"].transform("size"))
    preferred = runs.sort_values(["arm_place", "fewer_heads", "seed"], kind="stable")
    heads = runs[runs["run"].isin(preferred["run"].head(1))]
    return heads.sort_values(["score", "fair", "A_T"], ascending=[True, False, True])


first_run(runs)[["run", "measure", "A_T"]].round(1)

# %% [markdown]
# The diagram has two steps of four boxes. A box is coloured where something trains. Solid arrows
# follow the texts, and dashed ones the weights.

# %%
STEPS = {
    "1. Learn task t": {
        "texts of\ntask t": None,
        "backbone\ntrains": report.COLOURS["backbone"],
        "LM head\ntrains": report.COLOURS["classifier"],
        "the method's\nloss": None,
    },
    "2. JLT": {
        "texts that the\nhead may see": None,
        "backbone\nis frozen": None,
        "copy of head\nis tuned": report.COLOURS["jlt"],
        "loss on\nthe label": None,
    },
}


def draw_steps(axes):
    places = np.linspace(0.26, 0.91, 4)
    for y, (title, boxes) in zip((0.8, 0.2), STEPS.items(), strict=True):
        axes.text(0, y, title, va="center", weight="bold", size=8)
        for x, (text, colour) in zip(places, boxes.items(), strict=True):
            report.box(axes, (x, y), (0.15, 0.28), text, colour)
        for left, right in zip(places[:-1], places[1:], strict=True):
            report.arrow(axes, (left + 0.08, y), (right - 0.08, y))
    for x, words in ((places[1], "same weights"), (places[2], "copied")):
        report.arrow(axes, (x, 0.64), (x, 0.36), "--")
        axes.text(x + 0.012, 0.5, words, va="center", size=7, style="italic")


# %% [markdown]
# A bar is grey and hatched if its head is not fair. A gap parts the two ways of scoring.

# %%
def draw_bars(axes, heads):
    fills = [report.COLOURS[row.level] if row.fair else "0.85" for row in heads.itertuples()]
    hatches = ["" if fair else "////" for fair in heads["fair"]]
    places = np.arange(len(heads)) + np.where(heads["score"] == "acc", 0, 0.6)
    bars = axes.barh(places, heads["A_T"], color=fills, hatch=hatches, ec="0.4", linewidth=0)
    axes.bar_label(bars, heads["A_T"].map(report.number), padding=2, size=7)
    labels = heads["measure"].where(heads["fair"], heads["measure"] + "†")
    axes.set(yticks=places, yticklabels=labels, xlabel="final accuracy (%)")
    axes.set(xlim=(0, 112), xticks=range(0, 101, 25))
    axes.invert_yaxis()


# %% [markdown]
# The bars go below the diagram, which always spans the page. Heights are in inches.

# %%
@report.styled()
def draw(heads):
    below = 0.55 + 0.14 * len(heads) if len(heads) else 0
    height = 1.7 + below
    figure = report.picture(height, exporter.page.text)
    figure.set_layout_engine("none")
    draw_steps(report.canvas(figure.add_axes((0.01, below / height, 0.98, 1.7 / height))))
    if below:
        draw_bars(figure.add_axes((0.62, 0.4 / height, 0.37, (below - 0.45) / height)), heads)
    return figure


# %% [markdown]
# **The paper** draws the two steps alone. Its JLT is the per-task head, scored on the label's first
# token. The next cell draws and exports whatever `runs` holds.

# %%
heads = first_run(runs)
name = "figure_05_jlt"
caption = """Just LM-Head Tuning (JLT): training runs as usual, and then only a copy of the head is
tuned on the frozen backbone's features."""
gaps = []
if heads.empty:
    gaps.append("a run with JLT, for the bars")
else:
    name = report.name_for_scenario(name, heads)
    caption += f" Below is each head's accuracy under {report.the_one(heads, 'arm')}."
    caption += f" {report.stand_ins(stored, heads)} {report.unfair_note(heads)}"
exporter.export(
    draw(heads),
    name,
    caption,
    heads,
    data=heads[["run", "level", "measure", "fair", "A_T"]],
    reading="Table 8 says how each head is fitted.",
    missing=gaps,
)
