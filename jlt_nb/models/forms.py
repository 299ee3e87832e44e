"""Input forms: how a text and its label become token ids and targets."""

import bisect
import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from jlt_nb.config.templates import filled
from jlt_nb.data import pairs
from jlt_nb.data.relations import split_relation
from jlt_nb.errors import UserError
from jlt_nb.models.chat import Chat
from jlt_nb.models.rows import Row

CLASSIFICATION_PROMPT = "Input sentence: {text}\n The Label:"
RELATION_PROMPT = "Input sentence: {text}\n The relationship between {head} and {tail} is"

Fields = dict[str, str]  # the values of a template's fields, other than the text


class Wording(NamedTuple):
    """The settings that decide what a model reads."""

    template: str | None = None  # None for the form's own
    chat: bool = False
    pair_columns: Sequence[str] = ()
    task_names: Sequence[str] = ()
    # If all labels start with the same tokens, put those tokens at the prompt's end.
    shared_start_in_prompt: bool = True


class Form:
    """Turns text into rows. A subclass says how a text is framed and what the targets are."""

    writes_labels = False  # if so, the targets are tokens and not classes
    mean_pooled = False
    added_tokens = 0

    def __init__(
        self,
        tokenizer: Any,
        labels: Sequence[str],
        class_tasks: Sequence[int],
        max_length: int,
        relations: bool = False,
        wording: Wording | None = None,
    ) -> None:
        self.tokenizer = tokenizer
        self.labels = labels  # each class's text
        self.class_tasks = class_tasks  # each class's task
        self.max_length = max_length
        self.relations = relations
        self.wording = wording or Wording()
        self.targets = [self._targets(label) for label in range(len(labels))]
        # Reserve room for the longest label, so that truncating a text never depends on its label.
        self.room = max_length - self._longest_label()

    def __deepcopy__(self, memo: dict) -> Self:
        return self  # it never changes, so copies of a model share it

    def tokens(self, text: str, *, special: bool = False) -> list[int]:
        """Token ids. Text that spells a special token, such as EOS, stays text."""
        return self._encoded(text, add_special_tokens=special)["input_ids"]

    def prompt(self, text: str, task: int = 0) -> list[int]:
        """The ids up to the position whose state is the feature. Only the text is truncated."""
        parts, fields = self._split(text, task)
        ids = self._frame(parts, fields)
        while len(ids) > self.room:
            excess = len(ids) - self.room
            if not any(parts):
                raise UserError(
                    f"max_length {self.max_length} leaves no room for any text beside the prompt "
                    f"and the longest label. Raise it above {self.max_length + excess}."
                )
            parts = self._shortened_parts(parts, excess)
            ids = self._frame(parts, fields)
        return ids

    def row(self, text: str, label: int) -> Row:
        task = self.class_tasks[label]
        ids = self.prompt(text, task)
        return Row(tuple(ids), self._start(ids), (label,), task, label, text)

    def unlabelled_row(self, text: str, task: int | None = None) -> Row:
        """A row that ends at the prompt's last token. Pass `task` only in TIL."""
        any_label = self.class_tasks.index(task or 0)
        return self.row(text, any_label).first_target().blind(til=task is not None)

    def untruncated(self, text: str, task: int = 0) -> list[int]:
        return self._frame(*self._split(text, task))

    def length(self, text: str, task: int) -> int:
        """The least `max_length` at which a text is not truncated."""
        return len(self.untruncated(text, task)) + self.max_length - self.room

    def _split(self, text: str, task: int) -> tuple[list[str], Fields]:
        """The parts that may be truncated, which are one text or a pair, and the fields."""
        parts = pairs.parts(text) if self.wording.pair_columns else [text]
        if self.wording.template is None:
            return parts, {}
        classes = zip(self.labels, self.class_tasks, strict=True)
        labels = [label for label, class_task in classes if class_task == task]
        return parts, {"task": self.wording.task_names[task], "labels": ", ".join(labels)}

    def _filled(self, template: str, parts: list[str], fields: Fields) -> str:
        columns = dict(zip(self.wording.pair_columns, parts, strict=False))
        return filled(template, fields | {"text": "\n".join(parts)} | columns)

    def _frame(self, parts: list[str], fields: Fields) -> list[int]:
        """The prompt's ids."""
        if self.wording.template is not None:
            parts = [self._filled(self.wording.template, parts, fields)]
        return self._encoded(*parts, add_special_tokens=True)["input_ids"]

    def _start(self, prompt: list[int]) -> int:
        """The position whose state is the feature."""
        return 0

    def _targets(self, label: int) -> tuple[int, ...]:
        return (label,)

    def _longest_label(self) -> int:
        return 0

    def _encoded(self, *texts: str, **options: bool) -> Any:
        return self.tokenizer(*texts, split_special_tokens=True, verbose=False, **options)

    def _shortened_parts(self, parts: list[str], excess: int) -> list[str]:
        """Of a pair, the longer text is shortened first."""
        if len(parts) == 1:
            return [self._shortened(parts[0], excess)]
        first, second = ((len(self.tokens(part)), len(part)) for part in parts)
        tokens = min(excess, max(abs(first[0] - second[0]), math.ceil(excess / 2)))
        if first > second:
            return [self._shortened(parts[0], tokens), parts[1]]
        return [parts[0], self._shortened(parts[1], tokens)]

    def _shortened(self, text: str, tokens: int) -> str:
        """Drop this many tokens from the end, keeping at least one.

        The exception is a text of one token, which becomes empty.
        """
        encoded = self._encoded(text, add_special_tokens=False, return_offsets_mapping=True)
        count = len(encoded["input_ids"])
        kept = max(count - tokens, 1)
        if count < 2:
            end = 0
        elif "offset_mapping" in encoded:
            end = encoded["offset_mapping"][kept - 1][1]
        else:  # a tokenizer written in Python
            end = bisect.bisect(range(1, len(text)), kept, key=lambda n: len(self.tokens(text[:n])))
        return text[: min(end, len(text) - 1)]


class EncoderForm(Form):
    """By default, the bare text. The feature is the first token's state."""


class PooledForm(Form):
    """The bare text. The feature is the mean of its tokens' states, as in KLDA."""

    mean_pooled = True


class DecoderForm(Form):
    """By default, the paper's prompts. The feature is the state at the prompt's last token."""

    writes_labels = True

    @cached_property
    def chat(self) -> Chat | None:
        return Chat(self.tokenizer) if self.wording.chat else None

    @property
    def eos(self) -> int:
        """The token that ends a label."""
        token = self.chat.end_token if self.chat else self.tokenizer.eos_token_id
        if token is None:
            raise UserError("This decoder's tokenizer has no EOS token to end a label with.")
        return token

    @cached_property
    def lead(self) -> list[int]:
        """BOS, if the tokenizer starts every text with it."""
        bos = self.tokenizer.bos_token_id
        if self.tokens("a", special=True)[0] == bos:
            return [bos]
        return []

    @cached_property
    def shared_start(self) -> list[int]:
        """The tokens that every label starts with, such as the space before a number.

        They end the prompt, so that the first target tells labels apart.
        """
        labels = {tuple(self._label_tokens(label)) for label in self.labels}
        if len(labels) < 2 or not self.wording.shared_start_in_prompt:
            return []
        shared = []
        for tokens in zip(*labels, strict=False):
            if len(set(tokens)) > 1:
                break
            shared.append(tokens[0])
        return shared

    def row(self, text: str, label: int) -> Row:
        return self.row_with_targets(text, self.targets[label], self.class_tasks[label], label)

    def row_with_targets(self, text: str, targets: tuple[int, ...], task: int, label: int) -> Row:
        """The row for a text that is followed by these target tokens."""
        prompt = self.prompt(text, task)
        # Nothing is predicted from EOS, so it is a target but not an input.
        return Row((*prompt, *targets[:-1]), len(prompt) - 1, targets, task, label, text)

    def answer(self, label_text: str) -> tuple[int, ...]:
        """The targets for a label: its tokens after the prompt, and EOS."""
        tokens = self._label_tokens(label_text)
        if tokens[: len(self.shared_start)] == self.shared_start:
            tokens = tokens[len(self.shared_start) :]
        return (*tokens, self.eos)

    def decode(self, ids: Sequence[int]) -> str:
        size = len(self.tokenizer)
        known = [token for token in ids if token < size]
        return self.tokenizer.decode(known, clean_up_tokenization_spaces=False).strip()

    def decode_answer(self, ids: Sequence[int]) -> str:
        """The label that a model has written after a prompt."""
        return self.decode([*self.shared_start, *ids])

    def _label_tokens(self, label_text: str) -> list[int]:
        """A label's tokens as they follow the prompt, with the space between the two."""
        if self.chat:
            return self.chat.reply(label_text)
        colon = self.tokens(":")
        joined = self.tokens(f": {label_text}")
        if joined[: len(colon)] == colon:
            return joined[len(colon) :]
        return self.tokens(f" {label_text}")

    def _split(self, text: str, task: int) -> tuple[list[str], Fields]:
        if self.relations and self.wording.template is None:
            sentence, head, tail = split_relation(text)
            return [sentence], {"head": head, "tail": tail}
        return super()._split(text, task)

    def _frame(self, parts: list[str], fields: Fields) -> list[int]:
        default_template = RELATION_PROMPT if self.relations else CLASSIFICATION_PROMPT
        template = self.wording.template or default_template
        template = template.rstrip(" ")  # the label brings its own space
        prompt = self._filled(template, parts, fields)
        if self.chat:
            return self.chat.prompt(prompt) + self.shared_start
        return self.lead + self.tokens(prompt) + self.shared_start

    def _targets(self, label: int) -> tuple[int, ...]:
        return self.answer(self.labels[label])

    def _longest_label(self) -> int:
        return max(len(self.answer(label)) for label in self.labels)


class PromptForm(DecoderForm):
    """A decoder's prompt, with the class as the target of a linear head, as in SEQ*."""

    writes_labels = False
    row = Form.row
    _targets = Form._targets

    def _start(self, prompt: list[int]) -> int:
        return len(prompt) - 1
