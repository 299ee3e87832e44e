"""An exhibit notebook's parameters, and where they send its exports."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from jlt_nb import notebooks
from jlt_nb.config.measures import OWN_UNIT
from jlt_nb.config.study import Style
from jlt_nb.errors import UserError, unknown, validated
from jlt_nb.report.exhibit import Exhibit, write
from jlt_nb.report.labels import decimals, name_in
from jlt_nb.report.page import page_of
from jlt_nb.report.reading import read_results
from jlt_nb.report.results import Results
from jlt_nb.report.spelling import backbone_measure, spelt
from jlt_nb.results.reading import stored_runs

EXPORTS = ("draft", "final")


def start(name: str, namespace: dict[str, Any], *own: str) -> tuple[Results, "Chosen"]:
    """Check an exhibit notebook's parameters, and read the study that they name.

    Args:
        name: The notebook's, which its exports take.
        namespace: Its `globals()`.
        *own: Its parameters, beside those that every exhibit has.

    Returns:
        The stored results that pass `methods`, `backbones` and `datasets`, and the parameters.
    """
    parameters = notebooks.Parameters(name, namespace, [*notebooks.SHARED, *own])
    given = parameters.values
    if lacking := [key for key in (*notebooks.SHARED, *own) if key not in given]:
        raise UserError(f"The parameter `{lacking[0]}` has no value. Run the parameters cell.")
    pd.set_option("display.html.use_mathjax", False)  # a dollar sign in a name is text
    stored = read_results(*(given[key] for key in ("study", "results", "figures", "overrides")))
    stored = stored.only(**{key: given[key] for key in notebooks.FILTERS})
    values = {key: spelt(stored, key, given[key]) for key in own}
    if values.get("algorithm") and "score" in values:
        # Only a clustering has several scores, and `acc` stands for the one that another has.
        measure = backbone_measure(stored, values["algorithm"], values["score"])
        values["algorithm"], values["score"] = measure
    return stored, Chosen(name, stored, values, parameters)


def of_runs(
    name: str, parameters: notebooks.Parameters, folders: Iterable[Path]
) -> tuple[Results, "Chosen"]:
    """Like `start`, for a notebook that makes its own runs.

    Args:
        name: What its exports start with.
        parameters: With `figures`, `export`, `venue` and `columns`.
        folders: Each run's.
    """
    runs = [run for folder in folders for run in stored_runs(folder)]
    stored = Results(runs, Path(parameters.values["figures"]), [])
    return stored, Chosen(name, stored, {}, parameters)


class Chosen:
    """An exhibit's own parameters as attributes, spelt as the results spell them.

    `in_percent`, `decimals` and a caption's `unit_note` say how to print the backbone's measure.
    """

    def __init__(
        self, name: str, stored: Results, values: dict, parameters: notebooks.Parameters
    ) -> None:
        given = parameters.values
        if given["export"] not in EXPORTS:
            raise unknown("export", given["export"], EXPORTS)
        style = validated(Style, {key: given[key] for key in ("venue", "columns")}, "parameter")
        stored.page = page_of(style.venue, style.columns)
        vars(self).update(values)
        self.name, self.stored, self._parameters = name, stored, parameters
        self._answer: Exhibit | None = None
        score = values.get("score", "acc") if values.get("algorithm") else "acc"
        self.in_percent = score != OWN_UNIT
        note = " The backbone's values are in its measure's own unit."
        self.unit_note = "" if self.in_percent else note
        self.decimals = decimals(score, stored.where(variant=values.get("algorithm"))["A_T"])

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"This notebook has no parameter {name!r}.")

    def exhibit(
        self,
        caption: str,
        data: pd.DataFrame,
        runs: pd.DataFrame,
        gaps: Iterable[str] = (),
        **rest: Any,
    ) -> Exhibit:
        """An `Exhibit` that says what it rests on, and which runs it lacks.

        Args:
            caption: A sentence on the runs' backbones, data and seeds is added to it.
            data: The values that are drawn or printed.
            runs: The rows of `stored.table` behind them.
            gaps: What else it lacks, in words.
            **rest: For `Exhibit`, such as `figure` or `panels`.
        """
        stored = self.stored
        self._parameters.check(runs)
        if len(runs) and not runs["run"].isin(stored.records).all():
            raise UserError("These rows are of other parameters. Run all the cells again.")
        wanted = {key: vars(self).get(key) for key in ("scenario", "backbone")}
        wanted |= {"scenario": "til"} if self.name.endswith("_til") else {}
        missing = [*stored.missing(**wanted), *gaps]
        if len(runs):
            caption, rest["scale"] = f"{caption} {stored.basis(runs)}", stored.scale(runs)
        return Exhibit(caption, data, missing=missing, **rest)

    def export(self, exhibit: Exhibit, part: str = "") -> Exhibit:
        """Write an exhibit's files, say where, and return it to be shown.

        A final export replaces the one of its name. A draft goes to a folder under `drafts` that
        is named by its contents, so it replaces nothing else.

        Args:
            exhibit: What to write. One with no figure and no table is only shown.
            part: Ends its name, in a notebook that has several.
        """
        self._parameters.check(exhibit)
        exhibit.page, exhibit.decimals = self.stored.page, max(self.decimals + 3, 4)
        name, scenario = self.name, vars(self).get("scenario")
        if scenario and name.startswith(("figure_", "table_")) and not name.endswith("_til"):
            name = name if name.startswith("table_02") else name_in(name, scenario)
        name, folder = f"{name}_{part}" if part else name, self.stored.figures
        if files := exhibit.files(name):
            if self._parameters.values["export"] == "draft":
                digest = hashlib.sha256(b"".join(files.values())).hexdigest()[:8]
                folder = folder / "drafts" / f"{name}_{digest}"
            write(Path(folder, name), files)
            print(f"Exported {(folder / name).as_posix()}: {' '.join(sorted(files))}")
        return exhibit

    def show_answer(self, exhibit: Exhibit | None = None) -> None:
        """Keep a place near the top of a notebook, which a later call with an `exhibit` fills."""
        from IPython.display import Markdown, display

        self._answer = exhibit or self._answer
        waiting = Markdown("*The answer appears here once the cells below have run.*")
        display(self._answer or waiting, display_id=self.name, update=exhibit is not None)

    def __repr__(self) -> str:
        now, exhibits = self._parameters.values, self.stored.exhibits
        studys = exhibits.get(self.name) or exhibits.get(notebooks.short_name(self.name), {})
        studys = self.stored.style.model_dump(include={"venue", "columns"}) | studys
        other = ", ".join(f"{k}={own!r}" for k, own in studys.items() if now.get(k) != own)
        return repr(self._parameters) + (f"\n`jlt-nb figures` would use {other}" if other else "")
