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
from stepping import EXHIBITS, by_hand, whole_name

from jlt_nb.report import choices, read_results, reading
from jlt_nb.report.labels import short_title
from jlt_nb.report.style import Picture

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
        # To be quick, read once and render nothing. What is drawn is read from the axes.
        patch.chdir(folder)
        stored = read_results("s.yaml")
        for module in (choices, reading):
            patch.setattr(module, "read_results", lambda *_: stored)
        patch.setattr(Picture, "_saved", lambda *_, **__: b"")
        yield folder


@pytest.fixture(scope="module")
def drawn(study):
    """An exhibit and the rows of its CSV."""

    @cache
    def draw(short):
        exhibit = by_hand(short, study="s.yaml", export="final")["exhibit"]
        part = "_checks" * (short == "claims")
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
    return [(mean(r.BWT for r in own), mean(r.FWT for r in own)) for own in cells.values()]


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
    return approx(value, abs=1e-4)  # a CSV has four decimals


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
def test_a_scatter_has_a_point_for_each_cell_and_level(
    drawn, truth, name, scenario, algorithm, kinds
):
    exhibit, rows = drawn(name)
    measures = (VARIANTS | {"backbone": algorithm}).items()
    for measure in measures:
        expected = points(truth(*measure, scenario))
        assert flat(exported(rows, "BWT", "FWT", level=measure[0])) == near(flat(expected))
    every = list(measures)
    panels = product(kinds, (every, every[1:2], every[2:]))
    for axes, (kind, own) in zip(exhibit.figure.axes, panels, strict=True):
        expected = [p for m in own for p in points(truth(*m, scenario, kind=kind))]
        assert flat(dots(axes)) == approx(flat(expected))
    assert exhibit.figure.axes[1].get_xlim() == exhibit.figure.axes[-1].get_xlim()


@pytest.mark.parametrize(
    ("name", "scenario", "kind"),
    [
        ("figure_03", "cil", "encoder"),
        ("figure_04", "cil", "decoder"),
        ("figure_08", "til", "encoder"),
    ],
)
def test_a_bar_is_the_mean_and_deviation_over_shared_cells(drawn, truth, name, scenario, kind):
    exhibit, rows = drawn(name)
    arms = [label.get_text() for label in exhibit.figure.axes[0].get_yticklabels()]
    assert len(arms) == 3 and len(rows) == 9
    panels = iter(exhibit.figure.axes)
    for side, metric in enumerate(("BWT", "FWT")):
        for level, axes in zip(VARIANTS, panels, strict=False):
            for place, arm in enumerate(arms):
                runs = truth(level, None, scenario, kind=kind, method=METHODS[arm])
                # Of the decoders, only pythia-160m has three methods. LAMOL_g shares no cell.
                shared = [run for run in runs if run.backbone in ("roberta-base", "pythia-160m")]
                values = [point[side] for point in points(shared)]
                middle, sd = mean(values), stdev(values)
                columns = [f"{metric}_{what}" for what in ("mean", "std", "count")]
                (row,) = exported(rows, *columns, level=level, arm=arm)
                assert row == near([middle, sd, len(values)])
                assert axes.containers[place][0].get_width() == approx(middle)
                assert list(axes.lines[place].get_xdata()) == approx([middle - sd, middle + sd])
                assert axes.texts[place].get_text() == text(middle)
            assert axes.get_xlim() == exhibit.figure.axes[3 * side].get_xlim()


def test_figure_5_has_each_heads_final_accuracy(drawn, truth):
    exhibit, rows = drawn("figure_05")
    heads = [("classifier", ""), ("jlt", "anchored"), ("jlt", "per_task")]
    expected = [truth(*head, run=rows[0]["run"])[0].A_T for head in heads]
    assert [float(row["A_T"]) for row in rows] == near(expected)
    own, anchored, unfair = exhibit.figure.axes[1].patches
    assert unfair.get_hatch() and not anchored.get_hatch() and not own.get_hatch()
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
        own = points(truth(level, None, scenario, backbone=backbone))
        assert flat(exported(rows, "BWT", "FWT", level=level)) == near(flat(own))
        assert flat(dots(axes)) == approx(flat(own))
        assert abs(pearson(own)) > 0.01  # or its sign would not show
        assert axes.get_title().endswith(f"r = {text(pearson(own), 2)} (n = {len(own)})")
        assert f"{level} {text(pearson(own), 2)}" in exhibit.reading
        slope, intercept = linear_regression(*zip(*own, strict=True))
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
            sd = stdev(mean(total for total, own in totals if own == seed) for seed in (0, 1))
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
        printed = exhibit.panels[0].cells["Ours", f"{short_title(backbone)} (n = 6)"]
        for (level, variant), cell in zip(measures, printed, strict=True):
            own = points(truth(level, variant, scenario, backbone=backbone))
            where = {"source": "ours", "backbone": backbone, "level": level, "variant": variant}
            (row,) = exported(rows, "correlation", "points", **where)
            assert row == near([coefficient(own), len(own)])
            assert cell == text(coefficient(own), 2)
    assert exported(rows, "correlation", backbone="bert-base", level="classifier") == [[papers]]
    (printed,) = exported(
        rows, "correlation", source="paper", backbone="roberta-base", level="probe"
    )
    assert exhibit.panels[0].cells["The paper's", "RoBERTa-base"][1] == text(printed[0], 2)


def test_table_2_averages_each_head_over_seeds(drawn, truth):
    exhibit, rows = drawn("table_02")
    ours = [row for row in rows if row["source"] == "ours"]
    assert len(ours) == 10 * 2 * 3  # backbones with a method, datasets, heads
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
    cells = next(panel.cells for panel in exhibit.panels if panel.title == "Ours: Pythia-70m")
    heads = [("classifier", ""), ("jlt", "per_task")]
    for line, head in enumerate(heads):
        runs = truth(*head, backbone="pythia-70m", dataset="topic3")
        for metric in ("A_T", "BWT", "FWT"):
            values = [getattr(run, metric) for run in runs]
            spread = f" ± {text(stdev(values))}" * (metric == "A_T")
            assert cells["Topic3", metric][line] == text(mean(values)) + spread


def test_table_2_makes_the_best_fair_accuracy_bold_and_sets_the_rest_apart(drawn, truth):
    panel = next(own for own in drawn("table_02")[0].panels if own.title == "Ours: Pythia-160m")
    names, expected = panel.cells.iloc[:, 0].tolist(), set()
    assert names[:5] == ["Base", "PCLL", "ER", "Joint†", "Joint + JLT†‡"] and panel.rules == (3, 4)
    for title, metric in panel.cells.columns[2::3]:
        where = {"backbone": "pythia-160m", "dataset": title.lower()}
        means = [
            mean(r.A_T for r in truth("classifier", method=METHODS[n], **where)) for n in names[:3]
        ]
        expected |= {(i, (title, metric)) for i in range(3) if text(means[i]) == text(max(means))}
    assert panel.bold == expected


def test_table_3_counts_what_the_records_hold(drawn):
    cells = drawn("table_03")[0].panels[0].cells.values.tolist()
    assert [row[:6] for row in cells[:3]] == [
        ["Topic3", "the paper's", "25", "5", "75,000", "46,000"],
        ["", "ours, as read", "4", "", "8", "24"],
        ["", "ours, as run", "4", "4", "8", "24"],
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
            measures, exhibit.panels[0].cells[title, "Ours"], strict=True
        ):
            runs = truth(level, variant, backbone=backbone, method=method, dataset=title.lower())
            middle, sd = mean(r.A_T for r in runs), stdev(r.A_T for r in runs)
            where = {"source": "ours", "dataset": title.lower(), "level": level, "variant": variant}
            assert exported(rows, "mean", "sd", "seeds", **where) == [near([middle, sd, 2])]
            assert cell == f"{text(middle)} ± {text(sd)}"
    assert exhibit.panels[0].bold == {(2, (name, "Ours")) for name in ("CLINC150", "Topic3")}
    assert list(exhibit.panels[0].cells.columns[3:5]) == [
        ("CLINC150", "Ours"),
        ("CLINC150", "Paper"),
    ]


def test_table_8_has_the_papers_recipe_and_the_runs_batch_size(drawn):
    ours = [row["Ours"] for row in drawn("table_08")[1]]
    assert ours == ["AdamW", "0.0005", "cross-entropy", "3", "as in training (4)"]


def test_each_claims_estimate_and_interval_count_a_cell_once(drawn, truth):
    def of(metric, runs, size=float):
        return [((run.backbone, run.dataset), size(getattr(run, metric))) for run in runs]

    def gaps(metric, first, second, alike=("backbone", "method", "dataset", "seed")):
        pairs = [(a, b) for a in first for b in second]
        pairs = [(a, b) for a, b in pairs if all(vars(a)[key] == vars(b)[key] for key in alike)]
        return [((a.backbone, a.dataset), vars(a)[metric] - vars(b)[metric]) for a, b in pairs]

    def slope(metric, dataset, seed):
        runs = truth("backbone", method="base", kind="decoder", dataset=dataset, seed=seed)
        sizes = [log10(SIZES[run.backbone]) for run in runs]
        return dataset, linear_regression(sizes, [vars(run)[metric] for run in runs]).slope

    cell = ("backbone", "dataset", "seed")
    totals = defaultdict(list)
    for run in truth("backbone"):
        totals[run.backbone, run.dataset, run.seed].append(run.BWT + run.FWT)
    means = {
        "backbone FWT, CIL minus TIL": gaps(
            "FWT", truth("backbone"), truth("backbone", None, "til")
        ),
        "deviation of BWT + FWT across methods": [
            (key[:2], stdev(own)) for key, own in totals.items() if len(own) > 1
        ],
    }
    for (title, method), kind in product(METHODS.items(), ("encoder", "decoder")):
        name, where = f"{kind}s, {title}: ", {"kind": kind, "method": method}
        for metric in ("BWT", "FWT"):
            means[f"{name}size of the probe's {metric}"] = of(metric, truth("probe", **where), abs)
        for level in ("classifier", "backbone"):
            means[f"{name}{level} FWT"] = of("FWT", truth(level, **where))
    for title, dataset in (("other data", "clinc150"), ("Topic3", "topic3")):
        own = gaps("A_T", truth("backbone", dataset=dataset), truth("classifier"))
        means[f"{title}: clustering minus classifier"] = own
    for metric in ("BWT", "FWT"):
        own = [slope(metric, dataset, seed) for dataset in BOTH["dataset"] for seed in (0, 1)]
        means[f"backbone {metric} per tenfold size"] = own
    for level in VARIANTS:
        for kind in ("encoder", "decoder") if level != "probe" else ():
            means[f"{kind}s: {level} BWT"] = of("BWT", truth(level, method="base", kind=kind))
        for pair in (("ER", "Base"), ("Base", "CLS-ER")):
            sides = [truth(level, None, "til", method=METHODS[title]) for title in pair]
            means[f"{level} BWT, {' minus '.join(pair)}"] = gaps("BWT", *sides, cell)

    rows = {r["quantity"]: r for r in drawn("claims")[1] if r["n"] != "0" and r["claim"] != "4"}
    assert rows.keys() == {quantity for quantity, values in means.items() if values}
    for quantity, row in rows.items():
        units = {unit for unit, _ in means[quantity]}
        units = [mean(value for own, value in means[quantity] if own == unit) for unit in units]
        assert exported([row], "estimate", "n") == [near([mean(units), len(units)])]
        if len(units) < 3:
            assert (row["low"], row["verdict"]) == ("", "too little data")
        else:
            reach = {4: 3.182446, 6: 2.570582}[len(units)] * stdev(units) / len(units) ** 0.5
            assert exported([row], "low", "high") == [
                near(
                    [
                        max(
                            mean(units) - reach,
                            -100 * ("size of" not in quantity and "devi" not in quantity),
                        ),
                        min(mean(units) + reach, 100),
                    ]
                )
            ]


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
    scope = f"{short_title(backbone)} in {scenario.upper()}"
    rows = [row for row in drawn("claims")[1] if row["quantity"].startswith(scope)]
    assert exported(rows[:3], "estimate", "n") == [near([own, 6]) for own in (r["backbone"], *gaps)]


def test_an_export_is_one_float_with_a_short_caption(drawn, study):
    for name in EXHIBITS:
        exhibit, _ = drawn(re.match(r"claims|\w+?_\d\d", name)[0])
        assert len(re.findall(r"\.(?: |$)", exhibit.caption)) in (1, 2, 3, 4), name
        tex = (study / f"figures/s/{name}.tex").read_text()
        assert len(re.findall(r"\\begin\{(figure|table|longtable)", tex)) == 1, name
        assert tex.count("\\caption") == tex.count(f":{name}}}") == tex.count("\\label") == 1
        assert "Runs:" not in tex and "Missing" not in tex
