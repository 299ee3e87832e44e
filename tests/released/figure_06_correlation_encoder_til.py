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
# # Figure 6: BWT against FWT for one encoder in TIL
#
# Does a method that gains more also lose more? Needs TIL runs of one backbone, with at least
# three combinations of method and dataset for a correlation.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

backbone = None  # roberta-base if it has runs, or else the encoder with the most
algorithm = "spectral"
score = "acc"

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.results import read_results
from jlt_nb.report.scatters import correlation_scatter

# %% [markdown]
# The stored runs. No model or data is loaded.

# %%
check_parameters(globals())
stored = read_results(study, results, figures, overrides)
stored

# %% [markdown]
# Make the exhibit and export it.

# %%
exhibit = correlation_scatter(
    stored,
    scenario="til",
    backbone=backbone,
    algorithm=algorithm,
    score=score,
    paper="roberta-base",
)
exhibit.export(stored.figures / "figure_06_correlation_encoder_til")

# %% [markdown]
# **The paper** shows roberta-base, and reports a correlation of -0.4 to -0.9 at the backbone,
# stronger than at the other levels.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
