"""Each exhibit's numbers, against ones worked out here from the stored files, by plain loops."""

import csv
import json
import re
from collections import defaultdict
from functools import cache
from itertools import product
from math import log10
from statistics import correlation, linear_regression, mean, stdev
from types import SimpleNamespace

import pytest
from invented_results import TASKS, invent_study
from pytest import approx
from stepping import NUMBERED, by_hand, reading_once, whole_name, without_rendering

from jlt_nb.report.labels import short_title
from jlt_nb.report.style import COLOURS

BOTH = {"dataset": ["clinc150", "topic3"], "seed": [0, 1]}
SIZES = {"pythia-70m": 7e7, "pythia-160m": 1.6e8, "pythia-410m": 4e8}
GRID = [
    {"backbone": ["roberta-base"], "method": ["base", "er", "clser"], "scenario": ["cil", "til"]},
    {"backbone": list(SIZES), "method": ["base"]},
    {"backbone": ["pythia-160m"], "method": ["er", "pcll", "joint"]},
    {"backbone": ["pythia-410m"], "method": ["lamol_g"]},
]
METHODS = {"Base": "base", "ER": "er", "CLS-ER": "clser", "PCLL": "pcll", "LAMOL_g": "lamol_g"}
VARIANTS = {"classifier": "", "probe": "", "backbone": "spectral"}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    invent_study(folder, [block | BOTH for block in GRID])
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        reading_once(patch)
        without_rendering(patch)
        yield folder


@pytest.fixture(scope="module")
def drawn(study):
    """An exhibit and the rows of its CSV."""

    @cache
    def draw(short):
        exhibit = by_hand(short, study="s.yaml", export="final").exhibit
        part = "_checks" if short == "claims" else ""
        with (study / f"figures/s/{whole_name(short)}{part}.csv").open(encoding="utf-8") as file:
            return exhibit, list(csv.DictReader(file))

    return draw


@pytest.fixture(scope="module")
def truth(study):
    """Selects from the runs and measures, each with its matrix and metrics."""
    found = []
    for folder in sorted(study.glob("results/s/*")):
        settings = json.loads((folder / "run.json").read_text())["settings"]
        matrices = defaultdict(dict)
        for row in csv.DictReader((folder / "scores.csv").read_text().splitlines()):
            place = int(row["trained"]), int(row["tested"])
            matrices[row["level"], row["variant"]][place] = float(row["value"])
        found += [
            SimpleNamespace(
                **settings,
                run=folder.name,
                kind="decoder" if settings["backbone"] in SIZES else "encoder",
                level=level,
                variant=variant,
                a=a,
                A_T=mean(a[TASKS, i] for i in range(1, TASKS + 1)),
                BWT=mean(a[TASKS, i] - a[i, i] for i in range(1, TASKS)),
                FWT=mean(a[i, i] - a[i - 1, i] for i in range(2, TASKS + 1)),
            )
            for (level, variant), a in matrices.items()
        ]

    def select(level, variant=None, scenario="cil", **values):
        variant = VARIANTS[level] if variant is None else variant
        wanted = {"level": level, "variant": variant, "scenario": scenario} | values
        runs = [run for run in found if wanted.items() <= vars(run).items()]
        return [run for run in runs if run.method != "joint" or "method" in values]

    return select


def points(runs):
    """BWT and FWT for each backbone, method and dataset, averaged over seeds."""
    cells = defaultdict(list)
    for run in runs:
        cells[run.backbone, run.method, run.dataset].append(run)
    return [(mean(r.BWT for r in group), mean(r.FWT for r in group)) for group in cells.values()]


def pearson(pairs):
    return correlation(*zip(*pairs, strict=True))


def spearman(pairs):
    ranks = [[sorted(side).index(v) for v in side] for side in zip(*pairs, strict=True)]
    return correlation(*ranks)


def flat(pairs):
    return [float(value) for pair in sorted(map(tuple, pairs)) for value in pair]


def dots(axes):
    return [line.get_xydata()[0] for line in axes.lines if len(line.get_xydata()) == 1]


def exported(rows, *columns, **where):
    return [[float(row[c]) for c in columns] for row in rows if where.items() <= row.items()]


def near(value):
    return approx(value, rel=1e-5, abs=1e-5)  # a CSV has six figures


def text(value, digits=1):
    return f"{value:z.{digits}f}".replace("-", "−")


def test_figure_1_shows_one_runs_matrices(drawn, truth):
    exhibit, rows = drawn("figure_01")
    for axes, level in zip(exhibit.figure.axes[1:], VARIANTS, strict=True):
        (run,) = truth(level, run=rows[0]["run"])
        cells = [(*place, value) for place, value in run.a.items()]
        assert flat(exported(rows, "trained", "tested", "value", level=level)) == near(flat(cells))
        assert axes.collections[0].get_array().flatten().tolist() == approx(list(run.a.values()))
        assert axes.get_title().endswith(f"BWT {text(run.BWT)}, FWT {text(run.FWT)}")


@pytest.mark.parametrize(
    ("name", "scenario", "algorithm", "kinds"),
    [
        ("figure_02", "cil", "spectral", ["encoder", "decoder"]),
        ("figure_07", "til", "kmeans", ["encoder"]),
    ],
)
def test_a_scatter_has_a_cloud_in_each_levels_colour(
    drawn, truth, name, scenario, algorithm, kinds
):
    exhibit, rows = drawn(name)
    measures = (VARIANTS | {"backbone": algorithm}).items()
    for measure in measures:
        expected = points(truth(*measure, scenario))
        assert flat(exported(rows, "BWT", "FWT", level=measure[0])) == near(flat(expected))
    for axes, kind in zip(exhibit.figure.axes, kinds, strict=True):
        for cloud, measure in zip(axes.collections, measures, strict=True):
            expected = points(truth(*measure, scenario, kind=kind))
            assert flat(cloud.get_offsets()) == approx(flat(expected))
            assert tuple(cloud.get_facecolor()[0][:3]) == COLOURS[measure[0]]
    assert len(exhibit.figure.legends[0].texts) == 3
    assert exhibit.figure.axes[0].get_xlim() == exhibit.figure.axes[-1].get_xlim()


@pytest.mark.parametrize(
    ("name", "scenario", "kind"),
    [
        ("figure_03", "cil", "encoder"),
        ("figure_04", "cil", "decoder"),
        ("figure_08", "til", "encoder"),
    ],
)
def test_a_dot_is_the_mean_over_shared_setups_on_its_levels_own_scale(
    drawn, truth, name, scenario, kind
):
    exhibit, rows = drawn(name)
    arms = [label.get_text() for label in exhibit.figure.axes[0].get_yticklabels()]
    assert len(arms) == 3 and len(rows) == 9
    panels = product(enumerate(("BWT", "FWT")), VARIANTS)
    for axes, ((side, metric), level) in zip(exhibit.figure.axes, panels, strict=True):
        means, _, (whiskers,) = axes.containers[0].lines
        for place, arm in enumerate(arms):
            runs = truth(level, None, scenario, kind=kind, method=METHODS[arm])
            # Of the decoders, only pythia-160m has three methods.
            shared = [run for run in runs if run.backbone in ("roberta-base", "pythia-160m")]
            values = [point[side] for point in points(shared)]
            middle, sd = mean(values), stdev(values)
            (row,) = exported(rows, metric, f"{metric}_sd", "points", level=level, arm=arm)
            assert row == near([middle, sd, len(values)])
            assert means.get_xdata()[place] == approx(middle)
            assert whiskers.get_segments()[place][:, 0] == approx([middle - sd, middle + sd])
            assert axes.texts[place].get_text() == text(middle)

        low, high = axes.get_xlim()
        ends = [x for whisker in whiskers.get_segments() for x in whisker[:, 0]]
        assert low < min(ends) and max(ends) < high and max(ends) - min(ends) > 0.6 * (high - low)
        printed = [label.get_text().replace("−", "-") for label in axes.get_xticklabels()]
        assert list(map(float, printed)) == [low, high]


def test_figure_5_has_each_heads_final_accuracy(drawn, truth):
    exhibit, rows = drawn("figure_05")
    heads = [("classifier", ""), ("jlt", "anchored"), ("jlt", "per_task")]
    expected = [truth(*head, run=rows[0]["run"])[0].A_T for head in heads]
    assert [float(row["A_T"]) for row in rows] == near(expected)
    group, anchored, unfair = exhibit.figure.axes[1].patches
    assert exhibit.figure.axes[1].get_yticklabels()[2].get_text().endswith("†")
    assert unfair.get_hatch() and not anchored.get_hatch() and not group.get_hatch()
    assert unfair.get_facecolor() != anchored.get_facecolor()
    assert [bar.get_width() for bar in exhibit.figure.axes[1].patches] == approx(expected)


@pytest.mark.parametrize(
    ("name", "scenario", "backbone"),
    [
        ("figure_06", "til", "roberta-base"),
        ("figure_09", "cil", "roberta-base"),
        ("figure_10", "cil", "pythia-160m"),
    ],
)
def test_a_panels_r_and_line_are_those_of_its_points(drawn, truth, name, scenario, backbone):
    exhibit, rows = drawn(name)
    for axes, level in zip(exhibit.figure.axes, VARIANTS, strict=True):
        group = points(truth(level, None, scenario, backbone=backbone))
        assert flat(exported(rows, "BWT", "FWT", level=level)) == near(flat(group))
        assert flat(dots(axes)) == approx(flat(group))
        assert abs(pearson(group)) > 0.01  # or its sign would not show
        assert axes.get_title().endswith(f"r = {text(pearson(group), 2)} (n = {len(group)})")
        assert f"{level} {text(pearson(group), 2)}" in exhibit.notes[0]
        slope, intercept = linear_regression(*zip(*group, strict=True))
        x, y = axes.lines[-1].get_data()
        assert y == approx(intercept + slope * x)


def test_figure_11_has_bwt_fwt_and_their_sum_at_each_size(drawn, truth):
    exhibit, rows = drawn("figure_11")
    sizes = [truth("backbone", backbone=name, method="base") for name in SIZES]
    bwt, fwt = ([mean(getattr(r, m) for r in runs) for runs in sizes] for m in ("BWT", "FWT"))
    lines = {"BWT": bwt, "FWT": fwt, "BWT + FWT": [b + f for b, f in zip(bwt, fwt, strict=True)]}
    for axes, (metric, values) in zip(exhibit.figure.axes, lines.items(), strict=True):
        expected = flat(zip(SIZES.values(), values, strict=True))
        assert flat(exported(rows, "parameters", metric)) == near(expected)
        assert flat(axes.lines[0].get_xydata()) == approx(expected)
        assert (axes.get_ylabel(), axes.lines[0].get_linestyle()) == (metric, "None")
        whiskers = axes.containers[0].lines[2][0].get_segments()
        for runs, row, (low, high) in zip(sizes, rows, whiskers, strict=True):
            totals = [[sum(vars(r)[m] for m in metric.split(" + ")), r.seed] for r in runs]
            sd = stdev(mean(total for total, group in totals if group == seed) for seed in (0, 1))
            assert [float(row[f"{metric}_sd"]), (high[1] - low[1]) / 2] == near([sd, sd])


@pytest.mark.parametrize(
    ("name", "scenario", "coefficient", "papers"),
    [
        ("table_01", "cil", pearson, 0.4272),
        ("table_06", "til", pearson, -0.4578),
        ("table_07", "cil", spearman, 0.4225),
    ],
)
def test_a_correlation_table_has_r_for_each_measure(
    drawn, truth, name, scenario, coefficient, papers
):
    exhibit, rows = drawn(name)
    measures = [("classifier", ""), ("probe", ""), ("backbone", "kmeans"), ("backbone", "spectral")]
    for backbone in ["roberta-base", "pythia-160m"] if scenario == "cil" else ["roberta-base"]:
        printed = exhibit.tables[0].entries["Ours", f"{short_title(backbone)} (n = 6)"]
        for (level, variant), cell in zip(measures, printed, strict=True):
            group = points(truth(level, variant, scenario, backbone=backbone))
            where = {"source": "ours", "backbone": backbone, "level": level, "variant": variant}
            (row,) = exported(rows, "correlation", "points", **where)
            assert row == near([coefficient(group), len(group)])
            assert cell == text(coefficient(group), 2)
    assert "The paper uses" in exhibit.caption
    assert exported(rows, "correlation", backbone="bert-base", level="classifier") == [[papers]]
    (printed,) = exported(
        rows, "correlation", source="paper", backbone="roberta-base", level="probe"
    )
    assert exhibit.tables[0].entries["The paper's", "RoBERTa-base"][1] == text(printed[0], 2)


def test_table_2_averages_each_head_over_seeds(drawn, truth):
    exhibit, rows = drawn("table_02")
    ours = [row for row in rows if row["source"] == "ours"]
    assert len(ours) == 10 * 2 * 2  # backbones with a method, datasets, heads
    for row in ours:
        runs = truth(
            "jlt" if row["variant"] else "classifier",
            row["variant"],
            backbone=row["backbone"],
            dataset=row["dataset"],
            method=METHODS.get(row["arm"], "joint"),
        )
        for metric in ("A_T", "BWT", "FWT"):
            values = [getattr(run, metric) for run in runs]
            assert exported([row], metric, f"{metric}_sd") == [near([mean(values), stdev(values)])]
    cells = next(panel.entries for panel in exhibit.tables if panel.title == "Ours: Pythia-70m")
    heads = [("classifier", ""), ("jlt", "per_task")]
    for line, head in enumerate(heads):
        runs = truth(*head, backbone="pythia-70m", dataset="topic3")
        for metric in ("A_T", "BWT", "FWT"):
            values = [getattr(run, metric) for run in runs]
            spread = f" ± {text(stdev(values))}" if metric == "A_T" else ""
            assert cells["Topic3", metric][line] == text(mean(values)) + spread


def test_table_2_sets_what_is_not_fair_apart(drawn):
    exhibit = drawn("table_02")[0]
    table = next(table for table in exhibit.tables if table.title == "Ours: Pythia-160m")
    names = table.entries.iloc[:, 0].tolist()
    assert names[:5] == ["Base", "ER", "PCLL", "Joint†", "Base + JLT†‡"] and table.rules == [3, 4]
    assert "learns all classes at once" in exhibit.key and "‡ Scored on" in exhibit.key


def test_table_3_counts_what_the_records_hold(drawn):
    cells = drawn("table_03")[0].tables[0].entries.values.tolist()
    assert [row[:6] for row in cells[3:]] == [
        ["Topic3", "the paper's", "25", "5", "75,000", "46,000"],
        ["", "ours, as read", "4", "", "400", "24"],
        ["", "ours, as run", "4", "4", "400", "24"],
    ]


@pytest.mark.parametrize(
    ("name", "backbone", "method"),
    [("table_04", "roberta-base", "er"), ("table_05", "pythia-410m", "lamol_g")],
)
def test_final_scores_have_the_deviation_over_seeds(drawn, truth, name, backbone, method):
    exhibit, rows = drawn(name)
    measures = [("classifier", ""), ("backbone", "kmeans"), ("backbone", "spectral")]
    for title in ("CLINC150", "Topic3"):
        for (level, variant), cell in zip(
            measures, exhibit.tables[0].entries[title, short_title(backbone)], strict=True
        ):
            runs = truth(level, variant, backbone=backbone, method=method, dataset=title.lower())
            middle, sd = mean(r.A_T for r in runs), stdev(r.A_T for r in runs)
            where = {"source": "ours", "dataset": title.lower(), "level": level, "variant": variant}
            assert exported(rows, "A_T", "A_T_sd", "seeds", **where) == [near([middle, sd, 2])]
            assert cell == f"{text(middle)} ± {text(sd)} (2)"
    assert list(exhibit.tables[0].entries.columns[3:5]) == [
        ("CLINC150", short_title(backbone)),
        ("CLINC150", "The paper's"),
    ]


def test_table_8_has_the_papers_recipe_and_the_runs_batch_size(drawn):
    ours = [row["Ours"] for row in drawn("table_08")[1]]
    assert ours == ["AdamW", "0.0005", "cross-entropy", "3", "as in training (4)"]


def test_each_claim_has_a_value_for_every_case(drawn, truth):
    def by_case(metric, runs):
        cases = defaultdict(list)
        for run in runs:
            cases[run.backbone, run.dataset, run.method].append(metric(run))
        return {case: mean(values) for case, values in cases.items()}

    def of(name, level, scenario="cil", **where):
        return by_case(lambda run: vars(run)[name], truth(level, None, scenario, **where))

    def minus(first, second, alike=3):
        pairs = product(first.items(), second.items())
        return [a - b for (case, a), (other, b) in pairs if case[:alike] == other[:alike]]

    def slope(name, dataset):
        sizes = of(name, "backbone", method="base", kind="decoder", dataset=dataset)
        logs = [log10(SIZES[backbone]) for backbone, *_ in sizes]
        return linear_regression(logs, list(sizes.values())).slope

    totals = defaultdict(list)
    for (*setup, _), total in by_case(lambda run: run.BWT + run.FWT, truth("backbone")).items():
        totals[tuple(setup)].append(total)
    final = [of("A_T", level, dataset="clinc150") for level in ("backbone", "classifier")]
    expected = {
        ("1", "the head's BWT"): of("BWT", "classifier", method="base").values(),
        ("1", "the backbone's BWT"): of("BWT", "backbone", method="base").values(),
        ("2", "the probe's BWT"): of("BWT", "probe").values(),
        ("2", "the probe's FWT"): of("FWT", "probe").values(),
        ("3", "the head's FWT"): of("FWT", "classifier").values(),
        ("3", "the backbone's FWT"): of("FWT", "backbone").values(),
        ("5", "the difference in FWT"): minus(of("FWT", "backbone"), of("FWT", "backbone", "til")),
        ("8", "clustering's lead"): minus(*final),
        ("10", "the total's standard deviation"): [
            stdev(values) for values in totals.values() if len(values) > 1
        ],
    }
    for name in ("BWT", "FWT"):
        slopes = [slope(name, dataset) for dataset in BOTH["dataset"]]
        expected["6", f"{name}'s change per tenfold size"] = slopes
    for level, pair in product(VARIANTS, (("ER", "Base"), ("Base", "CLS-ER"))):
        sides = [of("BWT", level, "til", method=METHODS[title]) for title in pair]
        expected["9", f"{' minus '.join(pair)} in the {level}'s BWT"] = minus(*sides, alike=2)

    found = defaultdict(list)
    for row in drawn("claims")[1]:
        if row["value"] and row["claim"] != "4":
            found[row["claim"], row["quantity"]].append(float(row["value"]))
    assert found.keys() == expected.keys()
    for part, values in found.items():
        assert sorted(values) == near(sorted(expected[part])), part


@pytest.mark.parametrize(
    ("backbone", "scenario"),
    [("roberta-base", "cil"), ("roberta-base", "til"), ("pythia-160m", "cil")],
)
def test_claim_4_has_each_backbones_r_over_seed_means(drawn, truth, backbone, scenario):
    r = {
        level: pearson(points(truth(level, None, scenario, backbone=backbone)))
        for level in VARIANTS
    }
    gaps = [r["backbone"] - r[level] for level in ("classifier", "probe")]
    case = f"{short_title(backbone)} in {scenario.upper()}"
    rows = [row for row in drawn("claims")[1] if row["quantity"].startswith("the correlation")]
    assert exported(rows, "value", case=case) == [near([value]) for value in (r["backbone"], *gaps)]


@pytest.mark.parametrize("name", [*NUMBERED, "claims"])
def test_an_export_is_one_float_whose_caption_names_its_runs_and_the_papers_backbones(
    drawn, study, name
):
    exhibit, _ = drawn(re.match(r"claims|\w+?_\d\d", name)[0])
    assert re.search(r"The paper uses (this|these) backbone.* From .* seeds?\.", exhibit.caption)
    tex = (study / f"figures/s/{name}.tex").read_text()
    assert len(re.findall(r"\\begin\{(figure|table|longtable)", tex)) == 1
    assert tex.count("\\caption") == tex.count(f":{name}}}") == tex.count("\\label") == 1
    assert "Runs:" not in tex and "Missing" not in tex
