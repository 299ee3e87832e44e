"""A run's validated settings, each marked with its role, and the measures that they ask for."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, Field, field_serializer, field_validator, model_validator

from jlt_nb.config import catalogue, unstated
from jlt_nb.config.catalogue import BACKBONES, BENCHMARKS, METHOD_CLASSES, METHODS
from jlt_nb.config.combinations import check_combination
from jlt_nb.config.declarations import (
    RECIPE_SETTINGS,
    CheckedValues,
    Count,
    Declaration,
    Traits,
    not_boolean,
)
from jlt_nb.config.measures import USERS_NAME, named_heads, named_measures
from jlt_nb.config.scenarios import SCENARIOS
from jlt_nb.config.yaml_values import as_json, as_list, parse_yaml
from jlt_nb.errors import UserError, unknown, validated
from jlt_nb.scores import CLASSIFIER, CLUSTERINGS, FULL_MATRIX, MeasureKey, variant_of

T = TypeVar("T")
Rate = Annotated[float, Field(gt=0), BeforeValidator(not_boolean)]
Amount = Annotated[float, Field(ge=0), BeforeValidator(not_boolean)]
Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(not_boolean)]
Seed = Annotated[int, Field(ge=0, lt=2**31), BeforeValidator(not_boolean)]

IN_MEMORY = "memory:table"  # the stored `dataset` of a DataFrame or `datasets` object
GMM_DIMS = 32
CLUSTER_CAP = 12_000

# A setting with none of these three roles decides how the model is trained.
Data = Annotated[T, "data"]  # decides the stream
Measure = Annotated[T, "measure"]  # never changes training
Machine = Annotated[T, "machine"]  # changes only where the work is done, and what is kept of it
Listed = Annotated[T, "listed"]  # a list is its value, never an axis of a grid


def _as_text(value: Any) -> Any:
    """A whole number may name a class, a task or a column, and a path may name a folder."""
    if type(value) is int or isinstance(value, os.PathLike):
        return str(value)
    return value


Name = Annotated[str, BeforeValidator(_as_text)]
Names = tuple[Name, ...]


class Lora(CheckedValues):
    """The adapters that are trained in place of the backbone's weights."""

    r: Count = 8
    alpha: Rate = 8.0
    dropout: float = Field(0.0, ge=0, lt=1)
    targets: tuple[str, ...] | None = None


class Settings(CheckedValues):
    """One run. docs/settings.md describes every field."""

    backbone: str = "minilm"
    revision: str | None = None
    method: str = "base"
    method_options: dict[str, Any] = {}
    checkpoints: Listed[Names | None] = None
    dataset: Data[str] = "demo"
    scenario: Literal["cil", "til", "dil"] = "cil"
    seed: Seed = 0

    epochs: Count
    batch_size: Count = 4
    lr: Rate = 1e-5
    head_lr: Rate = 1e-3
    weight_decay: Amount | None = None
    schedule: Literal["constant", "linear", "cosine"] = "constant"
    warmup: Share = 0.0
    max_grad_norm: Amount | None = None
    accumulation: Count = 1
    max_length: Count | None
    prompt: str | None = None
    chat: bool = False
    classifier: Literal["lm", "linear", "cosine"] = "lm"
    jlt_in_training: bool = False
    dtype: Literal["float32", "tf32", "bfloat16"] = "float32"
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

    _declaration: Declaration | None = None  # of a user's method, once its class is known
    _left_open: frozenset[str] = frozenset()  # the settings for which that class may have defaults

    @classmethod
    def of(cls, **values: Any) -> "Settings":
        """Validate a user's values. Raises `UserError`, naming the setting at fault."""
        settings = validated(cls, values, "setting")
        if settings.method not in METHODS:
            left_open = [key for key in RECIPE_SETTINGS if _is_unset(values.get(key))]
            settings._left_open = frozenset(left_open)
        return settings

    @model_validator(mode="before")
    @classmethod
    def _fill_defaults(cls, given: dict[str, Any]) -> dict[str, Any]:
        values = {key: _parsed(key, value) for key, value in given.items()}
        values["method"] = _method_name(values)
        entry = METHODS.get(str(values["method"]))
        benchmark = BENCHMARKS.get(str(values.get("dataset", "demo")), catalogue.Benchmark())
        defaults = benchmark._asdict()
        if entry:
            defaults |= entry.traits.settings
        for key in (*RECIPE_SETTINGS, "max_length", "method_options", "device", "dtype"):
            if _is_unset(values.get(key)):
                values.pop(key, None)
        values = defaults | values
        options = values.get("method_options", {})
        if entry and isinstance(options, dict):
            checked = validated(entry.options, options, f"{entry.title} option")
            values["method_options"] = checked.model_dump(mode="json")
        if entry and not entry.traits.has_head:
            values["jlt"] = _users_heads(named_heads(values.get("jlt", ())))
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
        if name in METHODS or re.fullmatch(USERS_NAME, name):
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
        return tuple(named_measures(given))

    @field_validator("jlt", mode="before")
    @classmethod
    def _head_names(cls, given: Any) -> tuple[str, ...]:
        return tuple(named_heads(given))

    @field_validator("layers", mode="before")
    @classmethod
    def _list_of_layers(cls, value: Any) -> Any:
        if value is None:
            return ()
        if type(value) is int:
            return (value,)
        return value

    @field_validator("clustering")
    @classmethod
    def _known_clusterings(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name not in CLUSTERINGS:
                raise unknown("clustering", name, CLUSTERINGS)
        return tuple(dict.fromkeys(names))

    @model_validator(mode="after")
    def _sensible_combination(self) -> Self:
        check_combination(self)
        return self

    @property
    def tells_task(self) -> bool:
        return SCENARIOS[self.scenario].tells_task

    @property
    def shares_labels(self) -> bool:
        return SCENARIOS[self.scenario].shares_labels

    @property
    def pair_columns(self) -> tuple[str, ...]:
        """The two columns of a pair of texts. It is empty for single texts."""
        if isinstance(self.text_column, tuple):
            return self.text_column
        return ()

    @property
    def declaration(self) -> Declaration:
        """What the method declares. Until a user's class is known, that is what Base does."""
        return self._declaration or METHODS.get(self.method, METHODS["base"]).declaration

    @property
    def extends(self) -> str:
        """The built-in method that this run's method is, or derives from."""
        return self.declaration.extends

    @property
    def traits(self) -> Traits:
        return self.declaration.traits

    @property
    def title(self) -> str:
        """The method's name in a message."""
        if self.method in METHODS:
            return METHODS[self.method].title
        return variant_of(self.method)

    def completed_by(self, declaration: Declaration) -> Self:
        """These settings, with the defaults that a user's class declares.

        A study file alone cannot give them, since reading the class imports torch.
        """
        if self.method in METHODS:
            return self
        traits = declaration.traits
        changes = {key: value for key, value in traits.settings.items() if key in self._left_open}
        # An option whose default has changed is stated, so that older runs do not match.
        restated = {key: declaration.defaults[key] for key in former_options(declaration.extends)}
        changes["method_options"] = restated | self.method_options
        settings = self.without_unfit_heads(traits).model_copy(update=changes)
        settings._declaration = declaration
        check_combination(settings)
        return settings

    def without_unfit_heads(self, traits: Traits) -> Self:
        """The built-in JLT heads need a method whose head is trained by gradients."""
        if traits.has_head:
            return self
        return self.model_copy(update={"jlt": _users_heads(self.jlt)})

    def stored(self) -> dict[str, Any]:
        """Plain values, with every default filled in."""
        return self.model_dump(mode="json", warnings=False)

    def training(self) -> dict[str, Any]:
        """The settings that decide which run this is, as the user wrote them."""
        others = self.marked("measure", "machine")
        return {key: value for key, value in self.stored().items() if key not in others}

    def identifying(self) -> dict[str, Any]:
        """The training settings as a run's identity has them. Changing a default changes none."""
        values = unstated.without(self.training(), unstated.SETTINGS)
        values["method_options"] = as_json(self.identifying_options())
        if self.lora:
            values["lora"] = unstated.without(values["lora"], unstated.LORA)
        return values

    def identifying_options(self) -> dict[str, Any]:
        return unstated.without(self.method_options, implied_options(self.method, self.extends))

    def cluster_variant(self, algorithm: str) -> str:
        """A clustering's name in scores.csv. Each form other than the default has its own."""
        variant = algorithm
        if algorithm == "gmm" and self.gmm_dims is None:
            variant += "_published"
        elif algorithm == "gmm" and self.gmm_dims != GMM_DIMS:
            variant += f"_{self.gmm_dims}d"
        if self.cluster_cap is None:
            variant += "_uncapped"
        elif self.cluster_cap != CLUSTER_CAP:
            variant += f"_cap{self.cluster_cap}"
        return variant

    def jlt_variant(self, head: str) -> str:
        """A JLT head's name in scores.csv."""
        if head == "anchored" and not self.anchors:
            return "anchored_0"
        return variant_of(head)

    def probe_key(self) -> MeasureKey:
        if self.probe == "published":
            return MeasureKey.of("probe", "published")
        return MeasureKey.of("probe")

    def probe_and_clusterings(self) -> set[MeasureKey]:
        """The measures that `layers` repeats."""
        keys = {MeasureKey.of("backbone", self.cluster_variant(name)) for name in self.clustering}
        if self.probe:
            keys.add(self.probe_key())
        return keys

    def asked(self) -> set[MeasureKey]:
        """The measures that a finished run must have."""
        keys = {CLASSIFIER, *self.probe_and_clusterings()}
        layers = ["all"] if self.layers == "all" else self.layers
        keys |= {key.at_layer(layer) for key in self.probe_and_clusterings() for layer in layers}
        keys |= {MeasureKey.of("backbone", variant_of(name)) for name in self.measures}
        keys |= {MeasureKey.of("jlt", self.jlt_variant(name)) for name in self.jlt}
        if self.jlt_full_matrix and "per_task" in self.jlt:
            keys.add(FULL_MATRIX)
        return keys

    def cost_group(self) -> str:
        """Equal for runs that cost the same: those that differ only in seed or shuffled order."""
        values = self.stored() | {"seed": None}
        if isinstance(self.class_order, int):
            values["class_order"] = "shuffled"
        return repr(values)

    def name(self) -> str:
        """A readable name, safe as a file name."""
        parts = (Path(self.backbone).name, self.method, Path(self.dataset).stem, self.scenario)
        safe = [re.sub(r"[^A-Za-z0-9_.-]+", "-", part).strip("-.")[:32] or "x" for part in parts]
        return "_".join([*safe, f"seed{self.seed}"])


def former_options(parent: str) -> dict[str, Any]:
    """The former default of each of a built-in method's options whose default has changed."""
    return unstated.without(unstated.inherited(parent), METHODS[parent].declaration.defaults)


def implied_options(method: str, parent: str) -> dict[str, Any]:
    """The values of the options that a stored run of this method leaves unstated."""
    if method in METHODS:
        return unstated.OPTIONS.get(method, {})
    return former_options(parent)


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")


def _users_heads(names: Any) -> tuple[str, ...]:
    return tuple(name for name in names if ":" in name)


def _method_name(values: dict[str, Any]) -> Any:
    """A built-in method whose source has been edited is a user's, and goes by `module:Class`."""
    method = values.get("method", "base")
    if values.get("checkpoints") and method == "base":
        method = "checkpoints"
    if isinstance(method, str) and method in METHOD_CLASSES:
        path = catalogue.class_path(method)
        if method not in METHODS or catalogue.is_edited(path.partition(":")[0]):
            return path
    return method


def _parsed(key: str, value: Any) -> Any:
    """A path as text, and a list or a mapping that came as text, as from `papermill -p`."""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str):
        return value
    if key in ("method_options", "lora"):
        return parse_yaml(value, key)
    if key == "text_column" and not value.startswith("["):  # a column's name may have a comma
        return value
    if (key == "layers" and value == "all") or (key == "class_order" and value.isdigit()):
        return value
    if key in Settings.marked("listed"):
        return as_list(value)
    return value
