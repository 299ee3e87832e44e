"""The compare notebook's numbers, against ones worked out here from the stored files."""

import csv
import json
from functools import cache
from pathlib import Path
from statistics import mean, stdev

import pytest
import yaml
from invented_results import TASKS, invent
from pytest import approx
from stepping import by_hand

from jlt_nb import load_study
from jlt_nb.report.style import Picture

SEEDS, SIZES, DATASETS = (0, 1, 2), (20, 5, 100), ("clinc150", "fewrel", "topic3")
CELL = "MiniLM, CLINC150, CIL"


def compared(results, **parameters):
    """Each part's exhibit."""
    parts = {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Picture, "_saved", lambda *_, **__: b"")
        patch.setattr(
            "jlt_nb.report.choices.Chosen.export",
            lambda _, own, part: parts.update({part: own} if own.files() else {}),
        )
        by_hand("compare", study=None, results=str(results), **parameters)
    return parts


@cache
def matrix(folder, level="classifier"):
    rows = csv.DictReader((folder.path / "scores.csv").read_text().splitlines())
    rows = [row for row in rows if level in (row["level"], row["variant"])]
    return {(int(row["trained"]), int(row["tested"])): float(row["value"]) for row in rows}


def accuracy(folder, learnt=TASKS, level="classifier"):
    return mean(matrix(folder, level)[learnt, task] for task in range(1, learnt + 1))


def printed(values):
    values = list(values)
    return f"{mean(values):.1f} ± {stdev(values):.1f}".replace("-", "−")


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The folders of each method's seeds on each dataset, and the exhibits."""
    results = tmp_path_factory.mktemp("results")
    runs = {
        (method, dataset): [
            invent(results, 4, method=method, dataset=dataset, seed=s) for s in SEEDS
        ]
        for method in ("base", "er", "joint")
        for dataset in DATASETS
    }
    invent(results, 40, method="er", seed=7, dataset="fewrel")  # Base has no such seed
    for seed, folder in enumerate(runs["er", "clinc150"]):
        rows = [f"{task},{step},{step * task + seed**2}" for task in (1, 2) for step in (5, 10)]
        (folder.path / "losses.csv").write_text("\n".join(["task,step,loss", *rows, ""]))
    return runs, compared(results=results), results


def test_a_curve_is_the_mean_accuracy_so_far_with_a_band_of_one_deviation(study):
    runs, parts, _ = study
    axes = parts["curves"].figure.axes[0]
    assert axes.get_title() == CELL
    for place, method in enumerate(("base", "joint", "er")):
        own = [[accuracy(run, t) for run in runs[method, "clinc150"]] for t in range(1, TASKS + 1)]
        assert list(axes.lines[place].get_ydata()) == approx([mean(seeds) for seeds in own])
        band = axes.collections[place].get_paths()[0].vertices
        assert max(y for x, y in band if x == 2) == approx(mean(own[1]) + stdev(own[1]))


def test_the_results_have_each_metric_the_time_and_what_is_kept(study):
    runs, parts, _ = study
    panel, own = parts["details"].panels[0], runs["er", "clinc150"]
    assert panel.title == CELL and list(panel.cells["Method"]) == ["Base", "ER", "Joint†"]
    assert panel.cells.values[1].tolist() == [
        "ER",
        "3",
        printed(map(accuracy, own)),
        printed(mean(accuracy(run, t) for t in range(1, TASKS + 1)) for run in own),
        printed(mean(a[TASKS, i] - a[i, i] for i in range(1, TASKS)) for a in map(matrix, own)),
        printed(mean(a[i, i] - a[i - 1, i] for i in range(2, TASKS + 1)) for a in map(matrix, own)),
        *("22", "8", "12 kB"),
    ]
    base_leads = mean(map(accuracy, runs["base", "clinc150"])) > mean(map(accuracy, own))
    assert {row for row, column in panel.bold if column == "A_T"} == {0 if base_leads else 1}
    assert all(row != 2 for panel in parts["details"].panels for row, _ in panel.bold)


def test_the_main_table_is_methods_by_datasets_with_an_average_and_upper_bounds_apart(study):
    runs, parts, _ = study
    (panel,) = parts["results"].panels
    assert list(panel.cells.columns) == ["Method", "n", "CLINC150", "FewRel", "Topic3", "Average"]
    by_seed = [mean(accuracy(runs["base", name][seed]) for name in DATASETS) for seed in SEEDS]
    cells = [printed(map(accuracy, runs["base", name])) for name in DATASETS]
    assert panel.cells.values[0].tolist() == ["Base", "3", *cells, printed(by_seed)]
    assert panel.cells.values[1:, :2].tolist() == [["ER", "3–4"], ["Joint†", "3"]]
    for column in panel.cells.columns[2:]:
        fair = [float(cell.split()[0]) for cell in panel.cells[column][:2]]
        best = {row for row, value in enumerate(fair) if value == max(fair)}
        assert {row for row, own in panel.bold if own == column} == best
    assert panel.rules == (2,)


def test_the_leaderboard_ranks_the_arms_that_have_every_dataset_and_counts_tuned_weights(tmp_path):
    runs = {
        method: [
            invent(tmp_path, 9, method=method, dataset=name, reported={"bytes_tuned": 1000 * n})
            for n, name in enumerate(DATASETS, 1)
        ]
        for method in ("base", "er", "joint")
    }
    invent(tmp_path, method="derpp", dataset="fewrel")
    (panel,) = compared(results=tmp_path)["leaderboard"].panels
    fair = sorted(["Base", "ER"], key=lambda name: -mean(map(accuracy, runs[name.lower()])))
    assert list(panel.cells["Method"]) == [*fair, "Joint†"]
    ours, matrices = panel.cells.set_index("Method").loc["ER"], map(matrix, runs["er"])
    assert ours["FewRel"] == f"{accuracy(runs['er'][1]):.1f}"
    lost = mean(a[TASKS, i] - a[i, i] for a in matrices for i in range(1, TASKS))
    assert ours["BWT":].tolist() == [f"{lost:.1f}".replace("-", "−"), "14 kB", "20"]


@pytest.mark.parametrize("part", ["leaderboard", "details"])
def test_times_from_different_devices_are_marked(tmp_path, part):
    for method, device in {"base": "Zen", "er": "Xeon"}.items():
        record = invent(tmp_path, method=method).path / "run.json"
        fields = json.loads(record.read_bytes()) | {"hardware": {"device": device}}
        record.write_text(json.dumps(fields))
    exhibit = compared(results=tmp_path)[part]
    times = exhibit.panels[0].cells.set_index("Method")["Time (s)"]
    assert f"{times['Base'].removeprefix('40 ')} Zen" in exhibit.key
    assert f"{times['ER'].removeprefix('20 ')} Xeon" in exhibit.key


def test_class_orders_are_pooled_like_seeds_and_paired_by_order_and_seed(tmp_path):
    grid = {"method": ["base", "er"], "class_order": {"seeds": [1, 2]}, "seed": [0, 1]}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump({"grid": grid | {"dataset": "clinc150"}}))
    folders = {"base": [], "er": []}
    for own in load_study(tmp_path / "s.yaml").runs:
        given = {"method": own.method, "class_order": own.class_order, "seed": own.seed}
        folders[own.method].append(invent(tmp_path / "r", 4, **given))
    parts = compared(results=tmp_path / "r")
    assert parts["results"].panels[0].cells.values.tolist() == [
        [title, "4", printed(map(accuracy, folders[title.lower()]))] for title in ("Base", "ER")
    ]
    gaps = [accuracy(b) - accuracy(a) for a, b in zip(*folders.values(), strict=True)]
    (row,) = parts["pairs"].data.itertuples()
    assert (row.n, row.high) == approx((4, mean(gaps) + 3.182446 * stdev(gaps) / 2))
    assert "2 seeds and 2 shuffled class orders" in parts["results"].caption
    assert "ablation" not in parts


def test_an_option_is_an_axis_in_numeric_order_and_a_block_can_name_its_arm(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    grid = [
        {"method": "er", "method_options.per_class": [16, 1, 4]},
        {"method": "derpp", "name": "_Ours", "method_options": {"per_class": 2}},
    ]
    Path("s.yaml").write_text(yaml.safe_dump({"settings": {"dataset": "clinc150"}, "grid": grid}))
    for own in load_study("s.yaml").runs:
        invent("results/s", 4, method=own.method, method_options=own.method_options)
    values = by_hand("compare", study="s.yaml", baseline="_Ours")
    assert [own.get_text() for own in values["sweep"].axes[0].get_xticklabels()] == ["1", "4", "16"]
    names = ["ER", "ER (per class 4)", "ER (per class 16)", "_Ours"]
    assert [own.get_text() for own in values["drawn"].legends[0].texts] == names
    assert set(values["pairs"]["against"]) == {"_Ours"}


def test_a_label_has_what_differs_from_the_published_method_and_nothing_unused(tmp_path):
    invent(tmp_path, lr=1e-4)
    invent(tmp_path, method="er", lr=1e-4)
    for lr in (1e-3, 1e-5):
        invent(tmp_path, method="klda", method_options={"features": 256}, lr=lr)
    invent(tmp_path, method="anchored_replay")
    cells = compared(results=tmp_path)["results"].panels[0].cells
    assert dict(cells[["Method", "n"]].values) == dict.fromkeys(
        ["Base", "ER", "KLDA (features 256)", "Anchored replay"], "1"
    )


def test_a_tie_is_a_tie(tmp_path):
    for lr in (1e-4, 2e-5):
        invent(tmp_path, lr=lr, score_on="validation")
    parts = compared(results=tmp_path)
    assert "Base (lr 2e-05) and Base (lr 0.0001) tie." in parts["ablation"].reading
    assert len(parts["results"].panels[0].bold) == 2 and "validation" in parts["results"].caption


def test_another_head_can_be_compared(study):
    runs, _, results = study
    table = compared(results=results, head="Anchored", datasets=["clinc150"])["results"]
    expected = printed(accuracy(run, level="anchored") for run in runs["base", "clinc150"])
    assert (
        table.panels[0].cells["CLINC150"].iloc[0] == expected and "anchored head" in table.caption
    )


def test_differences_pair_seeds_and_count_each_cell_once(study):
    runs, parts, _ = study
    gaps = [
        [accuracy(a) - accuracy(b) for a, b in zip(runs["er", d], runs["base", d], strict=True)]
        for d in DATASETS
    ]
    rows = parts["pairs"].data.query("arm == 'ER' and against == 'Base'")
    for row, units in zip(rows.itertuples(), [*gaps, list(map(mean, gaps))], strict=True):
        reach = 4.302653 * stdev(units) / 3**0.5
        expected = [3, mean(units), mean(units) - reach, mean(units) + reach]
        assert [row.n, row.difference, row.low, row.high] == approx(expected, abs=1e-4)


def test_losses_are_averaged_over_seeds_and_runs_without_them_are_counted(study):
    exhibit = study[1]["losses"]
    points = exhibit.figure.axes[0].lines[0].get_xydata().T.tolist()
    assert points == [[0.5, 1, 1.5, 2], approx([loss + 5 / 3 for loss in (5, 10, 10, 20)])]
    assert exhibit.missing == ["the losses of 25 runs"] and "ablation" not in study[1]


@pytest.mark.parametrize("arms", [2, 6])
def test_an_arm_keeps_its_look_in_a_figure_that_lacks_other_arms(tmp_path, arms):
    folders = [invent(tmp_path, method="er", epochs=n + 1) for n in range(arms)]
    (folders[-1].path / "losses.csv").write_text("task,step,loss\n1,5,2\n1,10,1\n")
    parts = compared(results=tmp_path)
    curve = parts["curves"].figure.axes[0].lines[arms - 1]
    loss = parts["losses"].figure.axes[0].lines[0]
    assert (loss.get_color(), loss.get_linestyle()) == (curve.get_color(), curve.get_linestyle())


def test_a_lone_run_gets_what_it_can(tmp_path):
    invent(tmp_path)
    assert compared(results=tmp_path).keys() == {"curves", "results", "leaderboard", "details"}


def test_a_run_with_all_classes_in_one_task_is_shown_as_joint_is(tmp_path):
    invent(tmp_path, classes_per_task=10)
    invent(tmp_path, classes_per_task=150, n_tasks=1)
    parts = compared(results=tmp_path)
    stream, joint = parts["curves"].figure.axes[0].lines[:2]
    assert (list(stream.get_xdata()), list(joint.get_xdata())) == ([1, 2, 3, 4], [4])
    table = parts["results"]
    assert table.data.set_index("arm")["fair"].to_dict() == {
        "Base (classes per task 10)": True,
        "Base (classes per task 150)": False,
    }
    assert "† Not fair" in table.key


def test_a_sweep_is_in_numeric_order_and_its_winner_comes_with_lines_that_run_it(tmp_path):
    common = {"method": "mine:BigER", "score_on": "validation", "epochs": 2, "dataset": "fewrel"}
    runs = {
        (n, lr): [
            invent(tmp_path, 4, method_options={"per_class": n}, lr=lr, seed=s, **common)
            for s in (0, 1)
        ]
        for n in SIZES
        for lr in (1e-4, 2e-5)
    }
    parts = compared(results=tmp_path)
    cells = parts["ablation"].panels[0].cells.query("Setting == 'per class'")
    assert cells[["Value", "Held", "A_T"]].values.tolist() == [
        [str(n), f"lr {lr}", printed(map(accuracy, runs[n, lr]))]
        for lr in (2e-5, 1e-4)
        for n in sorted(SIZES)
    ]
    axes = parts["sweep"].figure.axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["5", "20", "100"]
    expected = [mean(map(accuracy, runs[n, 2e-5])) for n in sorted(SIZES)]
    assert list(axes.lines[0].get_ydata()) == approx(expected)

    scores = {key: round(mean(map(accuracy, own)), 1) for key, own in runs.items()}
    tested = common | {"score_on": "test", "seed": [0, 1]}
    wanted = [
        tested | {"method_options": {"per_class": n}, "lr": lr}
        for n, lr in sorted(scores)
        if scores[n, lr] == max(scores.values())
    ]
    (tmp_path / "test.yaml").write_text(parts["ablation"].code)
    assert parts["ablation"].code.count("\n") == 1 + len(wanted)  # each block has both seeds
    (tmp_path / "wanted.yaml").write_text(yaml.safe_dump({"grid": wanted}))
    assert load_study(tmp_path / "test.yaml").runs == load_study(tmp_path / "wanted.yaml").runs


def test_an_ablation_names_each_arm_by_what_it_changes(tmp_path):
    start = {"a": 1, "b": 1, "c": 1}
    options = {
        "": start,
        "a 0": start | {"a": 0},
        "b default": {"a": 1, "c": 1},
        "c 0": start | {"c": 0},
        "d 2, e 2": start | {"d": 2, "e": 2},
    }
    score = {
        name: f"{accuracy(invent(tmp_path, 4, method='mine:Own', method_options=own)):.1f}"
        for name, own in options.items()
    }
    parts = compared(results=tmp_path)
    assert dict(parts["results"].panels[0].cells[["Method", "CLINC150"]].values) == {
        f"Own ({name})" if name else "Own": value for name, value in score.items()
    }
    assert parts["ablation"].panels[0].cells[
        ["Setting", "Value", "Held", "A_T"]
    ].values.tolist() == [
        ["a", "0", "", score["a 0"]],
        ["a", "1", "", score[""]],
        ["b", "1", "", score[""]],
        ["b", "default", "", score["b default"]],
        ["c", "0", "", score["c 0"]],
        ["c", "1", "", score[""]],
        ["d", "2", "e 2", score["d 2, e 2"]],
        ["e", "2", "d 2", score["d 2, e 2"]],
    ]
    assert "sweep" not in parts  # two values make no curve
    assert len({line.get_color() for line in parts["curves"].figure.axes[0].lines}) == 5


def test_an_arm_has_one_name_on_a_backbone_with_few_of_the_ablations(tmp_path):
    start = {"a": 1, "b": 1, "c": 1, "d": 1}
    changes = {
        "minilm": [{}, {"a": 0, "b": 0, "c": 0}],
        "pythia-14m": [{}, *({k: 0} for k in start)],
    }
    for backbone, own in changes.items():
        for change in own:
            invent(tmp_path, 4, backbone=backbone, method="mine:Own", method_options=start | change)
    few, many = (panel.cells["Method"] for panel in compared(results=tmp_path)["results"].panels)
    assert sorted(set(few) ^ set(many)) == sorted(
        ["Own (a 0, b 0, c 0)", *(f"Own ({key} 0)" for key in start)]
    )


def test_a_sweep_on_test_rows_names_no_winner(tmp_path):
    for lr in (1e-4, 2e-5):
        invent(tmp_path, 4, lr=lr)
    exhibit = compared(results=tmp_path)["ablation"]
    assert not exhibit.code and not exhibit.reading
