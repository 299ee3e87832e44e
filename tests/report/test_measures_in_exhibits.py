"""Exhibits under a measure that is no clustering, and with a replay head's larger buffer."""

import pytest
import yaml
from invented_results import TINY, invent
from pytest import approx
from stepping import by_hand, without_rendering

from jlt_nb import UserError, load_study, report
from jlt_nb.batch.summary import summary

SETTINGS = {
    "backbone": "pythia-70m",
    "dataset": "clinc150",
    "measures": ["knn", "silhouette", "mine:kmeans_gap"],
    "jlt": ["replay"],
}
FIVE = {"replay_head": {"rows": 20, "per_class": 5}}


@pytest.fixture(scope="module", autouse=True)
def stored(tmp_path_factory):
    """With no noise, each further measure has A_T 82.5, BWT −10 and FWT 20, in its unit."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("further")
        patch.chdir(folder)
        invent("results/s", **SETTINGS)
        invent("results/s", reported=FIVE, method="er", **SETTINGS)
        study = {"settings": SETTINGS, "grid": {"method": ["base", "er"]}}
        study["exhibits"] = {"figure_04": {"score": "ari"}}
        (folder / "s.yaml").write_text(yaml.safe_dump(study))
        stored = report.read_results("s.yaml")
        patch.setattr(report, "read_results", lambda *_: stored)
        without_rendering(patch)
        yield stored


def drawn(name, **parameters):
    return by_hand(name, study="s.yaml", **parameters)


def words(exhibit):
    texts = (
        exhibit.figure.findobj(lambda artist: hasattr(artist, "get_text")) if exhibit.figure else []
    )
    return " ".join([*exhibit.paragraphs(), *(text.get_text() for text in texts)])


@pytest.mark.parametrize("name", ["figure_01", "figure_02", "figure_04", "figure_10", "figure_11"])
def test_a_figure_names_a_users_measure_and_keeps_its_small_values(name):
    exhibit = drawn(name, algorithm="KMEANS_GAP").exhibit
    said = words(exhibit).replace("\n", " ")
    assert "backbone (kmeans_gap)" in said and "unit" in exhibit.caption
    assert not any(word in said for word in ("cluster", "ACC", "K-means", "%", "points of"))
    assert name in ("figure_10", "figure_11") or "−0.0000100" in said  # those print no BWT here
    assert ("8e-05" if name == "figure_01" else "-1e-05") in exhibit.files()[".csv"].decode()


def test_a_score_that_the_measure_lacks_is_refused(stored):
    for algorithm, score in (("knn", "ari"), ("kmeans", "value")):
        with pytest.raises(UserError, match=f"score cannot be '{score}'"):
            drawn("figure_02", algorithm=algorithm, score=score)


@pytest.mark.parametrize(
    ("algorithm", "unit", "entry"),
    [("knn", "in percent", "82.5"), ("kmeans_gap", "in its own unit", "0.0000825")],
)
def test_compare_takes_a_measure_in_place_of_a_head(stored, algorithm, unit, entry):
    exhibits = drawn("compare", algorithm=algorithm).exhibits
    bwt = exhibits[f"compare_details_{algorithm}"].data["BWT"].tolist()
    assert bwt == approx([-10 * (1 if algorithm == "knn" else TINY)] * 2)
    text = exhibits[f"compare_results_{algorithm}"].files()[".md"].decode()
    assert ", in the backbone (" in text and f"), {unit}." in text and entry in text
    # Only a measure for which higher is known to be better is ranked.
    assert ("too few runs" in text) == ("accuracy" in text) == (algorithm == "knn")


def test_the_papers_clustering_is_set_against_clusterings_only(monkeypatch):
    final = drawn("table_05", method="er").exhibit.data.query("source == 'ours'")
    assert set(final["variant"]) == {"", "spectral", "kmeans"}
    monkeypatch.setattr(report, "correlation", lambda _, fwt, __: fwt.mean())
    monkeypatch.setattr(report, "MIN_POINTS", 2)
    exhibit = drawn("table_01").exhibit
    assert "backbone 17.50 (ours)" in exhibit.notes[0]
    assert "silhouette ×100" in set(exhibit.tables[0].entries["", "Form"])


@pytest.mark.parametrize(("algorithm", "judged"), [("knn", {"2", "3"}), ("silhouette", {"2"})])
def test_a_claim_is_not_judged_by_a_measure_that_it_does_not_fit(algorithm, judged):
    exhibit = drawn("claims", algorithm=algorithm).exhibit
    decided = exhibit.data[~exhibit.data["Verdict"].str.startswith("cannot tell")]
    assert {claim.split(".")[0] for claim in decided["Claim"]} - {"10"} == judged
    assert f"the backbone ({report.algorithm_title(algorithm)}" in exhibit.caption


def test_the_explorer_scales_a_measure_to_its_values(stored):
    explorer = report.Explorer(stored)
    for name, value in {"level": "backbone", "variant": "kmeans_gap"}.items():
        explorer.controls[name].value = value
    figure = explorer.figure()
    assert figure.axes[0].collections[0].get_clim() == approx((70 * TINY, 90 * TINY))
    assert "BWT −0.0000100" in figure.axes[0].get_title()
    assert "%" not in figure.axes[1].get_xlabel() + figure.axes[1].get_ylabel()


def test_the_summary_has_each_measure_and_each_runs_own_buffer():
    lines = [" ".join(line.split()) for line in summary(load_study("s.yaml")).splitlines()]
    assert "backbone (kmeans_gap) 0.0000825 -0.0000100 0.0000200" in lines
    assert [line[17:23] for line in lines if "replay" in line] == ["one st", "5 stor"]


def test_every_exhibit_says_how_large_each_replay_buffer_was(stored):
    both = "5 stored rows a class for ER and one stored row a class for Base"
    table = drawn("table_02").exhibits["table_02_jlt_heads"]
    assert f"replay head, {both}" in table.key
    saw = table.data.query("variant == 'replay'")["saw"]
    assert saw.tolist() == ["one stored row a class", "5 stored rows a class"]
    assert both in set(drawn("table_08").exhibit.tables[1].entries["Saw"])
    assert both in drawn("compare", head="replay").exhibit.caption
    assert "head (saw 5 stored rows" in " ".join(
        drawn("figure_05", methods=["er"])["heads"]["measure"]
    )
    explorer = report.Explorer(stored)
    for name, value in {"method": "er", "level": "jlt", "variant": "replay"}.items():
        explorer.controls[name].value = value
    assert "saw 5 stored rows a class;" in explorer.figure().get_suptitle()
