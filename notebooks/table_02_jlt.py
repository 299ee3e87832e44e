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
# # Table 2: methods without and with JLT
#
# How much of the lost accuracy does Just LM-Head Tuning (JLT) bring back, and what must the head
# see to do so? Needs runs with `jlt` protocols.
#
# A_T is the mean accuracy over all tasks after the last one. Backward transfer (BWT) is the change
# on a task between learning it and the end. Forward transfer (FWT) is the gain on a task from
# learning it. In class-incremental learning (CIL) the model is not told which task a text is from.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

# None takes the study's choice, or else the default in the cell that reads the study.
scenario = None  # cil or til
paper_backbone = None

# %%
import pandas as pd

from jlt_nb import report
from jlt_nb.catalogue import JLT_HEADS, METHODS

# %% [markdown]
# Read the study's stored scores, and count its runs. No model or data is loaded.

# %%
stored, chosen = report.start(
    "table_02_jlt", globals(), scenario="cil", paper_backbone="pythia-410m"
)
print(chosen)
stored

# %% [markdown]
# One row for each run and head. A JLT head's `variant` is its protocol, and the model's own head
# has none. An *arm* is a method, with any settings that set it apart from its namesakes.

# %%
metrics = ["A_T", "BWT", "FWT"]
runs = stored.where(scenario=chosen.scenario)
runs = runs.query("level == 'jlt' or (level == 'classifier' and score == 'acc')")
stored.need(runs, f"{chosen.scenario.upper()} runs")
runs[["backbone", "arm", "dataset", "seed", "variant", "score", *metrics]].round(1)

# %% [markdown]
# Average over seeds. Beside each JLT head goes what it saw, and whether that is fair in CIL.


# %%
def with_what_it_saw(table):
    saw = [JLT_HEADS.get(variant, ("", None)) for variant in table["variant"]]
    return table.assign(saw=[own[0] for own in saw], fair=[own[1] for own in saw])


columns = ["backbone", "arm", "dataset", "variant", "saw", "fair", "score", *metrics]
ours = with_what_it_saw(report.over_seeds(runs))
ours[[*columns, "seeds"]].round(1)

# %% [markdown]
# The paper's printed values, in the same form, for `paper_backbone` and any backbone of ours. Its
# JLT is `per_task`, scored on the label's first token.

# %%
theirs = report.paper_table(2)
theirs = theirs.rename(columns={"average_accuracy": "A_T", "bwt": "BWT", "fwt": "FWT"})
theirs = theirs[theirs["backbone"].isin({chosen.paper_backbone, *ours["backbone"]})]
theirs["arm"] = theirs["method"]
theirs["method"] = theirs["arm"].map({entry.title: name for name, entry in METHODS.items()})
theirs["variant"] = theirs["jlt"].map({"yes": "per_task", "no": ""})
theirs["score"] = theirs["jlt"].map({"yes": "first_token", "no": "acc"})
theirs = with_what_it_saw(theirs)
theirs[columns]

# %% [markdown]
# The first token is printed only for the paper's two protocols; the CSV has it for all. What does
# each printed head gain over Base's own, on the same backbone and dataset?

# %%
printed = ours[(ours["score"] == "acc") | ours["variant"].isin(["per_task", "current"])]
base, cell = printed[printed["method"] == "base"], ["backbone", "arm", "dataset"]
own_head = base["variant"] == ""
pairs = base[~own_head].merge(base[own_head], on=cell, suffixes=("", "_own"))
pairs["gain"] = pairs["A_T"] - pairs["A_T_own"]
gains = pairs.groupby(["variant", "score"])["gain"].mean()
gains.to_frame().round(1)

# %% [markdown]
# The order of the rows: the model's own head, then the JLT heads that are not fair, then the fair
# ones. Within each block, the paper's methods come first.

# %%
papers_methods = ["joint", "seq_star", "klda_e", "base", "l2kd", "lamol_kd", "pcll"]
heads = ["", "per_task", "seen", "current", "replay", "anchored", "anchored_0", "frozen"]


def place(row):
    block = 0 if not row.variant else 2 if row.fair else 1
    method = [*papers_methods, *ours["method"]].index(row.method)
    return block, method, row.arm, [*heads, *JLT_HEADS].index(row.variant), row.score == "acc"


# %% [markdown]
# A panel has a row for each method and head, and three columns for each dataset.


# %%
def panel(title, table, datasets):
    header = [("", name) for name in ("Method", "JLT, and what it saw", "Scored on")]
    header += [(stored.title(name), metric) for name in datasets for metric in metrics]
    table, lines = table[table["dataset"].isin(datasets)], {}
    for _, own in table.groupby(["method", "arm", "variant", "score"]):
        row = own.iloc[0]
        values = own.set_index("dataset")[metrics].reindex(datasets).to_numpy(float).flatten()
        head = f"{row.variant}: {row.saw}" if row.variant else "–"
        lines[place(row)] = [row.arm, head, report.SCORING[row.score], *map(report.number, values)]
    places = sorted(lines)
    cells = pd.DataFrame([lines[p] for p in places], columns=pd.MultiIndex.from_tuples(header))
    return report.Panel(title, cells, 3, rules=report.changes(block for block, *_ in places))


# %% [markdown]
# Each backbone gets panels of its own. More than three datasets would not fit across a page.

# %%
panels = []
for source, table in (("Ours:", printed), ("The paper's Table 2, as printed:", theirs)):
    for name, own in table.groupby("backbone", sort=False):
        datasets = list(own["dataset"].unique())
        for start in range(0, len(datasets), 3):
            panels.append(panel(f"{source} {stored.title(name)}", own, datasets[start : start + 3]))

# %% [markdown]
# Scoring on the first token cannot tell apart labels that share it. How many do?

# %%
records = [stored.records[run] for run in set(runs["run"])]
collisions = {
    f"{record.model['labels_sharing_a_first_token']} of {len(record.data['classes'])} in "
    f"{stored.title(record.settings['dataset'])} ({stored.title(record.settings['backbone'])})"
    for record in records
    if "first_tokens" in record.model and record.settings["jlt"]
}
sorted(collisions)

# %% [markdown]
# Put the gains, those counts and the gaps into words.

# %%
said = "; ".join(
    f"{variant} on the {report.SCORING[scored]} {report.number(gain)}"
    for (variant, scored), gain in gains.items()
)
scale = stored.scale(runs)
if collisions:
    scale += f" Labels that share their first token: {report.listed(collisions)}."
missing = stored.missing(scenario=chosen.scenario)
if absent := [report.method_title(m) for m in papers_methods if m not in set(ours["method"])]:
    missing.append(f"the paper's rows for {', '.join(absent)}")

# %% [markdown]
# **The paper** reports that JLT lifts Base by tens of points, and lifts L2KD, LAMOL_KD and PCLL to
# Joint's level. Its JLT is told the task and scored on the first token; its other rows get neither
# help. Its printed values are in the last panels. Two pairs of values recur there in unrelated
# cells, which suggests copying errors.

# %%
exhibit = report.Exhibit(
    f"Final accuracy, BWT and FWT in {chosen.scenario.upper()}, in percent, averaged over seeds. "
    "Below each method's own head come the JLT heads that see old data, which is not fair in "
    "CIL, and then the fair ones. per_task on the first token is the paper's JLT.",
    report.beside(ours[[*columns, "A_T_sd", "BWT_sd", "FWT_sd", "seeds"]], theirs[columns]),
    panels=panels,
    reading=f"Mean gain in final accuracy over Base's own head: {said}." if said else "",
    scale=scale,
    missing=missing,
)

# %% [markdown]
# Export it. Unchanged, this notebook gives the files that `jlt-nb figures` writes. It never
# replaces them with an edited exhibit: that goes to `drafts`, under a name of its own.

# %%
chosen.export(exhibit)
exhibit
