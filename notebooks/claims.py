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
# # The paper's ten claims
#
# Which of the paper's claims hold in these results? Each claim becomes one or more checks. A check
# has its rows, an estimate with a 95% bootstrap interval, and the range that would support it. The
# ranges are our reading of the paper's words: edit one to see whether the verdict rests on it.
#
# A check is *supported* if its interval lies inside the range, *contradicted* if it lies outside,
# and otherwise has *too little data*. An interval needs five rows, or ten for a correlation. With
# few seeds, the intervals describe these backbones and datasets only.
#
# Backward transfer (BWT) is the change on a task between learning it and the end. Forward transfer
# (FWT) is the gain on a task from learning it. A_T is the mean score after the last task. The
# model is told the task in task-incremental learning (TIL), and not in class-incremental learning
# (CIL).

# %% tags=["parameters"]
study = "params/cpu.yaml"  # or None, for every run in `results`
results = None  # these two folders default to the study's
figures = None
overrides = {}  # as given to `jlt-nb run`

# None takes the study's choice, or else the default in the cell that reads the study.
algorithm = None  # kmeans, gmm, spectral, agglomerative or deep
score = None  # acc, ari or nmi

# %%
from itertools import pairwise
from math import inf, nan

import pandas as pd

from jlt_nb import report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model or data is loaded.

# %%
stored, chosen = report.start("claims", globals(), algorithm="spectral", score="acc")
print(chosen)
stored

# %% [markdown]
# One row for each run and level. Joint, SEQ* and KLDA are left out, as their backbone does not
# change from task to task. To drop a dataset, filter `table` here.

# %%
table = stored.table
runs = stored.levels(chosen.algorithm, chosen.score).dropna(subset=["BWT", "FWT"])
runs = runs[runs["run"].isin(table["run"])]
cil, til = (
    {level: runs[(runs["scenario"] == name) & (runs["level"] == level)] for level in report.LEVELS}
    for name in ("cil", "til")
)
runs.groupby(["scenario", "level"]).size().to_frame("runs")

# %% [markdown]
# `report.judge(rows, (low, high))` makes one check. Each claim's cell records its checks and shows
# them. We read "near" and "about the same" as within 5 points.

# %%
near = 5.0
claims, checks = {}, {}
about = ["backbone", "method", "dataset", "seed"]


def record(number, words, found):
    claims[number] = words
    checks[number] = pd.DataFrame(found.values(), index=pd.Index(found, name="quantity"))
    return checks[number].round(2)


# %% [markdown]
# ## 1. Does the classifier forget far more than the backbone?
#
# The rows are Base's runs in CIL.

# %%
base = pd.concat([cil["classifier"], cil["backbone"]]).query("method == 'base'")
base[["kind", *about, "level", "BWT"]].round(1)

# %% [markdown]
# The paper reports about −90 at the classifier. At the backbone it reports about −20 for decoders,
# and less forgetting for encoders.

# %%
found = {}
for kind, floor in (("decoder", -30), ("encoder", -20)):
    for level, claimed in (("classifier", (-inf, -70)), ("backbone", (floor, inf))):
        own = base[(base["kind"] == kind) & (base["level"] == level)]
        found[f"{kind}s: {level} BWT"] = report.judge(own["BWT"], claimed)
record(1, "Under Base the classifier forgets almost everything, and the backbone little.", found)

# %% [markdown]
# ## 2. Is the probe blind to transfer?
#
# The rows are every method's runs in CIL.

# %%
cil["probe"][[*about, "BWT", "FWT"]].round(1)

# %% [markdown]
# Signs are dropped, so that gains and losses cannot cancel.

# %%
found = {
    f"size of the probe's {metric}": report.judge(cil["probe"][metric].abs(), (0, near))
    for metric in ("BWT", "FWT")
}
record(2, "The probe's BWT and FWT are near 0 for every method.", found)

# %% [markdown]
# ## 3. Is forward transfer large only at the classifier?
#
# The rows are the same runs, at the other two levels.

# %%
pd.concat([cil["classifier"], cil["backbone"]])[[*about, "level", "FWT"]].round(1)

# %% [markdown]
# The classifier scores 0 on a task before it learns it, so its FWT is close to its accuracy.

# %%
found = {
    "classifier FWT": report.judge(cil["classifier"]["FWT"], (80, inf)),
    "backbone FWT": report.judge(cil["backbone"]["FWT"], (0, 25)),
}
record(3, "The classifier's FWT is above 80, and the backbone's between 0 and 25.", found)

# %% [markdown]
# ## 4. Do BWT and FWT trade off at the backbone?
#
# The rows are runs, each with its BWT and FWT at every level.

# %%
transfer = {
    name: {level: own.set_index("run")[["BWT", "FWT"]] for level, own in levels.items()}
    for name, levels in (("CIL", cil), ("TIL", til))
}
pd.concat({name: pd.concat(own, axis=1) for name, own in transfer.items()}).round(1)

# %% [markdown]
# Pearson's r at the backbone, and how far it lies below that of each other level.

# %%
correlations = {}
for name, own in transfer.items():
    title = f"{name}: backbone r"
    correlations[title] = report.judge(own["backbone"], (-0.9, -0.4), report.correlation)
    for level in ("classifier", "probe"):
        both = pd.concat([own["backbone"], own[level]], axis=1, join="inner")
        gap = report.judge(both, (-inf, 0), report.correlation_gap)
        correlations[f"{title} minus {level} r"] = gap

# %% [markdown]
# BWT and FWT contain the matrix's diagonal with opposite signs, so noise alone makes them
# correlate negatively. A permutation test keeps that coupling in its null. It can support the
# claim, but never contradict it.

# %%
found = dict(correlations)
for name, own in (("CIL", cil["backbone"]), ("TIL", til["backbone"])):
    cells = stored.scores.merge(own[["run", *report.MEASURE]]).groupby("run")
    null, p = report.coupling_test([report.matrix(c, c["n_tasks"].iloc[0])[1:] for _, c in cells])
    check = {"claimed_low": 0, "claimed_high": 0.05, "n": len(own), "estimate": p}
    check |= {"low": nan, "high": nan, "verdict": "supported" if p < 0.05 else "too little data"}
    found[f"{name}: p against shared noise (its r: {report.number(null, 2)})"] = check
record(4, "BWT and FWT correlate negatively at the backbone, more than at the other levels.", found)

# %% [markdown]
# ## 5. Is the backbone's FWT the same in both scenarios?
#
# The rows are pairs of runs that differ only in the scenario: CIL first, TIL second.

# %%
scenarios = report.paired(cil["backbone"], til["backbone"], "FWT", "scenario")
scenarios.round(1)

# %% [markdown]
# The mean difference should be near 0.

# %%
found = {"backbone FWT, CIL minus TIL": report.judge(scenarios["difference"], (-near, near))}
record(5, "Backbone FWT is about the same in CIL and TIL.", found)

# %% [markdown]
# ## 6. Do larger backbones forget less?
#
# A row is one family of decoders under Base, with the same data and seed, at three sizes or more.
# It has the change in each metric for ten times the parameters.

# %%
decoders = cil["backbone"].query("method == 'base' and kind == 'decoder'")
slopes = pd.DataFrame(
    [
        (key[0], key[2], *(report.per_tenfold(own["parameters"], own[m]) for m in ("BWT", "FWT")))
        for key, own in decoders.groupby(["family", "data_hash", "seed", "epochs", "batch_size"])
        if own["backbone"].nunique() >= report.MIN_POINTS
    ],
    columns=["family", "seed", "BWT", "FWT"],
)
slopes.round(1)

# %% [markdown]
# BWT should rise, and FWT should stay near where it is.

# %%
found = {
    "backbone BWT per tenfold size": report.judge(slopes["BWT"], (0, inf)),
    "backbone FWT per tenfold size": report.judge(slopes["FWT"], (-near, near)),
}
record(6, "Within a family, backbone BWT improves with size and FWT stays flat.", found)

# %% [markdown]
# ## 7. Does JLT repair the head?
#
# The rows are pairs of decoders' A_T. The first is the paper's Just LM-Head Tuning (JLT), which is
# told the task, sees its old data, and is scored on the label's first token. The second is a
# method's own head, which has none of that help.

# %%
tuned = table.query("scenario == 'cil' and variant == 'per_task' and score == 'first_token'")
heads = table.query("scenario == 'cil' and level == 'classifier' and score == 'acc'")
heads = heads[heads["kind"] == "decoder"]
replay = tuned[tuned["method"].isin(["l2kd", "lamol_kd", "pcll"])]
lifts = {"base": report.paired(tuned[tuned["method"] == "base"], heads, "A_T")}
for other in ("joint", "seq_star", "klda_e"):
    rival = heads[heads["method"] == other]
    lifts[other] = report.paired(replay, rival, "A_T", "method", "method_options")
pd.concat(lifts, names=["against"]).round(1)

# %% [markdown]
# We read "tens of points" as more than 20. Generative replay should come near Joint, and beat the
# two methods with a frozen backbone.

# %%
title = "Base: JLT (task id, old data, first token) minus own head"
found = {title: report.judge(lifts["base"]["difference"], (20, inf))}
for other, floor in (("joint", -near), ("seq_star", 0), ("klda_e", 0)):
    title = f"replay with that JLT minus {report.method_title(other)}"
    found[title] = report.judge(lifts[other]["difference"], (floor, inf))
record(7, "JLT lifts Base by tens of points, and generative replay to Joint's level.", found)

# %% [markdown]
# ## 8. In the end, does clustering beat the classifier?
#
# The rows are runs in CIL, with the clustering's final accuracy first and the classifier's second.

# %%
clusters = stored.where(level="backbone", variant=chosen.algorithm, score="acc", scenario="cil")
finals = report.paired(clusters[clusters["run"].isin(runs["run"])], cil["classifier"], "A_T")
finals.round(1)

# %% [markdown]
# The paper finds Topic3 to be the exception.

# %%
gaps, topic3 = finals["difference"], finals["dataset"] == "topic3"
found = {
    "other data: clustering minus classifier": report.judge(gaps[~topic3], (0, inf)),
    "Topic3: clustering minus classifier": report.judge(gaps[topic3], (-inf, 0)),
}
record(8, "After the last task, clustering ACC beats the classifier, except on Topic3.", found)

# %% [markdown]
# ## 9. Do the methods rank in TIL as the paper has them?
#
# The rows are pairs of runs that differ only in the method, for each two neighbours in the
# ranking.

# %%
ranked = {}
for level, own in til.items():
    for pair in pairwise(["er", "base", "clser", "derpp"]):
        better, worse = (own[own["method"] == name] for name in pair)
        title = f"{level} BWT, {' minus '.join(map(report.method_title, pair))}"
        ranked[title] = report.paired(better, worse, "BWT", "method", "method_options")
pd.concat(ranked).round(1)

# %% [markdown]
# Every difference should be positive.

# %%
found = {title: report.judge(own["difference"], (0, inf)) for title, own in ranked.items()}
record(9, "In TIL, BWT ranks ER > Base > CLS-ER > DER++ at every level.", found)

# %% [markdown]
# ## 10. Is BWT + FWT a constant of the backbone?
#
# A row is a set of CIL runs that differ only in the method, with the standard deviation of their
# sums.

# %%
sums = cil["backbone"].assign(total=lambda own: own["BWT"] + own["FWT"])
alike = [key for key in report.PAIRING if key not in ("method", "method_options")]
spread = sums.groupby(alike, dropna=False)["total"].agg(["std", "count"]).dropna().reset_index()
spread[["backbone", "data_hash", "seed", "count", "std"]].round(1)

# %% [markdown]
# The deviation should be near 0.

# %%
found = {"deviation of BWT + FWT across methods": report.judge(spread["std"], (0, near))}
record(10, "For a backbone, BWT + FWT at the backbone is about constant across methods.", found)

# %% [markdown]
# ## The verdicts
#
# A claim is supported if all of its checks are, and contradicted if any is.

# %%
data = pd.concat(checks, names=["claim"]).reset_index()
verdicts = data.groupby("claim")["verdict"].agg(report.overall)
summary = pd.DataFrame(
    [(str(number), words, verdicts[number]) for number, words in claims.items()],
    columns=["Claim", "The paper says", "Verdict"],
)

# %% [markdown]
# Write each check as a line of text.


# %%
def line(row):
    low, high = (f"{edge:g}".replace("-", "−") for edge in (row.claimed_low, row.claimed_high))
    claimed = f"< {high}" if low == "−inf" else f"> {low}" if high == "inf" else f"{low} to {high}"
    digits = 2 if row.claim == 4 else 1
    ours, *ends = (report.number(value, digits) for value in (row.estimate, row.low, row.high))
    span = "–" if pd.isna(row.low) else " to ".join(ends)
    return [str(row.claim), row.quantity, claimed, str(row.n), ours, span, row.verdict]


header = ["Claim", "Quantity", "Claimed", "n", "Ours", "95% interval", "Verdict"]
details = pd.DataFrame(map(line, data.itertuples()), columns=header)

# %% [markdown]
# **The paper**'s claims are given in our words.

# %%
tally = [f"{(verdicts == v).sum()} {v}" for v in ("supported", "contradicted", "too little data")]
exhibit = report.Exhibit(
    "The paper's claims against these results. Claimed ranges are our reading of its words. "
    "Intervals are bootstrapped over runs, or over pairs of runs with the same data and seed. "
    "A claim is supported if all of its checks are, and contradicted if any is.",
    data,
    panels=[
        report.Panel("Verdicts", summary, text_columns=3),
        report.Panel("The checks behind them", details, 2, report.changes(data["claim"])),
    ],
    reading=f"{', '.join(tally)}.",
    scale=stored.scale(table),
    missing=stored.missing(),
)

# %% [markdown]
# Export it. Unchanged, this notebook gives the files that `jlt-nb figures` writes. It never
# replaces them with an edited exhibit: that goes to `drafts`, under a name of its own.

# %%
chosen.export(exhibit)
exhibit
