"""Each statistic against a reference, and the test of a trade-off in simulated studies."""

import runpy

import numpy as np
import pandas as pd
import pytest
from places import ROOT
from pytest import approx
from scipy import stats

from jlt_nb import bwt, fwt, report
from jlt_nb.report.statistics import paired_test
from jlt_nb.report.trade_off import split_test, transfer_by_half

simulation = runpy.run_path(str(ROOT / "benchmarks/coupling.py"))


def test_a_correlation_matches_its_reference_and_needs_six_points_that_vary():
    x, y = np.random.default_rng(0).integers(0, 9, (2, 60))
    assert report.correlation(x, y) == approx(stats.pearsonr(x, y)[0])
    assert report.correlation(x, y, "spearman") == approx(stats.spearmanr(x, y)[0])
    assert np.isnan([report.correlation(x[:5], y[:5]), report.correlation(x, 0 * y)]).all()


def test_a_slope_has_the_error_that_its_values_give_it():
    assert report.per_tenfold([1e6, 1e7, 1e8], [1, 4, 5], [2, 9, 2]) == approx((2, 2**0.5))


def test_a_paired_test_is_students_and_counts_each_dataset_equally():
    rng = np.random.default_rng(0)
    few, many = rng.normal(1, 3, 5), rng.normal(1, 1, 40)
    one = stats.ttest_1samp(few, 0)
    assert paired_test([few]) == approx((5, few.mean(), *one.confidence_interval(), one.pvalue))
    both = stats.ttest_ind(few / 2, -many / 2, equal_var=False)
    assert paired_test([few, many])[2:] == approx((*both.confidence_interval(), both.pvalue))


def test_a_paired_test_needs_three_pairs_and_copes_with_no_variance():
    assert np.isnan(paired_test([np.array([1.0, 9.0])]).p)
    assert [paired_test([np.full(3, value)]).p for value in (0.0, 2.0)] == [1, 0]


def test_holms_correction_steps_down_and_skips_what_was_not_tested():
    corrected = report.holm([0.04, np.nan, 0.01, 0.03, 0.9])
    assert corrected == approx([0.09, np.nan, 0.04, 0.09, 0.9], nan_ok=True)


def test_mcnemars_test_counts_only_the_texts_that_differ():
    first, second = [1] * 6 + [0] + [1, 0] * 9, [0] * 6 + [1] + [1, 0] * 9
    assert report.mcnemar(first, second) == (6, 1, approx(2 * (1 + 7) / 2**7))
    assert report.mcnemar(first, first) == (0, 0, 1)


def test_equal_noise_gives_the_correlation_of_the_formula_and_seeds_show_it():
    matrices = np.random.default_rng(0).normal(size=(9000, 7, 7))
    runs = pd.DataFrame([(bwt(a), fwt(a)) for a in matrices], columns=["BWT", "FWT"])
    runs = runs.assign(setup="one", arm=runs.index // 3)
    runs["BWT"] += runs["arm"]  # a true difference between arms, which is no noise
    assert report.noise_correlation([7]) == approx(-5 / 12)
    assert report.seed_correlation(runs) == approx((9000, -5 / 12), abs=0.04)


@pytest.mark.parametrize("tasks", [4, 7, 8])
def test_no_score_is_in_both_sides_of_a_split_correlation(tasks):
    for place in range(tasks**2):
        one_score = np.eye(1, tasks**2, place).reshape(tasks, tasks)
        early_bwt, early_fwt, late_bwt, late_fwt = transfer_by_half(one_score)
        assert early_bwt * late_fwt == late_bwt * early_fwt == 0


def test_the_split_test_ignores_what_a_dataset_gives_all_its_arms_and_needs_enough_points():
    halves = np.random.default_rng(0).normal(size=(8, 4))
    datasets = ["a"] * 4 + ["b"] * 4
    shifted = halves + np.outer([0] * 4 + [1] * 4, [-50, 50, -50, 50])
    assert split_test(shifted, datasets) == approx(split_test(halves, datasets))
    assert np.isnan(split_test(halves[:6], datasets[:6]).p)


@pytest.mark.parametrize("noise", simulation["NOISES"])
@pytest.mark.parametrize("methods", [4, 8])
def test_noise_alone_rarely_passes_the_split_test(noise, methods):
    design = {"noise": noise, "methods": methods, "datasets": 2, "spread": 0, "trade_off": 0}
    found = simulation["rejections"](150, **design)
    assert found["split test"] <= 0.05
    if noise == "louder diagonal":  # which is why r is not simply held against the formula
        assert found["r below equal noise's"] > 0.15


def test_a_true_trade_off_passes_the_split_test():
    design = {"noise": "independent", "methods": 8, "datasets": 2, "spread": 3, "trade_off": -0.9}
    assert simulation["rejections"](100, **design)["split test"] > 0.9
