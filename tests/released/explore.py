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
# # Explore results
#
# Choose a run, a level, an algorithm and a score, and slide through the tasks. The matrix is on
# the left, and a UMAP of the test features on the right. Each UMAP starts from the one before, so
# points move only as the features do. Choose a second run to compare.
#
# The controls need a live kernel (`make lab`). In batch or on GitHub this shows one static
# picture.

# %% tags=["parameters"]
results = "results/demo"

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.results import read_results
from jlt_nb.report.widgets import Explorer

# %% [markdown]
# Any results folder will do. The UMAPs need its snapshots.

# %%
check_parameters(globals())
stored = read_results(None, results)
stored

# %% [markdown]
# The first picture takes a while, as UMAP compiles.

# %%
Explorer(stored)
