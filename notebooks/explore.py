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
# Look at any stored run, or at two side by side: its matrix of scores, where its answers go, and
# its features. The controls need a live kernel (`make lab`). In batch or on GitHub this shows one
# static picture.
#
# - *A_T* is the mean accuracy over all tasks, after the last one.
# - *Backward transfer (BWT)* is the change on a task between learning it and the end, so forgetting
#   is negative. *Forward transfer (FWT)* is the gain on a task from learning it.
# - There are three *levels*. The *classifier* is the model's own head, the *probe* is a new linear
#   layer on its features, and the *backbone* is scored by clustering those features.
# - In *class-incremental learning (CIL)* the model is not told which task a text is from. Nor is it
#   in *domain-incremental learning (DIL)*, where tasks share their labels.
# - In *task-incremental learning (TIL)* the model is told which task a text is from.
# - A matrix has a column for each task, and a row for each number of tasks learnt. Row 0 is the
#   pretrained model.
# - A † marks a score that is not fair: the model was told the task, or kept most of its training
#   texts.
# - A dataset marked (validation) was scored on held-out training texts, and not on test texts.

# %% tags=["parameters"]
results = "results"  # a study's results folder, or the folder that holds several

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
from jlt_nb import report

# %% [markdown]
# Choose a `study`, narrow its runs with the next four controls, and choose a `run`. A study file
# names its arms as its exports do, and a results folder has every run that is stored there. Choose
# a second run under `compare`, from the same study or from an `other study`. A table then lists the
# settings in which the two differ, and their matrices are on one scale.
#
# The slider picks a checkpoint. Where a run has predictions, a second picture shows which task's
# labels each task's texts are given. Where it has kept its snapshots, a UMAP of its test features
# follows, in which tasks still to come are pale. The first UMAP takes a while to compile. The
# shipped runs have no snapshots; those of `make demo` do.

# %%
report.Explorer(results)
