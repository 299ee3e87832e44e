"""Which attributes are the state of a method, or of a user's JLT head: all of them."""

from typing import Any

from jlt_nb.measures.jlt.users import JLTHead
from jlt_nb.methods.base import Method
from jlt_nb.state.kinds import Context
from jlt_nb.state.reader import Reader
from jlt_nb.state.writer import Writer

OPTION_STATE = "option state"
# These are stored, but are our bookkeeping and not what a method keeps.
BOOKKEEPING = (OPTION_STATE, "task_number", "notes", "optimizers", "_step_losses")

Owner = Method | JLTHead


def _not_stored(owner: Owner) -> tuple[str, ...]:
    if isinstance(owner, JLTHead):
        return "options", "_view"
    return *owner.rebuilt_attributes, "_saver", "_trained_sizes"


def add_state(
    writer: Writer, part: str, owner: Owner, others: dict[str, Any] | None = None
) -> None:
    """Add an owner's attributes, and any `others`, as one part."""
    names = [name for name in vars(owner) if name not in _not_stored(owner)]
    names.sort(key="optimizers".__eq__)  # they come last, as they refer to the weights
    attributes = {name: vars(owner)[name] for name in names}
    attributes[OPTION_STATE] = owner.options.stored_state()
    writer.add_attributes(part, attributes | (others or {}), uncounted=BOOKKEEPING)


def state_of(owner: Owner, context: Context) -> Writer:
    writer = Writer(context)
    add_state(writer, "state", owner)
    return writer


def restore_state(
    reader: Reader, part: str, owner: Owner, others: dict[str, Any] | None = None
) -> dict[str, Any]:
    """Restore an owner's attributes. Returns `others`, with their stored values."""
    others = (others or {}) | {OPTION_STATE: owner.options.stored_state()}
    stored = reader.restore(part, owner, others)
    owner.options.load_state(others[OPTION_STATE])
    if not reader.lacks_private_attributes:
        for name in vars(owner).keys() - {*stored, *_not_stored(owner)}:
            del vars(owner)[name]
    return others
