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
# # Your own method
#
# A method is a class of a dozen lines, and the rest is done for you. We write two that are not
# built in, a measure and a head. Then we pick a weight on validation rows, run seeds against Base
# and ER, and export a table and a curve. It takes about five minutes on two cores. The data is the
# bundled corpus, which a language model wrote and labelled, so the numbers are a demonstration and
# no benchmark.
#
# - *A_T* is the mean accuracy over all tasks, after the last one.
# - In *class-incremental learning (CIL)* the model must choose among all the classes that it has
#   met.
# - *Backward transfer (BWT)* is the change on a task between learning it and the end.
#
# The runs' settings are the keywords of the call to `Run` below.

# %% tags=["parameters"]
seeds = [0, 1, 2]
weights = [1, 100, 10_000]  # to pick from
results = "results/own_method"  # a run that is stored there is read back
figures = "figures/own_method"
export = "draft"  # which replaces nothing; "final" replaces the last final files
venue = "iclr"  # or neurips, icml or acl
columns = 2  # or 1, on a page that has two

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
import numpy as np
import pandas as pd
import torch

from jlt_nb import JLTHead, Method, Run, report
from jlt_nb.methods.base import split
from jlt_nb.methods.er import ER


# %% [markdown]
# ## Memory aware synapses
#
# A method is a subclass of `Method`, which by itself is Base: train on each task with cross-entropy
# (CE), and keep nothing. MAS (Aljundi et al. 2018) ties each weight $\theta_i$ to its value
# $\theta^*_i$ at the end of the last task, as firmly as the old tasks' logits $z$ depend on it:
#
# $$L = \mathrm{CE} + \lambda \sum_i \Omega_i \, (\theta_i - \theta^*_i)^2, \qquad
# \Omega_i = \sum_{\text{old tasks}} \mathrm{mean}_x
# \left| \frac{\partial \|z(x)\|^2}{\partial \theta_i} \right|$$
#
# Whatever is assigned to `self` is counted as kept, and is checkpointed. A class that the model has
# not met has logit $-\infty$.

# %%
class MAS(Method):
    def setup(self):
        self.importance = {}
        self.anchor = {}

    def loss(self, batch):
        penalty = 0
        for name, weight in self.model.named_parameters():
            if name in self.importance:
                penalty += (self.importance[name] * (weight - self.anchor[name]) ** 2).sum()
        return self.model(batch).cross_entropy() + self.options["weight"] * penalty

    def end_task(self, task, rows):
        sample = self.rng.sample(rows, min(len(rows), 16))
        for row in sample:
            self.model.zero_grad()
            self.model([row]).logits.nan_to_num(neginf=0).square().sum().backward()
            for name, weight in self.model.named_parameters():
                if weight.grad is not None:
                    share = weight.grad.abs() / len(sample)
                    self.importance[name] = self.importance.get(name, 0) + share
        for name, weight in self.model.named_parameters():
            self.anchor[name] = weight.detach().clone()


# %% [markdown]
# ## Replay with an asymmetric loss
#
# A built-in method can be subclassed too. ER replays one stored text of each class. In this form of
# ER-ACE (Caccia et al. 2022), a new text competes only among its own task's classes, so it cannot
# push the old classes down. Replayed texts compete among all.

# %%
class ACE(ER):
    def loss(self, batch):
        new, replayed = self.model.each(*split(batch))
        of_task = self.model.class_mask[self.task_number - 1]
        new = new._replace(logits=new.logits.masked_fill(~of_task, -torch.inf))
        return new.cross_entropy() + replayed.cross_entropy()


# %% [markdown]
# ## A measure
#
# A measure is a function of the features after each task. `train` and `test` have `.values`,
# `.labels` and `.tasks`, and it returns one value for each task. This *margin* asks how much nearer
# a test text is to its own class's mean than to any other's, by 100 times the cosine. It gets a
# matrix and a BWT like any other score.

# %%
def margin(train, test):
    labels = np.unique(train.labels)
    means = np.stack([train.values[train.labels == label].mean(axis=0) for label in labels])
    cosines = test.values @ means.T
    cosines /= np.outer(np.linalg.norm(test.values, axis=1), np.linalg.norm(means, axis=1))
    is_true_class = test.labels[:, None] == labels
    gaps = cosines[is_true_class] - np.where(is_true_class, -1, cosines).max(axis=1)
    return [100 * gaps[test.tasks == task].mean() for task in np.unique(test.tasks)]


# %% [markdown]
# ## A JLT head
#
# *Just LM-Head Tuning (JLT)* repairs a model by fitting a new head on its features. A head of your
# own is a subclass of `JLTHead`. It meets each task's rows before and after the model trains on
# them, and `fit` returns the new head.
#
# This one stores no text. It keeps a Gaussian for each class, with one shared covariance. Training
# moves the features, so the stored means go out of date. As in SDC (Yu et al. 2020), each old mean
# then moves as the new rows near it have moved, by `correction` times their weighted mean drift.

# %%
class Gaussians(JLTHead):
    class Options(JLTHead.Options):
        correction: float = 1.0
        shrinkage: float = 0.5

    def setup(self):
        self.means = []
        self.scatter = 0

    def begin_task(self, task, rows):
        self.before = self.features(rows)

    def end_task(self, task, rows):
        after = self.features(rows)
        for index, mean in enumerate(self.means):
            distances = (self.before - mean).square().sum(dim=1)
            nearness = (-distances / distances.mean()).softmax(dim=0)
            self.means[index] = mean + self.options.correction * nearness @ (after - self.before)
        labels = torch.tensor([row.label for row in rows])
        for label in task.classes:
            self.means.append(after[labels == label].mean(dim=0))
            centred = after[labels == label] - self.means[-1]
            self.scatter += centred.T @ centred
        del self.before

    def fit(self, task):
        means = torch.stack(self.means)
        spherical = self.scatter.diag().mean() * torch.eye(len(self.scatter))
        covariance = torch.lerp(self.scatter, spherical, self.options.shrinkage)
        head = torch.nn.Linear(means.shape[1], len(means))
        head.weight.data = torch.linalg.solve(covariance, means.T).T
        head.bias.data = -(head.weight.data * means).sum(dim=1) / 2
        return head


# %% [markdown]
# ## The settings
#
# To try other settings, change them in this call. A misspelt one is refused.
#
# Every cell below asks for its runs afresh. A stored run is read back only if these settings and
# the code above are as they were. So after an edit, any cell trains what has changed, and never
# shows an old score. A line appears for each run that is trained.

# %%
def finished(method, jlt=(), subfolder="methods", **changes):
    run = Run(
        backbone="minilm",  # an encoder
        dataset="demo",
        tasks=3,
        train_per_class=10,
        epochs=3,
        batch_size=8,
        lr=1e-4,
        probe=False,
        clustering=[],
        jlt=jlt,
        method=method,
        results=f"{results}/{subfolder}",
        **changes,
    )
    is_new = run.record.status != "finished"
    *_, last_task = run.steps()
    if is_new:
        print(f"{report.describe(run.record)}. {last_task}", flush=True)
    return run


# %% [markdown]
# ## Picking a weight
#
# With `score_on="validation"`, a run is scored on held-out training texts. So the test texts play
# no part in choosing $\lambda$. A tie goes to the first weight. If the best is at an end of its
# list, a paper should try more.

# %%
def sweep():
    accuracies = {}
    for weight in weights:
        run = finished(MAS, method_options={"weight": weight}, score_on="validation")
        accuracies[weight] = run.transfer().loc["classifier", "A_T"]
    return pd.Series(accuracies, name="A_T on validation rows").rename_axis("weight")


sweep().round(1).to_frame()


# %% [markdown]
# ## Seeds, against Base and ER
#
# Now the test texts are scored, and our measure is taken.

# %%
def compared():
    best_weight = float(sweep().idxmax())
    rivals = [("base", {}), ("er", {}), (MAS, {"weight": best_weight}), (ACE, {})]
    folders = [
        finished(method, method_options=options, seed=seed, measures=[margin]).folder
        for method, options in rivals
        for seed in seeds
    ]
    return report.read_runs(folders, figures)


compared().table[["arm", "seed", "measure", "A_T", "BWT"]].round(1)

# %% [markdown]
# ## A table
#
# The mean and standard deviation over seeds. The export has LaTeX, Markdown and the numbers.

# %%
stored = compared()
runs = stored.costs(report.with_measures(stored.table, ("classifier", "", "acc")))
margins = stored.table[stored.table["variant"] == "margin"].set_index("run")["A_T"]
runs["Margin"] = runs["run"].map(margins)
means = report.over_seeds(runs, ["A_T", "BWT", "Margin", "kept_bytes"])

entries = pd.DataFrame({"Method": report.marked_arms(means)})
for metric in ("A_T", "BWT", "Margin"):
    entries[metric] = report.mean_and_sd(means, metric)
entries["Size kept"] = means["kept_bytes"].map(report.size)

caption = "Final accuracy and BWT in percent, and the features' final margin, as mean ± deviation."
numbers = means[["arm", "A_T", "A_T_sd", "BWT", "BWT_sd", "Margin", "Margin_sd", "kept_bytes"]]
exporter = report.Exporter(stored, export=export, venue=venue, columns=columns)
exporter.export(
    entries, "own_method_table", caption, runs, data=numbers, key=report.unfair_note(runs)
)

# %% [markdown]
# ## A curve
#
# After each task, the mean accuracy on the tasks learnt so far.

# %%
stored = compared()
runs = report.with_measures(stored.table, ("classifier", "", "acc"))
curves = report.accuracy_curves(stored.scores, runs)

exporter = report.Exporter(stored, export=export, venue=venue, columns=columns)
with report.styled():
    figure, (axes,) = exporter.page.panels(1, 2.0)
    legend = report.Marks(stored, curves).lines(axes, curves, "learnt", "accuracy")
    axes.set(xlabel="tasks learnt", ylabel="accuracy (%)", xticks=curves["learnt"].unique())
    report.legend_below(figure, legend)

caption = f"""Mean accuracy on the tasks learnt so far, in bands of one standard deviation.
{report.unfair_note(runs)}"""
numbers = curves[["arm", "seed", "learnt", "accuracy"]]
exporter.export(figure, "own_method_curve", caption, runs, data=numbers)

# %% [markdown]
# ## Our head beside the paper's
#
# All heads share one training of Base. The paper's per-task head is told each test text's task and
# gets that task's training texts back, so it is not fair. Its last-task head is tuned on the newest
# task alone. Ours is fitted with and without its correction.

# %%
heads = ["per_task", "current", {Gaussians: {"correction": [0.0, 1.0]}}]
folders = [finished("base", heads, "heads", seed=seed).folder for seed in seeds]
table = report.read_runs(folders, figures).table
table.groupby(["measure", "fair"], sort=False)[["A_T", "BWT"]].mean().round(1)

# %% [markdown]
# ## From here to a study
#
# For real datasets and many seeds, move the same code to a file. Copy the cell of imports and those
# of `MAS`, `ACE` and `margin`, unchanged, into `my_methods.py` in the folder where you run
# `jlt-nb`. A study file names them as `my_methods:MAS`. This one repeats the runs above. Save it as
# `params/mine.yaml`, and change its `dataset`, `backbone` or `seed` as you like.

# %%
stored = compared()
study_file = report.study_grid(stored, stored.table).replace(f"{MAS.__module__}:", "my_methods:")
study_file += "exhibits: {compare: {}}\n"
print(study_file)

# %% [markdown]
# ```
# jlt-nb run params/mine.yaml        # or with --slurm
# jlt-nb figures params/mine.yaml    # results, curves, paired tests, losses and settings
# ```
#
# `docs/own_method.md` has the whole interface: more weights to train, gradients and hooks.
