"""Finding the notebooks, and the one call with which each of them starts."""

import os
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from jlt_nb.errors import UserError

IN_BATCH = "JLT_IN_BATCH"  # set in the kernels that `jlt-nb` starts
# What other libraries call some of our parameters.
SYNONYMS = {"learning_rate": "lr", "model": "backbone", "model_name": "backbone"}
INJECTABLE = (str, int, float, list, dict, type(None))  # the values that papermill can pass


def bundled(name: str) -> Path:
    """The packaged `notebooks` or `params` folder. In a clone, that is the clone's own."""
    package = Path(__file__).parent
    installed = package / "bundled" / name
    if installed.is_dir():
        return installed
    return package.parent / name


def available() -> dict[str, Path]:
    """Every notebook by name. One in ./notebooks takes the place of the packaged one."""
    folders = (bundled("notebooks"), Path("notebooks").resolve())
    return {path.stem: path for folder in folders for path in sorted(folder.glob("*.ipynb"))}


def start(declared: Iterable[str], variables: Mapping[str, Any]) -> None:
    """Go to the project's folder and, under papermill, refuse an unknown parameter.

    papermill assigns its parameters just after the parameters cell, so any new name there is one
    that the notebook does not have. When a person runs the notebook, names are not looked at.

    Args:
        declared: `dir()`, as it was at the end of the parameters cell.
        variables: `globals()`, which is only read.
    """
    # Jupyter starts a kernel in the notebook's folder, and paths start from the one above it.
    in_notebooks_folder = Path.cwd().name == "notebooks" and Path("../params").is_dir()
    if in_notebooks_folder and IN_BATCH not in os.environ:
        os.chdir("..")

    import pandas as pd
    from IPython import get_ipython

    pd.set_option("display.html.use_mathjax", False)  # a dollar sign in a name is text

    shell = get_ipython()
    if not _is_unattended(shell):
        return
    known = [name for name in declared if name not in shell.user_ns_hidden and name[0] != "_"]
    for name, value in variables.items():
        is_new = name not in known and name not in shell.user_ns_hidden and name[0] != "_"
        if is_new and isinstance(value, INJECTABLE):
            raise unknown_parameter(name, known)


def _is_unattended(shell: Any) -> bool:
    """A front end that has a person at it offers to answer `input()`. papermill does not."""
    request = getattr(shell, "parent_header", None) or {}
    return request.get("content", {}).get("allow_stdin") is False


def unknown_parameter(name: str, known: list[str]) -> UserError:
    meant = SYNONYMS.get(name, name.lower())
    close = get_close_matches(meant, known, n=1, cutoff=0.75)
    if close:
        return UserError(f"This notebook has no parameter {name!r}. Did you mean {close[0]!r}?")
    return UserError(f"This notebook has no parameter {name!r}. There are: {', '.join(known)}.")
