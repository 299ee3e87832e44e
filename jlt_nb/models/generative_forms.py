"""The input forms of the methods that generate their replay."""

from functools import cached_property

from jlt_nb.models.forms import DecoderForm, Fields, Form
from jlt_nb.models.rows import Row


class LamolForm(DecoderForm):
    """`{text}ANS{label}{eos}`, with one generation token GEN for all tasks.

    ANS and GEN take the ids after the vocabulary, and are not added to the tokenizer. So no text
    can spell one, and every copy of a model has the same ids.
    """

    added_tokens = 2
    _split = Form._split

    @cached_property
    def ans(self) -> int:
        return len(self.tokenizer)

    def opening(self, task: int) -> list[int]:
        """The ids from which a sample of this task is generated."""
        return [*self.lead, self.ans + 1]

    def language_row(self, row: Row) -> Row:
        """`GEN{text}ANS{label}{eos}`, in which every token after GEN is a target."""
        opening = self.opening(row.task)
        rest = row.ids[len(self.lead) :]
        return row._replace(
            ids=(*opening, *rest), start=len(opening) - 1, targets=(*rest, self.eos)
        )

    def _label_tokens(self, label_text: str) -> list[int]:
        return self.tokens(label_text)

    def _frame(self, parts: list[str], fields: Fields) -> list[int]:
        return [*self.lead, *self.tokens(parts[0]), self.ans, *self.shared_start]


class LamolTaskForm(LamolForm):
    """LAMOL's form with one generation token for each task."""

    @property
    def added_tokens(self) -> int:  # type: ignore[override]
        return 1 + len(self.wording.task_names)

    def opening(self, task: int) -> list[int]:
        return [*self.lead, self.ans + 1 + task]


class PcllForm(DecoderForm):
    """`Q {text} "? Answer: {label}{eos}`, where Q is BOS and a fixed question.

    Q ends with the opening quotation mark.
    """

    QUESTION = 'In the current task, which intent category best describes: "'
    CUE = ' "? Answer:'
    _split = Form._split

    @cached_property
    def prefix(self) -> tuple[int, ...]:
        """The ids of Q."""
        bos = self.tokenizer.bos_token_id
        if bos is None:
            bos = self.eos
        return (bos, *self.tokens(self.QUESTION))

    @cached_property
    def cue(self) -> tuple[int, ...]:
        """The ids between the text and the first target."""
        return (*self.tokens(self.CUE), *self.shared_start)

    def language_row(self, row: Row) -> Row:
        """The whole row, in which every token after BOS is a target."""
        return row._replace(start=0, targets=(*row.ids[1:], self.eos))

    def text_row(self, row: Row) -> Row:
        """`Q {text}{eos}`, with the text and EOS as targets. EOS is an input too, for pooling."""
        ids = (*row.ids[: row.start + 1 - len(self.cue)], self.eos)
        return row._replace(ids=ids, start=len(self.prefix) - 1, targets=ids[len(self.prefix) :])

    def _frame(self, parts: list[str], fields: Fields) -> list[int]:
        return [*self.prefix, *self.tokens(f" {parts[0]}"), *self.cue]
