"""What copies of release 0.1.0's notebooks import. Each function runs a packaged notebook."""

from copy import copy
from pathlib import Path
from typing import Any

from jlt_nb.catalogue import known_kind

# This module answers to each of these names under `jlt_nb.report`.
MODULES = "averages claims dataset_table diagrams jlt_table measure_tables protocol_table scatters"


def _exhibit(notebook: str, arguments: dict[str, Any]) -> Any:
    """Run a notebook's cells until they have made `exhibit`. Each argument holds its variable."""
    from jlt_nb.notebooks import bundled, code_cells
    from jlt_nb.report.exhibit import Exhibit
    from jlt_nb.report.selections import NothingToShow

    values: dict[str, Any] = {}
    arguments = {"scenario": "cil"} | arguments  # a copy's own words are about CIL
    cells = iter(code_cells(next(bundled("notebooks").glob(f"{notebook}*.ipynb"))))
    try:
        while "exhibit" not in values:
            exec(next(cells).source, values)
            values |= arguments | {"study": arguments["results"], "results": None}
    except (NothingToShow, SystemExit) as stop:
        return Exhibit("", reading=str(stop.__cause__ or stop))
    exhibit, chosen = values["exhibit"], values["chosen"]
    exhibit.page = arguments["results"].page
    guarded = copy(exhibit)
    guarded.export = lambda stem: (
        chosen.export(exhibit) if Path(stem) == chosen.stem else exhibit.export(stem)
    )
    return guarded


def levels_diagram(
    results: Any, backbone: Any, method: str, dataset: Any, task: int, algorithm: str, score: str
) -> Any:
    return _exhibit("figure_01", locals())


def levels_scatter(results: Any, scenario: str, kinds: list, algorithm: str, score: str) -> Any:
    return _exhibit("figure_02" if scenario == "cil" else "figure_07", locals())


def method_bars(results: Any, kind: str, scenario: str, algorithm: str, score: str) -> Any:
    in_cil = "figure_03" if kind == "encoder" else "figure_04"
    return _exhibit(in_cil if scenario == "cil" else "figure_08", locals())


def jlt_diagram(results: Any, backbone: Any, method: str) -> Any:
    return _exhibit("figure_05", locals())


def correlation_scatter(
    results: Any, backbone: Any, scenario: str, algorithm: str, score: str, paper: str
) -> Any:
    in_cil = "figure_09" if known_kind(paper) == "encoder" else "figure_10"
    return _exhibit(in_cil if scenario == "cil" else "figure_06", locals())


def size_lines(results: Any, method: str, algorithm: str, score: str) -> Any:
    return _exhibit("figure_11", locals())


def correlation_table(results: Any, paper: int, scenario: str, kind: str) -> Any:
    return _exhibit(f"table_{paper:02}", locals())


def jlt_table(results: Any, scenario: str, paper_backbone: str) -> Any:
    return _exhibit("table_02", locals())


def dataset_table(results: Any) -> Any:
    return _exhibit("table_03", locals())


def final_scores_table(results: Any, paper: int, backbone: Any, method: str) -> Any:
    return _exhibit(f"table_{paper:02}", locals())


def protocol_table(results: Any) -> Any:
    return _exhibit("table_08", locals())


def check_claims(results: Any, algorithm: str, score: str) -> Any:
    return _exhibit("claims", locals())
