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
# # Figure 3: methods on encoders in CIL
#
# How much does each method change BWT and FWT at each level? Needs CIL runs of encoders.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

algorithm = "spectral"
score = "acc"

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.averages import method_bars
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
exhibit = method_bars(stored, kind="encoder", scenario="cil", algorithm=algorithm, score=score)
exhibit.export(stored.figures / "figure_03_encoder_methods")

# %% [markdown]
# **The paper** finds the probe's BWT and FWT near 0 for Base, ER, DER++ and CLS-ER, so that the
# probe cannot tell them apart.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
