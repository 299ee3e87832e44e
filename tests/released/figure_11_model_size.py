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
# # Figure 11: transfer against model size
#
# Do larger backbones forget less? Needs CIL runs of one method on several sizes of a family of
# decoders.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

method = "base"
algorithm = "spectral"
score = "acc"

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.averages import size_lines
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
exhibit = size_lines(stored, method=method, algorithm=algorithm, score=score)
exhibit.export(stored.figures / "figure_11_model_size")

# %% [markdown]
# **The paper** reports that within Pythia, Llama and Qwen3, backbone BWT improves with size while
# FWT stays flat.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
