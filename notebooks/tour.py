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
# A pretrained model learns four small tasks, one after another, and seems to forget the early ones.
# Has it? The knowledge may still be in its features, where a better head can get it back. We watch
# the head, look underneath it, and repair it. It takes a few minutes on a CPU.

# %% tags=["parameters"]
sentence = "Please get me out of bed at six tomorrow."  # for the model to label at the end
results = "results/tour"  # an interrupted tour goes on from here, and a finished one is read back

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
from jlt_nb import Run, report

# %% [markdown]
# ## The stream
#
# Each task brings four new intents from the bundled corpus, which a language model wrote and
# labelled. The method Base trains on the new task and keeps nothing. At test time the model is not
# told the task, and must choose among all the intents that it has met. That is *class-incremental
# learning (CIL)*.
#
# To try other settings, change them in this call and run it again. A misspelt one is refused.

# %%
run = Run(
    backbone="minilm",
    method="base",  # or "er", which replays one stored text of each class
    dataset="demo",
    tasks=4,
    train_per_class=16,
    epochs=3,
    batch_size=8,
    lr=1e-4,
    clustering=["spectral"],
    jlt=["per_task", "current", "anchored"],
    keep_model=True,
    results=results,
)
run.stream


# %% [markdown]
# ## The first task
#
# After each task, every task's test texts are scored at three levels, in percent.
#
# - The *classifier* is the model's own head.
# - The *probe* is a new linear layer, fitted on all tasks.
# - The *backbone* level fits no labels: it clusters the features. *ACC* is the accuracy once
#   clusters are matched to classes. *ARI* (adjusted Rand index) and *NMI* (normalized mutual
#   information) compare clusters and classes without matching them.
#
# The probe and the clusters can score tasks that are still to come; the classifier cannot. The last
# rows are repaired heads, which we come to below. A task is learnt only once, so running a cell
# again just shows its scores. Each output starts with the run that it is of.

# %%
def after(count):
    print(report.describe(run.record))
    for task in run.tasks[run.learnt : count]:
        run.learn(task)
    return run.measure(run.tasks[count - 1])


after(1)

# %% [markdown]
# ## The second task
#
# Watch column 1. Under Base no text of task 1 is seen again, and nothing stops the head from
# favouring the new intents.

# %%
after(2)

# %% [markdown]
# ## The rest
#
# Stack those rows, and each level has a matrix. Row 0 is the pretrained model, before any task.
# *Backward transfer (BWT)* is the mean change down a column, from the diagonal to the last row.
# *Forward transfer (FWT)* is the mean step onto the diagonal. Compare how far the columns fade at
# each level.

# %%
after(len(run.tasks))
run.heat_maps()

# %% [markdown]
# ## Under the head
#
# Here are the test features after each task, flattened to two dimensions by UMAP, which takes a
# minute or two to compile. Pale points belong to tasks that are still to come. If the backbone had
# forgotten task 1, its points would scatter as the head's accuracy on them falls. See whether they
# do.

# %%
after(len(run.tasks))
run.feature_maps()

# %% [markdown]
# ## Repairing the head
#
# If the features still separate the intents, a better head is all we need. That is *Just LM-Head
# Tuning (JLT)*. What the head may see matters. Per-task JLT is the paper's: it is told the task and
# given its old texts. Last-task JLT sees only the last task. The anchored head keeps class
# statistics and one text a class, and is never told the task. The frozen baseline is the same kind
# of head on the untrained backbone.
#
# *A_T* is the mean accuracy over all tasks after the last one, and *avg_incremental* is the mean of
# that accuracy along the way. *GEM_FWT* is another field's forward transfer: the gain on a task
# before learning it, over the pretrained model.

# %%
after(len(run.tasks))
run

# %% [markdown]
# ## Which texts does it get wrong?
#
# A run stores its answer to every test text. These are the first few that the model's own head gets
# wrong at the end.

# %%
after(len(run.tasks))
answers = run.predictions().merge(run.stream.test_rows())
wrong = answers[(answers["trained"] == len(run.tasks)) & ~answers["correct"]]
report.table(wrong[["text", "label", "predicted"]].head(5))

# %% [markdown]
# ## Your turn
#
# Type a sentence for one of the early intents and press Enter. The model's own head and the
# anchored head read the same features.

# %%
after(len(run.tasks))
heads = {"own head": run.predictor().predict, "anchored head": run.predictor("anchored").predict}
report.TextBox(sentence, heads)
