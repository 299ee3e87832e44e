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
# has its rows, an estimate with a 95% interval, and the range that would support it. The ranges
# are our reading of the paper's words: edit one to see whether the verdict rests on it.
#
# A check is *supported* if its interval lies inside the range, *contradicted* if it lies outside,
# and otherwise has *too little data*. Seeds of one backbone on one dataset are not independent
# evidence about others. So the rows of each such *cell* are averaged, and count once. An interval
# needs three cells. The parameter `unit` chooses what counts once.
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
algorithm = None  # a clustering such as kmeans, or one of the runs' `measures`
score = None  # of a clustering: acc, ari or nmi
unit = None  # cell, backbone, dataset, or seed (of a cell)
beside = None  # the claims.csv of another study, whose checks are shown beside these

# %%
from itertools import pairwise
from math import inf
from pathlib import Path

import pandas as pd

from jlt_nb import report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model or data is loaded.

# %%
defaults = {"algorithm": "spectral", "score": "acc", "unit": "cell", "beside": None}
stored, chosen = report.start("claims", globals(), **defaults)
print(chosen)
stored

# %% [markdown]
# One row for each run and level. Runs scored on validation rows are no evidence, and are left out.
# So are Joint, SEQ* and KLDA, as their backbone does not change from task to task, and runs in
# domain-incremental learning (DIL), which the paper does not study. To drop a dataset, filter
# `table` here.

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
runs.groupby(["scenario", "level"]).size().to_frame("runs")

# %% [markdown]
# `report.Check(rows, columns, (low, high))` is one check, and `report.judge` judges a claim's.
# Where the rows have several protocols, each is judged apart. We read "near" and "about the same"
# as within 5 points. Claim 8 is about clustering, so it is left out under another measure. One
# with a unit of its own cannot be held against any range that the backbone is given.

# %%
near = 5.0
claims, checks = {}, {}
about = ["backbone", "method", "dataset", "seed"]
unjudged = [] if report.is_clustering(chosen.algorithm) else [8]
unjudged = unjudged if chosen.in_percent else [1, 3, 5, 6, 8, 9, 10]


def record(number, words, found, scope="", counted=report.UNITS[chosen.unit]):
    if number in unjudged:
        return f"Not judged by {chosen.algorithm}."
    claims[number, scope], checks[number, scope] = words, report.judge(found, counted)
    return checks[number, scope].round(2)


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
        found[f"{kind}s: {level} BWT"] = report.Check(own, ["BWT"], claimed)
record(1, "Under Base the classifier forgets almost everything, and the backbone little.", found)

# %% [markdown]
# ## 2. Is the probe blind to transfer?
#
# The rows are every method's runs in CIL. Signs are dropped, so gains and losses cannot cancel.

# %%
probes = cil["probe"].assign(BWT=cil["probe"]["BWT"].abs(), FWT=cil["probe"]["FWT"].abs())
probes[[*about, "BWT", "FWT"]].round(1)

# %% [markdown]
# The claim is about every method, so each has checks of its own, on encoders and on decoders.


# %%
def each_method(rows, words, metric, claimed):
    groups = list(rows.groupby(["kind", "title"], sort=False))
    found = {f"{kind}s, {title}: {words}": own for (kind, title), own in groups} or {words: rows}
    return {name: report.Check(own, [metric], claimed) for name, own in found.items()}


found = each_method(probes, "size of the probe's BWT", "BWT", (-inf, near))
found |= each_method(probes, "size of the probe's FWT", "FWT", (-inf, near))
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
found = each_method(cil["classifier"], "classifier FWT", "FWT", (80, inf))
found |= each_method(cil["backbone"], "backbone FWT", "FWT", (0, 25))
record(3, "The classifier's FWT is above 80, and the backbone's between 0 and 25.", found)

# %% [markdown]
# ## 4. Do BWT and FWT trade off at the backbone?
#
# As in the paper, each backbone is judged by itself, and a *point* is one method on one dataset,
# averaged over seeds. Points are the units here, and an interval needs ten. They share datasets
# and methods, so a verdict speaks only for those.

# %%
point = ["arm", "dataset"]
each_run = ["backbone", "scenario", *point, "seed"]
wide = runs.pivot(index=each_run, columns="level", values=["BWT", "FWT"])
wide.columns = [f"{level} {metric}" for metric, level in wide.columns]
pair = {level: [f"{level} BWT", f"{level} FWT"] for level in report.LEVELS}
wide = wide.reindex(columns=sum(pair.values(), [])).astype(float).reset_index()
wide = report.ordered(wide.dropna(subset=pair["backbone"])).assign(protocol="")
wide.groupby(["backbone", "scenario", *point])[pair["backbone"]].mean().round(1)

# %% [markdown]
# Pearson's r at the backbone, and how far it lies below that of each other level.

# %%
words = "BWT and FWT correlate negatively at the backbone, more than at the other levels."
scopes = {
    f"{stored.title(name)} in {scenario.upper()}": own
    for (name, scenario), own in wide.groupby(["backbone", "scenario"], sort=False)
} or {"": wide}
for scope, own in scopes.items():
    found = {"backbone r": report.Check(own, pair["backbone"], (-0.9, -0.4), report.correlation)}
    for level in ("classifier", "probe"):
        gap = report.Check(own, pair["backbone"] + pair[level], (-inf, 0), report.correlation_gap)
        found[f"backbone r minus {level} r"] = gap
    record(4, words, found, scope, counted=point)

# %% [markdown]
# BWT and FWT contain the matrix's diagonal with opposite signs, so noise alone makes them
# correlate negatively. The coupling test takes BWT and FWT from different seeds, which share no
# such noise. It needs ten points with two seeds each. It can support the claim, but it has too
# little power for a large p to count against it.

# %%
for scope, own in scopes.items():
    n, p = report.coupling_test([seeds[pair["backbone"]] for _, seeds in own.groupby(point)])
    test = {"quantity": "p for a trade-off across seeds", "claimed_low": -inf, "claimed_high": 0.05}
    test |= {"n": n, "estimate": p, "verdict": "supported" if p < 0.05 else "too little data"}
    found = pd.concat([checks[4, scope], pd.DataFrame([test | {"firm": False}])])
    checks[4, scope] = found.drop_duplicates("quantity", keep="last", ignore_index=True)
pd.concat({scope: checks[4, scope] for scope in scopes}).round(2)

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
found = {"backbone FWT, CIL minus TIL": report.Check(scenarios, ["difference"], (-near, near))}
record(5, "Backbone FWT is about the same in CIL and TIL.", found)

# %% [markdown]
# ## 6. Do larger backbones forget less?
#
# A row is one family of decoders under Base, with the same data and seed, at three sizes or more.
# It has the change in each metric for ten times the parameters. A family counts as one backbone.

# %%
decoders = cil["backbone"].query("method == 'base' and kind == 'decoder'")
slopes = pd.DataFrame(
    [
        (*key, *(report.per_tenfold(own["parameters"], own[m]) for m in ("BWT", "FWT")))
        for key, own in decoders.groupby(["family", "dataset", "protocol", "seed"])
        if own["parameters"].nunique() >= 3
    ],
    columns=["backbone", "dataset", "protocol", "seed", "BWT", "FWT"],
)
slopes.round(1)

# %% [markdown]
# BWT should rise, and FWT should stay near where it is.

# %%
found = {
    "backbone BWT per tenfold size": report.Check(slopes, ["BWT"], (0, inf)),
    "backbone FWT per tenfold size": report.Check(slopes, ["FWT"], (-near, near)),
}
record(6, "Within a family, backbone BWT improves with size and FWT stays flat.", found)

# %% [markdown]
# ## 7. Does JLT repair the head?
#
# The rows are pairs of decoders' A_T. The first is the paper's Just LM-Head Tuning (JLT), which is
# told the task and sees its old data. The second is a method's own head, scored on the whole
# label. The paper scores JLT on the label's first token only. Like for like, it is scored on the
# whole label too, and still has the task's id and old data.

# %%
heads = table.query("scenario == 'cil' and level == 'classifier' and score == 'acc'")
heads = heads[heads["kind"] == "decoder"]
tuned = table.query("scenario == 'cil' and variant == 'per_task' and kind == 'decoder'")
lifts = {}
for scope, scored in (("as the paper scores it", "first_token"), ("like for like", "acc")):
    own = tuned[tuned["score"] == scored]
    replay = own[own["method"].isin(["l2kd", "lamol_kd", "pcll"])]
    lifts[scope, "base"] = report.paired(own[own["method"] == "base"], heads, "A_T")
    for other in ("joint", "seq_star", "klda_e"):
        rival = heads[heads["method"] == other]
        lifts[scope, other] = report.paired(replay, rival, "A_T", "method", "method_options")
pd.concat(lifts).round(1)

# %% [markdown]
# We read "tens of points" as more than 20. Generative replay should come near Joint, and beat the
# two methods with a frozen backbone.

# %%
words = "JLT lifts Base by tens of points, and generative replay to Joint's level."
for scope, scored in (("as the paper scores it", "first token"), ("like for like", "whole label")):
    found = {}
    for other, floor in (("base", 20), ("joint", -near), ("seq_star", 0), ("klda_e", 0)):
        name = stored.method_title(other)
        title = f"{name if other == 'base' else 'replay'} with JLT ({scored}) minus {name}"
        found[title] = report.Check(lifts[scope, other], ["difference"], (floor, inf))
    record(7, words, found, scope)
pd.concat({scope: own for (number, scope), own in checks.items() if number == 7}).round(1)

# %% [markdown]
# ## 8. In the end, does clustering beat the classifier?
#
# The rows are runs in CIL, with the clustering's final accuracy first and the classifier's second.

# %%
clusters = table[(table["variant"] == chosen.algorithm) & (table["score"] == "acc")]
finals = report.paired(clusters, cil["classifier"], "A_T")
finals.round(1)

# %% [markdown]
# The paper finds Topic3 to be the exception.

# %%
topic3, others = (finals[(finals["dataset"] == "topic3") == wanted] for wanted in (True, False))
found = {
    "other data: clustering minus classifier": report.Check(others, ["difference"], (0, inf)),
    "Topic3: clustering minus classifier": report.Check(topic3, ["difference"], (-inf, 0)),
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
    for neighbours in pairwise(["er", "base", "clser", "derpp"]):
        better, worse = (own[own["method"] == name] for name in neighbours)
        title = f"{level} BWT, {' minus '.join(map(stored.method_title, neighbours))}"
        ranked[title] = report.paired(better, worse, "BWT", "method", "method_options")
pd.concat(ranked).round(1)

# %% [markdown]
# Every difference should be positive.

# %%
found = {title: report.Check(own, ["difference"], (0, inf)) for title, own in ranked.items()}
record(9, "In TIL, BWT ranks ER > Base > CLS-ER > DER++ at every level.", found)

# %% [markdown]
# ## 10. Is BWT + FWT a constant of the backbone?
#
# A row is a set of CIL runs that differ only in the method, with the standard deviation of their
# sums. A method that ran with several sets of options counts once.

# %%
sums = cil["backbone"].assign(total=lambda own: own["BWT"] + own["FWT"])
alike = ["backbone", "dataset", "seed", "protocol"]
shared = report.settings_text(sums, [key for key in report.PROTOCOL if key != "method_options"])
varied = shared.groupby([sums["backbone"], sums["dataset"]]).transform("nunique") > 1
sums["protocol"] = report.in_words(shared.where(varied, ""))
sums = sums.groupby([*alike, "method"])["total"].mean()
spread = sums.groupby(alike).agg(["count", "std"]).dropna().reset_index()
spread.round(1)

# %% [markdown]
# The deviation should be near 0.

# %%
found = {"deviation of BWT + FWT across methods": report.Check(spread, ["std"], (-inf, near))}
record(10, "For a backbone, BWT + FWT at the backbone is about constant across methods.", found)

# %% [markdown]
# ## The verdicts
#
# A claim is supported if all of its checks are. One check in many may be contradicted by chance,
# so a claim is contradicted only if a check still is after Bonferroni's correction.

# %%
summary = pd.DataFrame(
    [(str(key[0]), words, key[1], report.overall(checks[key])) for key, words in claims.items()],
    columns=["Claim", "The paper says", "Judged", "Verdict"],
)
summary.loc[summary["Claim"].duplicated(), ["Claim", "The paper says"]] = ""
summary

# %% [markdown]
# Write each check as a line of text.


# %%
def line(row):
    low, high = (f"{edge:g}".replace("-", "−") for edge in (row.claimed_low, row.claimed_high))
    claimed = f"< {high}" if low == "−inf" else f"> {low}" if high == "inf" else f"{low} to {high}"
    digits = 2 if row.claim == 4 else 1
    ours, *ends = (report.number(value, digits) for value in (row.estimate, row.low, row.high))
    span = "–" if pd.isna(row.low) else " to ".join(ends)
    quantity = f"{row.scope}: {row.quantity}" if row.scope else row.quantity
    verdict = row.verdict + ("†" if row.verdict == "contradicted" and not row.firm else "")
    return [str(row.claim), quantity, claimed, str(row.n), ours, span, verdict]


data = pd.concat(checks, names=["claim", "scope"]).reset_index(["claim", "scope"])
header = ["Claim", "Quantity", "Claimed", "n", "Ours", "95% interval", "Verdict"]
details = pd.DataFrame(map(line, data.itertuples()), columns=header)
panels = [
    report.Panel("Verdicts", summary, text_columns=4),
    report.Panel("The checks behind them", details, 2, report.changes(data["claim"])),
]

# %% [markdown]
# A study with too few cells for an interval still gives values. With `beside`, a first panel sets
# each of them beside the same check in another study, and that study's verdict on it.

# %%
missing = stored.missing(scenario={"cil", "til"})
if chosen.beside and not Path(chosen.beside).is_file():
    missing.append(f"{chosen.beside}, which is another study's export")
elif chosen.beside:
    other = pd.read_csv(chosen.beside).fillna({"scope": ""})
    theirs = pd.DataFrame(map(line, other.itertuples()), columns=header)
    ours = details[data["estimate"].notna().to_numpy()].drop(columns=header[-2:])
    both = ours.merge(theirs, "left", header[:3], suffixes=("", " there")).fillna("–")
    both = both.drop(columns=["n there", "95% interval"]).rename(
        columns={"Ours": "Here", "Ours there": "There", "Verdict": "Verdict there"}
    )
    title = f"Our values, beside those of the study {Path(chosen.beside).parent.name}"
    panels.insert(0, report.Panel(title, both, 2, report.changes(both["Claim"])))

# %% [markdown]
# **The paper**'s claims are given in our words.

# %%
tally = [f"{n} {verdict}" for verdict, n in summary["Verdict"].value_counts().items()]
units = {"cell": "pairs of a backbone and a dataset", "seed": "seeds of each backbone and dataset"}
validation = stored.where(score_on="validation")["run"].nunique()
dil = stored.where(score_on="test", scenario="dil")["run"].nunique()
other_measure = (
    f" The backbone is measured by {report.algorithm_title(chosen.algorithm)}, and not by the "
    f"paper's clustering. Claims that it cannot judge: {', '.join(map(str, unjudged))}."
)
exhibit = report.Exhibit(
    "The paper's claims against these results, with ranges that are our reading of its words. "
    f"Intervals are over n {units.get(chosen.unit, chosen.unit + 's')} or, in claim 4, over one "
    "backbone's points. A claim is supported if all of its checks are, and contradicted if one "
    "still is after Bonferroni's correction." + (other_measure if unjudged else ""),
    data,
    panels=panels,
    key="† Not after the correction." if "†" in "".join(p.cells.to_csv() for p in panels) else "",
    reading=f"Verdicts: {', '.join(tally)}.",
    scale=stored.scale(table)
    + (f" Left out: {validation} runs scored on validation rows." if validation else "")
    + (f" Left out: {dil} runs in domain-incremental learning (DIL)." if dil else ""),
    missing=missing,
)

# %% [markdown]
# Export it. Unchanged, this notebook gives the files that `jlt-nb figures` writes. It never
# replaces them with an edited exhibit: that goes to `drafts`, under a name of its own.

# %%
chosen.export(exhibit)
exhibit
