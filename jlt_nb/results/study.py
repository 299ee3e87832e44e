"""A study beside its stored runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from jlt_nb.config.settings import Settings
from jlt_nb.config.study import StudyPlan, read_study
from jlt_nb.results.assessment import ResultsFolder
from jlt_nb.results.matching import Survey, run_status, survey
from jlt_nb.results.stored_run import StoredRun

if TYPE_CHECKING:
    import pandas as pd


class Study(StudyPlan):
    """A grid of runs. `runs` has each one's settings, and `results` and `figures` are folders."""

    def survey(self) -> Survey:
        """Each run's stored result, and the folders that are left out as stale or damaged."""
        return survey(ResultsFolder(self.results), self.runs)

    def stored(self) -> list[tuple[Settings, StoredRun | None]]:
        """Each run with its stored result."""
        return list(zip(self.runs, self.survey().runs, strict=True))

    def status(self) -> "pd.DataFrame":
        """A table with a row for each run: `run`, its name, and `status`, how far it is."""
        import pandas as pd

        statuses = [run_status(settings, run) for settings, run in self.stored()]
        return pd.DataFrame({"run": self.names(), "status": statuses})

    def _repr_html_(self) -> str:
        return self.status().to_html(max_rows=40)


def load_study(path: str | Path, **overrides: Any) -> Study:
    """Read and check a study file. Nothing is trained.

    Args:
        path: The YAML file.
        **overrides: Settings that replace the file's in every run, or `results` or `figures`.
            `add` is a further block of the grid, or the name of its method.

    Returns:
        The study. `study.status()` says how far each run is.
    """
    return Study(**vars(read_study(path, overrides)))
