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
# From an equation to a paper's table. We write two textbook methods and one measure, pick each
# method's weight on validation rows, run seeds against Base and ER, and export a table and a curve.
# It takes about five minutes on two cores. The data is the bundled corpus, which a language model
# wrote and labelled, so the numbers are a demonstration and no benchmark.
#
# The scenario is class-incremental learning (CIL): the model must choose among all the classes
# that it has met. A_T is the mean accuracy over all tasks after the last one. Backward transfer
# (BWT) is the change on a task between learning it and the end.

# %% tags=["parameters"]
backbone = "minilm"  # an encoder
lr = 1e-4
epochs = 3
tasks = 3
train_per_class = 10
seeds = [0, 1, 2]
ewc_weights = [1e2, 1e4, 1e6]
lwf_weights = [1, 10, 100]
results = "results/own_method"  # a run that is stored there is read back
figures = "figures/own_method"

# %%
import io
from contextlib import redirect_stdout

import numpy as np
import pandas as pd
import seaborn as sns

from jlt_nb import Method, Run, report
from jlt_nb.notebooks import check_parameters

# %% [markdown]
# ## Elastic weight consolidation
#
# A method is a subclass of `Method`, which by itself is Base: train on each task with
# cross-entropy, and keep nothing. EWC (Kirkpatrick et al. 2017) ties each weight $\theta_i$ to its
# value $\theta^*_i$ at the end of the last task, as firmly as the old tasks depend on it:
#
# $$L = \mathrm{CE} + \frac{\lambda}{2} \sum_i F_i \, (\theta_i - \theta^*_i)^2, \qquad
# F_i = \sum_{\text{old tasks}} \mathrm{mean}_{(x, y)}
# \left( \frac{\partial \log p(y \mid x)}{\partial \theta_i} \right)^2$$
#
# This form uses the true labels, and keeps one $F$ and one $\theta^*$ for all old tasks. Whatever
# is assigned to `self` is counted as kept, and is checkpointed after each task.


# %%
class EWC(Method):
    def setup(self):
        self.fisher, self.anchor = {}, {}

    def loss(self, batch):
        penalty = sum(
            (self.fisher[name] * (p - self.anchor[name]) ** 2).sum()
            for name, p in self.model.named_parameters()
            if name in self.fisher
        )
        return self.model(batch).cross_entropy() + self.options["weight"] / 2 * penalty

    def end_task(self, task, rows):
        sample = self.rng.sample(rows, min(len(rows), 16))
        for row in sample:
            self.model.zero_grad()
            self.model([row]).cross_entropy().backward()
            for name, p in self.model.named_parameters():
                if p.grad is not None:
                    self.fisher[name] = self.fisher.get(name, 0) + p.grad**2 / len(sample)
        self.anchor = {name: p.detach().clone() for name, p in self.model.named_parameters()}


# %% [markdown]
# ## Learning without forgetting
#
# LwF (Li and Hoiem 2016) keeps the model of the last task as a teacher. On the new task's rows, the
# student must share its belief among the old classes as the teacher does, with both softened by a
# temperature $\tau$:
#
# $$L = \mathrm{CE} + \lambda \, \tau^2 \, \mathrm{KL} \left(
# \mathrm{softmax}(z^{\text{teacher}}_{\text{old}} / \tau) \,\big\|\,
# \mathrm{softmax}(z_{\text{old}} / \tau) \right)$$
#
# The classes that the teacher has not met have logit $-\infty$, and `distillation` leaves them out.


# %%
class LwF(Method):
    teacher = None

    def loss(self, batch):
        student = self.model(batch)
        if self.teacher is None:
            return student.cross_entropy()
        drift = student.distillation(self.teacher(batch).logits, temperature=2)
        return student.cross_entropy() + self.options["weight"] * drift

    def end_task(self, task, rows):
        self.teacher = self.model.frozen_copy()


# %% [markdown]
# ## A measure
#
# A measure is a function of the features after each task. `train` and `test` have `.values`,
# `.labels` and `.tasks`, and it returns one value for each task. This one asks how much nearer a
# test row is to its own class's mean than to any other's, by 100 times the cosine. It gets a matrix
# and a BWT like any other score.


# %%
def margin(train, test):
    means = np.stack([train.values[train.labels == k].mean(0) for k in np.unique(train.labels)])
    cosines = test.values @ means.T
    cosines /= np.outer(np.linalg.norm(test.values, axis=1), np.linalg.norm(means, axis=1))
    own = test.labels[:, None] == np.unique(train.labels)
    gaps = cosines[own] - np.where(own, -1, cosines).max(axis=1)
    return [100 * gaps[test.tasks == task].mean() for task in np.unique(test.tasks)]


# %% [markdown]
# ## Picking a weight
#
# Every run shares these settings. A run's folder depends on its method's code, so editing a class
# above and running the cells again trains only what has changed.

# %%
check_parameters(globals())
shared = {"backbone": backbone, "dataset": "demo", "tasks": tasks, "results": results}
shared |= {"lr": lr, "epochs": epochs, "batch_size": 8, "train_per_class": train_per_class}
shared |= {"probe": False, "clustering": [], "jlt": []}


def finished(method, **settings):
    run = Run(method=method, **shared, **settings)
    with redirect_stdout(io.StringIO()):  # a line for each task
        run.finish()
    return run


# %% [markdown]
# With `score_on="validation"`, a run is scored on held-out training rows. So the test rows play no
# part in choosing $\lambda$. A tie goes to the first weight. If the best is at an end of its list,
# a paper should try more.

# %%
tried = {}
for kind, candidates in ((EWC, ewc_weights), (LwF, lwf_weights)):
    for value in candidates:
        trial = finished(kind, method_options={"weight": value}, score_on="validation")
        tried[kind.__name__, value] = trial.transfer().loc["classifier", "A_T"]
sweep = pd.Series(tried, name="A_T on validation rows").rename_axis(["method", "weight"])
picked = {name: float(value) for name, value in sweep.groupby("method").idxmax()}
print(f"Picked: {picked}")
sweep.round(1).to_frame()

# %% [markdown]
# ## Seeds, against Base and ER
#
# ER replays one stored row of each class. Now the test rows are scored, and our measure is taken.

# %%
rivals = [("base", {}), ("er", {})]
rivals += [(kind, {"weight": picked[kind.__name__]}) for kind in (EWC, LwF)]
folders = [
    finished(kind, method_options=given, seed=seed, measures=[margin]).folder.name
    for kind, given in rivals
    for seed in seeds
]

# %% [markdown]
# From here on, only stored scores are read. One row for each of those runs:

# %%
stored = report.read_results(None, results, figures)
ours = stored.table[stored.table["run"].isin(folders)]
margins = ours[ours["variant"] == "margin"].set_index("run")
runs = stored.costs(
    report.ordered(ours[(ours["level"] == "classifier") & (ours["score"] == "acc")])
)
runs["arm"] = runs["title"]
runs["margin"], runs["margin_BWT"] = (runs["run"].map(margins[key]) for key in ("A_T", "BWT"))
runs[["arm", "seed", "A_T", "BWT", "margin", "margin_BWT"]].round(1)

# %% [markdown]
# ## A table
#
# The mean and standard deviation over seeds. The export has LaTeX, Markdown and the numbers.

# %%
titles = {"A_T": "A_T", "BWT": "BWT", "margin": "Margin", "margin_BWT": "Margin's BWT"}
arms = runs.groupby("arm", sort=False)
summary = arms[[*titles, "kept_bytes"]].mean().join(arms[list(titles)].std().add_suffix("_sd"))
summary = summary.reset_index()
cells = pd.DataFrame({"Method": summary["arm"]})
for key, title in titles.items():
    cells[title] = [report.number(mean, 1, sd) for mean, sd in summary[[key, f"{key}_sd"]].values]
cells["Size kept"] = summary["kept_bytes"].map(report.size)

# %%
gains = summary.set_index("arm")["A_T"] - summary["A_T"].iloc[0]
said = ", ".join(f"{arm} {report.number(gain)}" for arm, gain in gains.iloc[1:].items())
table = report.Exhibit(
    "Final accuracy and BWT in percent, and the features' final margin with its BWT. Entries are "
    "means over seeds with their standard deviation. The weights were picked on validation rows: "
    f"{picked['EWC']:g} for EWC and {picked['LwF']:g} for LwF.",
    summary,
    panels=[report.Panel(f"{stored.title(backbone)}, CIL", cells)],
    reading=f"Final accuracy less Base's, in points: {said}.",
    scale=stored.scale(runs),
)
print(f"Exported to {figures}:", *table.export(stored.figures / "own_method_table"))
table

# %% [markdown]
# ## A curve
#
# After each task, the mean accuracy on the tasks learnt so far.

# %%
curves = report.accuracy_curves(stored.scores, runs)
look = {"palette": stored.colours(curves), "markers": report.markers(curves["arm"])}
look |= {"hue": "arm", "style": "arm", "errorbar": "sd", "err_kws": {"linewidth": 0}}
with report.styled():
    figure, (axes,) = stored.page.panels(1, 2.0)
    sns.lineplot(curves, x="learnt", y="accuracy", ax=axes, **look)
    axes.set(xlabel="tasks learnt", ylabel="accuracy (%)", xticks=range(1, tasks + 1))
    report.one_legend(figure)
curve = report.Exhibit(
    "Mean accuracy on the tasks learnt so far. Lines are means over seeds, and bands are one "
    "standard deviation.",
    curves[["arm", "seed", "learnt", "accuracy"]],
    figure,
    scale=stored.scale(runs),
)
print(f"Exported to {figures}:", *curve.export(stored.figures / "own_method_curve"))
curve

# %% [markdown]
# ## From here to a study
#
# For real datasets and many seeds, move the same code to a file. Copy the cells of `EWC`, `LwF` and
# `margin`, unchanged, into `my_methods.py` in the folder where you run `jlt-nb`, below these lines:
#
# ```python
# import numpy as np
#
# from jlt_nb import Method
# ```
#
# A study file names them as `my_methods:EWC`. This one repeats the runs above. Save it as
# `params/mine.yaml`, and change its `dataset`, `backbone` or `seed` as you like.

# %%
study_file = stored.study_lines(runs).replace(f"{EWC.__module__}:", "my_methods:")
study_file += "exhibits: {compare: {}}\n"
print(study_file)

# %% [markdown]
# ```
# jlt-nb run params/mine.yaml        # or with --slurm
# jlt-nb figures params/mine.yaml    # curves, results, paired differences and losses
# ```
#
# `docs/own_method.md` has the whole interface: more weights to train, gradients, hooks and
# subclasses of the built-in methods.
