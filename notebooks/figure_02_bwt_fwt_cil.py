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
# # Figure 2: BWT against FWT in CIL
#
# At which level does a model forget? Each level has a colour, so the answer is the colour that lies
# furthest to the left. This needs runs with the probe or a clustering.
#
# - *Backward transfer (BWT)* is the change on a task between learning it and the end, so forgetting
#   is negative. *Forward transfer (FWT)* is the gain on a task from learning it.
# - There are three *levels*. The *classifier* is the model's own head, the *probe* is a new linear
#   layer on its features, and the *backbone* is scored by clustering those features.
# - A clustering's *ACC* is its accuracy once clusters are matched to classes. Its *ARI* (adjusted
#   Rand index) and *NMI* (normalized mutual information) need no matching. All three are 100 at
#   best.
# - In *class-incremental learning (CIL)* the model is not told which task a text is from. Nor is it
#   in *domain-incremental learning (DIL)*, where tasks share their labels.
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
scenario = "cil"  # or dil
algorithm = "spectral"  # another clustering, or one of the runs' `measures`
score = "acc"  # of a clustering: acc, ari or nmi

_declared = dir()  # the names above, so keep this line last

# %% [markdown]
# Go to the project's folder. Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %%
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
# One row for each run and level. Joint and the methods with a frozen backbone are left out, since
# their backbone does not change from task to task. The levels share a scale, so a measure with a
# unit of its own is drawn alone.

# %%
runs = stored.levels(algorithm, score, scenario=scenario)
if (runs["score"] == "value").any():
    runs = runs[runs["level"] == "backbone"]
stored.need(runs, f"{scenario.upper()} runs")
runs[["setup", "arm", "seed", "measure", "BWT", "FWT"]].round(report.digits_for(runs))

# %% [markdown]
# A *point* is one arm on one backbone and dataset, at one level, averaged over its seeds.

# %%
preview = report.over_seeds(runs)[["setup", "arm", "level", "seeds", "BWT", "FWT"]]
preview.round(report.digits_for(runs))


# %% [markdown]
# A panel for each kind of backbone, with a cloud of points for each level.

# %%
@report.styled()
def draw(points):
    kinds = report.in_order(points, "kind")
    figure, panels = exporter.page.panels(len(kinds), 2.2)
    for axes, kind in zip(panels, kinds, strict=True):
        for level in report.in_order(points[points["kind"] == kind], "level"):
            cloud = points[(points["kind"] == kind) & (points["level"] == level)]
            look = {"color": report.COLOURS[level], "marker": report.MARKERS[level], "alpha": 0.85}
            edge = {"edgecolors": "white", "linewidths": 0.3}
            label = report.the_one(cloud, "measure")
            axes.scatter(cloud["BWT"], cloud["FWT"], s=24, label=label, **look, **edge)
        report.mark_origin(axes)
        axes.set(title=f"{kind}s", xlabel="BWT (below 0 is forgetting)", ylabel="FWT")
        axes.legend()
    report.share_scale(panels)
    report.one_legend(figure)
    return figure


# %% [markdown]
# **The paper** reports that under Base the classifier's BWT is near −90 and its FWT above 80. The
# backbone's BWT is about −20 for decoders and nearer to 0 for encoders, and the probe stays near
# the origin. The next cell draws and exports whatever `runs` holds.

# %%
points = report.over_seeds(runs)
middles = []
for (kind, level), cloud in points.groupby(["kind", "level"], sort=False):
    bwt = report.number(cloud["BWT"].mean(), report.digits_for(cloud))
    fwt = report.number(cloud["FWT"].mean(), report.digits_for(cloud))
    middles.append(f"{kind}s' {level} {bwt} and {fwt}")

caption = f"""BWT against FWT at each level in {report.the_one(runs, "scenario").upper()}, with a
point for each backbone, method and dataset. {report.unit_note(runs)}
{report.stand_ins(stored, runs)}"""
exporter.export(
    draw(points),
    report.name_for_scenario("figure_02_bwt_fwt_cil", runs),
    caption,
    runs,
    data=points[["backbone", "arm", "dataset", "scenario", *report.MEASURE, "BWT", "FWT", "seeds"]],
    reading=f"Mean BWT and FWT: {'; '.join(middles)}.",
    missing=report.absent_levels(points),
)
