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
# # Table 5: clustering after the last task, for one decoder
#
# At the end of the stream, does the backbone separate the classes better than the head does?
# Needs CIL runs of one backbone and method, with clusterings.

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

backbone = None  # pythia-410m if it has runs, or else the decoder with the most
method = "lamol_g"

# %%
from jlt_nb.notebooks import check_parameters
from jlt_nb.report.measure_tables import final_scores_table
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
exhibit = final_scores_table(stored, paper=5, backbone=backbone, method=method)
exhibit.export(stored.figures / "table_05_final_clustering_decoder")

# %% [markdown]
# **The paper** reports that clustering ACC beats the classifier's final accuracy, except on
# Topic3. Its printed values are in the second panel.
#
# Ours follows, with its reading, its scale and anything missing.

# %%
exhibit
