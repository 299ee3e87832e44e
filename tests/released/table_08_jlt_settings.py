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
# # Table 8: JLT's hyper-parameters
#
# How is each JLT head fitted? The values are the library's own, with the batch sizes of the
# stored runs.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.protocol_table import protocol_table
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
exhibit = protocol_table(stored)
exhibit.export(stored.figures / "table_08_jlt_settings")

# %% [markdown]
# **The paper** gives one recipe, which `per_task` and `current` follow.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
