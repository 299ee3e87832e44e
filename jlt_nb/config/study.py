"""A study file: a grid of runs, where their results go, and which exhibits to draw."""

import itertools
import json
import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from jlt_nb.config.catalogue import METHODS
from jlt_nb.config.naming import told_apart
from jlt_nb.config.settings import Settings
from jlt_nb.config.yaml_values import MOST_BYTES, parse_yaml
from jlt_nb.errors import UserError, unknown, validated

MOST_RUNS = 50_000
OPTION = "method_options."  # starts a key that is one option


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
    extra: dict[str, bool | int | str] = {}  # further sbatch options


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
        known_names = {"order": methods, "colours": methods, "labels": methods | others}
        for key, known in known_names.items():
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
class StudyPlan:
    """What a study file asks for."""

    name: str
    results: Path
    figures: Path
    runs: tuple[Settings, ...]
    exhibits: dict[str, dict[str, Any]] | None  # None: the file does not choose
    slurm: Slurm
    style: Style = field(default_factory=Style)
    titles: tuple[str | None, ...] = ()  # for each run, its block's `name`

    def only(self, wanted: dict[str, Any]) -> Self:
        """The runs that have these values, or one of a list of them. Each must select some."""
        titles = self.titles or [None] * len(self.runs)
        kept = list(zip(self.runs, titles, strict=True))
        for key, given in wanted.items():
            if key not in (*Settings.model_fields, "name") and not key.startswith(OPTION):
                raise unknown("setting", key, Settings.model_fields)
            values = [_value(run, title, key) for run, title in kept]
            matches = [value == given or value in _listed(given) for value in values]
            if not any(matches):
                choices = ", ".join(dict.fromkeys(map(str, values)))
                raise UserError(f"--only {key}={given} selects no run. Those left have: {choices}.")
            kept = list(itertools.compress(kept, matches))
        runs, titles = zip(*kept, strict=True)
        return replace(self, runs=runs, titles=titles)

    def names(self) -> list[str]:
        """Each run's name and, where that is shared, the settings that set it apart."""
        return told_apart([(settings.name(), settings.stored()) for settings in self.runs])


def read_study(path: str | Path, overrides: dict[str, Any]) -> StudyPlan:
    """Read and validate a study file.

    An override replaces a setting, `results` or `figures`. The override `add` is a further block of
    the grid, or just the name of its method.
    """
    path = Path(path)
    try:
        with path.open("rb") as stream:
            content = parse_yaml(stream.read(MOST_BYTES + 1), str(path))
    except OSError as error:
        raise UserError(f"Cannot read the study file {path}: {error.strerror}.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} must be a YAML mapping, with keys such as `settings` and `grid`.")
    folders = {key: str(overrides.pop(key)) for key in ("results", "figures") if key in overrides}
    try:
        file = validated(_StudyFile, content | folders, "key")
        blocks = _blocks(file, overrides.pop("add", None))
        named_runs = _named_runs(file.settings or {}, blocks, overrides)
        runs = [run for run, _ in named_runs]
        titles = _titles(named_runs)
        slurm = validated(Slurm, file.slurm or {}, "slurm key")
        style = validated(Style, file.style or {}, "style key")
        if not overrides.keys() & {"backbone", "method", "dataset"}:  # these may drop a name
            style.check(runs)
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if not runs:
        raise UserError(f"{path}: the grid is empty.")
    exhibits = None
    if file.exhibits is not None:
        exhibits = {name: parameters or {} for name, parameters in file.exhibits.items()}
    return StudyPlan(
        name=path.stem,
        results=_folder(file.results or Path("results", path.stem)),
        figures=_folder(file.figures or Path("figures", path.stem)),
        runs=tuple({_as_written(run): run for run in runs}.values()),
        exhibits=exhibits,
        slurm=slurm,
        style=style,
        titles=tuple(titles.values()),
    )


def _blocks(file: _StudyFile, added: Any) -> list[dict[str, Any]]:
    blocks = list(file.grid) if isinstance(file.grid, list) else [file.grid or {}]
    if isinstance(added, dict):
        blocks.append(added)
    elif added is not None:
        blocks.append({"method": added})
    return blocks


def _named_runs(
    common: dict[str, Any], blocks: list[dict[str, Any]], overrides: dict[str, Any]
) -> list[tuple[Settings, str | None]]:
    """Every run of every block, with its block's name."""
    grids = [_axes(_overridden(_overridden(common, block), overrides)) for block in blocks]
    names = [_block_name(axes.pop("name", [None])) for axes in grids]
    count = sum(math.prod(map(len, axes.values())) for axes in grids)
    if count > MOST_RUNS:
        raise UserError(f"the grid has {count:,} runs, and a study may have {MOST_RUNS:,}.")
    named_runs = []
    for axes, name in zip(grids, names, strict=True):
        for values in itertools.product(*axes.values()):
            named_runs.append((_settings(dict(zip(axes, values, strict=True))), name))
    return named_runs


def _value(run: Settings, title: str | None, key: str) -> Any:
    if key.startswith(OPTION):
        return run.method_options.get(key.removeprefix(OPTION))
    if key == "name":
        return title
    return run.stored()[key]


def _block_name(given: list) -> str | None:
    if len(given) > 1 or not isinstance(given[0], str | None):
        raise UserError(f'a block\'s name is one text, such as "Ours"; got {given}.')
    return given[0]


def _titles(named_runs: list[tuple[Settings, str | None]]) -> dict[tuple, str | None]:
    titles: dict[tuple, str | None] = {}
    for run, name in named_runs:
        key = _as_written(run)
        earlier = titles.get(key)
        if earlier and name and earlier != name:
            raise UserError(f"{run.name()} is named both {earlier!r} and {name!r}.")
        titles[key] = earlier or name
    return titles


def _settings(values: dict[str, Any]) -> Settings:
    option_keys = [key for key in values if key.startswith(OPTION)]
    single_options = {key.removeprefix(OPTION): values.pop(key) for key in option_keys}
    options = values.get("method_options") or {}
    if single_options and isinstance(options, dict):
        values["method_options"] = options | single_options
    return Settings.of(**values)


def _folder(name: str | Path) -> Path:
    try:
        return Path(name).expanduser()
    except RuntimeError:
        raise UserError(f"{name} starts with the home folder of an unknown user.") from None


def _as_written(run: Settings) -> tuple:
    """Equal for two entries of the grid that ask for the same thing."""
    options = repr(sorted(run.method_options.items()))
    return json.dumps(run.stored(), sort_keys=True), options, run._left_open


def _overridden(general: dict[str, Any], special: dict[str, Any]) -> dict[str, Any]:
    """`general`, with the values of `special`. If both are for one method, its options merge."""
    old_options = general.get("method_options")
    new_options = special.get("method_options")
    if isinstance(new_options, dict):
        replaced = {f"{OPTION}{key}" for key in new_options}
        general = {key: value for key, value in general.items() if key not in replaced}
    values = general | special
    is_one_method = True
    if "method" in general and "method" in special:
        methods = _listed(general["method"])
        is_one_method = all(name in methods for name in _listed(special["method"]))
    if isinstance(old_options, dict) and new_options is not None and is_one_method:
        values["method_options"] = _merged(old_options, new_options)
    return values


def _merged(old_options: dict[str, Any], new_options: Any) -> Any:
    if isinstance(new_options, list):
        return [_merged(old_options, options) for options in new_options]
    if isinstance(new_options, dict):
        return old_options | new_options
    return new_options


def _listed(value: Any) -> list:
    return value if isinstance(value, list) else [value]


def _axes(block: dict[str, Any]) -> dict[str, list]:
    """The values that each setting takes in a block."""
    listed = Settings.marked("listed")
    axes = {}
    for key, value in block.items():
        axes[str(key)] = [value] if key in listed else _listed(value)
    orders = block.get("class_order")
    if isinstance(orders, dict):
        seeds = _listed(orders.get("seeds"))
        if orders.keys() != {"seeds"} or not all(type(seed) is int for seed in seeds):
            raise UserError("several class orders are written as class_order: {seeds: [1, 2, 3]}.")
        axes["class_order"] = seeds
    for key, values in axes.items():
        if not values:
            raise UserError(f"{key} is an empty list, which leaves nothing to run.")
    return axes
