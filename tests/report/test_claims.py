"""How a claim gets its verdict, and what a reviewer is shown of it."""

from math import nan

import pandas as pd
import pytest
from invented_results import invent
from places import ROOT
from pytest import approx
from stepping import Session

from jlt_nb import report
from jlt_nb.report import Claim, Part

PROBE = ("probe", "", "acc")


def part(*values, error=1.0, **options):
    """Its claim is that the values are positive."""
    cases = pd.DataFrame({"case": list("abcdefgh")[: len(values)], "x": values, "x_error": error})
    return Part("x", cases.assign(seeds=1), "x", low=0, needs="more runs", **options)


@pytest.mark.parametrize(
    ("parts", "verdict"),
    [
        ([part(5, 1)], "holds in 2 of 2 cases"),
        ([part(5, 5, 5, -9)], "holds in 3 of 4 cases, but not for d"),
        (
            [part(5, -1, -9)],
            "does not hold: x should be above 0, and is not in 2 of 3 cases. It is −9.0 for c",
        ),
        ([part(5, -1)], "cannot tell, because the runs are too noisy to say whether x is above 0"),
        ([part(1, 1)], "cannot tell, because the runs are too noisy to say whether x is above 0"),
        ([part(1, 1, error=nan)], "holds in 2 of 2 cases"),
        ([part(5), part()], "cannot tell, because the check needs more runs"),
        ([part(5), part(nan)], "cannot tell, because the check needs more runs"),
        ([part(-9), part()], "does not hold: x should be above 0. It is −9.0 for a"),
        ([part(5), part(-9, doubt="of noise")], "cannot tell, because of noise"),
    ],
)
def test_a_verdict_follows_from_the_cases(parts, verdict):
    assert Claim("1", "words", "paper", parts).verdict().startswith(verdict)


def test_a_claim_shows_each_case_with_its_value_threshold_and_outcome():
    claim = Claim("1", "words", "paper", [part(5, 1, -1, -9), part()])
    measured, lacking = claim.tables()
    assert measured.entries.values.tolist() == [
        ["a", "1", "5.0", "above 0", "holds"],
        ["b", "1", "1.0", "above 0", "holds narrowly"],
        ["c", "1", "−1.0", "above 0", "fails narrowly"],
        ["d", "1", "−9.0", "above 0", "fails"],
    ]
    assert lacking.entries.values.tolist() == [
        ["needs more runs", "–", "–", "above 0", "not measured"]
    ]
    assert "fails narrowly" in claim._repr_html_() and "needs more runs" in claim._repr_html_()


def test_a_point_with_one_seed_borrows_the_noise_of_those_with_several(tmp_path):
    for seed, later in enumerate((87, 89, 91)):
        invent(tmp_path, seed=seed, stages={PROBE: (88, 90, later)})
    invent(tmp_path, method="er")
    runs = report.with_measures(report.read_results(None, tmp_path).table, PROBE)
    points = report.with_errors(report.over_seeds(runs), ["BWT"])
    assert points["BWT_error"].tolist() == approx([2 / 3**0.5, 2])


def claims_notebook(**parameters):
    """Its functions and its `runs`, without the outputs along the way."""
    session = Session("claims", **{"study": None, "results": "results"} | parameters)
    definitions = [
        cell.rpartition("\n\n\n")[0] for cell in session.cells if "\ndef " in f"\n{cell}"
    ]
    before = session.cells[: session.cells.index(session.cell("def points_of")) + 1]
    return session.run(session.parameters, *before, *definitions[1:-1])


def judged(number, **parameters):
    session = claims_notebook(**parameters)
    return session[f"claim_{number}"](session["runs"])


def test_the_failing_case_is_named(here):
    for method in ("base", "er", "derpp"):
        invent("results", method=method)
    invent("results", method="clser", stages={PROBE: (88, 90, 80)})
    assert judged(2).verdict() == "holds in 3 of 4 cases, but not for CLS-ER on MiniLM, CLINC150"


def test_a_claim_of_which_half_was_measured_does_not_pass_for_true(here):
    invent("results", backbone="pythia-70m")
    verdict = judged(1).verdict()
    assert (
        verdict == "cannot tell, because the check needs Base on encoders in CIL, with a clustering"
    )
    invent("results")
    assert judged(1).verdict() == "holds in 2 of 2 cases"


def test_base_by_the_lm_loss_and_through_cosine_heads_are_two_cases(monkeypatch):
    monkeypatch.chdir(ROOT)
    claim = judged(1, study="params/table_2.yaml", results=None)
    checks = claim.checks().dropna(subset="value").set_index(["quantity", "case"])["value"]
    assert checks["the backbone's BWT"].round(1).to_dict() == {
        "Base on Pythia-410m-deduped, Banking77": -9.4,
        "Base (cosine) on Pythia-410m-deduped, Banking77": -25.0,
    }


def test_unnamed_arms_are_never_averaged_and_validation_rows_are_no_evidence(here):
    for seed in range(3):
        invent("results", seed=seed, lr=10.0 ** -(seed + 2))
        invent("results", seed=seed, score_on="validation")
    checks = judged(8).checks()
    assert checks["seeds"].tolist() == [1, 1, 1] and not checks["case"].str.contains("valid").any()


def test_the_pythias_are_one_family(here):
    for later, size in enumerate(("14m", "70m-deduped", "160m-deduped", "410m-deduped"), start=60):
        stages = {("backbone", "spectral", "acc"): (60, 75, later)}
        invent("results", backbone=f"pythia-{size}", stages=stages)
    assert judged(6).verdict() == "holds in 1 of 1 case"
    figure = Session("figure_11", study=None, results="results").run().exhibit
    assert figure.data["series"].tolist() == ["Pythia"] * 4
    assert "Pythia-14m had a training corpus that was not deduplicated" in figure.caption
    assert "Pythia-14m stands in for the paper's decoders." in figure.caption


def test_claim_7_never_subtracts_one_way_of_scoring_from_the_other(here):
    stages = {
        ("classifier", "", "first_token"): (0, 96, 20),
        ("jlt", "per_task", "acc"): (0, 4, 2),
        ("jlt", "per_task_label", "acc"): (0, 40, 28),
    }
    invent("results", backbone="pythia-70m", stages=stages)
    on_token, on_label = judged("7a"), judged("7b")
    assert on_token.checks()["value"][0] == 91.5 - 39
    assert on_token.verdict() == (
        "cannot tell, because the check needs generative replay with this JLT, "
        "on the same backbone and dataset as Joint"
    )
    assert on_label.checks()["value"][0] == 31 - 27.5
    assert on_label.verdict().startswith("does not hold: Base's gain should be above 20")


@pytest.mark.parametrize(
    ("step", "verdict"), [(4, "holds in 2 of 2"), (0, "cannot tell, because noise")]
)
def test_claim_4_needs_more_than_the_correlation_that_noise_gives(here, step, verdict):
    for scenario in ("cil", "til"):
        for arm in range(12):
            stages = {
                ("backbone", "spectral", "acc"): (40, 41 + step * arm, 41),
                ("classifier", "", "acc"): (0, 50 + arm, 5 + 3 * arm),
                PROBE: (50, 50 + arm, 5 + 3 * arm),
            }
            invent("results", 1, n_tasks=7, stages=stages, scenario=scenario, epochs=arm + 1)
    assert judged(4).verdict().startswith(verdict)
