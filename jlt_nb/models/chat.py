"""A prompt and its label as one exchange in a tokenizer's chat template."""

from typing import Any

from jlt_nb.errors import UserError

# These stand in for the two messages, to find where the template puts them.
REQUEST, REPLY = "\ue000", "\ue001"
DATE = "26 Jul 2024"  # Llama 3's template would otherwise put today's date into every prompt


class Chat:
    def __init__(self, tokenizer: Any) -> None:
        if not tokenizer.chat_template:
            raise UserError("`chat` needs a tokenizer with a chat template, and this one has none.")
        self._tokenizer = tokenizer
        opening, _, closing = self._exchange(REQUEST).rpartition(REPLY)
        self._opening = opening.rstrip(" ")
        self._space = opening.removeprefix(self._opening)  # it belongs to the reply's first token
        markers = [i for i in self._ids(closing) if i in tokenizer.added_tokens_decoder]
        self.end_token: int = (markers or [tokenizer.eos_token_id])[0]

    def prompt(self, request: str) -> list[int]:
        """The ids up to the reply."""
        as_text = self._ids(request, split_special_tokens=True)
        if as_text == self._ids(request):
            return self._ids(self._exchange(request).rpartition(REPLY)[0].rstrip(" "))
        # The request contains a string such as `</s>`. Tokenize it as ordinary text.
        before, _, after = self._opening.partition(REQUEST)
        return self._ids(before) + as_text + self._ids(after)

    def reply(self, label: str) -> list[int]:
        """A label's ids, as they follow the prompt."""
        cue = self._opening.partition(REQUEST)[2]
        cue_ids = self._ids(cue)
        joined = self._ids(cue + self._space + label)
        if joined[: len(cue_ids)] == cue_ids:
            return joined[len(cue_ids) :]
        return self._ids(self._space + label)

    def _exchange(self, request: str) -> str:
        messages = [{"role": "user", "content": request}, {"role": "assistant", "content": REPLY}]
        return self._tokenizer.apply_chat_template(messages, tokenize=False, date_string=DATE)

    def _ids(self, text: str, split_special_tokens: bool = False) -> list[int]:
        encoded = self._tokenizer(
            text, add_special_tokens=False, split_special_tokens=split_special_tokens, verbose=False
        )
        return encoded["input_ids"]
