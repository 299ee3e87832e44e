"""Running a notebook's cells in this process, which is much quicker than starting a kernel."""

import ast
import io
from functools import cache
from pathlib import Path
from unittest.mock import patch

import jupytext
from PIL import Image
from places import ROOT

from jlt_nb import report
from jlt_nb.report import exporting

NOTEBOOKS = ROOT / "notebooks"
NAMES = sorted(path.stem for path in NOTEBOOKS.glob("*.py"))
NUMBERED = [name for name in NAMES if name.startswith(("figure_", "table_"))]
EXHIBITS = [*NUMBERED, "claims", "compare", "forgetting"]


def whole_name(short):
    return next(name for name in NAMES if name.startswith(short))


@cache
def code_cells(name):
    cells = jupytext.read(NOTEBOOKS / f"{whole_name(name)}.py").cells
    return [cell.source for cell in cells if cell.cell_type == "code"]


class Session:
    """A kernel's namespace.

    Attributes:
        shown: The last cell's output.
        exhibits: What the cells have exported through an `Exporter`, by name.
    """

    def __init__(self, name, **parameters):
        self.parameters, *self.cells = code_cells(name)
        self.parameters += "".join(f"\n{key} = {value!r}" for key, value in parameters.items())
        self.values = {"__name__": "__main__"}
        self.exhibits = {}

    def __getitem__(self, variable):
        return self.values[variable]

    def cell(self, text):
        """The one cell that has this text."""
        (found,) = (cell for cell in self.cells if text in cell)
        return found

    def edit(self, old, new):
        assert any(old in cell for cell in self.cells), old
        self.cells = [cell.replace(old, new) for cell in self.cells]
        return self

    def run(self, *sources):
        """These cells or, with none, the whole notebook."""
        export = exporting.export

        def recorded(*arguments, **options):
            exhibit = export(*arguments, **options)
            self.exhibits[exhibit.name] = exhibit
            return exhibit

        with patch.object(exporting, "export", recorded):
            for source in sources or (self.parameters, *self.cells):
                self.shown = self._execute(source)
        return self

    def _execute(self, source):
        tree = ast.parse(source)
        last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
        exec(compile(tree, "cell", "exec"), self.values)
        if last:
            return eval(compile(ast.Expression(last.value), "cell", "eval"), self.values)
        return None

    @property
    def exhibit(self):
        """The notebook's first export."""
        return next(iter(self.exhibits.values()))


def by_hand(name, /, **parameters):
    """Type parameters into their cell, and run every cell."""
    return Session(name, **parameters).run()


def without_rendering(monkeypatch):
    """Rendering is most of an exhibit's time. What is drawn can be read from the axes."""
    buffer = io.BytesIO()
    Image.new("1", (1, 1)).save(buffer, "png")
    monkeypatch.setattr("jlt_nb.report.exhibit.rendered", lambda *_, **__: buffer.getvalue())


def reading_once(monkeypatch):
    """For a study that does not change. A parameter that is not the usual is read as ever."""
    read_results = report.read_results
    read = cache(read_results)

    def cached(study, results=None, figures=None, overrides=None):
        if isinstance(study, str) and (results, figures) == (None, None) and overrides == {}:
            return read(study)
        return read_results(study, results, figures, overrides)

    monkeypatch.setattr(report, "read_results", cached)


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in Path(folder).rglob("*.*")
        if path.is_file()
    }
