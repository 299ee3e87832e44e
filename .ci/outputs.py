"""Execute notebooks with nothing injected, and store their outputs, untimed, for GitHub."""

import sys
import tempfile
from pathlib import Path

import nbformat

from jlt_nb.batch.kernels import Kernels

for path in map(Path, sys.argv[1:]):
    with tempfile.TemporaryDirectory() as folder:
        Kernels().execute(path, Path(folder, path.name), {}, {})
        executed = nbformat.read(Path(folder, path.name), as_version=4)
    notebook = nbformat.read(path, as_version=4)
    for cell, done in zip(notebook.cells, executed.cells, strict=True):
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = done.outputs, done.execution_count
    nbformat.write(notebook, path)
