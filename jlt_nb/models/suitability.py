"""Whether a network and its tokenizer can learn a stream, and how long a row may be."""

from collections.abc import Sequence
from typing import Any

from jlt_nb.data.stream import Stream
from jlt_nb.errors import UserError, warn
from jlt_nb.models import trial_passes

# A decoder's earlier states should not depend on later tokens. In a mixture of experts they do
# slightly, so this much is allowed.
LEAK = 1e-3
SAMPLED_TEXTS = 200  # of each task, on which the tokenizer's coverage is judged
# The length limit is tested up to this many tokens, or up to the longest text's number of
# characters if that is larger. The characters are a rough bound on its tokens.
TRIED_TOKENS = 1024


def sample_of(items: Sequence[Any], size: int) -> Sequence[Any]:
    """At most `size` items, evenly spaced."""
    return items[:: max(-(-len(items) // size), 1)]


def check_vocabulary(name: str, tokenizer: Any, stream: Stream) -> None:
    """Check that the tokenizer covers each task's characters. One may have another alphabet.

    This also finds a folder with no tokenizer, for which transformers makes up an empty one.
    """
    for task in stream.tasks:
        texts = [example.text for example in sample_of(task.train, SAMPLED_TEXTS)]
        text = " ".join(text[:200] for text in texts)
        ids = tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        known = tokenizer.decode(ids, skip_special_tokens=True, clean_up_tokenization_spaces=False)
        share = len("".join(known.split())) / len("".join(text.split()))
        message = (
            f"The tokenizer of {name} knows {share:.0%} of the characters in the texts of task "
            f"{task.index + 1}. Its files may be missing, or it may be for another language."
        )
        if share < 0.1:
            raise UserError(message)
        if share < 0.75:
            warn(message)


def reads_ahead(network: Any, tokenizer: Any) -> bool:
    return trial_passes.look_ahead(network.base_model, tokenizer) > LEAK


def check_encoder(name: str, network: Any, tokenizer: Any) -> None:
    """An encoder's feature is its first token's state, which must stand for the whole text."""
    if trial_passes.look_ahead(network.base_model, tokenizer) < 1e-6:
        raise UserError(
            f"{name} is a causal encoder: the first token's state, which is the feature, "
            "would not depend on the text. Look for is_decoder in its config.json."
        )
    if tokenizer.cls_token_id not in (None, *tokenizer("a").input_ids):
        raise UserError(
            f"The tokenizer of {name} declares {tokenizer.cls_token} and never adds it, so the "
            "feature would be the state of a text's first word. Give it a post-processor that adds "
            "that token or, if the model was trained without, unset its cls_token."
        )


def stated_length(config: Any, tokenizer: Any) -> int | None:
    """The most tokens that a row may have, according to the config and the tokenizer."""
    lengths = getattr(config, "max_position_embeddings", None), tokenizer.model_max_length
    return min((length for length in lengths if length and length > 0), default=None)


def usable_length(network: Any, tokenizer: Any, length: int, longest_text: int) -> int:
    """`length`, or less if the network fails on a row of that many tokens."""
    tried = min(length, max(TRIED_TOKENS, longest_text))
    passing = trial_passes.longest_row(network.base_model, tokenizer, tried)
    if passing < tried:
        return passing
    return length


def pair_separator(tokenizer: Any) -> int | None:
    """The token after which a pair's token type is 1, if the tokenizer gives token types."""
    encoded = tokenizer("a", "b")
    types = encoded.get("token_type_ids") or []
    if not any(types):
        return None
    first_length = types.index(1)
    separator = encoded["input_ids"][first_length - 1]
    is_first = encoded["input_ids"].index(separator) == first_length - 1
    if not (is_first and set(types[first_length:]) == {1}):
        raise UserError(
            "This tokenizer marks a pair in a way that is not supported. Give a prompt."
        )
    return separator
