# ---
# jupyter:
#   jupytext:
#     cell_metadata_filter: tags,-all
#     formats: ipynb,py:percent
#     notebook_metadata_filter: jupytext,-kernelspec,-jupytext.text_representation.jupytext_version
#     text_representation:
#       extension: .py
#       format_name: percent
#       format_version: '1.3'
# ---

# %% [markdown]
# # On Colab
#
# This installs the package beside Colab's own torch, runs a study, and keeps its results in a
# folder of your choice. After a disconnect, run all the cells again. Each run then goes on from its
# last checkpoint, which is at most about ten minutes old.
#
# For a GPU, choose one under *Runtime*, *Change runtime type*. In any other Jupyter, give `folder`
# a path that does not start with `drive`.

# %% tags=["parameters"]
repository = (
    ""  # this package's git URL, such as https://github.com/OWNER/jlt_nb, or a clone's path
)
folder = "drive/MyDrive/jlt_nb"  # under drive/ it is on Google Drive, and outlives the runtime
study = "params/demo.yaml"  # in that folder, where your own study files go too
only = []  # selects some of its runs, with the words that `--only` takes

_declared = dir()  # the names above, so keep this line last

# %%
import subprocess
import sys
from contextlib import chdir
from importlib import invalidate_caches
from importlib.util import find_spec
from pathlib import Path


# %% [markdown]
# Install the package, unless it is there. Colab's torch, NumPy and pandas stay, so no restart is
# needed.

# %%
class Stop(Exception):
    """Jupyter shows its message in place of a traceback."""

    def _render_traceback_(self):
        return [str(self)]


def install(repository):
    if not repository or not isinstance(repository, str):
        raise Stop("Set `repository` to this package's git URL, or to the path of a clone.")
    clone = Path(repository).expanduser()
    if (clone / "pyproject.toml").is_file():
        source = str(clone.resolve())
    elif "://" in repository:
        source = f"git+{repository.removeprefix('git+')}"
    else:
        raise Stop(f"`repository` is {repository!r}, which is neither a clone nor a URL with ://.")
    command = [sys.executable, "-m", "pip", "install", "-q", source]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise Stop(f"pip could not install {source}. Check `repository`.\n{done.stderr[-1000:]}")
    invalidate_caches()


# A folder of that name, such as a clone, would be found too, and has no `origin`.
package = find_spec("jlt_nb")
if package is None or package.origin is None:
    install(repository)

# %% [markdown]
# Under papermill, refuse a parameter that is not among those above.

# %%
from jlt_nb.notebooks import start

start(_declared, globals())

# %% [markdown]
# Copy the notebooks and study files into the folder. What is there already stays.

# %%
from jlt_nb.cli import main


def mounted(folder):
    if not folder or not isinstance(folder, str):
        raise Stop("Set `folder` to the path under which the results are kept.")
    if Path(folder).parts[:1] == ("drive",):
        try:
            from google.colab import drive
        except ImportError:
            raise Stop(
                "This is not Colab, so there is no Google Drive. Set `folder` to a path that does "
                'not start with drive, such as "my_study".'
            ) from None
        drive.mount(str(Path("drive").resolve()))
    Path(folder).mkdir(parents=True, exist_ok=True)
    return folder


def jlt_nb(*words):
    with chdir(mounted(folder)):
        if main([str(word) for word in words]):
            raise Stop(f"jlt-nb {words[0]} did not finish. The cause is above.")


def selection():
    if isinstance(only, str):
        return [f"--only={word}" for word in only.split()]
    if not isinstance(only, list):
        raise Stop('Set `only` to a list, such as ["method=er"].')
    return [f"--only={word}" for word in only]


jlt_nb("init", ".")

# %% [markdown]
# What will it cost here? Mind the size of a checkpoint against the room on your Drive. Each
# checkpoint replaces the one before it. Drive puts the old one in its bin, where it takes up your
# storage for 30 days, so empty the bin during a long study.

# %%
jlt_nb("estimate", study, *selection())

# %% [markdown]
# Run it. Finished runs are skipped, and an interrupted one resumes.

# %%
jlt_nb("run", study, *selection())

# %% [markdown]
# Draw its exhibits from the runs that are finished. The files are under `figures` in the folder.

# %%
jlt_nb("figures", study)
