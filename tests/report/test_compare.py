"""The compare notebook's numbers, against ones worked out here from the stored files."""

import csv
import json
from functools import cache
from pathlib import Path
from statistics import mean, stdev

import numpy as np
import pytest
import yaml
from invented_results import TASKS, invent, invent_study
from pytest import approx
from scipy import stats
from stepping import Session, without_rendering
from tiny_models import finished

from jlt_nb import UserError, load_study
from jlt_nb.report.appendix import OPTIMIZER

SEEDS = (0, 1, 2)
DATASETS = ("clinc150", "fewrel", "topic3")
HEAD = ("classifier", "", "acc")


def notebook(**parameters):
    """With its functions defined and its `runs` selected, and nothing exported yet."""
    session = Session("compare", **{"study": None, "results": "r"} | parameters)
    cells = [
        cell.rpartition("\n\n\n")[0] if "def export_" in cell else cell for cell in session.cells
    ]
    return session.run(session.parameters, *cells)


def exported(part, **parameters):
    session = notebook(**parameters)
    return session[f"export_{part}"](session["runs"])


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


def marks(table, column):
    """For each arm, "bold", "behind" or nothing."""
    place = list(table.entries.columns).index(column)
    found = {}
    for row, (arm, entry) in enumerate(table.entries[["Method", column]].values):
        found[arm] = "bold" if table.bold[row, place] else "behind" if "↓" in entry else ""
    return found


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The folders of each method's seeds on each dataset, and the exhibits. ER is far ahead."""
    results = tmp_path_factory.mktemp("results")
    runs = {}
    for method, later in (("base", 5), ("er", 70), ("derpp", 70), ("joint", 95)):
        for dataset in DATASETS:
            given = {"method": method, "dataset": dataset, "stages": {HEAD: (0, 95, later)}}
            runs[method, dataset] = [invent(results, 1, seed=seed, **given) for seed in SEEDS]
    invent(results, method="er", seed=7, dataset="fewrel", stages={HEAD: (0, 95, 70)})
    for seed, folder in enumerate(runs["er", "clinc150"]):
        rows = [f"{task},{step},{step * task + seed**2}" for task in (1, 2) for step in (5, 10)]
        (folder.path / "losses.csv").write_text("\n".join(["task,step,loss", *rows, ""]))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(results)
        without_rendering(patch)
        exhibits = Session("compare", study=None, results=str(results)).run().exhibits
    return runs, {name.removeprefix("compare_"): found for name, found in exhibits.items()}, results


def test_the_main_table_is_methods_by_datasets_with_an_average_and_upper_bounds_apart(study):
    runs, parts, _ = study
    (table,) = parts["results"].tables
    assert list(table.entries.columns) == ["Method", "n", "CLINC150", "FewRel", "Topic3", "Average"]
    by_seed = [mean(accuracy(runs["base", name][seed]) for name in DATASETS) for seed in SEEDS]
    entries = [printed(map(accuracy, runs["base", name])) for name in DATASETS] + [printed(by_seed)]
    assert table.entries.values[0].tolist() == ["Base", "3", *(f"↓ {entry}" for entry in entries)]
    assert table.entries.values[1:, :2].tolist() == [
        ["ER", "3 to 4"],
        ["DER++", "3"],
        ["Joint†", "3"],
    ]
    assert table.rules == [3]


def test_bold_follows_the_test_and_the_key_states_it(study):
    results = study[1]["results"]
    for column in ("CLINC150", "Average"):
        expected = {"Base": "behind", "ER": "bold", "DER++": "bold", "Joint†": ""}
        assert marks(results.tables[0], column) == expected
    assert (
        "paired t-test over runs" in results.key and "Holm's correction for all 24" in results.key
    )


def test_differences_pair_seeds_and_are_corrected_over_all_comparisons(study):
    runs, parts, _ = study
    row = parts["pairs"].data.query("arm == 'ER' and dataset_title == 'FewRel'").iloc[0]
    scores = [list(map(accuracy, runs[method, "fewrel"])) for method in ("er", "base")]
    test = stats.ttest_rel(*scores)
    expected = [3, mean(scores[0]) - mean(scores[1]), *test.confidence_interval(), test.pvalue]
    assert row[["n", "difference", "low", "high", "p"]].tolist() == approx(expected, rel=1e-4)
    assert row["against"] == "Base" and 4 * row["p"] < row["corrected_p"] <= 24 * row["p"]


def test_a_curve_is_the_mean_accuracy_so_far_with_a_band_of_one_deviation(study):
    runs, parts, _ = study
    axes = parts["curves"].figure.axes[0]
    assert axes.get_title() == "CLINC150"
    for place, method in enumerate(("base", "joint", "er")):
        seeds = [
            [accuracy(run, t) for run in runs[method, "clinc150"]] for t in range(1, TASKS + 1)
        ]
        assert list(axes.lines[place].get_ydata()) == approx(list(map(mean, seeds)))
        band = axes.collections[place].get_paths()[0].vertices
        assert max(y for x, y in band if x == 2) == approx(mean(seeds[1]) + stdev(seeds[1]))


def test_the_details_have_each_metric_the_time_and_what_is_kept(study):
    runs, parts, _ = study
    table, folders = parts["details"].tables[0], runs["er", "clinc150"]
    matrices = list(map(matrix, folders))
    assert table.title == "MiniLM, CLINC150, CIL"
    assert table.entries.values[1].tolist() == [
        *("ER", "3", printed(map(accuracy, folders))),
        printed(mean(accuracy(run, t) for t in range(1, TASKS + 1)) for run in folders),
        printed(mean(a[TASKS, i] - a[i, i] for i in range(1, TASKS)) for a in matrices),
        printed(mean(a[i, i] - a[i - 1, i] for i in range(2, TASKS + 1)) for a in matrices),
        *("22", "4", "12 kB"),
    ]


def test_losses_are_averaged_over_seeds_and_runs_without_them_are_counted(study):
    losses = study[1]["losses"]
    points = losses.figure.axes[0].lines[0].get_xydata().T.tolist()
    assert points == [[0.5, 1, 1.5, 2], approx([loss + 5 / 3 for loss in (5, 10, 10, 20)])]
    assert "Missing: the losses of 34 runs" in losses.notes[-1] and "ablation" not in study[1]


def test_another_head_can_be_compared(study, here):
    runs, _, results = study
    exhibit = exported("results", results=str(results), head="Anchored", datasets=["clinc150"])
    expected = printed(accuracy(run, level="anchored") for run in runs["base", "clinc150"])
    assert exhibit.tables[0].entries["CLINC150"].iloc[0] == expected
    assert "anchored head, which saw statistics" in exhibit.caption


def test_with_too_few_runs_and_no_predictions_nothing_is_marked_and_the_table_says_why(here):
    for seed in (0, 1):
        invent("r", 1, seed=seed)
        invent("r", 1, seed=seed, method="er", stages={HEAD: (0, 95, 90)})
    results = exported("results")
    assert marks(results.tables[0], "CLINC150") == {"Base": "", "ER": ""}
    assert "too few runs for a test" in results.key and "Bold" not in results.key
    with pytest.raises(UserError, match="stored predictions for every run"):
        exported("results", paired_over="texts")


def answers(*right_counts, sizes=(100, 100)):
    return [np.arange(size) < count for count, size in zip(right_counts, sizes, strict=True)]


def test_single_runs_are_tested_over_their_texts(here):
    right = {"base": answers(60, 90), "er": answers(90, 90), "derpp": answers(88, 90)}
    for method, texts in right.items():
        invent("r", method=method, right=texts)
    results = exported("results")
    assert marks(results.tables[0], "CLINC150") == {"Base": "behind", "ER": "bold", "DER++": "bold"}
    assert "over the test texts, which does not speak for other seeds" in results.key
    pairs = exported("pairs", baseline="er").data.set_index("arm")
    test = stats.ttest_rel(*(100.0 * np.concatenate(right[name]) for name in ("derpp", "er")))
    assert pairs.loc["DER++", ["n", "difference", "p"]].tolist() == approx([200, -1, test.pvalue])


def test_a_text_is_the_same_text_in_any_class_order(small, here):
    frozen = small("bert", method="ncm", tasks=None, classes_per_task=10)
    for order in (1, 2):
        finished(**frozen | {"class_order": order}, results="r")
    finished(**frozen | {"classes_per_task": 5}, results="r")
    (pair,) = exported("pairs").data.itertuples()
    assert (pair.difference, pair.high) == (0, 0) and pair.n > 50


def test_the_pooled_accuracy_counts_every_text_once(here):
    sizes = (300, 20)
    invent("r", right=answers(270, 0, sizes=sizes))
    invent("r", method="er", right=answers(150, 20, sizes=sizes))
    for metric, expected, best in (("A_T", [45, 75], "ER"), ("pooled", [84.375, 53.125], "Base")):
        results = exported("results", metric=metric)
        assert results.data["final"].tolist() == approx(expected)
        assert results.data.set_index("standing")["arm"].to_dict().keys() == {"best", "behind"}
        assert marks(results.tables[0], "CLINC150")[best] == "bold"
        assert ("pooled" in results.caption) == (metric == "pooled")
        lead = exported("pairs", metric=metric).data["difference"].item()
        assert lead == approx(expected[1] - expected[0])


def test_the_leaderboard_ranks_the_arms_that_have_every_dataset_and_counts_tuned_weights(here):
    for n, dataset in enumerate(DATASETS, start=1):
        for method, later in (("base", 5), ("er", 50), ("joint", 95)):
            given = {"method": method, "dataset": dataset, "stages": {HEAD: (0, 95, later)}}
            invent("r", reported={"bytes_tuned": 1000 * n}, **given)
    invent("r", method="derpp", dataset="fewrel")
    board = exported("leaderboard")
    entries = board.tables[0].entries.set_index("Method")
    assert list(entries.index) == ["ER", "Base", "Joint†"]
    assert entries.loc["ER", "Average":].tolist() == ["61.2", "−45.0", "4", "14 kB", "20"]
    assert "some datasets of DER++" in board.notes[-1]


@pytest.mark.parametrize(
    ("limit", "names", "said"),
    [
        (1, ["ER", "Base", "ER (per class 5)†"], "at most 1 text a class"),
        (0, ["Base", "ER (per class 5)†", "ER†"], "at most 0 texts a class"),
        (None, ["ER (per class 5)", "ER", "Base"], "no limit"),
    ],
)
def test_the_leaderboard_states_its_limit_and_holds_rows_to_it(here, limit, names, said):
    invent("r", right=answers(10, 10))
    invent("r", method="er", right=answers(50, 50))
    many = {"method_options": {"per_class": 5}, "reported": {"kept": {"rows": 10, "bytes": 9}}}
    invent("r", method="er", right=answers(90, 90), **many)
    board = exported("leaderboard", texts_per_class=limit)
    found = marks(board.tables[0], "CLINC150")
    assert list(found) == names and said in board.caption
    assert [name for name in found if found[name] == "bold"] == ([] if limit == 0 else names[:1])


@pytest.mark.parametrize("part", ["leaderboard", "details"])
def test_what_is_not_known_to_be_kept_is_unknown_and_not_fair(here, part):
    for dataset, kept in (("clinc150", None), ("fewrel", 0)):
        reported = {"kept": {"rows": kept, "bytes": kept}, "bytes_tuned": 5}
        invent("r", dataset=dataset, reported=reported)
    exhibit = exported(part)
    row = exhibit.tables[0].entries.iloc[0]
    assert row[["Method", "Texts", "Size"]].tolist() == ["Base†", "unknown", "unknown"]
    assert "keeps an unknown number of texts" in exhibit.key


@pytest.mark.parametrize("part", ["leaderboard", "details"])
def test_times_from_different_devices_are_marked(here, part):
    for method, device in {"base": "Zen", "er": "Xeon"}.items():
        record = invent("r", method=method).path / "run.json"
        fields = json.loads(record.read_bytes()) | {"hardware": {"device": device}}
        record.write_text(json.dumps(fields))
    exhibit = exported(part)
    times = exhibit.tables[0].entries.set_index("Method")["Time (s)"]
    assert f"{times['Base'].removeprefix('40 ')} Zen" in exhibit.key
    assert f"{times['ER'].removeprefix('20 ')} Xeon" in exhibit.key


def test_class_orders_are_pooled_like_seeds_and_paired_by_order_and_seed(here):
    folders = {
        method: [
            invent("r", 4, method=method, class_order=order, seed=seed)
            for order in (1, 2)
            for seed in (0, 1)
        ]
        for method in ("base", "er")
    }
    results = exported("results")
    assert results.tables[0].entries.values.tolist() == [
        [title, "4", printed(map(accuracy, folders[title.lower()]))] for title in ("Base", "ER")
    ]
    assert "2 seeds and 2 shuffled class orders" in results.caption
    gaps = [accuracy(er) - accuracy(base) for base, er in zip(*folders.values(), strict=True)]
    (row,) = exported("pairs").data.itertuples()
    assert (row.n, row.high) == approx((4, mean(gaps) + 3.182446 * stdev(gaps) / 2))


def test_curves_are_drawn_on_the_class_orders_that_all_arms_have(here):
    invent("r", class_order=1)
    shared, _ = (invent("r", 4, method="er", class_order=order) for order in (1, 2))
    curves = exported("curves")
    assert curves.figure.axes[0].lines[1].get_ydata()[1] == approx(accuracy(shared, 2))
    assert "Only the class orders that all arms have" in curves.caption


def test_twelve_arms_differ_in_colour_and_marker_and_the_leaders_get_a_scale_of_their_own(here):
    for arm in range(12):
        stages = {HEAD: (0, 95, 20 + arm if arm < 6 else 84 + arm / 2)}
        invent("r", epochs=arm + 6, stages=stages)
    every_arm, legend, close_up, _ = exported("curves").figure.axes
    assert len({line.get_color() for line in every_arm.lines}) == 12
    assert len({line.get_marker() for line in every_arm.lines}) == 12
    assert legend.get_legend().texts[0].get_text() == "Base (epochs 17)"  # the highest line
    assert len(close_up.lines) == 6 and close_up.get_ylim()[0] > 85
    assert close_up.lines[0].get_color() == every_arm.lines[6].get_color()


def test_a_lone_run_gets_what_it_can_and_a_reason_for_the_rest(here, capsys):
    invent("r")
    names = Session("compare", study=None, results="r").run().exhibits
    parts = {"results", "leaderboard", "details", "curves", "settings"}
    assert names.keys() == {f"compare_{part}" for part in parts}
    assert capsys.readouterr().out.count("\nNo ") == 4


def test_a_run_with_all_classes_in_one_task_is_shown_as_joint_is(here):
    invent("r", classes_per_task=10)
    invent("r", classes_per_task=150, n_tasks=1)
    curves = exported("curves")
    stream, joint = curves.figure.axes[0].lines[:2]
    assert (list(stream.get_xdata()), list(joint.get_xdata())) == ([1, 2, 3, 4], [4])
    assert "† Not fair: it learns all classes at once." in curves.caption


def test_an_ablation_has_its_table_whatever_its_arms_are_named(here):
    grid = [
        {"name": "Ours", "method": ["derpp"]},
        {"name": "No logits", "method": ["derpp"], "method_options": [{"logit_weight": 0}]},
        {"method": ["derpp"], "epochs": [2]},
        {"method": ["base"]},
    ]
    invent_study(here, grid)
    ablation = exported("ablation", study="s.yaml", results=None)
    (table,) = ablation.tables
    assert table.entries[["Method", "epochs", "logit weight"]].values.tolist() == [
        ["DER++ (epochs 2)", "2", "0.5"],
        ["No logits", "5", "0.0"],
        ["Ours", "5", "0.5"],
    ]
    assert not ablation.code and not ablation.notes[0]  # test rows name no winner
    assert set(
        exported("pairs", study="s.yaml", results=None, baseline="Ours").data["against"]
    ) == {"Ours"}


def test_a_tie_is_a_tie(here):
    for lr in (1e-4, 2e-5):
        invent("r", lr=lr, score_on="validation")
    ablation = exported("ablation")
    assert "Base (lr 2e-05) and Base (lr 0.0001) tie." in ablation.notes[0]
    assert "CLINC150 (validation)" in ablation.caption


def test_a_sweep_is_in_numeric_order_and_its_winner_comes_with_lines_that_run_it(here):
    common = {"method": "mine:BigER", "score_on": "validation", "epochs": 2, "dataset": "fewrel"}
    runs = {
        (n, lr): [
            invent("r", 4, method_options={"per_class": n}, lr=lr, seed=seed, **common)
            for seed in (0, 1)
        ]
        for n in (20, 5, 100)
        for lr in (1e-4, 2e-5)
    }
    axes = exported("sweep").figure.axes[0]
    assert [label.get_text() for label in axes.get_xticklabels()] == ["5", "20", "100"]
    expected = [mean(map(accuracy, runs[n, 2e-5])) for n in (5, 20, 100)]
    assert list(axes.lines[0].get_ydata()) == approx(expected)

    n, lr = 20, 1e-4
    for seed in (0, 1):
        stages = {HEAD: (0, 95, 60)}
        invent("r", stages=stages, method_options={"per_class": n}, lr=lr, seed=seed, **common)
    best = common | {
        "score_on": "test",
        "seed": [0, 1],
        "method_options": {"per_class": n},
        "lr": lr,
    }
    Path("test.yaml").write_text(exported("ablation").code)
    Path("wanted.yaml").write_text(yaml.safe_dump({"grid": best}))
    assert load_study("test.yaml").runs == load_study("wanted.yaml").runs


def test_the_appendix_has_every_hyperparameter_and_the_compute(here):
    invent("r", method="er", lora={"r": 4})
    invent("r", method="ranpac")
    for dataset, lr in (("clinc150", 0.01), ("fewrel", 0.02)):
        invent("r", backbone="pythia-70m", dataset=dataset, lr=lr)
    exhibit = exported("settings")
    values = exhibit.data.groupby("arm").apply(lambda rows: dict(rows[["setting", "value"]].values))
    replay = values["ER (LoRA r 4)"]
    assert replay | {"per class": "1", "optimizer": "AdamW", "weight decay": "0.0005"} == replay
    assert json.loads(replay["LoRA"]) == {"r": 4, "alpha": 8, "dropout": 0, "targets": None}
    assert values["RanPAC"]["features"] == "10000" and "optimizer" not in values["RanPAC"]

    text = exhibit.files()[".md"].decode()
    assert "lr 0.01 on CLINC150, 0.02 on FewRel" in text and text.count("optimizer AdamW") == 1
    assert "LoRA" not in exhibit.tables[0].entries["Settings"].item()  # only one arm has it
    hours = [f"{seconds / 3600:.2f}" for seconds in (160, 160 + 4 * 99)]
    assert exhibit.tables[-1].entries.values[-1].tolist() == ["In all", "4", *hours]


def test_the_appendix_has_the_optimizer_that_trains(live):
    (optimizer,) = live("bert").method.optimizers
    body, heads = optimizer.param_groups
    assert {
        "optimizer": type(optimizer).__name__,
        "betas": list(body["betas"]),
        "epsilon": body["eps"],
        "weight_decay": body["weight_decay"],
        "head_weight_decay": heads["weight_decay"],
    }.items() <= OPTIMIZER.items()
