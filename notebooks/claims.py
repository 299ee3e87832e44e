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
# The table under the parameters has a verdict on each of the paper's ten claims. The rest of this
# notebook makes those verdicts, and shows the evidence for each.
#
# A claim has one or more *parts*, each a quantity and the range that would support it. The ranges
# are our reading of the paper's words: edit one to see whether a verdict rests on it. A part is
# checked in every *case* that the results have. A case is usually one arm on one backbone and
# dataset, averaged over its seeds.
#
# - A case holds or fails *narrowly* if it is within two standard errors of the range's edge. The
#   error comes from how much seeds differ, wherever the study has several.
# - A claim **does not hold** if some part fails in over a quarter of its cases, and not only
#   narrowly.
# - A claim **holds** if every part holds in at least three quarters of its cases, and not only
#   narrowly. The exceptions are named.
# - Otherwise we **cannot tell**. So a claim with a part that was not measured never holds.
#
# The other terms are these.
#
# - *A_T* is the mean accuracy over all tasks, after the last one.
# - *Backward transfer (BWT)* is the change on a task between learning it and the end, so forgetting
#   is negative. *Forward transfer (FWT)* is the gain on a task from learning it.
# - There are three *levels*. The *classifier* is the model's own head, the *probe* is a new linear
#   layer on its features, and the *backbone* is scored by clustering those features.
# - A clustering's *ACC* is its accuracy once clusters are matched to classes. Its *ARI* (adjusted
#   Rand index) and *NMI* (normalized mutual information) need no matching. All three are 100 at
#   best.
# - In *class-incremental learning (CIL)* the model is not told which task a text is from. Nor is it
#   in *domain-incremental learning (DIL)*, where tasks share their labels.
# - In *task-incremental learning (TIL)* the model is told which task a text is from.
# - *Just LM-Head Tuning (JLT)* fits a new head to the trained backbone's features.
# - An *arm* is a method, with any settings that set it apart. *Base* is the method that does
#   nothing against forgetting.
# - An *encoder* is a model such as BERT, and a *decoder* is one that writes text, such as Pythia.

# %% tags=["parameters"]
study = "params/full.yaml"  # or None, for every run in `results`
results = None  # a results folder, in place of the study's
figures = None  # a folder for the exports, in place of the study's
overrides = {}  # the settings that `jlt-nb run` was given
export = "draft"  # which replaces nothing; "final" replaces the study's files
venue = "iclr"  # or neurips, icml or acl
columns = 2  # or 1, on a page that has two
methods = []  # such as ["base", "er"]; an empty list keeps all
backbones = []
datasets = []
algorithm = "spectral"  # another clustering, or one of the runs' `measures`
score = "acc"  # of a clustering: acc, ari or nmi

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
from itertools import pairwise

import pandas as pd
from IPython.display import Markdown, display, update_display

from jlt_nb import report
from jlt_nb.report import Claim, Part

# %% [markdown]
# Read the study's stored scores, and count its runs. No model is loaded.

# %%
stored = report.read_results(study, results, figures, overrides).only(
    methods=methods, backbones=backbones, datasets=datasets
)
exporter = report.Exporter(stored, export=export, venue=venue, columns=columns)
stored

# %% [markdown]
# ## The verdicts

# %%
_ = display(Markdown("*They appear here once the cells below have run.*"), display_id="verdicts")

# %% [markdown]
# ## The runs
#
# One row for each run and measure: the three levels, and every head. Runs that were scored on
# validation rows are no evidence, and are left out. So are those in DIL, which the paper does not
# study.

# %%
levels = stored.levels(algorithm, score)
heads = stored.table[stored.table["level"].isin(["classifier", "jlt"])]
runs = stored.table.loc[levels.index.union(heads.index)]
runs = runs[(runs["score_on"] == "test") & (runs["scenario"] != "dil")]
stored.need(runs, "CIL or TIL runs scored on test rows")
runs.groupby(["scenario", "level"], sort=False)["run"].nunique().to_frame("runs")

# %% [markdown]
# Each claim below is a function of those rows. A *point* is one arm on one backbone and dataset,
# averaged over its seeds. Claims about a level leave out Joint and the methods with a frozen
# backbone, since their backbone does not change from task to task. They also leave out a measure
# that is not in percent. We read "near" and "about the same" as within 5 points.

# %%
NEAR = 5
METRICS = ["A_T", "BWT", "FWT", "total"]


def points_of(runs):
    runs = runs.assign(total=runs["BWT"] + runs["FWT"])
    return report.with_errors(report.over_seeds(runs, METRICS), METRICS)


def at_level(rows, level, scenario="cil"):
    rows = rows[(rows["level"] == level) & (rows["scenario"] == scenario)]
    rows = rows[rows["trains_backbone"] & ~rows["score"].isin(["first_token", "value"])]
    return rows.dropna(subset=["BWT", "FWT"])


def needs(level):
    return f"CIL runs with the {level}'s scores in percent"


# %% [markdown]
# ## 1. Does the classifier forget far more than the backbone?
#
# The cases are Base's runs in CIL. The paper reports a BWT of about −90 at the classifier. At the
# backbone it reports about −20 for decoders, and less forgetting for encoders.

# %%
def claim_1(runs):
    base = points_of(runs).query("method == 'base'")
    parts = []
    for kind, floor in (("encoder", -20), ("decoder", -30)):
        classifier = at_level(base[base["kind"] == kind], "classifier")
        backbone = at_level(base[base["kind"] == kind], "backbone")
        lacking = f"Base on {kind}s in CIL, with a clustering"
        parts.append(Part("the head's BWT", classifier, "BWT", high=-70, needs=lacking))
        parts.append(Part("the backbone's BWT", backbone, "BWT", low=floor, needs=lacking))
    words = "Plain training (Base) makes the head forget almost everything, and the backbone little"
    return Claim("1", words, "BWT near −90 in the head, and −20 or better in the backbone", parts)


claim_1(runs)


# %% [markdown]
# ## 2. Is the probe blind to transfer?
#
# The claim is about every method. The probe's published recipe stops short of convergence, which
# can pass for transfer.

# %%
def claim_2(runs):
    probes = at_level(points_of(runs), "probe")
    parts = [
        Part("the probe's BWT", probes, "BWT", -NEAR, NEAR, needs("probe")),
        Part("the probe's FWT", probes, "FWT", -NEAR, NEAR, needs("probe")),
    ]
    words = "A probe sees neither forgetting nor gain, under any method"
    return Claim("2", words, "BWT and FWT near 0", parts)


claim_2(runs)


# %% [markdown]
# ## 3. Is forward transfer large only at the classifier?
#
# The classifier scores 0 on a task before it learns it, so its FWT is close to its accuracy.

# %%
def claim_3(runs):
    points = points_of(runs)
    classifier = at_level(points, "classifier")
    backbone = at_level(points, "backbone")
    parts = [
        Part("the head's FWT", classifier, "FWT", low=80, needs=needs("classifier")),
        Part("the backbone's FWT", backbone, "FWT", 0, 25, needs("backbone")),
    ]
    words = "Learning a task gains much in the head, and little in the backbone"
    return Claim("3", words, "FWT above 80 in the head, and 0 to 25 in the backbone", parts)


claim_3(runs)


# %% [markdown]
# ## 4. Do BWT and FWT trade off in the backbone?
#
# Here a case is a backbone, with Pearson's r over its points. That needs six of them.
#
# A task's FWT adds its score just after it is learnt, and its BWT subtracts that same score. So
# noise alone makes them correlate negatively. If every score has its own noise, r is −(T − 2) /
# (2(T − 1)) for T tasks. Where arms have several seeds, we can also see what the noise does give.
# The table has both beside the backbone's r.
#
# The *split test* avoids that noise. It correlates the BWT of the early tasks with the FWT of the
# late ones, and the other way round, since those share no score. It compares arms only within a
# dataset, so each dataset after the first needs one more point. With so few points it often misses
# a true trade-off, so a large p does not refute the claim. `benchmarks/coupling.py` simulates how
# often it errs.

# %%
def correlations(runs, scenario):
    rows = []
    for title, backbone_runs in at_level(runs, "backbone", scenario).groupby("backbone_title"):
        points = points_of(runs[runs["run"].isin(backbone_runs["run"])])
        row = {"case": f"{title} in {scenario.upper()}", "seeds": points["seeds"].min()}
        for level in report.LEVELS:
            cloud = at_level(points, level, scenario)
            row[level] = report.correlation(cloud["BWT"], cloud["FWT"])
            row[f"{level}_error"] = report.correlation_error(row[level], len(cloud))
        row["points"] = len(at_level(points, "backbone", scenario))
        row["equal noise"] = report.noise_correlation(backbone_runs["n_tasks"])
        row["repeated runs"], row["seed noise"] = report.seed_correlation(backbone_runs)
        row["split r"], row["p"] = report.trade_off_test(stored.scores, backbone_runs)
        if row["points"] >= report.MIN_POINTS:
            rows.append(row | {"scenario": scenario})
    return rows


def trade_offs(runs):
    names = ["case", "scenario", "seeds", "points", *report.LEVELS]
    names += [f"{level}_error" for level in report.LEVELS]
    names += ["equal noise", "repeated runs", "seed noise", "split r", "p"]
    cases = pd.DataFrame([*correlations(runs, "cil"), *correlations(runs, "til")], columns=names)
    return cases.assign(p=report.holm(cases["p"]))


EVIDENCE = [
    "case",
    "points",
    "backbone",
    "equal noise",
    "repeated runs",
    "seed noise",
    "split r",
    "p",
]
trade_offs(runs)[EVIDENCE].rename(columns={"backbone": "r"}).round(2)


# %% [markdown]
# The paper claims a strong negative r at the backbone, lower than at the other two levels, in CIL
# and in TIL. We add that it must be more than noise. The p-values have Holm's correction for the
# number of cases.

# %%
def claim_4(runs):
    every_case = trade_offs(runs)
    doubt = "noise alone could give this correlation"
    parts = []
    for scenario in ("cil", "til"):
        cases = every_case[every_case["scenario"] == scenario].copy()
        lacking = f"more methods on one backbone in {scenario.upper()}"
        further = {"needs": lacking, "digits": 3, "headline": False}
        parts.append(Part("the split test's p", cases, "p", high=0.05, doubt=doubt, **further))
        parts.append(Part("the correlation", cases, "backbone", high=-0.4, needs=lacking, digits=2))
        for level in ("classifier", "probe"):
            gap = f"gap to {level}"
            cases[gap] = cases["backbone"] - cases[level]
            cases[f"{gap}_error"] = (
                cases["backbone_error"] ** 2 + cases[f"{level}_error"] ** 2
            ) ** 0.5
            parts.append(Part(f"the correlation less the {level}'s", cases, gap, high=0, **further))
    words = "In the backbone, a method that gains more also forgets more"
    return Claim("4", words, "BWT and FWT correlate at −0.4 to −0.9", parts)


claim_4(runs)


# %% [markdown]
# ## 5. Is the backbone's FWT the same in both scenarios?
#
# A case is an arm that has run in both, on the same backbone and dataset.

# %%
def claim_5(runs):
    points = points_of(runs)
    in_cil = at_level(points, "backbone", "cil")
    in_til = at_level(points, "backbone", "til")
    pairs = report.differences(in_cil, in_til, "FWT", alike=["arm"])
    part = Part("the difference in FWT", pairs, "FWT", -NEAR, NEAR, "a method in both CIL and TIL")
    words = "The backbone gains as much from a task whether or not the model is told the task"
    return Claim("5", words, "about the same FWT in CIL and TIL", [part])


claim_5(runs)


# %% [markdown]
# ## 6. Do larger backbones forget less?
#
# A case is one family of decoders under Base on one dataset, at three sizes or more. Its value is
# the least-squares change for ten times the parameters. The Pythias count as one family, whether or
# not their training corpus was deduplicated.

# %%
def size_trends(runs):
    base = at_level(points_of(runs), "backbone").query("method == 'base' and kind == 'decoder'")
    rows = []
    for (family, dataset, arm), sizes in base.groupby(["family", "dataset_title", "arm"]):
        if sizes["parameters"].nunique() >= 3:
            millions = report.span(sizes["parameters"] / 1e6)
            row = {"case": f"{arm} on {family} ({millions} million parameters), {dataset}"}
            row["seeds"] = sizes["seeds"].min()
            for metric in ("BWT", "FWT"):
                trend = report.per_tenfold(
                    sizes["parameters"], sizes[metric], sizes[f"{metric}_error"]
                )
                row[metric], row[f"{metric}_error"] = trend
            rows.append(row)
    return pd.DataFrame(rows)


def claim_6(runs):
    trends = size_trends(runs)
    lacking = "Base on three sizes of one family of decoders"
    parts = [
        Part("BWT's change per tenfold size", trends, "BWT", low=0, needs=lacking),
        Part("FWT's change per tenfold size", trends, "FWT", -NEAR, NEAR, lacking),
    ]
    words = "Larger backbones forget less, and gain about the same"
    return Claim("6", words, "BWT rises with size, and FWT is flat", parts)


claim_6(runs)


# %% [markdown]
# ## 7. Does JLT repair the head?
#
# The paper's JLT is told the task and sees its old data. The paper scores it on the label's first
# token, and its baselines on the whole label. We never subtract one kind of score from the other.
# So the claim is judged twice, each time by the head that was tuned for that score: `per_task` on
# the first token, and `per_task_label` on the whole label.
#
# We read "tens of points" as more than 20. Generative replay (L2KD, LAMOL_KD and PCLL) should come
# near Joint, which learns all tasks at once. It should also beat SEQ* and KLDA-E, whose backbone is
# frozen. Those two have no first token to score.

# %%
def jlt_parts(runs, head, scored, rivals):
    points = points_of(runs).query("scenario == 'cil' and kind == 'decoder'")
    points = points[points["score"] == scored]
    own_heads = points[points["level"] == "classifier"]
    tuned = points[points["variant"] == head]

    gains = report.differences(tuned.query("method == 'base'"), own_heads, "A_T", alike=["arm"])
    parts = [
        Part(
            "Base's gain", gains, "A_T", low=20, needs=f"Base with {report.head_facts(head).title}"
        )
    ]
    replay = tuned[tuned["method"].isin(["l2kd", "lamol_kd", "pcll"])]
    beside = report.in_prose(map(report.method_title, rivals))
    lacking = f"generative replay with this JLT, on the same backbone and dataset as {beside}"
    for rival, floor in rivals.items():
        title = report.method_title(rival)
        leads = report.differences(replay, own_heads[own_heads["method"] == rival], "A_T", alike=[])
        parts.append(Part(f"replay's lead over {title}", leads, "A_T", low=floor, needs=lacking))
    return parts


def claim_7a(runs):
    parts = jlt_parts(runs, "per_task", "first_token", {"joint": -NEAR})
    words = (
        "Scored on a label's first token, JLT adds tens of points to Base. With JLT, generative "
        "replay is as good as Joint"
    )
    return Claim("7a", words, "Base gains tens of points, and replay nears Joint", parts)


claim_7a(runs)


# %%
def claim_7b(runs):
    parts = jlt_parts(runs, "per_task_label", "acc", {"joint": -NEAR, "seq_star": 0, "klda_e": 0})
    words = (
        "Claim 7a holds on the whole label too. With JLT, generative replay also beats "
        "a frozen backbone (SEQ*, KLDA-E)"
    )
    return Claim("7b", words, "nothing: it scores JLT only on the first token", parts)


claim_7b(runs)


# %% [markdown]
# ## 8. In the end, does clustering beat the classifier?
#
# The paper finds Topic3 to be the exception, so that dataset is left out.

# %%
def claim_8(runs):
    points = points_of(runs).query("dataset != 'topic3'")
    clusters = at_level(points, "backbone").query("score == 'acc'")
    clusters = clusters[clusters["variant"].map(report.is_clustering).astype(bool)]
    leads = report.differences(clusters, at_level(points, "classifier"), "A_T", alike=["arm"])
    lacking = "CIL runs with both a head's and a clustering's accuracy"
    part = Part("clustering's lead", leads, "A_T", low=0, needs=lacking)
    words = (
        "After the last task, clustering the features is more accurate than the model's own head"
    )
    paper = "ahead on every dataset but Topic3, a mix of three topic benchmarks"
    return Claim("8", words, paper, [part])


claim_8(runs)


# %% [markdown]
# ## 9. Do the methods rank in TIL as the paper has them?
#
# There is a part for each level and each two neighbours in the paper's ranking. Every difference
# should be positive.

# %%
def claim_9(runs):
    points = points_of(runs)
    parts = []
    for level in report.LEVELS:
        in_til = at_level(points, level, "til")
        for better, worse in pairwise(["er", "base", "clser", "derpp"]):
            first = in_til[in_til["method"] == better]
            second = in_til[in_til["method"] == worse]
            leads = report.differences(first, second, "BWT", alike=[])
            lacking = "ER, Base, CLS-ER and DER++ in TIL, at every level"
            pair = f"{report.method_title(better)} minus {report.method_title(worse)}"
            quantity = f"{pair} in the {level}'s BWT"
            parts.append(Part(quantity, leads, "BWT", low=0, needs=lacking, headline=False))
    words = "Told the task, four methods forget in the same order at every level"
    paper = "ER forgets least, and then Base, CLS-ER and DER++"
    counts = "comparisons of two methods come out"
    return Claim("9", words, paper, parts, counts)


claim_9(runs)


# %% [markdown]
# ## 10. Is BWT + FWT a constant of the backbone?
#
# A case is a backbone and a dataset with two methods or more. Its value is the standard deviation
# of BWT + FWT over its arms.

# %%
def claim_10(runs):
    rows = []
    for _, arms in at_level(points_of(runs), "backbone").groupby("setup", sort=False):
        if arms["method"].nunique() > 1:
            first = arms.iloc[0]
            place = f"{first['backbone_title']}, {first['dataset_title']}"
            name = f"{report.in_prose(arms['arm'], most=2)} on {place}"
            rows.append(
                (name, arms["seeds"].min(), *report.spread(arms["total"], arms["total_error"]))
            )
    cases = pd.DataFrame(rows, columns=["case", "seeds", "spread", "spread_error"])
    lacking = "two methods on one backbone and dataset, with a clustering"
    part = Part("the total's standard deviation", cases, "spread", high=NEAR, needs=lacking)
    words = "In the backbone, gain and forgetting add up to the same total under every method"
    return Claim("10", words, "BWT + FWT is about constant", [part])


claim_10(runs)


# %% [markdown]
# ## The exports
#
# The next cell judges every claim afresh, on whatever `runs` holds. It exports the verdicts, and
# puts them at the top of this notebook too.

# %%
def judged(runs):
    before_7 = [claim_1, claim_2, claim_3, claim_4, claim_5, claim_6]
    return [claim(runs) for claim in (*before_7, claim_7a, claim_7b, claim_8, claim_9, claim_10)]


def on_the_measure(runs):
    measures = runs.loc[runs["level"] == "backbone", "measure"]
    sentences = [f"The third level is the {measure}." for measure in measures.unique()]
    if not runs.duplicated(["setup", "arm", *report.MEASURE]).any():
        sentences.append(
            "No arm has a second seed, so no verdict allows for the noise between seeds."
        )
    return " ".join(sentences)


rows = [
    (f"{claim.number}. {claim.words}", claim.paper, claim.ours(), claim.verdict())
    for claim in judged(runs)
]
caption = f"""The paper's claims against our runs. A case is usually one method on one backbone and
dataset, and ours is the range over cases. Accuracy, BWT and FWT are in percentage points.
{on_the_measure(runs)} {report.deduplication_note(runs)} {report.stand_ins(stored, runs)}"""
verdicts = pd.DataFrame(rows, columns=["Claim", "The paper reports", "Ours", "Verdict"])
exhibit = exporter.export(report.table(verdicts, groups=verdicts.index), "claims", caption, runs)
update_display(exhibit, display_id="verdicts")
exhibit

# %% [markdown]
# And the evidence: every case of every part, with its value, its claimed range and its outcome. The
# tables are those above, so this cell does not show them again.

# %%
claims = judged(runs)
caption = f"""The evidence for each verdict. The claimed ranges are our reading of the paper's
words. An outcome is narrow if it is within two standard errors of the range's edge, judging by how
much seeds differ. {on_the_measure(runs)}"""
tables = [table for claim in claims for table in claim.tables()]
noise = trade_offs(runs)[EVIDENCE].rename(columns={"backbone": "r"})
if len(noise):
    title = "Claim 4 against noise: the backbone's r, the r that noise gives, and the split test"
    tables.append(report.table(noise, title, digits=2))
checks = pd.concat(claim.checks() for claim in claims)
evidence = exporter.export(tables, "claims_checks", caption, runs, data=checks)
