"""Execute notebooks as the shipped study does, and store their outputs, untimed, for GitHub."""

import sys
import tempfile
from pathlib import Path

import nbformat

from jlt_nb import load_study
from jlt_nb.exhibits import chosen
from jlt_nb.notebooks import Kernels

# Executing an exhibit exports it, so it needs the parameters that `make figures` gives it.
exhibits = {path.name: own for path, own in chosen(load_study("params/cpu.yaml"), [], {}).items()}

for path in map(Path, sys.argv[1:]):
    with tempfile.TemporaryDirectory() as folder:
        Kernels().execute(path, Path(folder, path.name), exhibits.get(path.name, {}), {})
        executed = nbformat.read(Path(folder, path.name), as_version=4)
    cells = [c for c in executed.cells if "injected-parameters" not in c.metadata.get("tags", [])]
    notebook = nbformat.read(path, as_version=4)
    for cell, done in zip(notebook.cells, cells, strict=True):
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = done.outputs, done.execution_count
    nbformat.write(notebook, path)
