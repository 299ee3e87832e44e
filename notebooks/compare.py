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
# # Compare: the exhibits of a methods paper
#
# Which method is best? The first tables below say, for the shipped leaderboard or for any other
# study. After them come the other metrics and the costs, learning curves, paired differences, an
# ablation, training losses, and every hyperparameter. Each is exported by itself, and one that the
# study cannot fill says why.
#
# - *A_T* is the mean accuracy over all tasks, after the last one.
# - *Backward transfer (BWT)* is the change on a task between learning it and the end, so forgetting
#   is negative. *Forward transfer (FWT)* is the gain on a task from learning it.
# - In *class-incremental learning (CIL)* the model is not told which task a text is from. Nor is it
#   in *domain-incremental learning (DIL)*, where tasks share their labels.
# - In *task-incremental learning (TIL)* the model is told which task a text is from.
# - An *arm* is a method, with any settings that set it apart. *Base* is the method that does
#   nothing against forgetting.
# - A score is *fair* if the model was not told the task, and kept few of its training texts.
# - The *pooled* accuracy is that over all test texts, so a large task counts for more than in A_T.
# - The *average incremental accuracy* is the mean, over the stream, of the accuracy on the tasks so
#   far.
# - A *setup* is a backbone, a dataset and a scenario. Arms are compared only within one. A *panel*
#   has all the datasets of one backbone and scenario.
# - *n* counts an arm's runs: its seeds, times its shuffled class orders.

# %% tags=["parameters"]
study = "params/leaderboard.yaml"  # or None, for every run in `results`
results = None  # a results folder, in place of the study's
figures = None  # a folder for the exports, in place of the study's
overrides = {}  # the settings that `jlt-nb run` was given
export = "draft"  # which replaces nothing; "final" replaces the study's files
venue = "iclr"  # or neurips, icml or acl
columns = 2  # or 1, on a page that has two
methods = []  # such as ["base", "er"]; an empty list keeps all
backbones = []
datasets = []
scenario = "any"  # or cil, til or dil
head = "own"  # or a JLT head, such as anchored
algorithm = None  # in place of a head: a clustering such as kmeans, or one of the runs' `measures`
score = "acc"  # of a clustering: acc, ari or nmi
metric = "A_T"  # or "pooled"
paired_over = "auto"  # what a test pairs: "runs", which needs three, or the test "texts"
texts_per_class = 1  # the most that a fair arm of the leaderboard may keep; None sets no limit
baseline = "auto"  # the method or arm that the others are set against; by default the first

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
import math

import pandas as pd
from matplotlib.ticker import MaxNLocator

from jlt_nb import UserError, report

# %% [markdown]
# Read the study's stored scores, and count its runs. No model is loaded.

# %%
stored = report.read_results(study, results, figures, overrides).only(
    methods=methods, backbones=backbones, datasets=datasets
)
exporter = report.Exporter(stored, export=export, venue=venue, columns=columns)
stored


# %% [markdown]
# One row for each run, all of one measure. A head is scored on the whole label. `final` is the
# metric that ranks the arms.

# %%
def chosen_measure():
    if algorithm is None:
        report.one_of("score", score, ["acc"])  # only a clustering has others
        return stored.head_measure(head)
    if head != "own":
        raise UserError(
            "head and algorithm each choose what is compared, so give only one of them."
        )
    return stored.backbone_measure(algorithm, score)


def selected_runs():
    measure = chosen_measure()
    ranked_by = report.one_of("metric", metric, ["A_T", "pooled"])
    rows = stored.table if scenario == "any" else stored.select(scenario=scenario)
    rows = report.with_measures(rows, measure)
    stored.need(rows, f"runs with the {report.measure_title(*measure)}")
    rows = stored.costs(stored.with_pooled(rows))
    if rows[ranked_by].isna().any():
        raise UserError(
            f"metric {ranked_by} needs an accuracy, and every run's stored predictions."
        )
    return rows.assign(final=rows[ranked_by], ranked_by=ranked_by)


runs = selected_runs()
runs[["setup", "arm", "repeat", "fair", "final", "BWT", "FWT"]].round(report.digits_for(runs))


# %% [markdown]
# To drop some runs, filter `runs` here. Each export below is made afresh from it, and so are the
# words for what it holds. A measure of the backbone gets files of its own.

# %%
def quantity(runs):
    return "accuracy" if report.the_one(runs, "score") == "acc" else "score"


def axis_label(runs):
    if report.the_one(runs, "score") == "value":
        return report.the_one(runs, "measure")
    return f"{quantity(runs)} (%)"


def subject(runs):
    """Such as "accuracy in CIL, with the anchored head, which saw ..., in percent"."""
    words = f"{quantity(runs)} in {report.in_prose(runs['scenario'].str.upper())}"
    if report.the_one(runs, "level") == "backbone":
        words += f", in the {report.the_one(runs, 'measure')}"
    for title, saw in report.what_heads_saw(runs).items():
        words += f", with the {title}, which saw {saw}"
    if report.the_one(runs, "score") == "value":
        return f"{words}, in its own unit"
    return f"{words}, in percent"


def final_subject(runs):
    if report.the_one(runs, "ranked_by") == "pooled":
        return f"final pooled {subject(runs)}"
    return f"final {subject(runs)}"


def name_for(name, runs):
    if report.the_one(runs, "level") == "backbone":
        return f"{name}_{report.the_one(runs, 'variant')}"
    return name


def unmeasured(runs):
    """The runs that pass the filters and lack the measure."""
    measured = report.with_measures(stored.table, tuple(runs[report.MEASURE].iloc[0]))
    others = stored.table[~stored.table["run"].isin(measured["run"])].drop_duplicates("run")
    if others.empty:
        return []
    count = report.counted(len(others), "run")
    return [f"this measure in {count}, of {report.in_prose(others['arm'])}"]


# %% [markdown]
# ## Results
#
# Every two arms of a panel are compared by a paired test, on each dataset and on their average. An
# entry is bold unless it is significantly behind the best fair one. A measure for which higher may
# not be better gets no marks.

# %%
def with_standings(runs, judged):
    """Each arm's means, and the key to their marks. `judged` is `runs`, with its own `fair`."""
    means = report.over_seeds(judged, ["final"])
    if runs["dataset_title"].nunique() > 1:
        means = pd.concat([means, report.over_datasets(judged, ["final"])], ignore_index=True)
    tests = report.PairedTests(stored, runs, report.the_one(runs, "ranked_by"), paired_over)
    means["standing"] = tests.standings(means, "final") if report.is_ranked(runs) else ""
    return means, f"{report.unfair_note(judged)} {tests.key(means['standing'])}"


standings, _ = with_standings(runs, runs)
standings[["panel", "dataset_title", "arm", "seeds", "final", "standing"]].round(2)


# %% [markdown]
# One table for each panel, with a row for each arm and a column for each dataset. The arms that are
# not fair stand apart.

# %%
def by_dataset(means, title, datasets_shown, further=None):
    means = means.sort_values("fair", ascending=False, kind="stable")
    arrows = means["standing"].map({"behind": "↓ "}).fillna("")
    means = means.assign(
        Method=report.marked_arms(means),
        entry=arrows + report.mean_and_sd(means, "final"),
        bold=means["standing"].isin(["best", "tied"]),
    )
    frame = report.wide(means, "Method", "dataset_title", "entry").reindex(columns=datasets_shown)
    counts = means.groupby("Method")["seeds"].agg(report.span)
    frame.insert(0, "n", counts)
    if further is not None:
        frame = frame.join(further)
    bold = report.wide(means, "Method", "dataset_title", "bold")
    return report.table(frame, title, bold=bold, groups=frame.index.str.endswith("†"))


def spread_note(runs):
    if runs.duplicated(["setup", "arm"]).any():
        return ", as the mean ± standard deviation of n runs"
    return ""


SHOWN = ["panel", "dataset_title", "arm", "fair", "seeds", "final", "final_sd", "standing"]


# %%
def export_results(runs):
    means, key = with_standings(runs, runs)
    means = means.sort_values("arm_place", kind="stable")
    titles = report.in_order(means, "dataset_title")
    tables = [
        by_dataset(means[means["panel"] == panel], panel, titles)
        for panel in runs["panel"].unique()
    ]
    caption = f"The {final_subject(runs)}{spread_note(runs)}."
    name = name_for("compare_results", runs)
    return exporter.export(
        tables, name, caption, runs, data=means[SHOWN], key=key, missing=unmeasured(runs)
    )


export_results(runs)


# %% [markdown]
# ## The leaderboard
#
# It ranks the arms that have every dataset of their panel, and holds them to a limit on the texts
# that they keep. Its size is all that must be stored beyond the pretrained model: what a method
# keeps, and the weights that it has tuned. A size that was not recorded is unknown, and never 0.

# %%
def cost_columns(board, runs):
    """The text for each arm's mean costs, and the key to its devices."""
    devices = runs.groupby(["panel", "arm"])["device"].agg(report.all_devices)
    board = board.join(devices, on=["panel", "arm"])
    times, key = report.times_by_device(board["seconds"], board["device"])
    costs = {
        "BWT": [report.number(bwt, report.digits_for(runs)) for bwt in board["BWT"]],
        "Texts": board["kept_texts"].map(count_or_unknown),
        "Size": board["all_bytes"].map(report.size),
        "Time (s)": times,
    }
    return pd.DataFrame(costs).set_axis([board["panel"], report.marked_arms(board)]), key


def count_or_unknown(count):
    return "unknown" if math.isnan(count) else f"{count:,.0f}"


# %%
def export_leaderboard(runs):
    judged = stored.with_text_limit(runs, texts_per_class)
    judged = judged.assign(all_bytes=judged["kept_bytes"] + judged["tuned_bytes"])
    costs = ["BWT", "kept_texts", "all_bytes", "seconds"]
    board = report.over_datasets(judged, ["final", *costs]).sort_values("final", ascending=False)
    if board.empty:
        print("No arm has every dataset, so there is no leaderboard.")
        return None
    shown = judged.drop(columns="fair").merge(board[["panel", "arm", "fair"]])
    means, key = with_standings(runs, shown)
    means = board[["panel", "arm"]].merge(means)  # in the order of the ranking
    cost_text, device_key = cost_columns(board, shown)
    titles = report.in_order(means, "dataset_title")
    tables = [
        by_dataset(means[means["panel"] == panel], panel, titles, cost_text.loc[panel])
        for panel in shown["panel"].unique()
    ]

    limit = "There is no limit on the texts that a method keeps, short of most of them."
    if texts_per_class is not None:
        limit = f"A fair method keeps at most {report.counted(texts_per_class, 'text')} a class."
    caption = f"""The {final_subject(runs)}{spread_note(shown)}. {limit} BWT, the texts kept, the
    size of all that is kept or tuned, and the time of training are means over the datasets."""
    unranked = judged.loc[~judged["run"].isin(shown["run"])].drop_duplicates(["panel", "arm"])
    return exporter.export(
        tables,
        name_for("compare_leaderboard", runs),
        caption,
        shown,
        data=means[SHOWN].merge(board[["panel", "arm", *costs]]),
        key=f"{key} {device_key}",
        missing=[f"some datasets of {row.arm} on {row.panel}" for row in unranked.itertuples()],
    )


export_leaderboard(runs)

# %% [markdown]
# ## The other metrics, and the costs
#
# The time is that of training alone. What a method keeps is its stored texts, and the size of those
# and of any tensors. Neither counts a JLT head.

# %%
METRICS = {
    "A_T": "A_T",
    "pooled": "Pooled",
    "avg_incremental": "Avg. inc.",
    "BWT": "BWT",
    "FWT": "FWT",
}
COSTS = ["seconds", "kept_texts", "kept_bytes"]


def export_details(runs):
    means = report.over_seeds(runs, [*METRICS, *COSTS])
    devices = runs.groupby(["setup", "arm"])["device"].agg(report.all_devices)
    means = means.join(devices, on=["setup", "arm"])
    entries = pd.DataFrame({"Method": report.marked_arms(means), "n": means["seeds"]})
    for name, title in METRICS.items():
        if means[name].notna().any():
            entries[title] = report.mean_and_sd(means, name)
    entries["Time (s)"], device_key = report.times_by_device(means["seconds"], means["device"])
    entries["Texts"] = means["kept_texts"].map(count_or_unknown)
    entries["Size"] = means["kept_bytes"].map(report.size)

    tables = []
    for setup, arms in means.groupby("setup", sort=False):
        fair = arms["fair"].sort_values(ascending=False, kind="stable")
        tables.append(report.table(entries.loc[fair.index], setup, groups=fair))
    caption = f"""Final and average incremental {subject(runs)}, with BWT and
    FWT{spread_note(runs)}. The time is that of training. The texts and the size are what a method
    keeps beside its model."""
    values = [column for name in METRICS for column in (name, f"{name}_sd")]
    return exporter.export(
        tables,
        name_for("compare_details", runs),
        caption,
        runs,
        data=means[["setup", "arm", "fair", "seeds", *values, *COSTS, "device"]],
        key=f"{report.unfair_note(runs)} {device_key}",
    )


export_details(runs)

# %% [markdown]
# ## Accuracy against tasks learnt
#
# A figure of lines has a *strip* for each panel, with a plot for each dataset and a legend of its
# own. Each plot has its own scale. The legend lists the arms from the highest line to the lowest.

# %%
ACROSS = 3  # plots in a row
MOST_ROWS = 5


def rows_of_plots(strips, by):
    """Each row of the figure, as its strip's title and its plots. A long strip takes several."""
    rows = []
    for title, strip in strips.items():
        plots = list(strip.groupby(by, sort=False))
        rows += [(title, plots[first : first + ACROSS]) for first in range(0, len(plots), ACROSS)]
    return rows


def draw_legend(axes, title, handles):
    labels = [report.wrapped(label, 24) for label in handles]
    options = {"loc": "center left", "alignment": "left", "labelspacing": 0.15, "borderpad": 0}
    legend = axes.legend(handles.values(), labels, title=report.wrapped(title, 28), **options)
    legend.get_title().set_weight("bold")
    axes.set_axis_off()


def legend_lines(title, plots):
    arms = {arm for _, plot in plots for arm in plot["arm"]}
    return len("\n".join(report.wrapped(label, 24) for label in (title, *arms)).splitlines())


# %%
@report.styled()
def draw_lines(rows, x, y, **labels):
    marks = report.Marks(stored, pd.concat(plot for _, plots in rows for _, plot in plots))
    across = max(len(plots) for _, plots in rows)
    heights = [max(1.45, 0.115 * legend_lines(*row) + 0.2) for row in rows]
    width = exporter.page.text if across > 1 else min(exporter.page.width, 3.8)
    figure = exporter.page.figure(sum(heights), width)
    strips = figure.subfigures(len(rows), squeeze=False, height_ratios=heights)
    for strip, (title, plots) in zip(strips.flat, rows, strict=True):
        left, right = strip.subfigures(1, 2, width_ratios=[width - 1.45, 1.45])
        panels = left.subplots(1, across, squeeze=False)[0]
        handles = {}
        for axes, (name, plot) in zip(panels, plots, strict=False):
            handles |= marks.lines(axes, plot, x, y)
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
            axes.set(title=report.wrapped(name, 22), **labels)
            if axes is not panels[0]:
                axes.set_ylabel("")
        for spare in panels[len(plots) :]:
            spare.remove()
        ends = pd.concat(plot[plot[x] == plot[x].max()] for _, plot in plots)
        ranking = ends.groupby(report.marked_arms(ends))[y].mean().sort_values(ascending=False)
        ranked = {arm: handles[arm] for arm in ranking.index}
        draw_legend(right.add_axes((0, 0, 1, 1)), title, ranked | handles)
    return figure


def no_room_for(rows):
    return [f"room to draw {title}" for title in dict(rows[MOST_ROWS:])]


# %% [markdown]
# After each task, the mean accuracy on the tasks learnt so far. Part-way through a stream, that
# depends on the order of the classes. So where all arms share some orders, only those are drawn. A
# run of one task has learnt all of its classes, and stands at the right-hand end. Where the best
# arms would crowd together above the rest, they get a second strip.

# %%
def on_shared_orders(runs):
    orders = runs["order"].fillna(-1)
    arms_with_order = runs.groupby(["setup", orders])["arm"].transform("nunique")
    is_shared = arms_with_order == runs.groupby("setup")["arm"].transform("nunique")
    return runs[is_shared | ~is_shared.groupby(runs["setup"]).transform("any")]


def with_close_ups(curves):
    strips = {}
    for panel, lines in curves.groupby("panel", sort=False):
        strips[panel] = lines
        finals = lines.drop_duplicates("run").groupby("arm")["A_T"].mean()
        leaders = finals.index[finals >= finals.max() - 5]
        if len(leaders) > 1 and finals.max() - finals.min() > 15:
            strips[f"{panel}: within 5 points of the best"] = lines[lines["arm"].isin(leaders)]
    return strips


def export_curves(runs):
    curves = report.accuracy_curves(stored.scores, on_shared_orders(runs))
    last = curves.groupby("setup")["learnt"].transform("max")
    curves["x"] = curves["learnt"].mask(curves["n_tasks"] == 1, last)
    rows = rows_of_plots(with_close_ups(curves), "dataset_title")
    drawn = pd.concat(plot for _, plots in rows[:MOST_ROWS] for _, plot in plots)

    caption = f"Mean {subject(runs)}, on the tasks learnt so far. Each plot has a scale of its own."
    if drawn.drop_duplicates("run").duplicated(["setup", "arm"]).any():
        caption += " Bands are one standard deviation over runs."
    if curves["run"].nunique() < len(runs):
        caption += " Only the class orders that all arms have are drawn."
    means = curves.groupby(["setup", "arm", "learnt"], sort=False)["accuracy"]
    return exporter.export(
        draw_lines(
            rows[:MOST_ROWS], "x", "accuracy", xlabel="tasks learnt", ylabel=axis_label(runs)
        ),
        name_for("compare_curves", runs),
        f"{caption} {report.unfair_note(drawn)}",
        drawn,
        data=means.agg(mean="mean", sd="std", seeds="count").reset_index(),
        missing=no_room_for(rows),
    )


export_curves(runs)


# %% [markdown]
# ## One method against another
#
# In each panel, every arm is set against the baseline's first arm. These are some of the tests that
# marked the results, with the same correction.

# %%
def baselines_of(runs):
    """The arm that the others of each panel are set against."""
    if baseline != "auto":
        name = stored.name("baseline", "method", baseline)
        runs = runs[(runs[["method", "title", "arm"]] == name).any(axis=1)]
    first_arms = runs.sort_values("arm_place", kind="stable").drop_duplicates("panel")
    return first_arms[["panel", "arm"]].rename(columns={"arm": "against"})


def differences_table(pairs, title, datasets_shown, digits):
    leads = zip(pairs["difference"], (pairs["high"] - pairs["low"]) / 2, strict=True)
    pairs = pairs.assign(
        Method=report.marked_arms(pairs),
        Lead=[report.number(lead, digits, margin) for lead, margin in leads],
        p=pairs["corrected_p"].map(report.p_value),
    )
    entries = pairs.melt(["Method", "dataset_title"], ["Lead", "p"], "part", "entry")
    frame = report.wide(entries, "Method", ["dataset_title", "part"], "entry")
    frame = frame.reindex(columns=pd.MultiIndex.from_product([datasets_shown, ["Lead", "p"]]))
    return report.table(frame, title, groups=frame.index.str.endswith("†"))


# %%
def export_pairs(runs):
    tests = report.PairedTests(stored, runs, report.the_one(runs, "ranked_by"), paired_over)
    pairs = tests.table[tests.table["n"] > 0].merge(baselines_of(runs))
    if pairs.empty:
        print("No arm can be paired with the baseline, so there is no table of differences.")
        return None
    arms = runs.groupby(["panel", "arm"], as_index=False)[["fair", "arm_place"]].min()
    pairs = pairs.merge(arms).sort_values(["fair", "arm_place"], ascending=[False, True])
    titles = [*report.in_order(runs, "dataset_title"), report.AVERAGE]
    titles = [title for title in titles if title in set(pairs["dataset_title"])]
    tables = []
    for panel in runs["panel"].unique():
        for rival, rows in pairs[pairs["panel"] == panel].groupby("against"):
            title = f"{panel}, against {rival}"
            tables.append(differences_table(rows, title, titles, report.digits_for(runs) + 1))

    paired = {*zip(pairs["panel"], pairs["arm"], strict=True)}
    paired |= {*zip(pairs["panel"], pairs["against"], strict=True)}
    is_paired = runs.set_index(["panel", "arm"]).index.isin(paired)
    alone = runs[~is_paired].groupby("panel", sort=False)["arm"]
    caption = f"Each arm's lead over the baseline, in the {final_subject(runs)}."
    if tests.count:
        caption += f" p is from {tests.in_words()}. The ± is a 95% interval, with no correction."
    if pairs["p"].isna().any():
        caption += " A lead with no p has too few runs for a test, which needs three pairs."
    return exporter.export(
        tables,
        name_for("compare_pairs", runs),
        caption,
        runs[is_paired],
        data=pairs.drop(columns="arm_place"),
        key=report.unfair_note(runs[is_paired]),
        missing=[f"a baseline for {report.in_prose(names)} on {panel}" for panel, names in alone],
    )


export_pairs(runs)


# %% [markdown]
# ## Ablation
#
# One table for each method whose arms differ in a setting or an option, whatever they are named.
# Among runs that were scored on validation rows, each method's best arm wins, and equal arms tie.

# %%
def ablation_table(runs, title):
    """None if no setting varies among these runs of one method."""
    varied = report.varied_settings(stored, runs)
    if varied.columns.empty:
        return None
    means = report.over_seeds(runs, ["final"]).sort_values("arm_place", kind="stable")
    means["entry"] = report.mean_and_sd(means, "final")
    scores = report.wide(means, "arm", "dataset_title", "entry")
    values = varied.groupby(runs["arm"]).agg(lambda texts: report.in_prose(texts, "or"))
    counts = means.groupby("arm")["seeds"].agg(report.span).rename("n")
    frame = pd.concat([values, counts, scores], axis=1).loc[scores.index]
    fair = means.groupby("arm")["fair"].all()
    frame.index = [arm if fair[arm] else f"{arm}†" for arm in frame.index]
    return report.table(frame.rename_axis("Method"), title)


def export_ablation(runs):
    tables = []
    ablated = []
    for (panel, title), rivals in runs.groupby(["panel", "method_title"], sort=False):
        table = ablation_table(rivals, f"{title} on {panel}")
        if table is not None:
            tables.append(table)
            ablated.append(rivals)
    if not tables:
        print("No setting or option varies within a method, so there is no ablation.")
        return None
    shown = pd.concat(ablated)

    won = report.winners(shown, "final", report.digits_for(runs))
    if not report.is_ranked(runs):
        won = won.iloc[:0]
    sentences = []
    for (setup, _), arms in won.groupby(["setup", "method"], sort=False)["arm"]:
        verb = "tie" if arms.nunique() > 1 else "wins"
        sentences.append(f"On {setup}, {report.in_prose(arms)} {verb}.")
    if sentences:
        sentences.append("The lines at the end would run that on test rows.")
    caption = f"""Arms of one method that differ in a setting: the
    {final_subject(runs)}{spread_note(shown)}."""
    return exporter.export(
        tables,
        name_for("compare_ablation", runs),
        caption,
        shown,
        data=report.over_seeds(shown, ["final"])[["setup", "arm", "seeds", "final", "final_sd"]],
        key=report.unfair_note(shown),
        reading=" ".join(sentences),
        code=report.study_grid(stored, won),
    )


export_ablation(runs)


# %% [markdown]
# A setting with three values or more also gets a figure, with its values evenly spaced in their
# order.

# %%
def export_sweep(runs):
    swept = report.sweeps(stored, runs)
    if swept.empty:
        print("No setting takes three values while the others are held, so there is no sweep.")
        return None
    ticks = {
        setting: sorted(set(values), key=report.by_number)
        for setting, values in swept.groupby("setting")["value"]
    }
    places = [ticks[row.setting].index(row.value) for row in swept.itertuples()]
    lines = swept.assign(x=places, arm=swept["line"])
    lines["fair"] = lines.groupby(["panel", "arm"])["fair"].transform("all")
    strips = dict(list(lines.groupby(lines["panel"] + ": " + lines["setting"], sort=False)))
    rows = rows_of_plots(strips, "dataset_title")
    drawn = [plot for _, plots in rows[:MOST_ROWS] for _, plot in plots]

    figure = draw_lines(rows[:MOST_ROWS], "x", "final", ylabel=f"final {axis_label(runs)}")
    with report.styled():
        for axes, plot in zip([axes for axes in figure.axes if axes.axison], drawn, strict=True):
            setting = report.the_one(plot, "setting")
            axes.set_xticks(range(len(ticks[setting])), ticks[setting])
            axes.set_xlabel(setting)
    shown = runs[runs["run"].isin(pd.concat(drawn)["run"])]
    means = swept.groupby(["setup", "line", "setting", "value"], sort=False)["final"]
    return exporter.export(
        figure,
        name_for("compare_sweep", runs),
        f"The {final_subject(runs)}, as one setting varies. {report.unfair_note(shown)}",
        shown,
        data=means.agg(mean="mean", sd="std", seeds="count").reset_index(),
        missing=no_room_for(rows),
    )


export_sweep(runs)


# %% [markdown]
# ## Training loss
#
# Methods minimize different losses, so compare shapes and not heights. Each task takes one unit of
# the axis, however many steps it had, and is drawn as the means of its tenths.

# %%
def export_losses(runs):
    steps = stored.losses(runs)
    if steps.empty:
        print("No run here has stored a training loss.")
        return None
    share_of_task = steps["step"] / steps.groupby(["run", "task"])["step"].transform("max")
    steps["progress"] = steps["task"] - 1 + (10 * share_of_task).map(math.ceil) / 10
    tenths = runs.merge(steps.groupby(["run", "progress"], as_index=False)["loss"].mean())
    rows = rows_of_plots(dict(list(tenths.groupby("panel", sort=False))), "dataset_title")
    drawn = pd.concat(plot for _, plots in rows[:MOST_ROWS] for _, plot in plots)

    scale = "log" if (tenths["loss"] > 0).all() else "linear"
    labels = {"xlabel": "tasks learnt", "ylabel": "training loss", "yscale": scale}
    gaps = no_room_for(rows)
    without = runs[~runs["run"].isin(tenths["run"])]
    if len(without):
        gaps.append(f"the losses of {len(without)} runs, of {report.in_prose(without['arm'])}")
    means = tenths.groupby(["setup", "arm", "progress"], sort=False)["loss"]
    return exporter.export(
        draw_lines(rows[:MOST_ROWS], "progress", "loss", **labels),
        "compare_losses",
        f"Each method's own training loss. {report.unfair_note(drawn)}",
        drawn,
        data=means.agg(mean="mean", sd="std", seeds="count").reset_index(),
        missing=gaps,
    )


export_losses(runs)


# %% [markdown]
# ## Every hyperparameter, and the compute
#
# This is the appendix. A setting is said once if all the arms that use it agree on it: first across
# the study, and then within a panel. The CSV has every arm's values in full.

# %%
def split_shared(settings):
    """The settings on which all arms agree, and the others. A method's options are never shared."""
    agreed = settings.groupby("setting")["value"].transform("nunique") == 1
    is_shared = agreed & ~settings["option"]
    return settings[is_shared], settings[~is_shared]


def settings_in_words(settings):
    phrases = []
    for setting, rows in settings.groupby("setting", sort=False):
        if rows["value"].nunique() > 1:
            places = rows.groupby("value", sort=False)["dataset_title"]
            values = [f"{value} on {report.in_prose(titles)}" for value, titles in places]
            phrases.append(f"{setting} {', '.join(values)}")
        elif rows["option"].any() or rows["value"].iloc[0] != "unset":
            phrases.append(f"{setting} {rows['value'].iloc[0]}")
    return "; ".join(phrases)


def compute_table(runs):
    devices = runs.groupby("device")
    compute = (devices[["seconds", "all_seconds"]].sum(min_count=1) / 3600).assign(
        runs=devices.size()
    )
    compute.loc["In all"] = compute.sum(min_count=1)
    compute = compute[["runs", "seconds", "all_seconds"]].astype({"runs": int})
    compute.columns = ["Runs", "Training (hours)", "With measuring (hours)"]
    frame = compute.rename_axis("Device")
    return report.table(frame, "Compute", groups=frame.index == "In all", digits=2)


# %%
def export_settings(runs):
    settings = report.settings_table(stored, runs)
    shared, others = split_shared(settings)
    blocks = {"Shared": [("All arms", settings_in_words(shared))]}
    for panel, of_panel in others.groupby("panel", sort=False):
        shared_in_panel, of_arms = split_shared(of_panel)
        blocks[panel] = [("All arms", settings_in_words(shared_in_panel))]
        for arm, of_arm in of_arms.groupby("arm", sort=False):
            of_arm = of_arm[(of_arm["setting"] != "method") | (of_arm["value"] != arm)]
            blocks[panel].append((arm, settings_in_words(of_arm)))
    tables = []
    for title, lines in blocks.items():
        frame = pd.DataFrame([line for line in lines if line[1]], columns=["Method", "Settings"])
        tables.append(report.table(frame, title))

    caption = """Every arm's hyperparameters, and the compute that these runs took. A shared setting
    holds for each arm that uses it: a method that takes no gradient step has no optimizer, and a
    method's own options may change its schedule. A setting that is not listed is unset."""
    return exporter.export(
        [*tables, compute_table(runs)], "compare_settings", caption, runs, data=settings
    )


export_settings(runs)
