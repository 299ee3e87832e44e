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
# # Table 7: Spearman correlation of BWT and FWT in CIL
#
# At which level do BWT and FWT trade off? Needs CIL runs with at least three combinations of
# method and dataset for each backbone. BWT and FWT share the matrix's diagonal, so noise alone
# makes them correlate negatively; the `claims` notebook tests against that.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.measure_tables import correlation_table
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
exhibit = correlation_table(stored, paper=7, scenario="cil", kind="spearman")
exhibit.export(stored.figures / "table_07_spearman_cil")

# %% [markdown]
# **The paper** reports a stronger negative correlation at the backbone than at the classifier or
# the probe. Its printed values are in the second panel.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
