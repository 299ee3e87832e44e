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
# # The paper's ten claims
#
# Which of the paper's claims hold in these results? Each claim becomes one or more checks: an
# estimate, its bootstrap interval, and the range that would support it. An interval needs five
# runs or pairs of runs, and ten for a correlation. With few seeds, the intervals describe these
# backbones and datasets only.
#
# Claim 4 has one more check. BWT and FWT contain the matrix's diagonal with opposite signs, so
# pure noise gives a correlation near -0.5. The permutation test keeps that coupling in its null.
# It can support the claim, but never contradict it.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

algorithm = "spectral"
score = "acc"

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.claims import check_claims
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
exhibit = check_claims(stored, algorithm=algorithm, score=score)
exhibit.export(stored.figures / "claims")

# %% [markdown]
# **The paper**'s claims are given in our words.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
