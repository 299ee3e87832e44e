"""The values of a method's or a JLT head's options."""

import copy
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from jlt_nb.config.declarations import defaults_of
from jlt_nb.errors import UserError, unknown, validated


class MissingOption(UserError, KeyError):
    __str__ = UserError.__str__  # KeyError's would put quotes around the message


class OptionValues(dict):
    """A dict whose values can also be read as attributes.

    A class that declares no `Options` may be given any name. So this notes which names are read,
    and the default that each call of `get` falls back on.
    """

    def __init__(self, values: dict[str, Any], inherited: dict[str, Any]) -> None:
        super().__init__(copy.deepcopy(values))
        self._given = list(values)
        self._inherited = inherited  # the parent's defaults. They answer `[name]`, but not `get`
        self._read: set[str] = set()
        self._fallbacks: dict[str, Any] = {}

    @classmethod
    def of(cls, options: type[BaseModel], given: dict, is_declared: bool) -> "OptionValues":
        known = {name: value for name, value in given.items() if name in options.model_fields}
        checked = dict(validated(options, known, "option"))
        if is_declared:
            return cls(checked, inherited={})
        return cls(given | {name: checked[name] for name in known}, defaults_of(options))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not (name in self or name in self._inherited):
            raise AttributeError(f"There is no option {name!r}.")
        return self[name]

    def __missing__(self, name: str) -> Any:
        if name in self._inherited:
            return self._inherited[name]
        hint = unknown("option", name, [*self._inherited, *self._given])
        raise MissingOption(f"The method reads an option that method_options lacks. {hint}")

    def __getitem__(self, name: str) -> Any:
        self._read.add(name)
        return super().__getitem__(name)

    def __contains__(self, name: Any) -> bool:
        self._read.add(name)
        return super().__contains__(name)

    def get(self, name: str, default: Any = None) -> Any:
        if name not in self:
            self._fallbacks[name] = default
        return super().get(name, default)

    def setdefault(self, name: str, default: Any = None) -> Any:
        return super().setdefault(name, self.get(name, default))

    def pop(self, name: str, *default: Any) -> Any:
        self._read.add(name)
        return super().pop(name, *default)

    def __iter__(self) -> Iterator[str]:
        # With this replaced, `**options`, `dict(options)` and `|` go through `__getitem__`.
        self._read.update(self.keys())
        return super().__iter__()

    def items(self) -> Any:
        self._read.update(self.keys())
        return super().items()

    def values(self) -> Any:
        self._read.update(self.keys())
        return super().values()

    def in_effect(self) -> dict[str, Any]:
        """Every option's value: as given, or else the default that was used."""
        return self._inherited | self._fallbacks | dict(super().items())

    def stored_state(self) -> dict[str, Any]:
        """For a checkpoint. A method may have changed a value."""
        values = dict(super().items())
        return {"values": values, "read": sorted(self._read, key=str), "fallbacks": self._fallbacks}

    def load_state(self, state: dict[str, Any]) -> None:
        if "values" in state:
            self.clear()
            self.update(state["values"])
        is_unknown = state["read"] is None
        self._read.update(self._given if is_unknown else state["read"])
        self._fallbacks = state.get("fallbacks", {})

    def check_all_read(self, method: str) -> None:
        """Call after the last task. An option that has the parent's default may go unread."""
        for name in self._given:
            is_default = name in self._inherited and super().get(name) == self._inherited[name]
            if name not in self._read and not is_default:
                read = ", ".join(sorted(map(repr, self._read))) or "no option"
                raise UserError(
                    f"{method} never read the option {name!r}, so it trained without it, and no "
                    f"score is stored. It read {read}. Correct the name, or remove the option."
                )
