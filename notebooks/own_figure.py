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
# # A figure of your own
#
# `load_metrics` gives one row for each run and level, seaborn draws it, and `report.export` writes
# it for a paper. `load_metrics?` describes each column.

# %% tags=["parameters"]
study = "params/full.yaml"  # or a results folder
figures = "figures/own_figure"

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
import seaborn as sns

from jlt_nb import load_metrics, report

# %% [markdown]
# Keep the three levels of one backbone and dataset.

# %%
metrics = load_metrics(study).query("level in ['classifier', 'probe', 'backbone']")
metrics = metrics.query("backbone == 'minilm' and dataset == 'banking77' and scenario == 'cil'")
metrics.head().round(1)

# %% [markdown]
# Any Matplotlib or seaborn figure becomes a PDF, a PNG and a LaTeX float.

# %%
look = {"palette": report.COLOURS, "height": 2.4, "aspect": 1.9}
grid = sns.catplot(metrics, kind="bar", x="arm", y="A_T", hue="level", errorbar="sd", **look)
grid.set(xlabel="", ylabel="final accuracy (%)")
shown = ", ".join(metrics[["backbone", "dataset"]].stack().unique())
caption = f"Final accuracy at each level ({shown}), with the standard deviation over seeds."
report.export(grid, "final_accuracy", caption, folder=figures)

# %% [markdown]
# So does any frame, as a table.

# %%
means = metrics.pivot_table("A_T", index="arm", columns="level", sort=False)
shown = ", ".join(metrics[["backbone", "dataset"]].stack().unique())
report.export(means, "final_accuracy_table", f"Mean accuracy ({shown}).", folder=figures)

# %% [markdown]
# In your paper, with `\usepackage{booktabs,graphicx}`:
#
# ```latex
# \input{figures/own_figure/final_accuracy}  Figure~\ref{fig:final_accuracy} shows ...
# ```
