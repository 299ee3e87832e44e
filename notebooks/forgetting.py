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
# # Where a model forgets
#
# This notebook asks five questions of any stored run: where its answers go, which classes it loses,
# in which layers it loses them, whether its features moved, and whether another method does better
# on the same texts.
#
# Every run stores its predictions. The layers need `layers: all` in the study, and the drift needs
# `measures: [drift]`.
#
# - *Backward transfer (BWT)* is the change on a task between learning it and the end, so forgetting
#   is negative. *Forward transfer (FWT)* is the gain on a task from learning it.
# - There are three *levels*. The *classifier* is the model's own head, the *probe* is a new linear
#   layer on its features, and the *backbone* is scored by clustering those features.
# - A clustering's *ACC* is its accuracy once clusters are matched to classes. Its *ARI* (adjusted
#   Rand index) and *NMI* (normalized mutual information) need no matching. All three are 100 at
#   best.
# - An *arm* is a method, with any settings that set it apart. *Base* is the method that does
#   nothing against forgetting.
# - A *checkpoint* is the model after some number of tasks.

# %% tags=["parameters"]
study = "params/forgetting.yaml"  # or None, for every run in `results`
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
run = "auto"  # the folder name of the run whose classes are listed; by default the first below
against = "auto"  # the method or arm that it is tested against; by default the next one
classes = 10  # how many to list

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
import math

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
# One run of each arm on each backbone and dataset. It prefers a run with predictions, and then the
# lowest seed. The run that was asked for comes first. `head_BWT` is missing for a run that has no
# head.

# %%
def selected_runs():
    rows = stored.table if scenario == "any" else stored.select(scenario=scenario)
    stored.need(rows, "finished runs")
    heads = report.with_measures(rows, ("classifier", "", "acc")).set_index("run")
    rows = rows.drop_duplicates("run")
    rows = rows.assign(
        name=rows["arm"] + ", " + rows["setup"],
        asked=rows["run"] == report.one_of("run", run, ["auto", *rows["run"]]),
        answered=[stored.final_predictions(name) is not None for name in rows["run"]],
        head_BWT=rows["run"].map(heads["BWT"]),
    )
    if rows["scenario"].nunique() == 1 and rows["dataset_title"].nunique() == 1:
        rows["name"] = rows["arm"] + ", " + rows["backbone_title"]
    preferred = rows.sort_values(["asked", "answered"], ascending=False, kind="stable")
    return preferred.drop_duplicates(["setup", "arm"])


runs = selected_runs()
runs[["name", "run", "answered", "head_BWT"]].round(1)

# %% [markdown]
# Each export below is made afresh from `runs`. A figure has room for six of them, and names the
# rest.

# %%
ROOM = 6


def no_room_for(runs):
    return [f"room to draw {name}" for name in runs["name"].iloc[ROOM:]]


# %% [markdown]
# ## Where do the answers go?
#
# A prediction names a class, and so a task. A decoder may also write something that is no label,
# which counts as `none`. If errors fell evenly on the classes, the newest of t tasks would get
# about one in t of them. This is the percent that it does get, at each checkpoint.

# %%
def to_newest(runs):
    shares = {
        row.name: report.errors_to_newest(stored.predictions(row.run))
        for row in runs[runs["answered"]].head(ROOM).itertuples()
    }
    return pd.DataFrame(shares)


newest = to_newest(runs)
newest.assign(even=100 / newest.index).round()


# %% [markdown]
# The figure has the last checkpoint's answers, task by task. A model that remembers has a dark
# diagonal. One that favours the newest task has a dark last column.

# %%
@report.styled()
def export_confusion(runs):
    answered = runs[runs["answered"]]
    if answered.empty:
        print("No run here has stored predictions, so nothing shows where its answers go.")
        return None
    shown = answered.head(ROOM)
    figure, panels = exporter.page.panels(len(shown), 2.1)
    confusions = {}
    for axes, row in zip(panels, shown.itertuples(), strict=True):
        final = stored.predictions(row.run).query("trained == trained.max()")
        confusions[row.run] = report.task_confusion(final)
        report.draw_confusion(axes, confusions[row.run])
        axes.set_title(report.wrapped(row.name))

    shares = pd.concat(confusions, names=["run"]).stack().dropna().rename("percent").reset_index()
    found = []
    for name, by_checkpoint in to_newest(runs).items():
        for share in by_checkpoint.dropna().tail(1):
            found.append(f"{name} {share:.0f}%")
    caption = """Where each task's test texts go after the last task, in percent of the row. The
    diagonal holds the answers that name a class of the right task."""
    unanswered = [f"the predictions of {name}" for name in runs.loc[~runs["answered"], "name"]]
    return exporter.export(
        figure,
        "forgetting_confusion",
        caption,
        shown,
        data=shares,
        reading=f"Errors on older tasks that go to the newest: {'; '.join(found) or 'none'}.",
        missing=[*no_room_for(answered), *unanswered],
    )


export_confusion(runs)


# %% [markdown]
# ## Which classes are lost?
#
# For the first run: each class's accuracy just after its task, and at the end. Classes keep their
# names exactly. No text is exported, since the data may be private.

# %%
def lost_classes(runs):
    """Empty if the first run has no predictions, or was measured only at its end."""
    count = report.whole_number("classes", classes, least=1)
    predictions = stored.predictions(runs["run"].iloc[0])
    if predictions is None:
        return pd.DataFrame()
    return report.forgotten_classes(predictions).head(count)


def export_classes(runs):
    lost = lost_classes(runs)
    if lost.empty:
        print(f"{runs['name'].iloc[0]} has no predictions from before its last task.")
        return None
    titles = {"label": "Class", "taken_for": "Most often taken for", "tested": "Task"}
    titles |= {"learnt": "Just learnt", "end": "At the end"}
    entries = lost[list(titles)].rename(columns=titles).set_index(["Class", "Most often taken for"])
    caption = (
        f"The classes that {runs['arm'].iloc[0]} forgets most, with their accuracy in percent."
    )
    table = report.table(entries, digits=0)
    return exporter.export(table, "forgetting_classes", caption, runs.head(1), data=lost)


export_classes(runs)


# %% [markdown]
# Predictions hold row numbers, and no texts. If the very same data is at hand, here is a text of
# each such class that is now answered wrongly. The notebook is shipped without this output.

# %% tags=["shows-data"]
def wrong_texts(runs):
    first = runs["run"].iloc[0]
    lost = lost_classes(runs)
    texts = report.texts_of(stored.records[first])
    if lost.empty or texts is None:
        print("This run's predictions or its data are not at hand.")
        return None
    wrong = stored.final_predictions(first).query("not correct").merge(texts)
    examples = lost[["tested", "label"]].merge(wrong).drop_duplicates(["tested", "label"])
    return report.table(examples[["text", "label", "predicted"]])


wrong_texts(runs)


# %% [markdown]
# ## In which layers?
#
# The probe and the clustering are repeated on each layer's features. Layer 1 is the lowest, and the
# last is the one that the head reads. A low layer may have little to lose, so see its A_T too,
# which is its mean score after the last task.

# %%
def by_layer(runs):
    layers = stored.layers(runs).query("score == 'acc'").dropna(subset="BWT")
    layers["measure"] = [
        report.measure_title(*measure) for measure in layers[report.MEASURE].values
    ]
    return layers.merge(runs[["run", "name"]])


by_layer(runs).pivot(index=["name", "measure"], columns="layer", values=["BWT", "A_T"]).round(1)


# %% [markdown]
# The head's BWT stands to the right of the last layer.

# %%
def draw_layers(axes, layers, head_bwt):
    for (title, rows), marker in zip(layers.groupby("measure"), "^sDvpP", strict=False):
        colour = report.COLOURS[report.the_one(rows, "level")]
        axes.plot(rows["layer"], rows["BWT"], marker=marker, color=colour, label=title)
    top_down = sorted(set(layers["layer"]), reverse=True)
    ticks = {layer: str(layer) for layer in top_down[:: math.ceil(len(top_down) / 6)]}
    if not math.isnan(head_bwt):
        place = 1.25 * top_down[0]
        ticks[place] = "head"
        colour = report.COLOURS["classifier"]
        axes.plot(place, head_bwt, "o", color=colour, label="the model's own head")
    axes.axhline(0, color="0.8", linewidth=0.5, zorder=0)
    axes.set(xticks=list(ticks), xticklabels=list(ticks.values()), xlabel="layer", ylabel="BWT")
    axes.legend()


@report.styled()
def export_layers(runs):
    layers = by_layer(runs)
    if layers.empty:
        print("No run here was measured by layer. Run one with `layers: all`.")
        return None
    layered = runs[runs["run"].isin(layers["run"])]
    shown = layered.head(ROOM)
    layers = layers[layers["run"].isin(shown["run"])]
    figure, panels = exporter.page.panels(len(shown), 1.8)
    for axes, row in zip(panels, shown.itertuples(), strict=True):
        draw_layers(axes, layers[layers["run"] == row.run], row.head_BWT)
        axes.set_title(report.wrapped(row.name))
    report.share_scale(panels, "y")
    report.one_legend(figure)

    heads = shown[["run", "name", "head_BWT"]].dropna().rename(columns={"head_BWT": "BWT"})
    caption = "BWT of each layer's features, in percentage points."
    reading = f"BWT is {report.span(layers['BWT'], 1)} in the layers."
    if len(heads):
        caption += " Beside it is that of the model's own head."
        reading += f" It is {report.span(heads['BWT'], 1)} at the heads."
    values = pd.concat([layers, heads.assign(level="classifier")])
    return exporter.export(
        figure,
        "forgetting_layers",
        caption,
        shown,
        data=values[["run", "name", "level", "variant", "layer", "A_T", "BWT"]],
        reading=reading,
        missing=no_room_for(layered),
    )


export_layers(runs)


# %% [markdown]
# ## Did the features move?
#
# A task's *drift* is 1 minus the linear CKA (centred kernel alignment) of its test features now and
# just after it was learnt. It is 0 if they have only been turned, shifted or scaled, and 1 if they
# have nothing in common. A turn can break a head. So little drift means that a new head could do,
# and not that the old one will.

# %%
def drifts(runs):
    scores = stored.scores[stored.scores["run"].isin(runs["run"])]
    scores = scores.query("tested < n_tasks").set_index(["run", "tested"])
    accuracy = scores.query("level == 'classifier' and score == 'acc'")
    just_learnt = accuracy.query("trained == tested")["value"]
    at_the_end = accuracy.query("trained == n_tasks")["value"]
    drift = scores.query("variant == 'drift' and trained == n_tasks")["value"]
    tasks = pd.DataFrame({"drift": drift, "lost": just_learnt - at_the_end}).dropna()
    return runs.merge(tasks.reset_index(), on="run")


drifts(runs)[["name", "tested", "drift", "lost"]].round(2)


# %%
@report.styled()
def export_drift(runs):
    tasks = drifts(runs)
    if tasks.empty:
        print("No run here has both a head and the drift. Run one with `measures: [drift]`.")
        return None
    marks = report.Marks(stored, tasks)
    groups = list(tasks.groupby("panel", sort=False))
    figure, panels = exporter.page.panels(len(groups), 2.1)
    legend = {}
    for axes, (panel, points) in zip(panels, groups, strict=True):
        legend |= marks.scatter(axes, points, "drift", "lost")
        for task, drift, lost in points[["tested", "drift", "lost"]].itertuples(index=False):
            axes.annotate(task, (drift, lost), (4, -2), textcoords="offset points", size=6)
        axes.set(title=panel, xlabel="drift (1 − CKA)", ylabel="accuracy lost (points)", xlim=0)
    report.share_scale(panels)
    report.legend_below(figure, legend)

    found = [
        f"{name}: drift {report.span(rows['drift'], 2)}, {report.span(rows['lost'])} points lost"
        for name, rows in tasks.groupby("name", sort=False)
    ]
    caption = """The accuracy that each task has lost by the end, against its features' drift. That
    is 1 minus their linear CKA with those just after it was learnt. Each point has its task's
    number."""
    values = tasks[["run", "name", "tested", "drift", "lost"]]
    reading = f"{'; '.join(found)}."
    return exporter.export(figure, "forgetting_drift", caption, tasks, data=values, reading=reading)


export_drift(runs)


# %% [markdown]
# ## Is another method better, on the same texts?
#
# Two runs that share their test rows can be compared text by text. McNemar's test counts the texts
# that only one of them has right. Its p is the chance of so uneven a split if neither were better.
# The rival is sought among all the runs that were read.

# %%
def rivals_of(first):
    rivals = stored.table.drop_duplicates("run")
    if against != "auto":
        name = stored.name("against", "method", against)
        rivals = rivals[(rivals[["method", "title", "arm"]] == name).any(axis=1)]
    same_texts = (rivals["setup"] == first["setup"]) & (rivals["data_hash"] == first["data_hash"])
    rivals = rivals[same_texts & (rivals["arm"] != first["arm"])]
    return rivals.loc[[stored.final_predictions(name) is not None for name in rivals["run"]]]


def paired_tests(first, second):
    both = stored.final_predictions(first).merge(
        stored.final_predictions(second), on=["tested", "row"]
    )
    rows = []
    for task, texts in [*both.groupby("tested"), ("all", both)]:
        accuracies = 100 * texts[["correct_x", "correct_y"]].mean()
        rows.append((task, *accuracies, *report.mcnemar(texts["correct_x"], texts["correct_y"])))
    return pd.DataFrame(rows, columns=["task", "first", "second", "only_first", "only_second", "p"])


def export_pair(runs):
    first = runs.iloc[0]
    rivals = rivals_of(first)
    if not first["answered"]:
        print(f"{first['name']} has no predictions.")
        return None
    if rivals.empty:
        print(f"No rival ({against}) has predictions for the test rows of {first['name']}.")
        return None
    second = rivals.iloc[0]
    tests = paired_tests(first["run"], second["run"])
    entries = {
        ("", "Task"): tests["task"],
        ("Accuracy (%)", first["arm"]): tests["first"].map(report.number),
        ("Accuracy (%)", second["arm"]): tests["second"].map(report.number),
        ("Texts right only under", first["arm"]): tests["only_first"],
        ("Texts right only under", second["arm"]): tests["only_second"],
        ("", "p"): tests["p"].map(report.p_value),
    }
    table = report.table(pd.DataFrame(entries), groups=tests["task"] == "all")
    caption = f"""{first["arm"]} against {second["arm"]} after the last task, on the same test
    texts. McNemar's exact test speaks for these two trained models, and not for other seeds."""
    pair = pd.concat([runs.head(1), rivals.head(1)])
    return exporter.export(table, "forgetting_pair", caption, pair, data=tests)


export_pair(runs)
