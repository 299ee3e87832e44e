"""A study file: a grid of runs, where their results go, and which exhibits to draw."""

import itertools
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import yaml
from pydantic import BaseModel, Field

from jlt_nb.catalogue import METHODS
from jlt_nb.errors import UserError, unknown, validated
from jlt_nb.identity import stored_for
from jlt_nb.report.labels import told_apart
from jlt_nb.run.ledger import run_status
from jlt_nb.settings import Settings
from jlt_nb.store import StoredRun

if TYPE_CHECKING:
    import pandas as pd


class _Loader(yaml.SafeLoader):
    """Safe YAML in which `1e-5` is a number, `no` is text, and a repeated key is an error."""

    yaml_implicit_resolvers = {
        first: [(tag, rule) for tag, rule in rules if not tag.endswith((":bool", ":timestamp"))]
        for first, rules in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        keys = [key.value for key, _ in node.value]
        for key, _ in node.value:
            if keys.count(key.value) > 1:
                raise yaml.YAMLError(f"{key.value!r} is given twice{key.start_mark}")
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)
_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"(?i)(true|false)$"), "tTfF")


def parse_yaml(text: str | bytes, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.YAMLError as error:
        raise UserError(f"{source} is not valid YAML: {error}") from None


class Slurm(BaseModel):
    """The resources of one Slurm job, which is one run."""

    minutes: int = Field(240, ge=1)
    cpus: int = Field(4, ge=1)
    gpus: int = Field(0, ge=0)
    memory_gb: int | None = Field(None, ge=1)
    partition: str | None = None
    account: str | None = None
    max_array_size: int | None = Field(None, ge=1)
    max_requeues: int = Field(20, ge=0)
    extra: dict[str, str | int] = {}  # further sbatch options


class Style(BaseModel):
    """How a study's exhibits look. docs/exhibits.md describes every field."""

    venue: Literal["iclr", "neurips", "icml", "acl"] = "iclr"
    columns: Literal[1, 2] = 2  # how many an exhibit spans, on a page that has two
    order: list[str] = []
    labels: dict[str, str] = {}
    colours: dict[str, str] = {}
    paper_rows: bool = True

    def check(self, runs: list[Settings]) -> None:
        """Refuse a name that would style nothing, and a colour that cannot be drawn."""
        methods = dict.fromkeys([*(run.method for run in runs), *METHODS])
        others = dict.fromkeys(name for run in runs for name in (run.backbone, run.dataset))
        for key, known in (("order", methods), ("colours", methods), ("labels", methods | others)):
            for name in getattr(self, key):
                if name not in known:
                    raise unknown(f"name in the style's {key}", name, known)
        for name, colour in self.colours.items():
            from matplotlib.colors import is_color_like

            if not is_color_like(colour):
                raise UserError(f"{name}'s colour, {colour!r}, is not like '#0072B2' or 'teal'.")


class _StudyFile(BaseModel):
    results: str | None = None
    figures: str | None = None
    settings: dict[str, Any] | None = None
    grid: list[dict[str, Any]] | dict[str, Any] | None = None
    exhibits: dict[str, dict[str, Any] | None] | None = None
    slurm: dict[str, Any] | None = None
    style: dict[str, Any] | None = None


@dataclass(frozen=True)
class Study:
    name: str
    results: Path
    figures: Path
    runs: tuple[Settings, ...]
    exhibits: dict[str, dict[str, Any]] | None  # None: the file does not choose
    slurm: Slurm
    style: Style = field(default_factory=Style)

    def stored(self) -> list[tuple[Settings, StoredRun | None]]:
        """Each run with its stored result."""
        return list(zip(self.runs, stored_for(self.results, self.runs), strict=True))

    def names(self) -> list[str]:
        """Each run's name and, where that is shared, the settings that set it apart."""
        return told_apart([(settings.name(), settings.stored()) for settings in self.runs])

    def status(self) -> "pd.DataFrame":
        """One row per run: its name and how far it is."""
        import pandas as pd

        statuses = [run_status(settings, run and run.record) for settings, run in self.stored()]
        return pd.DataFrame({"run": self.names(), "status": statuses})

    def _repr_html_(self) -> str:
        return self.status().to_html(max_rows=40)


def load_study(path: str | Path, **overrides: Any) -> Study:
    """Read and validate a study file. An override replaces a setting, `results` or `figures`."""
    path = Path(path)
    try:
        content = parse_yaml(path.read_bytes(), str(path))
    except OSError as error:
        raise UserError(f"Cannot read the study file {path}: {error.strerror}.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must be a YAML mapping, with keys such as `settings` and `grid`.")
    folders = {key: str(overrides.pop(key)) for key in ("results", "figures") if key in overrides}
    try:
        file = validated(_StudyFile, content | folders, "key")
        blocks = [file.grid or {}] if not isinstance(file.grid, list) else file.grid
        common = file.settings or {}
        runs = [run for block in blocks for run in _product(common | block | overrides)]
        slurm = validated(Slurm, file.slurm or {}, "slurm key")
        style = validated(Style, file.style or {}, "style key")
        if not overrides.keys() & {"backbone", "method", "dataset"}:  # these may drop a name
            style.check(runs)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if not runs:
        raise UserError(f"{path}: the grid is empty.")
    return Study(
        name=path.stem,
        results=Path(file.results or Path("results", path.stem)).expanduser(),
        figures=Path(file.figures or Path("figures", path.stem)).expanduser(),
        runs=tuple({json.dumps(run.stored(), sort_keys=True): run for run in runs}.values()),
        exhibits=None if file.exhibits is None else {k: v or {} for k, v in file.exhibits.items()},
        slurm=slurm,
        style=style,
    )


def _product(block: dict[str, Any]) -> Iterator[Settings]:
    listed = Settings.marked("listed")
    axes = {
        key: value if isinstance(value, list) and key not in listed else [value]
        for key, value in block.items()
    }
    for key, values in axes.items():
        if not values:
            raise UserError(f"{key} is an empty list, which leaves nothing to run.")
    for combination in itertools.product(*axes.values()):
        yield Settings.of(**dict(zip(axes, combination, strict=True)))
