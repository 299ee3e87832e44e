"""Execute notebooks with nothing injected, and store their outputs, untimed, for GitHub."""

import sys
import tempfile
from pathlib import Path

import nbformat

from jlt_nb.batch.kernels import Kernels

SHOWS_DATA = "shows-data"  # the tag of a cell that prints a dataset's texts, which we may not ship


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def store_outputs(path):
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        Kernels().execute(path, copy, {}, {})
        executed = nbformat.read(copy, as_version=4)

    notebook = nbformat.read(path, as_version=4)
    for cell, done in zip(code_cells(notebook), code_cells(executed), strict=True):
        cell.execution_count = done.execution_count
        cell.outputs = [] if SHOWS_DATA in cell.metadata.get("tags", ()) else done.outputs
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        store_outputs(Path(name))
