"""What a person does in Jupyter: scratch variables, edits, typos, and cells run out of order."""

import ast
import random
import re

import pandas as pd
import pytest
from invented_results import first_two_features, invent, invent_study
from matplotlib.figure import Figure
from stepping import (
    EXHIBITS,
    NAMES,
    NOTEBOOKS,
    Session,
    by_hand,
    files,
    reading_once,
    without_rendering,
)

from jlt_nb import Run, UserError, report
from jlt_nb.batch.exhibits import declared_parameters
from jlt_nb.errors import Interrupted
from jlt_nb.report import embedding
from jlt_nb.report.tables import Table

GRID = [{"backbone": ["minilm", "roberta-base"], "method": ["base", "er", "derpp"]}]
NINE = "figure_09_correlation_encoder_cil"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    without_rendering(monkeypatch)
    return tmp_path


def test_no_draft_replaces_another_or_the_final_export(here):
    invent_study(here, GRID)
    session = by_hand(NINE, study="s.yaml", export="final")
    final = files("figures/s")
    session = by_hand(NINE, study="s.yaml")
    for dropped in ("er", "er", "base"):
        session.run(session.cell("PAPER_BACKBONE ="), f"runs = runs[runs.method != {dropped!r}]")
        session.run(session.cells[-1])
    now = files("figures/s")
    assert final.items() <= now.items()
    drafts = [now[name].decode() for name in now.keys() - final if name.endswith(".csv")]
    assert sorted(("Base" in text, ",ER," in text) for text in drafts) == [(0, 1), (1, 0), (1, 1)]


def test_an_ordinary_seaborn_figure_in_a_copy_is_exported_under_the_name_in_view(here):
    invent_study(here, GRID)
    session = Session("figure_02", study="s.yaml", export="final")
    session.edit("draw(points),", 'sns.relplot(points, x="BWT", y="FWT", hue="arm"),')
    session.edit('"figure_02_bwt_fwt_cil"', '"mine"').edit(
        "import report", "import report\nimport seaborn as sns"
    )
    session.run().run("from matplotlib import pyplot; pyplot.close('all')")
    assert {name.partition(".")[0] for name in files("figures/s")} == {"mine", "exhibits"}
    assert type(session.exhibit.figure) is Figure


@pytest.mark.parametrize("name", EXHIBITS)
def test_the_name_of_an_export_is_in_the_cell_that_makes_it(name):
    exporting = [cell for cell in Session(name).cells if "exporter.export(" in cell]
    assert exporting and all(f'"{name}' in cell for cell in exporting)


@pytest.mark.parametrize("name", NAMES)
def test_no_cell_overwrites_a_parameter(name):
    outside_functions = [
        line
        for cell in Session(name).cells
        for line in ast.parse(cell).body
        if not isinstance(line, ast.FunctionDef | ast.ClassDef)
    ]
    nodes = [node for line in outside_functions for node in ast.walk(line)]
    in_comprehensions = {
        inner
        for node in nodes
        if isinstance(node, ast.comprehension)
        for inner in ast.walk(node.target)
    }
    assigned = {
        node.id
        for node in nodes
        if isinstance(node, ast.Name)
        and isinstance(node.ctx, ast.Store)
        and node not in in_comprehensions
    }
    assert assigned & set(declared_parameters(NOTEBOOKS / f"{name}.ipynb")) == set()


def seen(value):
    """What a cell's output says."""
    if isinstance(value, report.Exhibit):
        return value.files(), seen(value.figure)
    if isinstance(value, Figure):
        lines = [line.get_xydata().tolist() for axes in value.axes for line in axes.lines]
        dots = [cloud.get_offsets().tolist() for axes in value.axes for cloud in axes.collections]
        bars = [bar.get_extents().bounds for axes in value.axes for bar in axes.patches]
        return repr((lines, dots, bars)), [axes.get_title() for axes in value.axes]
    if isinstance(value, report.Explorer):
        return seen(value.figure())
    if isinstance(value, report.TextBox):
        return value.answer.value
    if isinstance(value, Table):
        return value.markdown()
    if isinstance(value, pd.DataFrame):
        return value.to_csv()
    return repr(getattr(value, "table", value))


SCRATCH = {"result": 1, "task": "mine", "my_texts": ["a text"], "dataset": 5, "algoritm": "gmm"}


def assert_any_cell_can_run_again(session):
    """In any order, and with variables of the user's own, which nothing may touch."""
    cells = [session.parameters, *session.cells]
    first = {cell: seen(session.run(cell).shown) for cell in cells}
    exported = files("figures")
    scratch = {name: value for name, value in SCRATCH.items() if name not in session.values}
    session.values |= scratch
    for cell in random.Random(0).sample(cells, len(cells)):
        assert seen(session.run(cell).shown) == first[cell], cell
    assert files("figures") == exported
    assert scratch.items() <= session.values.items()


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    """A study that fills every exhibit."""
    folder = tmp_path_factory.mktemp("rich")
    both = {"dataset": ["clinc150", "topic3"], "method": ["base", "er", "derpp", "clser"]}
    grid = [
        both | {"backbone": ["roberta-base"], "scenario": ["cil", "til"]},
        {"backbone": ["pythia-160m", "pythia-410m"], "method": ["base", "lamol_g"]},
        {"backbone": ["pythia-70m"], "method": ["base", "lamol_g"], "seed": [0, 1]},
    ]
    invent_study(folder, grid)
    with pytest.MonkeyPatch.context() as patch:
        reading_once(patch)
        yield folder


@pytest.fixture
def in_rich(rich, monkeypatch):
    monkeypatch.chdir(rich)
    without_rendering(monkeypatch)


# test_pairs holds the other notebooks to be like these.
@pytest.mark.parametrize(
    "name",
    [
        *(f"figure_{number:02}" for number in (1, 2, 3, 5, 9, 11)),
        *(f"table_{number:02}" for number in (1, 2, 3, 4, 8)),
        "claims",
        "compare",
    ],
)
def test_any_cell_can_run_again_and_the_last_draws_what_runs_holds(in_rich, name):
    given = {"study": "s.yaml", "venue": "acl", "columns": 1}
    if name in ("claims", "compare"):
        given["backbones"] = ["pythia-70m"]
    session = Session(name, **given)
    assert_any_cell_can_run_again(session)
    before = dict(session.exhibits)
    for exhibit in before.values():
        assert not exhibit.figure or round(exhibit.figure.get_figwidth(), 2) in (3.03, 6.3)

    kept = {"figure_11": "backbone != 'pythia-70m'", "table_01": "arm != 'ER'"}.get(
        name, "dataset == 'topic3'"
    )
    if name in ("claims", "compare"):
        kept = "seed == 1"
    session.run(f"runs = runs.query({kept!r})")
    session.run(*(cell for cell in session.cells if "exporter.export(" in cell))
    for name, exhibit in before.items():
        after = session.exhibits[name]
        assert after.notes != exhibit.notes, name
        assert name.endswith("_settings") or not after.data.equals(exhibit.data), name
        assert not exhibit.figure or seen(after.figure) != seen(exhibit.figure), name


@pytest.mark.parametrize("name", ["figure_02", "claims"])
def test_rows_of_one_study_are_never_exported_as_anothers(here, name):
    invent("first")
    invent("second", method="er")
    session = by_hand(name, study=None, results="first")
    session.run("results = 'second'", session.cell("read_results"))
    with pytest.raises(UserError, match="Run the cell that selects them again"):
        session.run(session.cells[-1])
    assert not files("figures/second")


def test_after_a_refused_parameter_an_export_is_still_labelled_by_its_own_data(here):
    invent_study(here, GRID)
    session = by_hand("figure_02", study="s.yaml")
    before = session.exhibit.files()
    with pytest.raises(UserError, match="Missing: DIL runs|algorithm cannot be"):
        session.run("scenario = 'dil'; algorithm = 'kmaens'", session.cell("stored.levels("))
    assert session.run(session.cells[-1]).shown.files() == before


def test_any_cell_of_the_explorer_can_run_again(in_rich, monkeypatch):
    monkeypatch.setattr("jlt_nb.report.explorer.rendered", lambda *_, **__: b"png")
    assert_any_cell_can_run_again(Session("explore"))


@pytest.fixture
def quick(small, tiny, here, monkeypatch):
    """Makes a quick run notebook, or a quick tour."""
    monkeypatch.setattr(embedding, "layouts", first_two_features)

    def session(name, **parameters):
        if name == "run":
            return Session(name, **small() | parameters)
        tour = Session(name, **parameters).edit('"minilm"', repr(tiny("bert")))
        return tour.edit("epochs=3", "epochs=1").edit("per_class=16", "per_class=3")

    return session


@pytest.mark.parametrize("name", ["run", "tour"])
def test_any_cell_of_a_run_can_run_again(quick, name):
    session = quick(name)
    assert_any_cell_can_run_again(session)
    assert not session["run"].scores.duplicated().any()


def test_any_cell_of_the_lesson_on_forgetting_can_run_again(here, small):
    measured = {"clustering": ["kmeans"], "layers": "all", "measures": ["drift"], "results": "r"}
    measured["test_per_class"] = 5  # drift needs ten rows a task
    runs = [Run(**small(method=method, **measured)) for method in ("base", "er", "joint")]
    for run in runs:
        run.finish()
    given = {"study": None, "results": "r", "against": "er"}
    session = Session("forgetting", **given)
    assert_any_cell_can_run_again(session)
    made = {name.removeprefix("forgetting_"): found for name, found in session.exhibits.items()}
    assert made.keys() == {"confusion", "classes", "layers", "drift", "pair"}

    finals = [run.transfer().loc["classifier", "A_T"] for run in runs[:2]]
    assert made["pair"].data.iloc[-1][["first", "second"]].tolist() == pytest.approx(finals)
    lost = made["drift"].data.query("name.str.startswith('Base')")["lost"].mean()
    assert lost == pytest.approx(-runs[0].transfer().loc["classifier", "BWT"])
    texts = {row.text for task in runs[0].tasks for row in task.test}
    assert set(session["wrong_texts"](session["runs"]).entries["text"]) <= texts
    assert not any(text.encode() in file for text in texts for file in files("figures").values())
    joint = by_hand("forgetting", **given, run=runs[2].folder.name)
    assert joint.exhibits["forgetting_pair"].caption.startswith("Joint against ER")


def test_after_a_refused_setting_each_output_names_the_run_that_made_it(quick, capsys):
    session = quick("run").run()
    making = session.cell("run = Run(")
    with pytest.raises(UserError, match="lr = -1"):
        session.run("lr = -1; method = 'er'", making)
    for cell in session.cells[session.cells.index(making) + 1 :]:
        capsys.readouterr()
        session.run(cell)
        assert re.match(
            r"Base on .*, seed 0 \(epochs 1, lr 0.003, tasks 3,", capsys.readouterr().out
        )


@pytest.mark.parametrize("name", ["tour", "own_method"])
def test_a_misspelt_setting_of_a_lesson_is_refused_by_the_call(here, name):
    with pytest.raises(UserError, match="Unknown setting 'task'. Did you mean 'tasks'"):
        Session(name).edit("    tasks=", "    task=").run()


def test_a_parameter_that_was_used_as_a_variable_breaks_nothing_for_good(quick):
    session = quick("run").run()
    session.run("results = run.transfer(); tasks = run.tasks", session.cells[-1])
    assert isinstance(session["results"], pd.DataFrame) and isinstance(session.shown, Figure)
    assert session.run()["run"].record.status == "finished"


def test_a_finished_run_shows_its_stored_scores_at_once(quick):
    session = quick("run")
    making = session.cell("run = Run(")
    session.run(session.parameters, *session.cells[:2], making)
    for show in (Run.feature_maps, Run.heat_maps, Run.predictions):
        with pytest.raises(UserError, match="Nothing is measured yet"):
            show(session["run"])
    finished = session.run("run.finish()")["run"]
    again = session.run(making)["run"]
    assert again is not finished and again.scores.equals(finished.scores)
    assert again._repr_html_() == finished._repr_html_()
    assert again.predictions().equals(finished.predictions())


@pytest.mark.parametrize("results", ["results/tour", None])
@pytest.mark.parametrize("where", ["torch.Tensor.backward", "jlt_nb.run.experiment.answers"])
def test_an_interrupt_gives_one_line_and_the_same_cell_goes_on(quick, monkeypatch, where, results):
    def interrupt(*_):
        raise KeyboardInterrupt

    session = quick("tour", results=None)
    start, imports, making, first, second, *_ = session.cells
    unbroken = session.run(session.parameters, start, imports, making, first, second)["run"]
    session.run(f"results = {results!r}", making, first)
    with monkeypatch.context() as patch, pytest.raises(Interrupted) as caught:
        patch.setattr(where, interrupt)
        session.run(second)
    (line,) = caught.value._render_traceback_()
    assert ("from the last checkpoint" if results else "starts from task 1") in line
    assert session.run(second)["run"].scores.equals(unbroken.scores)
