"""What the paper's exhibits do with sparse, uneven and awkward results."""

import shutil

import matplotlib as mpl
import pytest
from invented_results import invent
from scipy import stats
from stepping import EXHIBITS, by_hand, files

from jlt_nb import load_metrics, load_results, report
from jlt_nb.errors import NothingToShow
from jlt_nb.report.matrices import heat_maps
from jlt_nb.report.notes import provenance

HEAD = ("classifier", "", "acc")


def drawn(name, **parameters):
    return by_hand(name, **{"study": None, "results": "r"} | parameters).exhibit


def test_a_scatter_plots_the_known_transfer_of_the_methods_that_train(here):
    for values in (
        {},
        {"seed": 1},
        {"method": "seq_star"},
        {"method": "joint"},
        {"scenario": "til"},
    ):
        invent("r", **values)
    points = drawn("figure_02").data.set_index("level")[["BWT", "FWT", "seeds"]].T.to_dict("list")
    assert points == {"classifier": [-90, 95, 2], "probe": [-1, 2, 2], "backbone": [-10, 15, 2]}


def test_a_partial_study_names_its_unfinished_runs_and_ignores_other_studies(here):
    invent("r")
    invent("r", method="derpp")
    (here / "s.yaml").write_text("grid: [{dataset: clinc150, method: [base, er]}]")
    exhibit = drawn("table_02", study="s.yaml")
    assert set(exhibit.data.query("source == 'ours'")["arm"]) == {"Base"}
    assert "unfinished runs minilm_er_clinc150_cil_seed0" in exhibit.notes[-1]


def test_another_backbone_stands_in_only_while_it_has_more_points_than_the_papers(here):
    for backbone, arms in (("roberta-base", 1), ("minilm", 2), ("pythia-14m", 3)):
        for epochs in range(arms):
            invent("r", backbone=backbone, epochs=epochs + 1)
    assert (
        "MiniLM stands in for the paper's RoBERTa-base. From MiniLM" in drawn("figure_09").caption
    )
    assert "Pythia-14m stands in for the paper's Pythia-160m." in drawn("figure_10").caption
    invent("r", backbone="roberta-base", dataset="fewrel")
    assert "The paper uses this backbone too. From RoBERTa-base" in drawn("figure_09").caption


def test_the_notes_say_once_what_a_datasets_streams_share(tmp_path):
    for seed in (0, 1):
        invent(tmp_path, seed=seed)
    stored = report.read_results(None, tmp_path)
    for run, rows in zip(stored.runs, (16, 25), strict=True):
        run.record.data["departures"] = ["20 classes", f"{rows} rows"]
    notes = provenance(stored, stored.table)
    assert "(CLINC150: 20 classes, in some runs 16 rows, in some runs 25 rows)" in notes


def test_a_slice_is_called_one(here):
    invent("r", train_per_class=100)
    invent("r", dataset="fewrel")
    exhibit = drawn("table_02")
    assert "on FewRel and on a slice of CLINC150 (4 classes, 100 training" in exhibit.caption
    assert "CLINC150 slice" in exhibit.tables[0].headers()[0]


def test_each_entry_of_table_2_has_its_own_n(here):
    invent("r", dataset="fewrel")
    invent("r")
    for seed in (1, 2):
        invent("r", seed=seed, stages={("jlt", "per_task", "first_token"): None})
    entries = drawn("table_02").tables[0].entries
    assert entries[[("", "Method"), ("CLINC150", "n"), ("FewRel", "n")]].values.tolist() == [
        ["Base", "3", "1"],
        ["Base + JLT†‡", "1", "1"],
    ]


def test_a_measure_that_only_some_seeds_have_says_how_many(here):
    invent("r")
    invent("r", seed=1, stages={("backbone", "kmeans", "acc"): None})
    (table,) = drawn("table_04", method="base").tables
    assert table.entries["CLINC150", "MiniLM"].tolist() == [
        "27.5 ± 0.0 (2)",
        "58.8",
        "67.5 ± 0.0 (2)",
    ]


def test_a_correlation_needs_six_points_from_methods_that_train(here):
    for method in ("base", "er", "clser", "seq_star", "joint"):
        invent("r", noise=3, method=method)
    for method in ("base", "er"):
        invent("r", noise=3, method=method, dataset="fewrel")
    with pytest.raises(NothingToShow, match="a backbone with 6 pairs"):
        drawn("table_01")
    invent("r", noise=3, method="derpp")
    points = drawn("figure_02").data.query("level == 'probe'")
    ours = drawn("table_01").data.query("source == 'ours' and level == 'probe'")
    assert ours["correlation"].item() == pytest.approx(
        stats.pearsonr(points["BWT"], points["FWT"])[0]
    )


def test_every_jlt_row_says_what_it_saw_and_how_it_was_scored(here):
    invent("r")
    heads = by_hand("table_02", study=None, results="r").exhibits["table_02_jlt_heads"]
    assert heads.tables[0].entries.values.tolist() == [
        ["Base", "own head", "1", "27.5", "–"],
        ["Base", "anchored head", "1", "83.0", "–"],
        ["Base", "per-task JLT†", "1", "–", "91.5"],
    ]
    assert "per-task JLT, task id and old data" in heads.key and "† Not fair" in heads.key
    assert heads.notes[0].endswith("scored alike: anchored head 55.5 (whole label).")


def test_table_2_says_which_method_each_count_of_shared_tokens_is_for(here, monkeypatch):
    for method in ("base", "l2kd"):
        invent("r", method=method, backbone="pythia-70m")
    stored = report.read_results(None, "r")
    for record in stored.records.values():
        record.model["labels_sharing_a_first_token"] = (
            3 if record.settings["method"] == "base" else 4
        )
    monkeypatch.setattr(report, "read_results", lambda *_: stored)
    said = "3 of 4 in CLINC150 on Pythia-70m (Base); 4 of 4 in CLINC150 on Pythia-70m (L2KD)"
    assert said in drawn("table_02").notes[0]


def test_exports_repeat_byte_for_byte_and_leave_matplotlib_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invent("r")
    drawn("figure_02", figures="a")._repr_mimebundle_()
    with mpl.rc_context({"font.size": 30, "text.usetex": True, "savefig.bbox": "tight"}):
        before = dict(mpl.rcParams)
        drawn("figure_02", figures="b")
        assert dict(mpl.rcParams) == before
    assert files("a") == files("b") and len(files("a")) == 5


def test_files_of_one_name_are_told_apart(here):
    for dataset in ("en/data.csv", "de/data.csv", "de/other.csv"):
        invent("r", dataset=dataset)
    titles = ["de/data.csv", "other.csv", "en/data.csv"]
    assert drawn("table_02").tables[0].headers()[0][1::4] == titles
    assert drawn("table_04", method="base").tables[0].headers()[0][3:] == titles


def test_a_users_names_stay_text(here):
    invent("r", dataset="data/=50%_off & co $^{[<b>].csv", backbone="=a/=cmd")
    exhibit = drawn("table_02")
    written = {suffix: contents.decode() for suffix, contents in exhibit.files().items()}
    assert r"=50\%\_off \& co \$\textasciicircum{}\{{[}\textless{}b" in written[".tex"]
    assert ",'=a/=cmd," in written[".csv"] and "<b>" not in written[".md"]
    assert "<b>]" not in exhibit._repr_mimebundle_()["text/html"]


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


def test_methods_are_compared_only_where_all_have_runs(here):
    invent("r")
    invent("r", method="er")
    invent("r", noise=9, dataset="fewrel")
    invent("r", noise=9, method="derpp", backbone="bert-base")
    exhibit = drawn("figure_03")
    dots = exhibit.data.query("level == 'classifier'")
    assert dots[["arm", "BWT"]].values.tolist() == [["Base", -90], ["ER", -90]]
    assert "From MiniLM on CLINC150," in exhibit.caption
    assert "Base on MiniLM, FewRel" in exhibit.notes[-1] and "DER++ on" in exhibit.notes[-1]


def test_the_size_figure_counts_only_the_runs_that_are_drawn(here):
    for backbone, dataset in (("70m", "clinc150"), ("160m", "clinc150"), ("70m", "fewrel")):
        invent("r", backbone=f"pythia-{backbone}", dataset=dataset)
    exhibit = drawn("figure_11")
    assert exhibit.notes[1].startswith("Runs: 2.") and "FewRel" not in exhibit.caption


@pytest.mark.parametrize("name", EXHIBITS)
def test_a_run_without_a_head_has_no_classifier_level_and_gets_an_exhibit_or_a_reason(here, name):
    """It is also the sparsest study there can be."""
    method = "base"
    if "final_clustering" in name:
        method = "er" if "encoder" in name else "lamol_g"
    backbone = "pythia-70m" if "decoder" in name or "size" in name else "minilm"
    scenario = "til" if name.endswith("til") else "cil"
    invent("r", stages={HEAD: None}, backbone=backbone, method=method, scenario=scenario)
    try:
        exhibits = by_hand(name, study=None, results="r").exhibits
    except NothingToShow as error:
        assert name.startswith(("table_01", "table_06", "table_07", "compare"))
        assert "There are" in str(error)
        return
    assert exhibits or name == "forgetting"
    for exhibit in exhibits.values():
        ours = exhibit.data.query("source == 'ours'") if "source" in exhibit.data else exhibit.data
        assert "classifier" not in set(ours.get("level", ()))


def test_a_run_without_a_head_is_absent_beside_those_that_have_one(here):
    invent("r")
    headless = invent("r", method="er", stages={HEAD: None})
    assert "the classifier level for 1 of 2 points" in drawn("figure_02").notes[-1]
    results = drawn("compare")
    assert results.data["arm"].tolist() == ["Base"] and "in 1 run, of ER" in results.notes[-1]
    assert "classifier" not in set(load_metrics(headless.path)["level"])
    assert len(heat_maps(load_results(headless.path), 4).axes) == 2
