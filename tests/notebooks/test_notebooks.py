"""The notebooks in real kernels. tests/batch/test_commands.py has `run`."""

import json
import os
import re
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import nbformat
import pytest
import yaml
from invented_results import invent_study
from places import ROOT
from stepping import NAMES, Session, by_hand, files

from jlt_nb import UserError
from jlt_nb.batch.exhibits import declared_parameters
from jlt_nb.batch.kernels import Kernels
from jlt_nb.cli import main
from jlt_nb.notebooks import available, unknown_parameter

GRID = [
    {"backbone": ["roberta-base"], "method": ["base", "er", "derpp"], "scenario": ["cil", "til"]},
    {"backbone": ["pythia-160m", "pythia-410m"], "method": ["base", "lamol_g", "pcll"]},
]


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invent_study(
        tmp_path, GRID, exhibits={"figure_10": {"backbone": "pythia-410m"}, "table_02": {}}
    )
    return tmp_path


def execute(notebook, folder, **parameters):
    """The outputs of each code cell."""
    Kernels().execute(notebook, folder / "out.ipynb", parameters, {})
    cells = nbformat.read(folder / "out.ipynb", as_version=4).cells
    return [cell.outputs for cell in cells if cell.cell_type == "code"]


def test_by_hand_gives_the_bytes_that_the_command_exports(study):
    """A figure and a table. test_shipped_study holds every exhibit to the command's export."""
    (study / "figures/s").mkdir(parents=True)
    (study / "figures/s/table_of_my_own.tex").write_text("It is no export.")
    assert main(["figures", "s.yaml"]) == 0
    batch = {name: file for name, file in files("figures/s").items() if not name.endswith(".ipynb")}
    document = batch.pop("exhibits.tex").decode()
    inputs = ["figure_10_correlation_decoder_cil", "table_02_jlt", "table_02_jlt_heads"]
    assert re.findall(r"\\input\{(.*?)\.tex\}", document) == inputs
    assert r"\bibliography{exhibits}" in document

    given = {"study": "s.yaml", "figures": "by_hand", "export": "final"}
    by_hand("figure_10", backbone="pythia-410m", **given)
    by_hand("table_02", **given)
    del batch["table_of_my_own.tex"]
    assert files("by_hand") == batch
    assert b"pythia-410m" in batch["figure_10_correlation_decoder_cil.csv"]


def test_with_nothing_injected_a_notebook_finds_the_study_from_its_own_folder(study, monkeypatch):
    content = yaml.safe_load((study / "s.yaml").read_text()) | {"results": "results/s"}
    assert main(["init", "."]) == 0
    (study / "params/full.yaml").write_text(yaml.safe_dump(content))
    monkeypatch.chdir("notebooks")
    printed, _ = execute(available()["figure_10_correlation_decoder_cil"], study)[-1]
    assert printed.text.startswith(
        "Exported figures/full/drafts/figure_10_correlation_decoder_cil_"
    )
    assert "pythia-160m" in next(study.glob("figures/full/drafts/*/figure_10*.csv")).read_text()


def test_the_command_reports_each_exhibits_fate_and_deletes_nothing(study, capsys):
    (study / "figures/s").mkdir(parents=True)
    old = study / "figures/s/table_04_final_clustering_encoder.tex"
    old.write_text("old")
    words = ["figure_02", "table_04", "table_02", "algorithm=nearest", "method=pcll"]
    (study / "s.yaml").write_text(yaml.safe_dump({"grid": [GRID[1] | {"dataset": "clinc150"}]}))
    assert main(["figures", "s.yaml", *words]) == 1
    failed, empty, *drawn, _ = capsys.readouterr().out.splitlines()
    assert failed.startswith("figure_02_bwt_fwt_cil failed") and "'nearest'" in failed
    assert "nothing to show" in empty and "earlier" in empty and old.read_text() == "old"
    assert drawn == [f"figures/s/table_02_{name}: .csv .md .tex" for name in ("jlt", "jlt_heads")]


def test_under_papermill_a_misspelt_parameter_is_refused(study):
    with pytest.raises(UserError, match="no parameter 'algoritm'. Did you mean 'algorithm'"):
        execute(available()["figure_02_bwt_fwt_cil"], study, algoritm="gmm")


@pytest.mark.parametrize("name", NAMES)
def test_a_new_name_is_refused_only_where_no_person_is_at_the_notebook(name, monkeypatch):
    session = Session(name)
    cells = session.cells[: session.cells.index(session.cell("start(_declared, globals())")) + 1]
    for allow_stdin in (True, False):
        request = {"content": {"allow_stdin": allow_stdin}}
        shell = SimpleNamespace(parent_header=request, user_ns_hidden={})
        monkeypatch.setattr("IPython.get_ipython", lambda shell=shell: shell)
        Session(name).run("added_to_the_cell = 1\n" + session.parameters, *cells)
        with nullcontext() if allow_stdin else pytest.raises(UserError, match="'nonsense'. There"):
            Session(name).run(session.parameters, "nonsense = 1", *cells)


def test_another_librarys_name_for_a_parameter_gets_ours():
    assert "Did you mean 'lr'" in str(unknown_parameter("learning_rate", ["head_lr", "lr"]))


def test_a_parameter_is_declared_whatever_its_line_holds(tmp_path):
    cell = nbformat.v4.new_code_cell("look = dict(size=2)\nline = None  # such as order=2\n_a = 1")
    cell.metadata.tags = ["parameters"]
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "mine.ipynb")
    assert declared_parameters(tmp_path / "mine.ipynb") == ["look", "line"]


def test_the_tour_ends_with_the_readers_sentence_labelled(tmp_path, tiny):
    """UMAP takes two minutes to compile, so it has a test of its own."""
    tour = nbformat.read(available()["tour"], as_version=4)
    plain = "import invented_results as i, jlt_nb.report.embedding as e\n"
    tour.cells.insert(0, nbformat.v4.new_code_cell(plain + "e.layouts = i.first_two_features"))
    for cell in tour.cells:
        quick = cell.source.replace("epochs=3", "epochs=1").replace("per_class=16", "per_class=3")
        cell.source = quick.replace('"minilm"', repr(tiny("bert")))
    nbformat.write(tour, tmp_path / "tour.ipynb")
    given = {"sentence": "<wake me>", "results": str(tmp_path / "results")}
    path = {"PYTHONPATH": os.pathsep.join(map(str, (ROOT, ROOT / "tests")))}
    Kernels().execute(tmp_path / "tour.ipynb", tmp_path / "out.ipynb", given, path)
    last = nbformat.read(tmp_path / "out.ipynb", as_version=4).cells[-1]
    shown = last.outputs[-1].data
    assert "&lt;wake me&gt;" in shown["text/html"] and "anchored head: " in shown["text/html"]
    assert "vnd.jupyter.widget" not in json.dumps(shown)


UMAPS = """
import numpy as np, torch
from jlt_nb.report.embedding import layouts
from jlt_nb.results.folder import Features
labels = np.repeat([0, 1], 16)
values = np.random.default_rng(0).normal(size=(32, 5)) + 20 * labels[:, None]
torch.ones(99, 99).sum()
maps = layouts({trained: Features(values + trained, labels, labels) for trained in (0, 1)})
sides = [layout.values @ maps[0].values[:16].mean(axis=0) < 0 for layout in maps.values()]
print(torch.get_num_threads(), all((side == labels).all() for side in sides))
"""


def test_umaps_keep_each_class_in_its_place_and_leave_torchs_threads_alone():
    env = os.environ | {"NUMBA_DISABLE_JIT": "1", "NUMBA_NUM_THREADS": "3"}
    done = subprocess.run([sys.executable, "-c", UMAPS], capture_output=True, text=True, env=env)
    assert done.stdout == "1 True\n", done.stderr


def test_in_batch_the_explorer_is_a_picture(study, monkeypatch):
    """The tour's test shows that a batch kernel has this variable."""
    monkeypatch.setenv("JLT_PLAIN_PROGRESS", "1")
    shown = []
    monkeypatch.setattr("jlt_nb.report.widgets.display", lambda data, raw: shown.append(data))
    by_hand("explore", results="results/s").shown._ipython_display_()
    assert [data.keys() for data in shown] == [{"image/png", "text/plain"}]
