"""Reading the stored runs of a study, of a results folder, or of some runs' own folders."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from jlt_nb.errors import UserError
from jlt_nb.report.labels import in_prose
from jlt_nb.report.missing import missing_from_folder, missing_from_study
from jlt_nb.report.parameters import mapping, path
from jlt_nb.report.results import Results
from jlt_nb.results.reading import stored_runs, warn_of
from jlt_nb.results.study import Study, load_study


def read_results(
    study: str | Path | None,
    results: str | Path | None = None,
    figures: str | Path | None = None,
    overrides: dict[str, Any] | None = None,
) -> Results:
    """Read stored runs for reporting. No model is loaded.

    Args:
        study: A study file, or None for every run in `results`.
        results: A results folder, in place of the study's.
        figures: Where exports go, in place of the study's folder.
        overrides: The settings that `jlt-nb run` was given.

    Returns:
        The runs. Its `table` has a row for each run and measure.
    """
    changes = {} if overrides is None else mapping("overrides", overrides)
    folders = {}
    if figures is not None:
        folders["figures"] = path("figures", figures)
    if results is not None:
        folders["results"] = _existing_folder(path("results", results))

    if study is not None:
        return results_of_study(load_study(path("study", study), **changes | folders))
    if results is None:
        raise UserError("study and results cannot both be None. Give a study file or a folder.")
    if changes:
        raise UserError("overrides change a study, so they need one, and study is None.")
    folder = folders["results"]
    return _results_of_folder(folder, folders.get("figures", Path("figures", folder.name)))


def read_runs(folders: Iterable[str | Path], figures: str | Path) -> Results:
    """Read just these runs, for a notebook that makes its own.

    Args:
        folders: Each run's `folder`.
        figures: Where exports go.
    """
    runs = [run for folder in folders for run in stored_runs(folder)]
    return Results(runs, path("figures", figures))


def _existing_folder(folder: Path) -> Path:
    if not folder.is_dir():
        there = in_prose(sorted(found.as_posix() for found in Path().glob("results/*")))
        raise UserError(f"There is no results folder {folder}. There are: {there}.")
    return folder


def _results_of_folder(folder: Path, figures: Path) -> Results:
    found = stored_runs(folder)
    return Results(
        [run for run in found if run.record.measures],
        figures,
        missing=missing_from_folder(found),
        left_out=[run for run in found if run.verdict],
    )


def results_of_study(study: Study) -> Results:
    matched, left_out = study.survey()
    warn_of(left_out)
    runs = {}
    block_names = {}
    incomplete = []
    for settings, run, name in zip(study.runs, matched, study.titles, strict=True):
        if run and run.record.measures:
            runs[run.folder] = run
        if run and name:
            block_names[run.folder.name] = name
        if not run or run.missing(settings) - {"keep_model"}:
            incomplete.append((settings, run))
    return Results(
        list(runs.values()),
        study.figures,
        block_names=block_names,
        style=study.style,
        missing=missing_from_study(incomplete, left_out),
        left_out=left_out,
    )


def read_study_or_folder(source: str | Path | Study) -> Results:
    if isinstance(source, Study):
        return results_of_study(source)
    location = path("study_or_folder", source)
    if location.is_file() or location.suffix in (".yaml", ".yml"):
        return read_results(location)
    return read_results(None, location)


def sources_under(root: str | Path) -> list[str]:
    """The study files in ./params whose results are under `root`, and then the results folders."""
    root = path("results", root)
    folders = [root, *sorted(root.glob("*/"))]
    folders = [folder for folder in folders if any(folder.glob("*/scores.csv"))]
    folders = [folder for folder in folders if folder.name != "replaced"]

    studies = []
    for file in sorted(Path().glob("params/*.yaml")):
        try:
            results = load_study(file).results
        except UserError:
            continue  # `jlt-nb status` says what is wrong with it
        is_under_root = results.resolve().is_relative_to(root.resolve()) or root == Path("results")
        if is_under_root and any(results.glob("*/scores.csv")):
            studies.append(file)
    if not studies and not folders:
        raise UserError(f"There is no finished run in {root} or below it. `make demo` makes four.")
    return [source.as_posix() for source in (*studies, *folders)]
