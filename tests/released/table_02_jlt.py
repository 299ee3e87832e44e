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
# # Table 2: methods without and with JLT
#
# How much of the lost accuracy does tuning the head bring back, and what must it see to do so?
# Needs runs with `jlt` protocols.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

scenario = "cil"
paper_backbone = "pythia-410m"

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.jlt_table import jlt_table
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
exhibit = jlt_table(stored, scenario=scenario, paper_backbone=paper_backbone)
exhibit.export(stored.figures / "table_02_jlt")

# %% [markdown]
# **The paper** reports that JLT lifts Base by tens of points, and lifts L2KD, LAMOL_KD and PCLL
# to Joint's level. Its JLT is told the task and scored on the first token; its other rows get
# neither help. Its printed values are in the last panel. Two pairs of values recur there in
# unrelated cells, which suggests copying errors.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
