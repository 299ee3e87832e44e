"""The reporting library, and the notebooks that use it."""

import shutil

import matplotlib as mpl
import pandas as pd
import pytest
from invented_results import invent
from scipy import stats
from stepping import by_hand

from jlt_nb import load_results
from jlt_nb.errors import NothingToShow
from jlt_nb.report.choices import Chosen
from jlt_nb.report.reading import read_results

AWKWARD = "data/=50%_off & co $^{[<b>].csv"


def stored(folder):
    return read_results(None, folder)


@pytest.fixture(autouse=True)
def unexported(monkeypatch):
    monkeypatch.setattr(Chosen, "export", lambda *_: None)


def drawn(name, folder, **parameters):
    return by_hand(name, **{"study": None, "results": str(folder)} | parameters)["exhibit"]


def scatter(folder):
    return drawn("figure_02", folder)


def test_a_scatter_plots_the_known_transfer_of_the_methods_that_train(tmp_path):
    for values in (
        {"seed": 0},
        {"seed": 1},
        {"method": "seq_star"},
        {"method": "joint"},
        {"scenario": "til"},
    ):
        invent(tmp_path, **values)
    exhibit = scatter(tmp_path)
    points = exhibit.data.set_index("level")[["BWT", "FWT", "seeds"]].T.to_dict("list")
    assert points == {"classifier": [-90, 95, 2], "probe": [-1, 2, 2], "backbone": [-10, 15, 2]}
    dots = [line.get_xydata().tolist() for line in exhibit.figure.axes[0].lines[:3]]
    assert sorted(dots) == [[[-90, 95]], [[-10, 15]], [[-1, 2]]]


def test_a_partial_study_names_its_unfinished_runs_and_ignores_other_studies(tmp_path):
    invent(tmp_path)
    invent(tmp_path, method="derpp")
    (tmp_path / "s.yaml").write_text("grid: [{dataset: clinc150, method: [base, er]}]")
    exhibit = drawn("table_02", tmp_path, study=str(tmp_path / "s.yaml"))
    assert set(exhibit.data.query("source == 'ours'")["arm"]) == {"Base"}
    assert "minilm_er_clinc150_cil_seed0" in exhibit.missing[0]


def test_another_backbone_stands_in_only_while_it_has_more_points_than_the_papers(tmp_path):
    def caption():
        return drawn("figure_09", tmp_path).caption

    for backbone, arms in (("roberta-base", 1), ("minilm", 2), ("pythia-14m", 3)):
        for epochs in range(arms):
            invent(tmp_path, backbone=backbone, epochs=epochs + 1)
    assert "From MiniLM on" in caption()
    invent(tmp_path, backbone="roberta-base", dataset="fewrel")
    assert "From RoBERTa-base on" in caption()


def test_a_caption_says_once_what_a_datasets_streams_share(tmp_path):
    for seed in (0, 1):
        invent(tmp_path, seed=seed)
    results = stored(tmp_path)
    for run, rows in zip(results.runs, (16, 25), strict=True):
        run.record.data["departures"] = ["20 classes", f"{rows} rows"]
    assert "(CLINC150: 20 classes, 16 rows or 25 rows)" in results.scale(results.table)


def test_different_protocols_are_never_averaged(tmp_path):
    invent(tmp_path, epochs=1)
    invent(tmp_path, epochs=2, seed=1)
    invent(tmp_path, method="er", epochs=1)
    invent(tmp_path, method="er", epochs=2, backbone="bert-base")
    assert set(scatter(tmp_path).data["arm"]) == {"Base (epochs 1)", "Base (epochs 2)", "ER"}
    bars = drawn("figure_03", tmp_path).data
    assert set(bars["BWT_count"]) == {1} and bars["BWT_std"].isna().all()


def test_one_seed_has_no_deviation(tmp_path):
    for values in ({}, {"dataset": "fewrel"}, {"dataset": "fewrel", "seed": 1}):
        invent(tmp_path, **values)
    (panel,) = drawn("table_04", tmp_path, backbone="minilm", method="base").panels
    assert panel.cells.iloc[0, 3::2].tolist() == ["27.5", "27.5 ± 0.0"]


def test_a_correlation_needs_six_points_from_methods_that_train(tmp_path):
    for method in ("base", "er", "clser", "seq_star", "joint"):
        invent(tmp_path, noise=3, method=method)
    for method in ("base", "er"):
        invent(tmp_path, noise=3, method=method, dataset="fewrel")

    def ours():
        return drawn("table_01", tmp_path).data.query("source == 'ours'")

    with pytest.raises(NothingToShow, match="a backbone with 6 pairs"):
        ours()
    invent(tmp_path, noise=3, method="derpp")
    points = scatter(tmp_path).data.query("level == 'probe'")
    assert ours().query("level == 'probe'")["correlation"].item() == pytest.approx(
        stats.pearsonr(points["BWT"], points["FWT"])[0]
    )


def test_every_jlt_row_says_what_it_saw_and_how_it_was_scored(tmp_path):
    invent(tmp_path)
    exhibit = drawn("table_02", tmp_path)
    assert exhibit.panels[0].cells.values[:, :3:2].tolist() == [
        ["Base", "27.5"],
        ["Base + JLT†‡", "91.5"],
    ]
    heads = by_hand("table_02", study=None, results=str(tmp_path))["like_for_like"]
    assert heads.panels[0].cells.values.tolist() == [
        ["own head", "27.5", "–"],
        ["anchored head", "83.0", "–"],
        ["per-task JLT†", "–", "91.5"],
    ]
    assert "per-task JLT, task id and old data" in heads.key
    assert heads.reading.endswith("scored alike: anchored head on the whole label 55.5.")
    assert "† Not fair" in exhibit.key and "‡ Scored on the label's first token" in exhibit.key


def test_exports_repeat_byte_for_byte_and_leave_matplotlib_alone(tmp_path):
    invent(tmp_path)
    first = scatter(tmp_path)
    first._repr_mimebundle_()
    names = first.export(tmp_path / "a/figure")
    with mpl.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        before = dict(mpl.rcParams)
        scatter(tmp_path).export(tmp_path / "b/figure")
        assert dict(mpl.rcParams) == before
    assert all(
        (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
        for name in names
    )
    assert b"/Type3" not in (tmp_path / "a/figure.pdf").read_bytes()


def test_files_of_one_name_are_told_apart(tmp_path):
    for dataset in ("en/data.csv", "de/data.csv", "de/other.csv"):
        invent(tmp_path, dataset=dataset)
    titles = ["de/data.csv", "other.csv", "en/data.csv"]
    panel = drawn("table_02", tmp_path).panels[0]
    assert list(panel.cells.columns.get_level_values(0)[2::3]) == titles
    panel = drawn("table_04", tmp_path, backbone="minilm", method="base").panels[0]
    assert list(panel.cells.columns.get_level_values(0)[3:]) == titles


def test_a_users_names_stay_text(tmp_path):
    invent(tmp_path, dataset=AWKWARD, backbone="=a/=cmd")
    exhibit = drawn("table_02", tmp_path)
    exhibit.export(tmp_path / "table")
    tex = (tmp_path / "table.tex").read_text()
    assert r"=50\%\_off \& co \$\textasciicircum{}\{{[}\textless{}b" in tex
    assert pd.read_csv(tmp_path / "table.csv")["backbone"][0] == "'=a/=cmd"
    assert "<b>]" not in exhibit._repr_mimebundle_()["text/html"]
    assert "<b>" not in (tmp_path / "table.md").read_text()


def test_results_merge_by_copying_and_a_damaged_run_hides_no_other(tmp_path):
    invent(tmp_path / "here")
    invent(tmp_path / "there", seed=1)
    shutil.copytree(tmp_path / "there", tmp_path / "here", dirs_exist_ok=True)
    (invent(tmp_path / "here", seed=2).path / "run.json").write_text("{")
    (invent(tmp_path / "here", seed=3).path / "scores.csv").unlink()
    with pytest.warns(UserWarning) as caught:
        assert set(load_results(tmp_path / "here")["seed"]) == {0, 1}
    (warning,) = caught
    assert "seed2" in str(warning.message) and "seed3" in str(warning.message)


def test_methods_are_compared_only_where_all_have_runs(tmp_path):
    invent(tmp_path)
    invent(tmp_path, method="er")
    invent(tmp_path, noise=9, dataset="fewrel")
    invent(tmp_path, noise=9, method="derpp", backbone="bert-base")
    exhibit = drawn("figure_03", tmp_path)
    bars = exhibit.data.query("level == 'classifier'")
    assert bars[["arm", "BWT_mean"]].values.tolist() == [["Base", -90], ["ER", -90]]
    assert exhibit.scale.startswith("Runs: 2. Backbones: MiniLM. ")
    assert "Base on MiniLM, FewRel" in exhibit.missing[0] and "DER++ on" in exhibit.missing[1]


def test_the_size_figures_note_counts_only_the_runs_that_are_drawn(tmp_path):
    for backbone, dataset in (("70m", "clinc150"), ("160m", "clinc150"), ("70m", "fewrel")):
        invent(tmp_path, backbone=f"pythia-{backbone}", dataset=dataset)
    exhibit = drawn("figure_11", tmp_path, method="base")
    assert exhibit.scale.startswith("Runs: 2.") and "FewRel" not in exhibit.scale


def test_arms_name_their_options_in_words_and_in_numeric_order(tmp_path):
    for per_class in (20, 5, 100):
        invent(tmp_path, method="mine:BigER", method_options={"per_class": per_class})
    for lr in (1e-4, 2.5e-5, 1e-3):
        invent(tmp_path, method="er", lr=lr)
    assert list(scatter(tmp_path).data["arm"].unique()) == [
        *(f"ER (lr {lr})" for lr in ("2.5e-05", "0.0001", "0.001")),
        *(f"BigER (per class {n})" for n in (5, 20, 100)),
    ]


@pytest.mark.parametrize(("key", "value"), [("lr", 0.01), ("epochs", 9), ("batch_size", 64)])
def test_a_setting_that_only_one_method_has_is_said(tmp_path, key, value):
    words = key.replace("_", " ")
    for method, own in (("base", {}), ("derpp", {}), ("er", {key: value})):
        invent(tmp_path, method=method, **own)
    assert set(stored(tmp_path).table["arm"]) == {"Base", "DER++", f"ER ({words} {value})"}
    for method in ("base", "er"):
        invent(tmp_path, method=method, dataset="fewrel")
    exhibit = scatter(tmp_path)
    assert set(exhibit.data["arm"]) == {"Base", "DER++", f"ER (own {words})"}
    assert f"ER has {words} {value} on MiniLM, CLINC150" in exhibit.scale


def test_two_methods_of_one_name_are_never_one_arm(tmp_path):
    for method in ("er", "mine:ER"):
        invent(tmp_path, method=method)
    assert set(stored(tmp_path).table["arm"]) == {"ER [er]", "ER [mine:ER]"}


def test_table_2_says_which_method_each_count_of_shared_tokens_is_for(tmp_path, monkeypatch):
    for method in ("base", "l2kd"):
        invent(tmp_path, method=method, backbone="pythia-70m")
    results = stored(tmp_path)
    for _, record in results.runs:
        record.model["labels_sharing_a_first_token"] = {"base": 2, "l2kd": 4}[
            record.settings["method"]
        ]
    monkeypatch.setattr("jlt_nb.report.choices.read_results", lambda *_: results)
    scale = drawn("table_02", tmp_path).scale
    assert (
        "2 of 4 in CLINC150 on Pythia-70m (Base); 4 of 4 in CLINC150 on Pythia-70m (L2KD)" in scale
    )
