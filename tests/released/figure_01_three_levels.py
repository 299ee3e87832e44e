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
# # Figure 1: three levels of transfer
#
# How are BWT and FWT measured at the classifier, the probe and the backbone? The diagram is drawn
# around one run's matrices, so it needs a CIL run of three tasks or more. `None` takes the first
# that is stored.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

backbone = None
method = "base"
dataset = None
task = 3
algorithm = "spectral"
score = "acc"

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.diagrams import levels_diagram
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
exhibit = levels_diagram(
    stored,
    backbone=backbone,
    method=method,
    dataset=dataset,
    task=task,
    algorithm=algorithm,
    score=score,
)
exhibit.export(stored.figures / "figure_01_three_levels")

# %% [markdown]
# **The paper** draws this at task 3 of 5, as a schematic with no values.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
