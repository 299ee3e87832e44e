"""Wrong values for every parameter of every exhibit: each takes effect, or is refused in a line."""

from pathlib import Path

import pytest
from invented_results import invent_study
from stepping import EXHIBITS, NOTEBOOKS, Session, files, reading_once, without_rendering

from jlt_nb import UserError, report
from jlt_nb.batch.exhibits import declared_parameters

WRONG = [None, "any", 0, -1, [], 2.5, {"a": 1}, True]
GRID = [
    {"backbone": ["roberta-base"], "method": ["base", "er"], "scenario": ["cil", "til"]},
    {"backbone": ["pythia-410m"], "method": ["base", "lamol_g"]},
]
# Those among them that mean something. tests/report has the limit on texts.
MEANINGFUL = [("texts_per_class", None), ("texts_per_class", 0), ("overrides", None)]


@pytest.fixture(scope="module", autouse=True)
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parameters")
    invent_study(folder, GRID)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        reading_once(patch)
        without_rendering(patch)
        patch.setattr(report, "texts_of", lambda _: None)  # the runs' data is invented
        yield


def is_same(first, second):
    return type(first) is type(second) and first == second


@pytest.mark.parametrize("name", EXHIBITS)
def test_a_wrong_value_is_refused_in_one_line_that_names_it(name):
    usual = Session(name, study="s.yaml")
    usual.run(usual.parameters)
    for parameter in declared_parameters(NOTEBOOKS / f"{name}.ipynb"):
        allowed = [usual[parameter], *(value for key, value in MEANINGFUL if key == parameter)]
        if parameter == "figures":
            allowed.append("any")  # a folder of that name
        for value in WRONG:
            if any(is_same(value, other) for other in allowed):
                continue
            with pytest.raises(UserError) as caught:
                refused(name, parameter, value)
            message = str(caught.value)
            assert "\n" not in message and type(caught.value) is UserError, (parameter, value)
            assert parameter in message or repr(value) in message or "'a'" in message, message


def refused(name, parameter, value):
    """Run the notebook, but for the exports that come before the parameter is first used."""
    session = Session(name, **{"study": "s.yaml", parameter: value})
    for cell in (session.parameters, *session.cells):
        if name in ("compare", "forgetting") and parameter not in cell and "def export_" in cell:
            cell = cell.rpartition("\n\n\n")[0]
        session.run(cell)


def test_the_values_that_mean_something_take_effect():
    Session("table_03", study="s.yaml", figures="any", overrides=None).run()
    assert len(files("any")) == 3
    for scenario, expected in (("any", {"cil", "til"}), ("TIL", {"til"})):
        for name in ("compare", "forgetting"):
            session = Session(name, study="s.yaml", scenario=scenario)
            selecting = session.cells.index(session.cell("def selected_runs")) + 1
            session.run(session.parameters, *session.cells[:selecting])
            assert set(session["runs"]["scenario"]) == expected


@pytest.mark.parametrize(
    ("name", "wrong", "said"),
    [
        ("figure_09", {"backbone": "robertabase"}, "Did you mean 'roberta-base'"),
        ("figure_09", {"backbone": "bert-base"}, "Missing: CIL runs.*backbones roberta-base and"),
        ("figure_02", {"backbones": ["pythia-70m"]}, "backbones: 'pythia-70m' matches no run"),
        ("figure_02", {"methods": ["er", "clser"]}, "methods: 'clser' .* base, er and lamol_g"),
        ("figure_04", {"methods": ["ER"]}, "Missing: CIL runs of decoders.*methods er;"),
        ("figure_09", {"algorithm": "kmean"}, "Did you mean 'kmeans'"),
        ("figure_09", {"score": "f1"}, "acc, ari, nmi"),
        ("figure_09", {"results": "results/demo"}, "results/s"),
        ("figure_09", {"export": "finall"}, "Did you mean 'final'"),
        ("figure_01", {"task": 4}, "a whole number from 2 to 3"),
        ("table_02", {"paper_backbone": "minilm"}, "pythia-410m, llama3.2-1b"),
        ("table_02", {"study": None, "results": "results/s", "overrides": {"lr": 1}}, "need one"),
        ("compare", {"head": "anchored", "algorithm": "kmeans"}, "give only one"),
        ("compare", {"head": "seen"}, "Missing: runs with the all-data head"),
        ("compare", {"metric": "pooled"}, "stored predictions"),
        ("forgetting", {"run": "roberta-base_er"}, "run cannot be"),
    ],
)
def test_a_value_that_selects_nothing_is_refused_with_those_that_exist(name, wrong, said):
    with pytest.raises(UserError, match=said):
        Session(name, **{"study": "s.yaml", "figures": "refused"} | wrong).run()
    assert not Path("refused").exists()


@pytest.mark.parametrize(
    ("given", "column", "left"),
    [
        ({"methods": ["ER"]}, "arm", {"ER"}),
        ({"methods": "[er, LAMOL_g]"}, "arm", {"ER", "LAMOL_g"}),  # as `papermill -p` passes it
        ({"overrides": "{method: base}"}, "arm", {"Base"}),
        ({"backbones": "RoBERTa-base"}, "backbone", {"roberta-base"}),
        ({"scenario": "til"}, "scenario", {"til"}),
    ],
)
def test_a_filter_takes_code_names_printed_names_and_text(given, column, left):
    exhibit = Session("figure_02", study="s.yaml", **given).run().exhibit
    assert set(exhibit.data[column]) == left
