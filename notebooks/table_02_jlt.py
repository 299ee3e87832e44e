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
# # Table 2: methods without and with JLT
#
# How much of what the head lost does JLT win back? The paper's JLT is told the task, and is scored
# on the label's first token, while its baselines are not. So a second table sets every head beside
# the model's own, scored alike.
#
# - *Just LM-Head Tuning (JLT)* fits a new head to the trained backbone's features.
# - *A_T* is the mean accuracy over all tasks, after the last one.
# - *Backward transfer (BWT)* is the change on a task between learning it and the end, so forgetting
#   is negative. *Forward transfer (FWT)* is the gain on a task from learning it.
# - A score is *fair* if the model was not told the task, and kept few of its training texts.
# - In *class-incremental learning (CIL)* the model is not told which task a text is from. Nor is it
#   in *domain-incremental learning (DIL)*, where tasks share their labels.
# - In *task-incremental learning (TIL)* the model is told which task a text is from.
# - An *arm* is a method, with any settings that set it apart. *Base* is the method that does
#   nothing against forgetting.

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
scenario = "cil"  # or til or dil
paper_backbone = "pythia-410m"  # whose printed values are shown, beside those of our backbones

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
import pandas as pd

from jlt_nb import report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model is loaded.

# %%
stored = report.read_results(study, results, figures, overrides).only(
    methods=methods, backbones=backbones, datasets=datasets
)
exporter = report.Exporter(stored, export=export, venue=venue, columns=columns)
stored

# %% [markdown]
# One row for each run, head and way of scoring. A decoder is scored on the whole label (`acc`), and
# on the label's first token.

# %%
runs = stored.select(scenario=scenario)
runs = runs[runs["level"].isin(["classifier", "jlt"])]
stored.need(runs, f"{scenario.upper()} runs")
runs[["setup", "arm", "seed", "head", "score", "fair", "A_T", "BWT", "FWT"]].round(1)


# %% [markdown]
# The paper's table has each method's own head on the whole label, and per-task JLT on the first
# token. An encoder has only one way to be scored.

# %%
def as_the_paper_scores(runs):
    own_head = (runs["level"] == "classifier") & (runs["score"] == "acc")
    per_task = runs[runs["variant"] == "per_task"].sort_values("score", kind="stable")
    per_task = per_task.drop_duplicates("run", keep="last")
    return runs[own_head | runs.index.isin(per_task.index)]


report.over_seeds(as_the_paper_scores(runs))[["setup", "arm", "head", "score", "A_T"]].round(1)


# %% [markdown]
# The paper's printed values, on the benchmarks that we ran. Each is the mean of three runs.

# %%
def papers_rows(runs):
    printed = report.paper_table(stored, 2, runs)
    wanted = {report.table_2_backbone(paper_backbone), *runs["backbone"].map(report.as_in_paper)}
    printed = printed[printed["backbone"].isin(wanted)]
    has_jlt = printed["jlt"] == "yes"
    unfair = has_jlt.map({True: "has a head that may see the task id or old data", False: ""})
    unfair = unfair.mask(printed["method"] == "Joint", "learns all classes at once")
    return printed.assign(
        arm=printed["method"],
        backbone_title=printed["backbone"].map(report.short_title),
        dataset_title=printed["dataset"].map(report.short_title),
        variant=has_jlt.map({True: "per_task", False: ""}),
        score=has_jlt.map({True: "first_token", False: "acc"}),
        unfair=unfair,
        fair=unfair == "",
        seeds=3,
        A_T_sd=float("nan"),
    )


papers_rows(runs)[["backbone", "arm", "dataset", "variant", "A_T", "BWT", "FWT"]]


# %% [markdown]
# One table for each backbone. The fair rows come first, then the others, and then those with JLT.
# Each entry has its own n.

# %%
def methods_table(points, title, dataset_titles):
    with_jlt = points["variant"] != ""
    names = points["arm"].mask(with_jlt, points["arm"] + " + JLT")
    names = names.where(points["fair"], names + "†")
    names = names.where(points["score"] == "acc", names + "‡")
    points = points.assign(Method=names, block=2 * with_jlt + ~points["fair"])
    points = points.sort_values("block", kind="stable")

    entries = points.assign(n=points["seeds"].astype(str), A_T=report.mean_and_sd(points, "A_T"))
    entries[["BWT", "FWT"]] = points[["BWT", "FWT"]].map(report.number)
    metrics = ["n", "A_T", "BWT", "FWT"]
    entries = entries.melt(["Method", "dataset_title"], metrics, "metric", "entry")
    frame = report.wide(entries, "Method", ["dataset_title", "metric"], "entry")
    frame = frame.reindex(columns=pd.MultiIndex.from_product([dataset_titles, metrics]))
    return report.table(frame, title, groups=points.drop_duplicates("Method")["block"])


# %% [markdown]
# Methods share their labels' first tokens to different degrees, since they write labels in
# different forms. The more they share, the easier that score is.

# %%
def shared_first_tokens(runs):
    arms = {}
    for row in runs[runs["score"] == "first_token"].itertuples():
        record = stored.records[row.run]
        sharing = record.model.get("labels_sharing_a_first_token")
        if sharing is not None:
            words = f"{sharing} of {len(record.data['classes'])} in {row.dataset_title}"
            arms.setdefault(f"{words} on {row.backbone_title}", []).append(row.arm)
    if not arms:
        return ""
    counts = [f"{words} ({report.in_prose(names)})" for words, names in arms.items()]
    return f"Labels that share their first token: {'; '.join(counts)}."


# %% [markdown]
# If all of a task's labels start alike, a score on the first token would mean nothing. It is not
# taken, and the tables say why it is missing.

# %%
def why_unscored(runs):
    unscored = runs[(runs["score"] == "first_token") & runs["A_T"].isna()]
    if unscored.empty:
        return ""
    names = report.in_prose(report.in_order(unscored, "dataset_title"))
    return f"The first token has no score on {names}, where all of one task's labels start alike."


# %% [markdown]
# **The paper** reports that JLT lifts Base by tens of points, and lifts L2KD, LAMOL_KD and PCLL to
# Joint's level. Two pairs of its values recur in unrelated places, which may be copying errors. The
# next cell prints and exports whatever `runs` holds.

# %%
shown = as_the_paper_scores(runs)
ours = report.over_seeds(shown).sort_values(["backbone_place", "arm_place"], kind="stable")
printed = papers_rows(runs)
dataset_titles = list(
    dict.fromkeys([*report.in_order(ours, "dataset_title"), *printed["dataset_title"]])
)
tables = [
    methods_table(points, f"{source} {title}", dataset_titles)
    for source, rows in (("Ours:", ours), ("The paper's:", printed))
    for title, points in rows.groupby("backbone_title", sort=False)
]
both = pd.concat([ours.assign(source="ours"), printed.assign(source="paper")])
key = report.unfair_note(pd.concat([shown, printed]))
if (both["score"] == "first_token").any():
    key += f" ‡ Scored on the label's first token, which is easier. {why_unscored(shown)}"
absent = sorted(set(printed["arm"]) - set(ours["method_title"]))

caption = f"""Final accuracy (± the standard deviation over n runs), BWT and FWT in
{report.the_one(runs, "scenario").upper()}, in percent. {report.stand_ins(stored, shown)}"""
about = ["source", "backbone", "arm", "dataset", "variant", "score", "fair", "seeds"]
exporter.export(
    tables,
    "table_02_jlt",
    caption,
    shown,
    data=both[[*about, "A_T", "A_T_sd", "BWT", "BWT_sd", "FWT", "FWT_sd"]],
    key=key,
    reading=shared_first_tokens(shown),
    missing=[f"runs of {title}, which the paper has" for title in absent],
)


# %% [markdown]
# ## Every head, like for like
#
# What does each head gain over the model's own, when both are scored in the same way on the same
# run? The untrained control is per-task JLT on a backbone that has learnt nothing. What it reaches,
# no task has taught.

# %%
def gains(runs):
    own_heads = runs.loc[runs["level"] == "classifier", ["run", "score", "A_T"]]
    pairs = runs[runs["level"] == "jlt"].merge(
        own_heads, on=["run", "score"], suffixes=("", "_own")
    )
    pairs = pairs.assign(gain=pairs["A_T"] - pairs["A_T_own"]).sort_values("measure_place")
    return pairs.groupby(["head", "score"], sort=False)["gain"].agg(["min", "max", "count"])


gains(runs).round(1)

# %% [markdown]
# One table for each backbone and dataset, with a row for each arm and head.

# %%
SCORING = {"acc": "Whole label", "first_token": "First token"}


def heads_table(points, title, scorings):
    points = points.sort_values(["arm_place", "fair"], ascending=[True, False], kind="stable")
    points = points.assign(
        Method=points["arm"],
        Head=points["head"].where(points["fair"], points["head"] + "†"),
        n=points["seeds"].astype(str),
        scoring=points["score"].map(SCORING),
        entry=report.mean_and_sd(points, "A_T"),
    )
    frame = report.wide(points, ["Method", "Head", "n"], "scoring", "entry")
    frame = frame.reindex(columns=scorings)
    return report.table(frame, title, groups=frame.index.get_level_values("Method"))


# %%
def export_heads(runs):
    shown = runs.merge(runs.loc[runs["level"] == "jlt", ["setup", "arm"]].drop_duplicates())
    if shown.empty:
        print("No run here has a JLT head, so there is no table of heads.")
        return None
    points = report.over_seeds(shown)
    scorings = [title for name, title in SCORING.items() if name in set(points["score"])]
    tables = [
        heads_table(rows, setup, scorings) for setup, rows in points.groupby("setup", sort=False)
    ]
    saw = "; ".join(f"{head}, {words}" for head, words in report.what_heads_saw(shown).items())
    found = [
        f"{head} {report.span([least, most], 1)} ({SCORING[scored].lower()})"
        for (head, scored), least, most, _ in gains(runs).itertuples()
    ]

    caption = f"""Each head's final accuracy in {report.the_one(runs, "scenario").upper()}, in
    percent, ± the standard deviation over n runs. Many labels share their first token, so that
    score is the easier one. {report.stand_ins(stored, shown)}"""
    about = ["backbone", "arm", "dataset", "variant", "saw", "fair", "score", "seeds"]
    return exporter.export(
        tables,
        "table_02_jlt_heads",
        caption,
        shown,
        data=points[[*about, "A_T", "A_T_sd", "BWT", "FWT"]],
        key=f"What each head saw: {saw}. {report.unfair_note(shown)} {why_unscored(shown)}",
        reading=f"The gain over a run's own head, scored alike: {'; '.join(found) or 'none'}.",
    )


export_heads(runs)
