"""What a run is: its validated settings, each marked with its role, and the measures they ask."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, field_serializer, field_validator, model_validator

from jlt_nb.config import catalogue, unstated
from jlt_nb.config.catalogue import BACKBONES, BENCHMARKS, CLUSTERINGS, METHODS
from jlt_nb.config.measures import at_layers, named
from jlt_nb.config.method_options import Count, Options, not_boolean
from jlt_nb.config.scenarios import SCENARIOS
from jlt_nb.config.watched_options import WatchedOptions
from jlt_nb.config.yaml_values import as_json, parse_yaml
from jlt_nb.errors import UserError, unknown, validated

T = TypeVar("T")
Rate = Annotated[float, Field(gt=0), BeforeValidator(not_boolean)]
Seed = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(not_boolean)]

IN_MEMORY = "memory:table"  # the stored `dataset` of a DataFrame or `datasets` object
GMM_DIMS = 32
CLUSTER_CAP = 12_000
_METHODS_OWN = {key for entry in METHODS.values() for key in entry.settings}

# A setting with none of these three roles decides how the model is trained.
Data = Annotated[T, "data"]  # decides the stream
Measure = Annotated[T, "measure"]  # never changes training
Machine = Annotated[T, "machine"]  # changes only where the work is done, and what is kept of it
Listed = Annotated[T, "listed"]  # a list is its value, never an axis of a grid


def _label(value: Any) -> Any:
    return str(value) if type(value) is int else value


Name = Annotated[str, BeforeValidator(_label)]  # a number may name a class, a task or a column
Names = tuple[Name, ...]


class Lora(Options):
    """The adapters that are trained in place of the backbone's weights."""

    r: Count = 8
    alpha: Rate = 8.0
    dropout: float = Field(0.0, ge=0, lt=1)
    targets: tuple[str, ...] | None = None


def former_options(parent: str) -> dict[str, Any]:
    """A built-in method's options whose default has changed, as a subclass's run had them."""
    return unstated.without(unstated.inherited(parent), METHODS[parent].options().model_dump())


def _unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


class Settings(Options):
    """One run. docs/settings.md describes every field."""

    backbone: str = "minilm"
    revision: str | None = None
    method: str = "base"
    method_options: dict[str, Any] = {}
    dataset: Data[str] = "demo"
    scenario: Literal["cil", "til", "dil"] = "cil"
    seed: Seed = 0

    epochs: Count
    batch_size: Count = 4
    lr: Rate = 1e-5
    head_lr: Rate = 1e-3
    max_length: Count | None
    classifier: Literal["lm", "linear", "cosine"] = "lm"
    jlt_in_training: bool = False
    dtype: Literal["float32", "bfloat16"] = "float32"
    lora: Lora | None = None

    tasks: Data[Count | None] = None
    classes_per_task: Data[Count | None] = None
    first_task: Data[Count | None] = None
    train_per_class: Data[Count | None] = None
    test_per_class: Data[Count | None] = None
    class_order: Data[Listed[Seed | Names | tuple[Names, ...] | None]] = None
    score_on: Data[Literal["test", "validation"]] = "test"
    sources: Data[Listed[tuple[str, ...] | None]] = None
    header: Data[bool] = True
    text_column: Data[Listed[Name | tuple[Name, Name] | None]] = None
    label_column: Data[Name | None] = None
    combined_labels: Data[bool] = False
    split_column: Data[Name | None] = None
    task_column: Data[Name | None] = None
    task_order: Data[Listed[Names | None]] = None
    encoding: Data[str | None] = None

    probe: Measure[bool | Literal["published"]] = True
    clustering: Measure[Listed[tuple[str, ...]]] = ("spectral", "kmeans")
    measures: Measure[Listed[tuple[str, ...]]] = ()
    layers: Measure[Listed[Literal["all"] | tuple[Count, ...]]] = ()
    gmm_dims: Measure[Count | None] = GMM_DIMS
    cluster_cap: Measure[Count | None] = CLUSTER_CAP
    jlt: Measure[Listed[tuple[str, ...]]] = ("per_task", "anchored")
    jlt_full_matrix: Measure[bool] = False
    anchors: Measure[Annotated[int, Field(ge=0, le=1)]] = 1

    device: Machine[str] = "auto"
    speedups: Machine[bool] = True
    gradient_checkpointing: Machine[bool] = False
    keep_snapshots: Machine[bool] = True
    keep_model: Machine[bool] = False
    report_to: Machine[Literal["tensorboard", "wandb"] | None] = None

    _extends: str = "base"  # the built-in method that a user's class derives from, once known
    _left_open: frozenset[str] = frozenset()  # what a user's class may take from that method

    @classmethod
    def of(cls, **values: Any) -> "Settings":
        """Validate a user's values. Raises `UserError`, naming the setting at fault."""
        settings = validated(cls, values, "setting")
        if settings.method not in METHODS:
            settings._left_open = frozenset(k for k in _METHODS_OWN if _unset(values.get(k)))
        return settings

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        values = {k: os.fspath(v) if isinstance(v, os.PathLike) else v for k, v in given.items()}
        if isinstance(text := values.get("method_options"), str):  # as `papermill -p` passes it
            values["method_options"] = parse_yaml(text, "method_options")
        benchmark = BENCHMARKS.get(str(values.get("dataset", "demo")), catalogue.Benchmark())
        entry = METHODS.get(str(values.get("method", "base")))
        for key, default in (benchmark._asdict() | (entry.settings if entry else {})).items():
            if _unset(values.get(key)):
                values[key] = default
        for key in ("batch_size", "lr", "head_lr", "method_options", "device", "dtype"):
            if _unset(values.get(key)):
                values.pop(key, None)
        options = values.get("method_options", {})
        if entry and isinstance(options, dict):
            checked = validated(entry.options, options, f"{entry.title} option")
            values["method_options"] = checked.model_dump(mode="json")
        if entry and not entry.has_head:
            values["jlt"] = ()
        return values

    @field_serializer("method_options", when_used="json")
    def _options_as_json(self, options: dict[str, Any]) -> Any:
        return as_json(options)

    @field_validator("backbone")
    @classmethod
    def _known_backbone(cls, name: str) -> str:
        if name in BACKBONES or "/" in name or (name and Path(name).is_dir()):
            return name
        error = unknown("backbone", name, BACKBONES)
        raise UserError(f"{error} A Hugging Face id (owner/name) or a folder works too.")

    @field_validator("method")
    @classmethod
    def _known_method(cls, name: str) -> str:
        if name in METHODS or re.fullmatch(r"[\w.]+:\w+", name):
            return name
        raise UserError(f"{unknown('method', name, METHODS)} Name your own as module:Class.")

    @field_validator("dataset")
    @classmethod
    def _known_dataset(cls, name: str) -> str:
        if name in BENCHMARKS or re.search(r"[./\\:]", name) or (name and Path(name).exists()):
            return name
        error = unknown("dataset", name, BENCHMARKS)
        raise UserError(f"{error} A file, a folder or a Hub dataset (owner/name) works too.")

    @field_validator("device")
    @classmethod
    def _known_device(cls, name: str) -> str:
        if re.fullmatch(r"auto|cpu|mps|spread|cuda(:\d+)?", name):
            return name
        raise unknown("device", name, ("auto", "cpu", "cuda", "cuda:0", "mps", "spread"))

    @field_validator("measures", mode="before")
    @classmethod
    def _measure_names(cls, given: Any) -> tuple[str, ...]:
        return tuple(named(given))

    @field_validator("layers", mode="before")
    @classmethod
    def _list_of_layers(cls, value: Any) -> Any:
        if isinstance(value, str | int) and value != "all":
            return re.findall(r"[^\s,\[\]]+", str(value))
        return () if value is None else value

    @field_validator("clustering", "jlt", "sources", mode="before")
    @classmethod
    def _list_of_names(cls, value: Any) -> Any:
        """`papermill -p` can pass only text, so `kmeans,gmm` and `[]` are lists too."""
        return re.findall(r"[^\s,\[\]'\"]+", value) if isinstance(value, str) else value

    @field_validator("clustering", "jlt")
    @classmethod
    def _known_measures(cls, names: tuple[str, ...], info: Any) -> tuple[str, ...]:
        known = CLUSTERINGS if info.field_name == "clustering" else catalogue.JLT_PROTOCOLS
        for name in names:
            if name not in known:
                raise unknown(info.field_name, name, known)
        return tuple(dict.fromkeys(names))

    @model_validator(mode="after")
    def _sensible_combination(self) -> Self:
        if self.revision and Path(catalogue.location(self.backbone)).is_dir():
            raise UserError(f"revision applies to a model on the Hub; {self.backbone} is a folder.")
        if self.layers and not (self.probe or self.clustering):
            raise UserError("layers repeats the probe and the clusterings, and both are off.")
        self._check_method()
        return self

    @property
    def tells_task(self) -> bool:
        return SCENARIOS[self.scenario].tells_task

    @property
    def shares_labels(self) -> bool:
        return SCENARIOS[self.scenario].shares_labels

    @property
    def extends(self) -> str:
        """The built-in method whose options and traits this run has."""
        return self.method if self.method in METHODS else self._extends

    @property
    def traits(self) -> catalogue.MethodEntry:
        return METHODS[self.extends]

    def extending(self, built_in: str) -> Self:
        """These settings, for a user's class that has a built-in method's defaults and checks.

        A study file cannot say which, since finding out imports torch.
        """
        if self.method in METHODS:
            return self
        parent = METHODS[built_in]
        changes = {k: value for k, value in parent.settings.items() if k in self._left_open}
        to_state = parent.options().model_dump(include=set(former_options(built_in)))
        changes["method_options"] = to_state | self.method_options
        settings = self.model_copy(update=changes | ({} if parent.has_head else {"jlt": ()}))
        settings._extends = built_in
        settings._check_method()
        settings.options()
        return settings

    def _check_method(self) -> None:
        self.check_kind(catalogue.known_kind(self.backbone))
        entry = self.traits
        if entry.generative and self.scenario == "til":
            raise UserError(
                f"{entry.title} needs scenario cil or dil: a generated label may belong to no task."
            )
        if self.shares_labels and not entry.shares_labels:
            raise UserError(
                f"{entry.title} needs each class to belong to one task, and in DIL the tasks "
                "share them."
            )
        if entry.adapts and (self.lora or self.jlt_in_training):
            raise UserError(
                f"{entry.title} trains adapters of its own, so it takes neither lora nor "
                "jlt_in_training."
            )
        if not entry.has_head and self.jlt_in_training and not entry.frozen:
            raise UserError(f"jlt_in_training needs a head that trains, unlike {entry.title}.")
        if entry.frozen and self.jlt_in_training:
            raise UserError(f"jlt_in_training needs a backbone that trains, unlike {entry.title}.")
        if entry.frozen and not entry.has_head and self.lora:
            raise UserError(f"lora needs a method that trains the backbone, unlike {entry.title}.")
        if self.classifier != "lm" and (entry.generative or entry.frozen or not entry.has_head):
            raise UserError(f"{entry.title} has a head of its own, so it takes no `classifier`.")
        if entry.replays and self.batch_size < 2:
            raise UserError(f"{self.method} needs batch_size 2 or more: half a batch is replayed.")

    def check_kind(self, kind: str | None) -> None:
        """Refuse a method that cannot work on this kind of backbone."""
        if self.traits.generative and kind == "encoder":
            raise UserError(
                f"{self.traits.title} generates text, so it needs a decoder; "
                f"{self.backbone} is an encoder."
            )
        if self.classifier != "lm" and kind == "encoder":
            raise UserError(
                f"`classifier` replaces a decoder's LM head; {self.backbone} is an encoder, which "
                "has linear heads anyway."
            )

    def stored(self) -> dict[str, Any]:
        """Plain values, with every default filled in."""
        return self.model_dump(mode="json", warnings=False)

    def training(self) -> dict[str, Any]:
        """The settings that decide which run this is, as the user wrote them."""
        others = self.marked("measure", "machine")
        return {key: value for key, value in self.stored().items() if key not in others}

    def counted(self) -> dict[str, Any]:
        """The training settings as a run's identity has them. No default has a part in it."""
        values = unstated.without(self.training(), unstated.SETTINGS)
        values["method_options"] = as_json(self.counted_options())
        if self.lora:
            values["lora"] = unstated.without(values["lora"], unstated.LORA)
        return values

    def counted_options(self) -> dict[str, Any]:
        usual = unstated.OPTIONS.get(self.method, {})
        implied = usual if self.method in METHODS else former_options(self.extends)
        return unstated.without(self.method_options, implied)

    def options(self) -> dict[str, Any]:
        """`method_options`, with every default of the built-in method."""
        entry, given = self.traits, self.method_options
        known = {key: value for key, value in given.items() if key in entry.options.model_fields}
        values = validated(entry.options, known, f"{entry.title} option").model_dump()
        if self.method in METHODS:
            return values
        return WatchedOptions(
            given | {key: values[key] for key in known}, entry.options().model_dump()
        )

    def cluster_variant(self, algorithm: str) -> str:
        """An algorithm's name in scores.csv. A form other than the default has its own."""
        if algorithm == "gmm" and self.gmm_dims != GMM_DIMS:
            algorithm += f"_{self.gmm_dims}d" if self.gmm_dims else "_published"
        if self.cluster_cap != CLUSTER_CAP:
            algorithm += f"_cap{self.cluster_cap}" if self.cluster_cap else "_uncapped"
        return algorithm

    def jlt_variant(self, protocol: str) -> str:
        """A JLT protocol's name in scores.csv."""
        return "anchored_0" if protocol == "anchored" and not self.anchors else protocol

    def layered(self) -> set[str]:
        """The measures that `layers` repeats."""
        probe = ["probe/published" if self.probe == "published" else "probe/"] * bool(self.probe)
        return {*probe, *(f"backbone/{self.cluster_variant(name)}" for name in self.clustering)}

    def asked(self) -> set[str]:
        """What a finished run must hold, as `level/variant`."""
        wanted = {"classifier/", *self.layered()}
        layers = [self.layers] if self.layers == "all" else self.layers
        wanted |= {at_layers(name, own) for name in self.layered() for own in layers}
        wanted |= {f"backbone/{name.rpartition(':')[2]}" for name in self.measures}
        wanted |= {f"jlt/{self.jlt_variant(name)}" for name in self.jlt}
        if self.jlt_full_matrix and "per_task" in self.jlt:
            wanted.add("jlt/per_task/full_matrix")
        return wanted

    def kind(self) -> str:
        """Equal for runs that differ only in their seed or shuffled class order, and so
        in no cost."""
        order = "shuffled" if isinstance(self.class_order, int) else self.class_order
        return repr(self.stored() | {"seed": None, "class_order": order})

    def name(self) -> str:
        """A readable name, safe as a file name."""
        parts = (Path(self.backbone).name, self.method, Path(self.dataset).stem, self.scenario)
        safe = [re.sub(r"[^A-Za-z0-9_.-]+", "-", part).strip("-.")[:32] or "x" for part in parts]
        return "_".join([*safe, f"seed{self.seed}"])
