"""Choosing a study's exhibit notebooks, and executing them."""

import ast
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from jlt_nb.batch.kernels import Kernels
from jlt_nb.batch.local import usable_cpus
from jlt_nb.errors import NothingToShow, UserError, unknown
from jlt_nb.notebooks import IN_BATCH, available
from jlt_nb.results.study import Study
from jlt_nb.results.writing import replacing

MOST_KERNELS = 4  # at once; a cluster's login node is shared
KINDS = ("figure_", "table_", "claims", "compare", "forgetting")  # how an exhibit's name starts
SET_BY_COMMAND = ("study", "results", "figures", "overrides", "export")
FILTERS = ("methods", "backbones", "datasets")
OF_ANY_SCENARIO = ("table_02", "compare", "forgetting")
DOCUMENT = "exhibits.tex"


def short_name(name: str) -> str:
    """`figure_02` for `figure_02_bwt_fwt_cil`."""
    return "_".join(name.split("_")[:2])


def exhibit_notebooks() -> dict[str, Path]:
    """Every exhibit's notebook, by its short name."""
    return {short_name(name): path for name, path in available().items() if name.startswith(KINDS)}


def exhibit_notebook(name: str) -> Path:
    """The notebook for `figure_02`, or for its whole name."""
    notebooks = exhibit_notebooks()
    for short, path in notebooks.items():
        if name in (short, path.stem):
            return path
    raise unknown("exhibit", name, notebooks)


def declared_parameters(notebook: Path) -> list[str]:
    """The names that a notebook's parameters cell assigns.

    papermill's `inspect_notebook` would drop a line that has a second `=`, even in a comment.
    """
    import nbformat

    names = []
    for cell in nbformat.read(notebook, 4).cells:
        if "parameters" in cell.metadata.get("tags", ()):
            try:
                nodes = ast.walk(ast.parse(cell.source))
            except SyntaxError as error:
                raise UserError(f"{notebook}'s parameters are not plain Python: {error}.") from None
            for node in nodes:
                if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                    names.append(node.id)
    return [name for name in names if not name.startswith("_")]


def _own_parameters(notebook: Path) -> list[str]:
    return [name for name in declared_parameters(notebook) if name not in SET_BY_COMMAND]


def parameter_names() -> set[str]:
    """Every parameter that a study or the command line may give to some exhibit."""
    return {name for path in exhibit_notebooks().values() for name in _own_parameters(path)}


def chosen(
    study: Study, names: list[str], parameters: dict[str, Any]
) -> dict[Path, dict[str, Any]]:
    """The notebooks to execute, each with its parameters.

    Args:
        study: Its `exhibits` and `style` give parameters.
        names: The exhibits that were asked for. With none, the study's are taken, or else all.
        parameters: From the command line. Each notebook takes those that it has.
    """
    in_study = {exhibit_notebook(name): given for name, given in (study.exhibits or {}).items()}
    if names:
        notebooks = [exhibit_notebook(name) for name in names]
    elif study.exhibits is None:
        notebooks = list(exhibit_notebooks().values())
    else:
        notebooks = list(in_study)
    return {
        notebook: _parameters_for(notebook, study, in_study.get(notebook, {}), parameters)
        for notebook in notebooks
    }


def _parameters_for(
    notebook: Path, study: Study, from_study: dict[str, Any], from_command: dict[str, Any]
) -> dict[str, Any]:
    known = _own_parameters(notebook)
    values: dict[str, Any] = {"venue": study.style.venue, "columns": study.style.columns}
    scenarios = {run.scenario for run in study.runs}
    if "dil" in scenarios and "cil" not in scenarios and notebook.stem != "compare":
        values["scenario"] = "dil"

    for name, value in from_study.items():
        if name not in known and f"{name}s" in FILTERS:
            name = f"{name}s"  # `backbone: minilm`, for a notebook that takes several
        if name not in known:
            raise unknown(f"parameter of {notebook.stem}", name, known)
        values[name] = value

    values |= from_command
    if from_command.get("scenario") == "til" and not notebook.stem.startswith(OF_ANY_SCENARIO):
        del values["scenario"]  # it selects the study's runs, and TIL has exhibits of its own
    return {name: value for name, value in values.items() if name in known}


def draw(study: Study, notebooks: dict[Path, dict[str, Any]], common: dict[str, Any]) -> int:
    """Execute each notebook, keeping its copy beside the exports. Returns how many failed."""
    kernels = Kernels()
    pool = ThreadPoolExecutor(min(usable_cpus(), MOST_KERNELS))
    failed = 0
    try:
        futures = {
            notebook: pool.submit(_execute, kernels, study, notebook, common | parameters)
            for notebook, parameters in notebooks.items()
        }
        for notebook, future in futures.items():
            try:
                print(future.result(), flush=True)
            except UserError as error:
                failed += 1
                print(f"{notebook.stem} failed: {error}", flush=True)
    finally:
        kernels.stop()
        pool.shutdown(cancel_futures=True)
    return failed


def _execute(kernels: Kernels, study: Study, notebook: Path, parameters: dict[str, Any]) -> str:
    """Returns a line for each export that the notebook made, or why it made none."""
    executed = study.figures / "notebooks" / notebook.name
    reason = ""
    try:
        kernels.execute(notebook, executed, parameters | {"export": "final"}, {IN_BATCH: "1"})
    except NothingToShow as error:
        reason = f" {error}"
    exports = _exports_printed_in(executed)
    if exports:
        return "\n".join(exports)

    stem = study.figures / notebook.stem
    if any(study.figures.glob(f"{notebook.stem}*")):
        return f"{stem}: nothing to show, so the files of that name are from earlier runs.{reason}"
    return f"{stem}: nothing to show.{reason}"


def _exports_printed_in(executed: Path) -> list[str]:
    import nbformat

    from jlt_nb.report.exporting import EXPORTED

    cells = nbformat.read(executed, 4).cells
    printed = "".join(
        output.get("text", "") for cell in cells for output in cell.get("outputs", ())
    )
    lines = printed.splitlines()
    return [line.removeprefix(EXPORTED) for line in lines if line.startswith(EXPORTED)]


def write_document(study: Study) -> None:
    """Write a LaTeX document that inputs every export in the study's folder."""
    from jlt_nb.report.latex.floats import MARK, document
    from jlt_nb.report.page import page_of
    from jlt_nb.report.references import BIBLIOGRAPHY

    files = study.figures.glob("*.tex")
    exports = [file for file in files if file.read_bytes().startswith(MARK.encode())]

    def place(export: Path) -> tuple[int, bool, str]:
        """A notebook's further exports come last, so that the tables keep the paper's numbers."""
        kinds = [position for position, kind in enumerate(KINDS) if export.name.startswith(kind)]
        is_further = any(export.stem.startswith(f"{other.stem}_") for other in exports)
        return min(kinds, default=len(KINDS)), is_further, export.name

    bibliography = study.figures / BIBLIOGRAPHY
    text = document(
        sorted(exports, key=place),
        page_of(study.style.venue, study.style.columns),
        bibliography if bibliography.exists() else None,
    )
    with replacing(study.figures / DOCUMENT) as file:
        file.write_bytes(text.encode())
