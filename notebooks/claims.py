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
# # Does the paper reproduce?
#
# Its main claim does: the head forgets, and the backbone hardly. The table under the parameters has
# a verdict on each of its ten claims, and the rest of this notebook makes them.
#
# A claim becomes *checks*, each a quantity and the range that would support it. The ranges are our
# reading of the paper's words: edit one to see whether a verdict rests on it. A *cell* is a
# backbone on a dataset, under each method that the claim covers, averaged over seeds. A claim
# *holds* in a cell if all its checks are in range there.
#
# From three cells on, a check also has a 95% interval. It is *supported* if that lies inside the
# range, *contradicted* if it lies outside, and otherwise has *too little data*.
#
# - *A_T* is the mean accuracy over all tasks after the last one.
# - *Backward transfer (BWT)* is the change on a task between learning it and the end. *Forward
#   transfer (FWT)* is the gain on a task from learning it.
# - There are three *levels*: the *classifier* is the model's own head, the *probe* a new linear
#   layer on its features, and the *backbone* a clustering of them.
# - A clustering's *ACC* is its accuracy once clusters are matched to classes. Its *ARI* (adjusted
#   Rand index) and *NMI* (normalized mutual information) need no matching. All three are 100 at
#   best.
# - In *class-incremental learning (CIL)* the model is not told which task a text is from. Nor is it
#   in *domain-incremental learning (DIL)*, where tasks share their labels, and which the paper does
#   not study.
# - In *task-incremental learning (TIL)* the model is told which task a text is from.
# - *Just LM-Head Tuning (JLT)* fits a new head to the trained backbone's features.
# - An *arm* is a method, with any settings that set it apart. A *slice* is a part of a dataset.

# %% tags=["parameters"]
study = "params/full.yaml"  # or None, for every run in `results`
results = None  # a folder in place of the study's
figures = None  # the same, for the exports
overrides = {}  # as given to `jlt-nb run`
export = "draft"  # or "final", which replaces the study's files
venue = "iclr"  # or neurips, icml or acl
columns = 2  # or 1, on a page that has two
methods = []  # such as ["base", "er"]; an empty list keeps all
backbones = []
datasets = []
algorithm = "spectral"  # another clustering, or one of the runs' `measures`
score = "acc"  # of a clustering: acc, ari or nmi
unit = "cell"  # what counts once in an interval: cell, backbone, dataset or seed
beside = None  # the claims.csv of another study, whose verdicts become a footnote

# %%
from itertools import pairwise
from math import inf

import pandas as pd

from jlt_nb import report
from jlt_nb.report import Check, Claim
from jlt_nb.report.exhibits.claims import checks_behind, judged_by, verdicts

# %% [markdown]
# Read the study's stored scores, and count its runs. No model is loaded.

# %%
stored, chosen = report.start("claims", globals(), "algorithm", "score", "unit", "beside")
print(chosen)
stored

# %% [markdown]
# ## The verdicts

# %%
chosen.show_answer()

# %% [markdown]
# ## The runs
#
# One row for each run and level. Runs scored on validation rows are no evidence, and are left out,
# as are those in DIL. Joint and the methods with a frozen backbone are left out, as theirs does not
# change from task to task. We read "near" and "about the same" as within 5 points.

# %%
table = stored.where(score_on="test").query("scenario != 'dil'")
table = report.with_arms(table, ["kind", "method", "dataset"], report.SHARED_PROTOCOL)
stored.need(table, "CIL or TIL runs scored on test rows")
runs = table[table.index.isin(stored.levels(chosen.algorithm, chosen.score).index)]
runs = report.ordered(runs.dropna(subset=["BWT", "FWT"]))
cil, til = (
    {level: runs[(runs["scenario"] == name) & (runs["level"] == level)] for level in report.LEVELS}
    for name in ("cil", "til")
)
near, once, each_arm = 5.0, report.UNITS[chosen.unit], ["backbone", "dataset", "arm"]
runs.groupby(["scenario", "level"]).size().to_frame("runs")

# %% [markdown]
# ## 1. Does the classifier forget far more than the backbone?
#
# The rows are Base's runs in CIL. The paper reports about −90 at the classifier. At the backbone it
# reports about −20 for decoders, and less forgetting for encoders.

# %%
found = {}
for kind, floor in (("decoder", -30), ("encoder", -20)):
    for level, claimed in (("classifier", (-inf, -70)), ("backbone", (floor, inf))):
        own = cil[level].query("method == 'base' and kind == @kind")
        found[f"{kind}s: {level} BWT"] = Check(own, ["BWT"], claimed, quantity=level)
words = "Base forgets in its head, and little in its backbone"
first = Claim(1, words, "BWT: classifier −90; backbone −20 or better", found, once)
first


# %% [markdown]
# ## 2. Is the probe blind to transfer?
#
# The claim is about every method, so each has checks of its own, on encoders and on decoders.

# %%
def each_method(rows, words, metric, claimed, **more):
    groups = list(rows.groupby(["kind", "title"], sort=False))
    found = {f"{kind}s, {title}: {words}": own for (kind, title), own in groups} or {words: rows}
    return {name: Check(own, [metric], claimed, **more) for name, own in found.items()}


# %% [markdown]
# Signs are dropped, so gains and losses cannot cancel. The probe's published recipe stops short of
# convergence, which can pass for transfer.

# %%
probes = cil["probe"].assign(BWT=cil["probe"]["BWT"].abs(), FWT=cil["probe"]["FWT"].abs())
sizes = {"limits": (0, 100), "quantity": "sizes"}
found = each_method(probes, "size of the probe's BWT", "BWT", (-inf, near), **sizes)
found |= each_method(probes, "size of the probe's FWT", "FWT", (-inf, near), **sizes)
second = Claim(2, "The probe shows no transfer", "BWT and FWT near 0", found, once, each_arm)
second

# %% [markdown]
# ## 3. Is forward transfer large only at the classifier?
#
# The classifier scores 0 on a task before it learns it, so its FWT is close to its accuracy.

# %%
found = each_method(cil["classifier"], "classifier FWT", "FWT", (80, inf), quantity="classifier")
found |= each_method(cil["backbone"], "backbone FWT", "FWT", (0, 25), quantity="backbone")
words = "FWT is large only at the classifier"
third = Claim(3, words, "classifier above 80; backbone 0 to 25", found, once, each_arm)
third

# %% [markdown]
# ## 4. Do BWT and FWT trade off at the backbone?
#
# A *point* is one arm on one dataset, and a correlation needs six. The paper finds the trade-off
# under every clustering and score, so here a cell is one of those on one backbone in one scenario.

# %%
clustered = table[table["variant"].map(report.is_clustering).astype(bool)]
clustered = clustered[~clustered["method"].isin(stored.with_subclasses(*report.UNCHANGING))]
measure = ["backbone", "scenario", "variant", "score"]
groups = report.over_seeds(clustered.dropna(subset=["BWT", "FWT"])).groupby(measure)
r = [(*key, report.correlation(own["BWT"], own["FWT"]), "") for key, own in groups]
r = pd.DataFrame(r, columns=[*measure, "r", "protocol"]).dropna()
r.groupby(measure[:2])["r"].agg(["count", "min", "median", "max"]).round(2)

# %% [markdown]
# The intervals are for the chosen clustering alone, and need ten points. Those share datasets and
# methods, so an interval speaks only for them.

# %%
point, each_run = ["arm", "dataset"], ["backbone", "scenario", "arm", "dataset", "repeat"]
wide = runs.pivot(index=each_run, columns="level", values=["BWT", "FWT"])
wide.columns = [f"{level} {metric}" for metric, level in wide.columns]
pair = {level: [f"{level} BWT", f"{level} FWT"] for level in report.LEVELS}
wide = wide.reindex(columns=sum(pair.values(), [])).astype(float).reset_index()
wide = report.ordered(wide.dropna(subset=pair["backbone"])).assign(protocol="")
groups = wide.groupby(["backbone", "scenario"], sort=False)
scopes = {f"{stored.title(name)} in {told.upper()}": own for (name, told), own in groups}

# %% [markdown]
# Pearson's r at the backbone, and how far it lies below that of each other level. BWT and FWT
# contain the matrix's diagonal with opposite signs, so noise alone makes them correlate negatively.
# The coupling test takes them from different seeds, which share no such noise. It has too little
# power for a large p to count against the claim.

# %%
found, tests = {}, []
for scope, own in (scopes or {"no runs": wide}).items():
    found[f"{scope}: backbone r"] = Check(own, pair["backbone"], (-0.9, -0.4), report.correlation)
    for level in ("classifier", "probe"):
        gap = Check(own, pair["backbone"] + pair[level], (-inf, 0), report.correlation_gap)
        found[f"{scope}: backbone r minus {level} r"] = gap
    n, p = report.coupling_test([seeds[pair["backbone"]] for _, seeds in own.groupby(point)])
    tests.append((f"{scope}: p for a trade-off across seeds", n, p))
counted, words = (
    {"r": Check(r, ["r"], (-1, -0.4), quantity="r")},
    "BWT and FWT trade off in the backbone",
)
fourth = Claim(4, words, "r −0.4 to −0.9", found, point, measure, counted=counted, digits=2)
fourth.add_tests(tests)
fourth

# %% [markdown]
# ## 5. Is the backbone's FWT the same in both scenarios?
#
# The rows are pairs of runs that differ only in the scenario.

# %%
scenarios = report.paired(cil["backbone"], til["backbone"], "FWT", "scenario")
check = Check(scenarios, ["difference"], (-near, near), quantity="CIL minus TIL")
words = "The backbone's FWT is the same in CIL and TIL"
fifth = Claim(5, words, "about equal", {"backbone FWT, CIL minus TIL": check}, once)
fifth

# %% [markdown]
# ## 6. Do larger backbones forget less?
#
# A row is one family of decoders under Base, with the same data and seed, at three sizes or more.
# It has the change in each metric for ten times the parameters. A family counts as one backbone.

# %%
decoders = cil["backbone"].query("method == 'base' and kind == 'decoder'")
slopes = [
    (*key, *(report.per_tenfold(own["parameters"], own[m]) for m in ("BWT", "FWT")))
    for key, own in decoders.groupby(["family", "dataset", "protocol", "repeat"])
    if own["parameters"].nunique() >= 3
]
slopes = pd.DataFrame(slopes, columns=["backbone", "dataset", "protocol", "repeat", "BWT", "FWT"])
found = {
    "backbone BWT per tenfold size": Check(
        slopes, ["BWT"], (0, inf), quantity="BWT per tenfold size"
    )
}
found["backbone FWT per tenfold size"] = Check(slopes, ["FWT"], (-near, near), quantity="FWT")
sixth = Claim(6, "Larger backbones forget less", "BWT rises; FWT is flat", found, once)
sixth

# %% [markdown]
# ## 7. Does JLT repair the head?
#
# The paper's JLT is told the task and sees its old data. The paper scores it on the label's first
# token and its baselines on the whole label. We never subtract one from the other, so the claim is
# judged twice, each time by the head that was tuned for that score: `per_task` on the first token,
# and `per_task_label` on the whole label.

# %%
heads = table.query("scenario == 'cil' and kind == 'decoder' and level == 'classifier'")
tuned = table.query("scenario == 'cil' and kind == 'decoder' and classifier == 'lm'")
on_token = tuned.query("variant == 'per_task' and score == 'first_token'")
on_label = tuned.query("variant == 'per_task_label' and score == 'acc'")
pd.concat([on_token, on_label])[
    ["backbone", "arm", "dataset", "seed", "variant", "score", "A_T"]
].round(1)


# %% [markdown]
# We read "tens of points" as more than 20. Generative replay should come near Joint, and beat the
# two methods with a frozen backbone, which have no first token to score.

# %%
def lifted(tuned, scored, scope, paper):
    own, found = heads[heads["score"] == scored], {}
    for other, floor in (("base", 20), ("joint", -near), ("seq_star", 0), ("klda_e", 0)):
        ours = tuned[
            tuned["method"].isin(["base"] if other == "base" else ["l2kd", "lamol_kd", "pcll"])
        ]
        pairs = report.paired(ours, own[own["method"] == other], "A_T", "method", "method_options")
        name = "Base gains" if other == "base" else f"replay minus {stored.method_title(other)}"
        found[f"with JLT, {scope}: {name}"] = Check(
            pairs, ["difference"], (floor, inf), quantity=name
        )
    has_joint = len(found[f"with JLT, {scope}: replay minus Joint"].rows) > 0
    words = "JLT lifts Base" + ", and brings replay to Joint's level" * has_joint
    return Claim(7, words, paper, found, once, each_arm, scope)


reported = "Base gains tens of points; replay nears Joint"
seventh = lifted(on_token, "first_token", "on the first token", reported)
seventh

# %%
seventh_on_labels = lifted(on_label, "acc", "on the whole label", "not reported")
seventh_on_labels

# %% [markdown]
# ## 8. In the end, does clustering beat the classifier?
#
# The rows are runs in CIL. The paper finds Topic3 to be the exception.

# %%
clusters = table[(table["variant"] == chosen.algorithm) & (table["score"] == "acc")]
finals = report.paired(clusters, cil["classifier"], "A_T")
topic3, others = (finals[(finals["dataset"] == "topic3") == wanted] for wanted in (True, False))
found = {
    "other data: clustering minus classifier": Check(
        others, ["difference"], (0, inf), quantity="lead"
    ),
    "Topic3: clustering minus classifier": Check(
        topic3, ["difference"], (-inf, 0), quantity="on Topic3"
    ),
}
words = "In the end, clustering beats the classifier"
eighth = Claim(8, words, "ahead, but for Topic3", found, once, each_arm)
eighth

# %% [markdown]
# ## 9. Do the methods rank in TIL as the paper has them?
#
# The rows are pairs of runs that differ only in the method, for each two neighbours in the ranking.
# Every difference should be positive.

# %%
found = {}
for level, own in til.items():
    for neighbours in pairwise(["er", "base", "clser", "derpp"]):
        better, worse = (own[own["method"] == name] for name in neighbours)
        pairs = report.paired(better, worse, "BWT", "method", "method_options")
        title = f"{level} BWT, {' minus '.join(map(stored.method_title, neighbours))}"
        found[title] = Check(pairs, ["difference"], (0, inf), quantity="steps")
ninth = Claim(
    9, "In TIL, methods rank alike at every level", "ER, Base, CLS-ER, DER++", found, once
)
ninth

# %% [markdown]
# ## 10. Is BWT + FWT a constant of the backbone?
#
# A row is a set of CIL runs that differ only in the method, with the standard deviation of their
# sums. A method that ran with several sets of options counts once.

# %%
sums = cil["backbone"].assign(total=lambda own: own["BWT"] + own["FWT"])
alike = ["backbone", "dataset", "repeat", "protocol"]
shared = report.settings_text(sums, [key for key in report.PROTOCOL if key != "method_options"])
varied = shared.groupby([sums["backbone"], sums["dataset"]]).transform("nunique") > 1
sums["protocol"] = report.in_words(shared.where(varied, ""))
spread = (
    sums.groupby([*alike, "method"])["total"].mean().groupby(alike).std().dropna().reset_index()
)
check = Check(spread, ["total"], (-inf, near), limits=(0, 200), quantity="deviation")
found = {"deviation of BWT + FWT across methods": check}
tenth = Claim(
    10, "The backbone's BWT + FWT is the same for all methods", "about constant", found, once
)
tenth

# %% [markdown]
# ## The exports
#
# The verdicts, which also go to the top of this notebook. A measure that is no clustering cannot
# judge every claim.

# %%
claims = [
    first,
    second,
    third,
    fourth,
    fifth,
    sixth,
    seventh,
    seventh_on_labels,
    eighth,
    ninth,
    tenth,
]
claims = judged_by(chosen, claims)
exhibit = verdicts(chosen, table, claims)
chosen.show_answer(exhibit)
chosen.export(exhibit)

# %% [markdown]
# And the checks that have an interval. One in many may be contradicted by chance, so those that no
# longer are after Bonferroni's correction are marked.

# %%
checks = checks_behind(chosen, table, claims)
chosen.export(checks, "checks")
