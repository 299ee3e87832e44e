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
# # Explore results
#
# Look at any stored run's matrix of scores, or at two side by side. The controls need a live
# kernel (`make lab`). In batch or on GitHub this shows one static picture.

# %% tags=["parameters"]
results = "results/cpu"  # the shipped runs; `make demo` makes results/demo

# %%
from jlt_nb import report
from jlt_nb.notebooks import check_parameters

# %% [markdown]
# Any results folder will do. This counts its runs, and names those that are left out as stale or
# damaged. A scenario is class-, task- or domain-incremental learning: cil, til or dil.

# %%
check_parameters(globals(), ["results"])
stored = report.read_results(None, results)
stored

# %% [markdown]
# Narrow the runs with the first four controls, and choose a `run`. Choose a second under
# `compare`: it stays while you change the filters, and a table lists the settings in which the two
# differ. The two matrices are on one scale, which for a percentage is from 0 to 100.
#
# Where a run has kept its snapshots, a UMAP of its test features follows the slider. Each UMAP
# starts from the one before, so points move only as the features do. The first takes a while, as
# UMAP compiles. The shipped runs have no snapshots; those of `make demo` do.

# %%
report.Explorer(stored)
