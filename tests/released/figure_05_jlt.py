# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     formats: ipynb,py:percent
#     notebook_metadata_filter: kernelspec,jupytext,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Figure 5: Just LM-Head Tuning
#
# What does JLT change, and what does that buy? The diagram needs no results. Its bars need a CIL
# run with JLT; `None` takes the first that is stored.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

backbone = None
method = "base"

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.diagrams import jlt_diagram
from jlt_nb.report.results import read_results

# %% [markdown]
# The stored runs. No model or data is loaded.

# %%
check_parameters(globals())
stored = read_results(study, results, figures, overrides)
stored

# %% [markdown]
# Make the exhibit and export it.

# %%
exhibit = jlt_diagram(stored, backbone=backbone, method=method)
exhibit.export(stored.figures / "figure_05_jlt")

# %% [markdown]
# **The paper** draws the two steps alone. Its JLT is `per_task`, scored on the label's first
# token.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
