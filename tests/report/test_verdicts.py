"""Intervals, verdicts and the coupling test, and how the claims use them."""

import runpy
from itertools import permutations
from statistics import mean

import numpy as np
import pandas as pd
import pytest
from invented_results import STAGES, invent
from places import ROOT
from pytest import approx
from scipy import stats
from stepping import by_hand

from jlt_nb import UserError, report
from jlt_nb.report.statistics import verdict

rejections = runpy.run_path(str(ROOT / "benchmarks/coupling.py"))["rejections"]


def units(**columns):
    return pd.DataFrame(columns).rename_axis("unit").reset_index().assign(protocol="")


def test_each_interval_matches_its_reference():
    x, y, z = np.random.default_rng(0).integers(0, 9, (3, 60))
    assert report.correlation(x, y, "spearman") == approx(stats.spearmanr(x, y)[0])
    rows, r = units(x=x, y=x + y, z=z), np.corrcoef(x, x + y)[0, 1]
    expected = stats.ttest_1samp(x, 0).confidence_interval()
    assert report.interval(rows, ["x"], ["unit"]) == approx((60, x.mean(), *expected))
    fisher = np.tanh(np.arctanh(r) + np.array([-1.959964, 1.959964]) / 57**0.5)
    assert report.interval(rows, ["x", "y"], ["unit"], report.correlation)[2:] == approx(fisher)
    _, gap, low, high = report.interval(rows, list("xyxz"), ["unit"], report.correlation_gap)
    assert gap == approx(r - np.corrcoef(x, z)[0, 1])
    # Two nearly independent correlations, each with a deviation of (1 - r²) / √n.
    assert (high - low) / 2 == approx(1.96 * np.hypot(1 - r**2, 1) / 60**0.5, rel=0.25)


def test_more_seeds_of_the_same_units_do_not_narrow_an_interval():
    rows = units(x=[1.0, 2, 6])
    repeated = pd.concat([rows, *[rows.tail(1)] * 20])
    assert report.interval(repeated, ["x"], ["unit"]) == report.interval(rows, ["x"], ["unit"])
    assert np.isnan(report.interval(repeated.tail(22), ["x"], ["unit"]).low)


def test_a_verdict_needs_the_whole_interval_on_one_side():
    spans = [(1, 2), (-2, -1), (-1, 1), (0, 0), (np.nan, np.nan)]
    expected = ["supported", "contradicted", *["too little data"] * 3]
    assert [verdict(*span, (0, np.inf)) for span in spans] == expected


def test_one_narrow_miss_among_many_checks_is_not_firm():
    def last(values, others):
        checks = {str(i): units(x=[5.0, 6, 7]) for i in range(others)} | {"": units(x=values)}
        checks = {name: report.Check(rows, ["x"], (0, np.inf)) for name, rows in checks.items()}
        return report.judge(checks, ["unit"])[["verdict", "firm"]].iloc[-1].tolist()

    assert last([2, 3, 4], 5) == ["supported", False]
    assert last([-2, -3, -4], 0) == last([-20, -21, -22], 5) == ["contradicted", True]
    assert last([-2, -3, -4], 5) == ["contradicted", False]  # its p is 0.035, and there are six


def test_the_coupling_test_is_a_jackknife_of_products_across_seeds():
    rng = np.random.default_rng(0)
    points = [rng.normal(size=(seeds, 2)) for seeds in (2, 3, 4) * 4]

    def covariance(own):
        within = mean(mean(a[0] * b[1] for a, b in permutations(point, 2)) for point in own)
        return within - mean(a[:, 0].mean() * b[:, 1].mean() for a, b in permutations(own, 2))

    pseudo = [
        12 * covariance(points) - 11 * covariance(points[:i] + points[i + 1 :]) for i in range(12)
    ]
    p = stats.ttest_1samp(pseudo, 0, alternative="less").pvalue
    assert report.coupling_test([*points, [[50, -50]]]) == approx((12, p))
    assert np.isnan(report.coupling_test(points[:9])[1])


@pytest.mark.parametrize(("diagonal", "spread"), [(1, 0), (1.3, 0), (2, 0), (1.3, 1)])
def test_unequal_noise_fools_pearsons_test_but_not_ours(diagonal, spread):
    found = rejections(200, points=29, trade_off=0, diagonal=diagonal, spread=spread)
    assert found["coupling test"] <= 0.07 < found["Pearson's"]


def test_a_real_trade_off_is_found():
    found = rejections(100, points=29, trade_off=-0.8, diagonal=1.3, spread=2)
    assert found["coupling test"] > 0.9


@pytest.fixture
def claims(tmp_path, monkeypatch):
    """Judges the runs in `results`. Gives the checks, and each claim's verdicts."""
    monkeypatch.chdir(tmp_path)

    def judged(**parameters):
        values = by_hand("claims", study=None, results="results", **parameters)
        verdicts = {(own.number, own.scope): set(own.checks["verdict"]) for own in values["claims"]}
        judged.cells = {own.number: own.verdict for own in values["claims"]}
        return values["checks"].data, verdicts

    return judged


def test_seeds_of_one_cell_are_one_unit_unless_the_reader_says_otherwise(claims):
    for seed in range(5):
        invent("results", seed=seed)
        invent("results", seed=seed + 1, scenario="til")
    checks, _ = claims()
    assert set(checks["verdict"]) == {"too little data"} and checks["n"].max() == 1
    checks, verdicts = claims(unit="Seed")
    assert verdicts[2, ""] == verdicts[3, ""] == {"supported"}
    assert checks.query("claim == 5")["n"].item() == 4
    with pytest.raises(UserError, match="Choose from: cell, backbone, dataset, seed"):
        claims(unit="task")


def test_another_studys_verdicts_are_a_footnote(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for dataset in ("clinc150", "fewrel"):
        invent("many", dataset=dataset)
    invent("one")
    by_hand("claims", study=None, results="many", export="final")
    here = by_hand("claims", study=None, results="one", beside="figures/many/claims.csv")["exhibit"]
    assert here.panels[0].cells.iloc[0, 2:].tolist() == [
        "classifier −90; backbone −10",
        "holds in 1 of 1 cell",
    ]
    assert here.key.startswith("In the study many, claim 1 holds in 2 of 2 cells; 2 holds")
    lone = by_hand("claims", study=None, results="one", beside="gone.csv")["exhibit"]
    assert "gone.csv" in lone.missing[-1] and not lone.key


def test_an_interval_stays_within_the_scores_range():
    check = report.Check(units(x=[90.0, 99, 100]), ["x"], (80, np.inf))
    assert report.judge({"": check}, ["unit"])["high"].item() == 100


def test_mcnemars_test_counts_only_the_texts_that_differ():
    first, second = [1] * 6 + [0] + [1, 0] * 9, [0] * 6 + [1] + [1, 0] * 9
    assert report.mcnemar(first, second) == (6, 1, approx(2 * (1 + 7) / 2**7))
    assert report.mcnemar(first, first) == (0, 0, 1)


def test_protocols_are_never_pooled_and_validation_rows_are_no_evidence(claims):
    for seed in range(4):
        invent("results", seed=seed, lr=10.0 ** -(seed + 2))
        invent("results", seed=seed, score_on="validation")
    checks, verdicts = claims(unit="seed")
    assert (
        set().union(*verdicts.values()) == {"too little data"}
        and checks.query("claim != 4")["n"].max() == 1
    )
    assert checks.query("claim == 2")["n"].tolist() == [1] * 8


def test_one_method_can_contradict_a_claim_about_every_method(claims, monkeypatch):
    datasets = ("clinc150", "banking77", "fewrel")
    for method in ("base", "er", "derpp", "clser"):
        if method == "clser":
            monkeypatch.setitem(STAGES, ("probe", "", "acc"), (88, 90, 80))
        for dataset in datasets:
            invent("results", method=method, dataset=dataset)
    checks, verdicts = claims()
    assert "contradicted" in verdicts[2, ""]  # though the mean size over methods is 3.25
    assert claims.cells[2] == "holds in 9 of 12 cells" and claims.cells[5] == "not tested"
    assert checks.query("firm")["quantity"].item() == "encoders, CLS-ER: size of the probe's BWT"


def test_claim_7_never_subtracts_one_way_of_scoring_from_the_other(claims, monkeypatch):
    monkeypatch.setitem(STAGES, ("jlt", "per_task_label", "acc"), (0, 40, 28))
    monkeypatch.setitem(STAGES, ("classifier", "", "first_token"), (0, 96, 20))
    for dataset in ("clinc150", "banking77", "fewrel"):
        invent("results", backbone="pythia-70m", dataset=dataset)
    checks = claims()[0].query("claim == 7 and n > 0")
    assert checks[["scope", "estimate", "verdict"]].values.tolist() == [
        ["on the first token", 91.5 - 39, "supported"],
        ["on the whole label", 31 - 27.5, "contradicted"],
    ]


def test_claim_7_never_averages_two_heads_over_the_seeds_that_have_each(claims, monkeypatch):
    monkeypatch.setitem(STAGES, ("jlt", "per_task", "acc"), (0, 4, 2))
    invent("results", backbone="pythia-70m", seed=0)
    assert claims()[0].query("claim == 7 and n > 0 and scope == 'on the whole label'").empty
    monkeypatch.setitem(STAGES, ("jlt", "per_task_label", "acc"), (0, 40, 28))
    invent("results", backbone="pythia-70m", seed=1)
    checks = claims()[0].query("claim == 7 and n > 0 and scope == 'on the whole label'")
    assert checks["estimate"].tolist() == [31 - 27.5]
