"""The template of a prompt, such as `Review: {text}\\nSentiment:`."""

from collections.abc import Mapping, Sequence
from functools import cache
from string import Formatter

from jlt_nb.errors import UserError, unknown

TASK_FIELDS = ("task", "labels")  # these tell the model its task


@cache
def _pieces(template: str) -> list[tuple[str, str | None]]:
    """Each stretch of plain text, and the field that follows it."""
    try:
        parsed = list(Formatter().parse(template))
    except ValueError as error:
        raise UserError(f"Bad prompt ({error}). Write a plain brace as {{{{ or }}}}.") from None
    for _, field, specification, conversion in parsed:
        if specification or conversion:
            raise UserError(
                f"The prompt's field {{{field}}} takes no format. "
                "Write a plain brace as {{ or }}."
            )
    return [(text, field) for text, field, _, _ in parsed]


def filled(template: str, values: Mapping[str, str]) -> str:
    """The template with its fields replaced. Braces inside a value stay as they are."""
    parts = []
    for text, field in _pieces(template):
        parts.append(text)
        if field is not None:
            parts.append(values[field])
    return "".join(parts)


def check_template(template: str, pair_columns: Sequence[str], tells_task: bool) -> None:
    fields = {field for _, field in _pieces(template) if field is not None}
    known = ("text", *pair_columns, *TASK_FIELDS)
    for field in sorted(fields):
        if field not in known:
            raise unknown("field in the prompt", field, known)
        if field in TASK_FIELDS and field not in pair_columns and not tells_task:
            raise UserError(
                f"{{{field}}} in the prompt tells the model its task, so it needs scenario til."
            )
    if "text" not in fields and not (pair_columns and fields.issuperset(pair_columns)):
        raise UserError("The prompt must have {text} in it, or each column of a pair of texts.")
