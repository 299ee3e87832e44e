"""What a method declares about itself: its options and its traits."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, create_model


def not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Count = Annotated[int, Field(ge=1), BeforeValidator(not_boolean)]

# The settings for which a method may have defaults of its own.
RECIPE_SETTINGS = (
    "epochs",
    "batch_size",
    "lr",
    "head_lr",
    "weight_decay",
    "schedule",
    "warmup",
    "max_grad_norm",
    "accumulation",
)


class CheckedValues(BaseModel):
    """Values that are checked by type and range. A string under a field describes it."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def marked(cls, *marks: str) -> list[str]:
        """The fields whose annotation has any of these marks."""
        fields = cls.model_fields.items()
        return [name for name, field in fields if any(mark in field.metadata for mark in marks)]


def defaults_of(options: type[BaseModel]) -> dict[str, Any]:
    """The default of each option that has one."""
    return {
        name: field.get_default(call_default_factory=True)
        for name, field in options.model_fields.items()
        if not field.is_required()
    }


class Traits(NamedTuple):
    """The facts about a method that decide which settings it accepts, and how it is reported."""

    needs_decoder: bool = False
    generative: bool = False  # it generates its replay, so it cannot run in TIL
    frozen: bool = False  # its backbone does not change from task to task
    sees_all_data: bool = False  # it may read every task's training rows, so it is never fair
    trains_once: bool = False  # when the last task arrives, and is not measured until then
    has_head: bool = True  # it has one trained head, which the built-in JLT heads can replace
    own_form: bool = False  # it frames its texts itself, so it takes no prompt, chat or pair
    replays: bool = False  # half of each batch comes from its buffer
    adapts: bool = False  # it trains adapters of its own, and no pretrained weight
    shares_labels: bool = True  # it works in DIL, where tasks share their labels
    cuda_graphs: bool = False  # a user's method may be replayed from CUDA graphs, as ours are
    settings: dict[str, Any] = {}  # its own defaults for any of RECIPE_SETTINGS

    def unused(self, writes_labels: bool) -> list[str]:
        """The training settings that change nothing in the method's runs."""
        if self.frozen and not self.has_head:
            return list(RECIPE_SETTINGS)
        computes_head = not self.has_head and not self.adapts
        trains_lm_head = writes_labels and self.has_head and not self.frozen
        if computes_head or trains_lm_head:
            return ["head_lr"]
        return []


class Declaration(NamedTuple):
    """What a method's class declares, as plain values that need no torch."""

    extends: str  # the built-in method that it is, or derives from
    traits: Traits
    defaults: dict[str, Any]  # of its options


_TYPES = {"integer": int, "number": float, "boolean": bool, "string": str}
_BOUNDS = {"minimum": "ge", "exclusiveMinimum": "gt", "maximum": "le", "exclusiveMaximum": "lt"}


def options_from_schema(fields: dict[str, dict[str, Any]]) -> type[CheckedValues]:
    """Make a built-in method's `Options` again, from the JSON schema of each of its fields."""
    definitions: dict[str, Any] = {
        name: (_annotation(field), Field(field["default"], description=field.get("description")))
        for name, field in fields.items()
    }
    return create_model("Options", __base__=CheckedValues, **definitions)


def _annotation(schema: dict[str, Any]) -> Any:
    if "anyOf" in schema:  # a type, or None
        return _annotation(schema["anyOf"][0]) | None
    if "enum" in schema:
        return Literal[tuple(schema["enum"])]
    kind = _TYPES[schema["type"]]
    if kind in (bool, str):
        return kind
    bounds = {_BOUNDS[key]: value for key, value in schema.items() if key in _BOUNDS}
    return Annotated[kind, Field(**bounds), BeforeValidator(not_boolean)]
