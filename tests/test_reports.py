"""The reporting library, partly through the functions that the released notebooks call."""

import shutil
import subprocess

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from invented_results import invent
from jlt_nb.report.averages import method_bars
from jlt_nb.report.claims import check_claims
from jlt_nb.report.jlt_table import jlt_table
from jlt_nb.report.measure_tables import correlation_table, final_scores_table
from jlt_nb.report.scatters import correlation_scatter, levels_scatter
from scipy import stats

from jlt_nb import bwt, fwt, load_results
from jlt_nb.report.results import read_results
from jlt_nb.report.statistics import correlation, coupling_test, interval, verdict

AWKWARD = "data/=50%_off & co $^{[<b>].csv"


def stored(folder):
    return read_results(None, folder)


def scatter(folder):
    return levels_scatter(stored(folder), "cil", ["encoder", "decoder"], "spectral", "acc")


def test_a_scatter_plots_the_known_transfer_and_names_what_is_absent(tmp_path):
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
    assert sorted(exhibit.figure.axes[0].collections[0].get_offsets().tolist()) == [
        [-90, 95],
        [-10, 15],
        [-1, 2],
    ]
    assert exhibit.missing == ["decoders"]


def test_a_partial_study_names_its_unfinished_runs_and_ignores_other_studies(tmp_path):
    invent(tmp_path)
    invent(tmp_path, method="derpp")
    (tmp_path / "s.yaml").write_text("grid: [{dataset: clinc150, method: [base, er]}]")
    exhibit = jlt_table(read_results(tmp_path / "s.yaml", tmp_path), "cil", "pythia-410m")
    assert set(exhibit.data.query("source == 'ours'")["arm"]) == {"Base"}
    assert "minilm_er_clinc150_cil_seed0" in exhibit.missing[0]


def test_another_backbone_stands_in_only_while_the_papers_has_no_runs(tmp_path):
    def caption():
        exhibit = correlation_scatter(
            stored(tmp_path), None, "cil", "spectral", "acc", "roberta-base"
        )
        return exhibit.caption

    for backbone, seeds in (("bert-base", 1), ("minilm", 2), ("pythia-14m", 3)):
        for seed in range(seeds):
            invent(tmp_path, backbone=backbone, seed=seed)
    assert "for minilm" in caption() and "shows roberta-base instead" in caption()
    invent(tmp_path, backbone="roberta-base")
    assert "for roberta-base" in caption() and "instead" not in caption()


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
    bars = method_bars(stored(tmp_path), "encoder", "cil", "spectral", "acc").data
    assert set(bars["BWT_count"]) == {1} and bars["BWT_std"].isna().all()


def test_one_seed_has_no_deviation(tmp_path):
    for values in ({}, {"dataset": "fewrel"}, {"dataset": "fewrel", "seed": 1}):
        invent(tmp_path, **values)
    ours, theirs = final_scores_table(stored(tmp_path), 4, "minilm", "base").panels
    assert ours.cells.iloc[0].tolist() == ["classifier", "", "ACC", "27.5", "27.5 ± 0.0"]
    assert theirs.title.startswith("The paper's")


def test_a_correlation_needs_three_points_from_methods_that_train(tmp_path):
    for method in ("base", "er", "seq_star", "joint"):
        invent(tmp_path, noise=3, method=method)

    def ours():
        return correlation_table(stored(tmp_path), 1, "cil", "pearson").data.query(
            "source == 'ours'"
        )

    assert ours()["correlation"].isna().all()
    invent(tmp_path, noise=3, method="derpp")
    points = scatter(tmp_path).data.query("level == 'probe'")
    assert ours().query("level == 'probe'")["correlation"].item() == pytest.approx(
        stats.pearsonr(points["BWT"], points["FWT"])[0]
    )


def test_every_jlt_row_says_what_it_saw_and_how_it_was_scored(tmp_path):
    invent(tmp_path)
    assert jlt_table(stored(tmp_path), "cil", "pythia-410m").panels[0].cells.values[
        :, 1:4
    ].tolist() == [
        ["–", "whole label", "27.5"],
        ["per_task: task id and old data", "first token", "91.5"],
        ["anchored: statistics and one stored row a class", "whole label", "83.0"],
    ]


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
    empty = levels_scatter(stored(tmp_path), "til", ["encoder"], "gmm", "acc")
    assert "nothing to show" in empty.reading and empty.export(tmp_path / "a/figure") == []
    assert sorted(path.name for path in (tmp_path / "a").iterdir()) == sorted(names)


def test_a_released_function_follows_each_of_its_arguments(tmp_path):
    invent(tmp_path, scenario="til", backbone="pythia-70m")
    invent(tmp_path, backbone="pythia-160m")
    results = stored(tmp_path)
    scatter = levels_scatter(results, "til", ["decoder"], "kmeans", "acc")
    assert set(scatter.data["backbone"]) == {"pythia-70m"} and "kmeans" in scatter.data.values
    assert "decoders in TIL" in method_bars(results, "decoder", "til", "kmeans", "acc").caption
    assert correlation_table(results, 1, "til", "spearman").caption.startswith("Spearman")
    caption = correlation_scatter(results, None, "til", "kmeans", "acc", "qwen2-0.5b").caption
    assert "pythia-70m in TIL" in caption and "shows qwen2-0.5b instead" in caption


def test_files_of_one_name_are_told_apart(tmp_path):
    for dataset in ("en/data.csv", "de/data.csv", "de/other.csv"):
        invent(tmp_path, dataset=dataset)
    titles = ["de/data.csv", "other.csv", "en/data.csv"]
    panel = jlt_table(stored(tmp_path), "cil", "pythia-410m").panels[0]
    assert list(panel.cells.columns.get_level_values(0)[3::3]) == titles
    panel = final_scores_table(stored(tmp_path), 4, "minilm", "base").panels[0]
    assert list(panel.cells.columns[3:]) == titles


def test_a_users_names_stay_text(tmp_path):
    invent(tmp_path, dataset=AWKWARD, backbone="=a/=cmd")
    exhibit = jlt_table(stored(tmp_path), "cil", "pythia-410m")
    exhibit.export(tmp_path / "table")
    assert (
        r"=50\%\_off \& co \$\textasciicircum{}\{{[}\textless{}b"
        in (tmp_path / "table.tex").read_text()
    )
    assert pd.read_csv(tmp_path / "table.csv")["backbone"][0] == "'=a/=cmd"
    assert (
        "<b>" not in exhibit._repr_mimebundle_()["text/html"] + (tmp_path / "table.md").read_text()
    )
    if shutil.which("pdflatex"):
        document = r"\documentclass{article}\usepackage{booktabs,graphicx}"
        document += r"\begin{document}\input{table.tex}\end{document}"
        (tmp_path / "main.tex").write_text(document)
        subprocess.run(
            ["pdflatex", "-halt-on-error", "main.tex"],
            cwd=tmp_path,
            check=True,
            capture_output=True,
        )


def test_results_merge_by_copying_and_a_damaged_run_hides_no_other(tmp_path):
    invent(tmp_path / "here")
    invent(tmp_path / "there", seed=1)
    shutil.copytree(tmp_path / "there", tmp_path / "here", dirs_exist_ok=True)
    (invent(tmp_path / "here", seed=2).path / "run.json").write_text("{")
    (invent(tmp_path / "here", seed=3).path / "scores.csv").unlink()
    with pytest.warns(UserWarning) as caught:
        assert set(load_results(tmp_path / "here")["seed"]) == {0, 1}
    assert len(caught) == 2


def test_spearman_and_the_bootstrap_match_their_references():
    x, y = np.random.default_rng(0).integers(0, 9, (2, 200))
    assert correlation(x, y, "spearman") == pytest.approx(stats.spearmanr(x, y)[0])
    estimate, low, high = interval(x)
    assert (low, high) == pytest.approx(stats.norm.interval(0.95, estimate, stats.sem(x)), abs=0.05)
    assert np.isnan(interval([1, 2, 3, 4])[1])
    _, *ends = interval(np.c_[x, x + y], correlation)
    assert ends == pytest.approx(stats.pearsonr(x, x + y).confidence_interval(), abs=0.03)


def simulated(seed, trade_off):
    """Twenty runs that differ in difficulty. Under a trade-off, some also gain and lose more."""
    rng = np.random.default_rng(seed)
    return [
        rng.normal(60, 10)
        + rng.normal(0, 5, 6)
        + rng.normal(0, 3, (6, 6))
        + np.eye(6) * rng.normal(10, trade_off)
        for _ in range(20)
    ]


def test_pure_noise_fools_pearsons_test_but_not_ours():
    studies = [simulated(seed, trade_off=0) for seed in range(60)]
    naive = [
        stats.pearsonr([bwt(a) for a in s], [fwt(a) for a in s], alternative="less")[1]
        for s in studies
    ]
    assert np.mean(np.array(naive) < 0.05) > 0.4
    assert np.mean([coupling_test(s, 200)[1] < 0.05 for s in studies]) <= 0.1


def test_a_real_trade_off_is_found():
    assert np.mean([coupling_test(simulated(seed, 6), 200)[1] < 0.05 for seed in range(10)]) >= 0.8


def test_a_verdict_needs_the_whole_interval_on_one_side():
    spans = [(1, 2), (-2, -1), (-1, 1), (0, 0), (np.nan, np.nan)]
    assert [verdict(*span, (0, np.inf)) for span in spans] == [
        "supported",
        "contradicted",
        *["too little data"] * 3,
    ]


def test_claims_are_judged_from_pairs_with_the_same_seed(tmp_path):
    for seed in range(5):
        invent(tmp_path, seed=seed, backbone="pythia-70m")
        invent(tmp_path, seed=seed)
        invent(tmp_path, seed=seed + 1, scenario="til")
    exhibit = check_claims(stored(tmp_path), "spectral", "acc")
    assert (
        exhibit.panels[0].cells["Verdict"].tolist()[:6]
        == ["supported"] * 3 + ["too little data"] * 3
    )
    assert exhibit.data.query("claim == 5")["n"].item() == 4
    assert exhibit.data.query("claim == 7")["estimate"].iloc[0] == 91.5 - 27.5
