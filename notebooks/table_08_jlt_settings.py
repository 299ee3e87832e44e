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
# # Table 8: JLT's hyperparameters
#
# How is each head fitted, and on what? The values are the library's own, with the batch sizes of
# the stored runs.
#
# - *Just LM-Head Tuning (JLT)* fits a new head to the trained backbone's features.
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

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
import pandas as pd

from jlt_nb import report
from jlt_nb.config.catalogue import JLT_EPOCHS, JLT_LR, JLT_PROTOCOLS

# %% [markdown]
# Read the study's stored scores, and count its runs. No model is loaded.

# %%
stored = report.read_results(study, results, figures, overrides).only(
    methods=methods, backbones=backbones, datasets=datasets
)
exporter = report.Exporter(stored, export=export, venue=venue, columns=columns)
stored

# %% [markdown]
# The heads in these results, and how many runs trained with each batch size.

# %%
runs = stored.table[stored.table["level"] == "jlt"]
runs.groupby(["head", "batch_size"], sort=False)["run"].nunique().to_frame("runs")


# %% [markdown]
# The paper gives one recipe.

# %%
def recipe(runs):
    batch = "as in training"
    if len(runs):
        batch += f" ({report.in_prose(map(str, sorted(runs['batch_size'])))})"
    rows = [
        ("Optimizer", "AdamW", "AdamW"),
        ("Learning rate", f"{JLT_LR:g}", "0.0005"),
        ("Loss", "cross-entropy", "cross-entropy"),
        ("Epochs", str(JLT_EPOCHS), "3"),
        ("Batch size", batch, "as in training"),
    ]
    return pd.DataFrame(rows, columns=["Setting", "Ours", "The paper's"])


recipe(runs)


# %% [markdown]
# What each head sees, and how it is fitted. A head that was run says what it saw in those runs.

# %%
def heads(runs):
    saw_in_runs = report.what_heads_saw(runs)
    rows = []
    for name in dict.fromkeys([*JLT_PROTOCOLS, *runs["variant"]]):
        # A head that was not run is described for the scenario of those that were.
        examples = [*runs.loc[runs["variant"] == name, "run"], *runs["run"]]
        facts = report.head_facts(name, stored.records[examples[0]] if examples else None)
        saw = saw_in_runs.get(facts.title, facts.saw)
        rows.append((facts.title, saw, "yes" if facts.fair else "no", facts.fitted_by or None))
    return pd.DataFrame(rows, columns=["Head", "Saw", "Fair in CIL", "Fitted by"])


report.table(heads(runs))

# %% [markdown]
# **The paper**'s values are in the first table's last column. The next cell prints and exports
# whatever `runs` holds.

# %%
caption = f"""How each JLT head is fitted, on the frozen backbone's features.
{report.stand_ins(stored, runs)}"""
exporter.export(
    [
        report.table(recipe(runs), "JLT's recipe, beside the paper's Table 8"),
        report.table(heads(runs), "Our heads"),
    ],
    "table_08_jlt_settings",
    caption,
    runs,
    data=recipe(runs),
    reading=f"Heads in these results: {report.in_prose(report.in_order(runs, 'head'))}.",
)
