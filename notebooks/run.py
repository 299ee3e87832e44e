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
# # One run
#
# A pretrained model learns a stream of tasks in order. After each task it is measured at its
# classifier, at a linear probe and in its backbone, and its head is repaired by JLT. `jlt-nb run`
# executes this notebook once for each run of a study.
#
# `docs/settings.md` describes the parameters. `None` leaves a rate or a length to the paper's
# protocol, and leaves the stream whole.

# %% tags=["parameters"]
results = "results/notebook"

backbone = "minilm"
revision = None
method = "base"
method_options = {}
checkpoints = None
dataset = "demo"
scenario = "cil"
seed = 0

epochs = None
batch_size = None
lr = None
head_lr = None
weight_decay = None
schedule = None
warmup = None
max_grad_norm = None
accumulation = None
max_length = None
prompt = None
chat = False
classifier = "lm"
jlt_in_training = False
dtype = "float32"
lora = None

tasks = None
classes_per_task = None
first_task = None
train_per_class = None
test_per_class = None
class_order = None
score_on = "test"
sources = None
header = True
text_column = None
label_column = None
combined_labels = False
split_column = None
task_column = None
task_order = None
encoding = None

probe = True
clustering = ["spectral", "kmeans"]
measures = []
layers = []
gmm_dims = 32
cluster_cap = 12000
jlt = ["per_task", "anchored"]
jlt_full_matrix = False
anchors = 1

device = "auto"
speedups = True
gradient_checkpointing = False
keep_snapshots = True
keep_model = False
report_to = None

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
# The settings and the data are checked here, before any training. Every cell below starts by naming
# the run that it shows, with the settings that are not the defaults. So after a change to the
# parameters, you can see whether this cell has run again.

# %%
run = Run(
    results=results,
    backbone=backbone,
    revision=revision,
    method=method,
    method_options=method_options,
    checkpoints=checkpoints,
    dataset=dataset,
    scenario=scenario,
    seed=seed,
    epochs=epochs,
    batch_size=batch_size,
    lr=lr,
    head_lr=head_lr,
    weight_decay=weight_decay,
    schedule=schedule,
    warmup=warmup,
    max_grad_norm=max_grad_norm,
    accumulation=accumulation,
    max_length=max_length,
    prompt=prompt,
    chat=chat,
    classifier=classifier,
    jlt_in_training=jlt_in_training,
    dtype=dtype,
    lora=lora,
    tasks=tasks,
    classes_per_task=classes_per_task,
    first_task=first_task,
    train_per_class=train_per_class,
    test_per_class=test_per_class,
    class_order=class_order,
    score_on=score_on,
    sources=sources,
    header=header,
    text_column=text_column,
    label_column=label_column,
    combined_labels=combined_labels,
    split_column=split_column,
    task_column=task_column,
    task_order=task_order,
    encoding=encoding,
    probe=probe,
    clustering=clustering,
    measures=measures,
    layers=layers,
    gmm_dims=gmm_dims,
    cluster_cap=cluster_cap,
    jlt=jlt,
    jlt_full_matrix=jlt_full_matrix,
    anchors=anchors,
    device=device,
    speedups=speedups,
    gradient_checkpointing=gradient_checkpointing,
    keep_snapshots=keep_snapshots,
    keep_model=keep_model,
    report_to=report_to,
)
print(report.describe(run.record))
run.stream

# %% [markdown]
# ## Learning
#
# Each line gives the mean accuracy on the tasks so far. A finished run is read back, and an
# interrupted one resumes. To go one task at a time, call `run.learn(task)` and `run.measure(task)`
# for each of `run.tasks`.

# %%
print(report.describe(run.record))
run.finish()

# %% [markdown]
# ## What the method kept
#
# The texts and bytes that it carried from one task to the next. A generative method also reports
# how many samples it asked for, how many were well formed, and how many had a real label.

# %%
print(report.describe(run.record))
run.kept()

# %% [markdown]
# A few of those samples, as the model wrote them. Other methods have none.

# %%
print(report.describe(run.record))
run.samples()

# %% [markdown]
# ## Transfer
#
# A_T is the mean accuracy after the last task, and avg_incremental is its mean along the way. BWT
# is the change on a task between learning it and the end. FWT is the paper's: the gain on a task
# from learning it. GEM's FWT is the gain before learning it, over the pretrained model. Each JLT
# row says what its head saw and how it was scored.

# %%
print(report.describe(run.record))
run

# %% [markdown]
# The matrices behind those numbers, in percent. Row 0 is the pretrained model. Forgetting shows as
# a column that fades below the diagonal.

# %%
print(report.describe(run.record))
run.heat_maps()
