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
# # Figure 2: BWT against FWT in CIL
#
# Where does a model forget: in its head or in its backbone? Needs CIL runs with the probe and a
# clustering.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

algorithm = "spectral"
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
    stored, scenario="cil", kinds=["encoder", "decoder"], algorithm=algorithm, score=score
)
exhibit.export(stored.figures / "figure_02_bwt_fwt_cil")

# %% [markdown]
# **The paper** reports that under Base the classifier's BWT is near -90 and its FWT above 80. The
# backbone's BWT is about -20 for decoders and smaller for encoders, and the probe stays near the
# origin.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
