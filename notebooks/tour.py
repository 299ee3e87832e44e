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
# # A tour
#
# A pretrained model learns four small tasks, one after another, and seems to forget the early
# ones. Where did that knowledge go? We watch the head forget, look at the features underneath it,
# and then repair the head. It takes a few minutes on a CPU.

# %% tags=["parameters"]
backbone = "minilm"
lr = 1e-4
epochs = 3
train_per_class = 16
sentence = "Please get me out of bed at six tomorrow."

# %%
from jlt_nb import Run, report
from jlt_nb.notebooks import check_parameters

# %% [markdown]
# ## The stream
#
# Each task brings four new intents from the bundled corpus, which a language model wrote and
# labelled. The method is Base: train on the new task and keep nothing. At test time the model is
# not told the task, and must choose among all the intents that it has met.
#
# To start again, after an interruption or with other parameters, run the cells from this one on.

# %%
check_parameters(globals(), ["backbone", "lr", "epochs", "train_per_class", "sentence"])
run = Run(
    backbone=backbone,
    method="base",
    dataset="demo",
    tasks=4,
    train_per_class=train_per_class,
    epochs=epochs,
    lr=lr,
    batch_size=8,
    clustering=["spectral"],
    jlt=["per_task", "current", "anchored"],
)
run.stream

# %% [markdown]
# ## The first task
#
# After each task, every task's test rows are scored at three levels. The *classifier* is the
# model's own head. The *probe* is a new linear layer, fitted on all tasks. The *backbone* level
# uses no labels to fit anything: it clusters the features. The probe and the clusters can score
# tasks that are still to come; the classifier cannot.
#
# A task is learnt only once, so running this cell again just shows its scores.

# %%
if run.record.trained < 1:
    run.learn(run.tasks[0])
run.measure(run.tasks[0])

# %% [markdown]
# ## The second task
#
# Watch column 1. No row of task 1 is seen again, and nothing stops the head from favouring the
# new intents.

# %%
if run.record.trained < 2:
    run.learn(run.tasks[1])
run.measure(run.tasks[1])

# %% [markdown]
# ## The rest
#
# Stack those rows and each level has a matrix. Backward transfer (BWT) is the mean change down a
# column, from the diagonal to the last row. Forward transfer (FWT) is the mean step onto the
# diagonal. Compare how far the columns fade at each level.

# %%
run.finish()
run.heat_maps()

# %% [markdown]
# ## Under the head
#
# Here are the test features after each task. If the backbone had forgotten task 1, its points
# would scatter as the head's accuracy on them falls. See whether they do.

# %%
run.feature_maps()

# %% [markdown]
# ## Repairing the head
#
# If the features still separate the intents, a better head is all we need. That is Just LM-Head
# Tuning (JLT). What the head may see matters. `per_task` is the paper's: it is told the task and
# given its old rows. `current` sees only the last task. `anchored` keeps class statistics and one
# row a class, and is never told the task. The frozen baseline is the same kind of head on the
# untrained backbone.

# %%
run

# %% [markdown]
# ## Your turn
#
# Type a sentence for one of the early intents and press Enter. The model's own head and the
# anchored head read the same features.

# %%
own, anchored = run.predictor(), run.predictor("anchored")
report.TextBox(sentence, {"own head": own.predict, "anchored head": anchored.predict})
