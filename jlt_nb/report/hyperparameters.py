"""A run's training settings and its method's options, as one flat mapping and in words."""

import hashlib
import json
from functools import cache
from typing import Any, NamedTuple

from jlt_nb.config import unstated
from jlt_nb.config.catalogue import BENCHMARKS, METHODS
from jlt_nb.config.naming import setting_text
from jlt_nb.config.settings import IN_MEMORY, Settings
from jlt_nb.config.study import OPTION
from jlt_nb.results.record import Record

# These say where a run belongs in a table, and are no part of its arm.
PLACING = ("backbone", "dataset", "scenario", "score_on", "seed")
SHUFFLED = "shuffled"  # in place of a class order's seed, since orders are repeats as seeds are
LONGEST_TEXT = 48  # characters of a value in a name


class Hyperparameters(NamedTuple):
    """A method's option has the key `method_options.NAME`, as in a study file."""

    values: dict[str, Any]  # all that the run uses
    defaults: dict[str, Any]  # its method's, on its dataset, as far as they are known

    def changed(self) -> dict[str, Any]:
        """The values that are not the defaults."""
        return {
            key: value
            for key, value in self.values.items()
            if key not in self.defaults or value != self.defaults[key]
        }


def hyperparameters(record: Record) -> Hyperparameters:
    """Whatever training settings the record stores, but for those that its method does not use."""
    settings = record.asked_by()
    values = settings.training()
    values["revision"] = record.revision
    # The record of an earlier release has only the options that were given.
    given = unstated.inherited(settings.extends) | values.pop("method_options")
    options = record.declared.get("options", given)
    values |= {OPTION + name: value for name, value in options.items()}
    if isinstance(values["class_order"], int):
        values["class_order"] = SHUFFLED

    unused: list[str] = []
    if settings.method in METHODS:
        writes_labels = record.model.get("kind") == "decoder" and settings.classifier == "lm"
        unused = settings.traits.unused(writes_labels)
    used = {key: value for key, value in values.items() if key not in (*PLACING, *unused)}
    defaults = _usual_settings(settings.dataset) | settings.traits.settings
    declaration = (
        METHODS[settings.method].declaration if settings.method in METHODS else settings.declaration
    )
    # An option that was not given, and that no class declares, has the default of its `get`.
    fallbacks = {name: options[name] for name in options.keys() - given.keys()}
    defaults |= {OPTION + name: value for name, value in (fallbacks | declaration.defaults).items()}
    return Hyperparameters(used, defaults)


@cache
def _usual_settings(dataset: str) -> dict[str, Any]:
    if dataset not in BENCHMARKS:
        dataset = IN_MEMORY  # all other data has the same defaults, and its file may be absent
    defaults = Settings.of(dataset=dataset).training()
    del defaults["method"], defaults["method_options"]
    return defaults


def is_option(key: str) -> bool:
    return key.startswith(OPTION)


def key_in_words(key: str) -> str:
    if key == "lora":
        return "LoRA"
    name = key.removeprefix(OPTION)
    if is_option(key) and name in Settings.model_fields:
        name = f"option {name}"
    return name.replace("_", " ")


def whole_value(value: Any) -> str:
    """A value as text, however long."""
    if value is None:
        return "unset"
    if value is True:
        return "on"
    if value is False:
        return "off"
    if isinstance(value, str) and value and value == " ".join(value.split()):
        return value
    return json.dumps(value, ensure_ascii=False, default=str)


def short_value(key: str, value: Any) -> str:
    """A value as text for a name. A long one is cut, and a hash keeps it apart from others."""
    if key == "lora" or isinstance(value, list):
        return setting_text(key, value)
    text = whole_value(value)
    if len(text) <= LONGEST_TEXT:
        return text
    digest = hashlib.sha256(text.encode()).hexdigest()[:6]
    return f"{text[: LONGEST_TEXT - 12]}... {digest}"


def in_words(values: dict[str, Any]) -> str:
    """Some settings, as in "epochs 3, lr 0.1"."""
    phrases = [f"{key_in_words(key)} {short_value(key, value)}" for key, value in values.items()]
    return ", ".join(phrases)
