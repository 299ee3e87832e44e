"""The committed notebooks."""

import ast
import re

import jupytext
import nbformat
import pytest
from places import ROOT
from stepping import Session

from jlt_nb.batch.exhibits import declared_parameters
from jlt_nb.config.settings import Settings

FOLDER = ROOT / "notebooks"
NAMES = sorted({path.stem for pattern in ("*.py", "*.ipynb") for path in FOLDER.glob(pattern)})


def cells(notebook):
    return [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in notebook.cells]


@pytest.mark.parametrize("name", NAMES)
def test_a_notebook_is_valid_clean_and_in_sync_with_its_pair(name):
    text = (FOLDER / f"{name}.ipynb").read_text(encoding="utf-8")
    notebook = nbformat.reads(text, as_version=4)
    nbformat.validate(notebook)
    assert cells(notebook) == cells(jupytext.read(FOLDER / f"{name}.py")), "Run `make sync`."
    tagged = [cell for cell in notebook.cells if cell.metadata.get("tags")]
    assert tagged[0].metadata.tags == ["parameters"]
    assert all(cell.metadata.tags == ["shows-data"] and not cell.outputs for cell in tagged[1:])
    assert "widgets" not in notebook.metadata and "vnd.jupyter.widget" not in text
    assert not re.search(r"[\"' (]/\w+/\w+/", text)  # a local path


@pytest.mark.parametrize("name", NAMES)
def test_saving_with_another_kernel_leaves_the_pair_as_it_is(name):
    notebook = nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)
    notebook.metadata.kernelspec.update(name="mine", display_name="My environment")
    notebook.metadata.language_info = {"name": "python", "version": "3.99"}
    text = (FOLDER / f"{name}.py").read_text(encoding="utf-8")
    assert jupytext.writes(notebook, "py:percent") == text


def test_there_is_a_notebook_for_every_exhibit():
    numbered = set(re.findall(r"(?:figure|table)_\d\d", " ".join(NAMES)))
    assert numbered == {f"figure_{n:02}" for n in range(1, 12)} | {
        f"table_{n:02}" for n in range(1, 9)
    }


def test_the_run_notebook_declares_every_setting_at_its_default_and_passes_it_on():
    session = Session("run")
    passed = session.run(
        session.parameters, "Run = dict", session.cell("run = Run(").split("\nprint")[0]
    )["run"]
    assert passed == {name: session[name] for name in ("results", *Settings.model_fields)}
    assert set(declared_parameters(FOLDER / "run.ipynb")) == passed.keys()
    del passed["results"]
    assert Settings.of(**passed) == Settings.of()


@pytest.mark.parametrize(
    "siblings",
    [
        ("figure_02", "figure_07"),
        ("figure_03", "figure_04", "figure_08"),
        ("figure_09", "figure_06", "figure_10"),
        ("table_01", "table_06", "table_07"),
        ("table_04", "table_05"),
    ],
)
def test_siblings_differ_only_in_what_they_select_and_what_they_are_called(siblings):
    def functions(name):
        """Without the kind of correlation, and the number of the paper's table."""
        lines = [line for cell in Session(name).cells for line in ast.parse(cell).body]
        code = "\n".join(ast.unparse(line) for line in lines if isinstance(line, ast.FunctionDef))
        return re.sub(r"pearson|spearman|(?<=paper_table\(stored, )\d", "", code)

    assert len({functions(name) for name in siblings}) == 1
