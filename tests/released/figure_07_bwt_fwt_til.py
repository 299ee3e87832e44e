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
# # Figure 7: BWT against FWT in TIL
#
# Does the picture of Figure 2 hold when the model is told the task? Needs TIL runs of encoders.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

algorithm = "kmeans"
score = "acc"

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.results import read_results
from jlt_nb.report.scatters import levels_scatter

# %% [markdown]
# The stored runs. No model or data is loaded.

# %%
check_parameters(globals())
stored = read_results(study, results, figures, overrides)
stored

# %% [markdown]
# Make the exhibit and export it.

# %%
exhibit = levels_scatter(
    stored, scenario="til", kinds=["encoder"], algorithm=algorithm, score=score
)
exhibit.export(stored.figures / "figure_07_bwt_fwt_til")

# %% [markdown]
# **The paper** uses K-means ACC here, and reports about the same backbone FWT as in CIL.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
