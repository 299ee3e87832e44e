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
# # Table 3: datasets
#
# How do the streams that were run differ from the paper's? The counts come from each run's
# record.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.dataset_table import dataset_table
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
exhibit = dataset_table(stored)
exhibit.export(stored.figures / "table_03_datasets")

# %% [markdown]
# **The paper**'s counts are in the rows marked as its own. The notes explain each difference.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
