"""Collating a batch, and sending it to the device in one non-blocking transfer."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from jlt_nb.models.rows import Row
from jlt_nb.speed import additive_mask

# On a GPU, rows are padded to a multiple of this, so that kernels meet few shapes.
LENGTH_STEP = 16
# These architectures take a [rows, 1, length, length] mask as it is. Given a padding mask,
# transformers makes such a mask itself, and waits for the device to do so.
TAKE_WHOLE_MASKS = {
    **dict.fromkeys(("bert", "roberta", "mpnet"), "bidirectional"),
    **dict.fromkeys(("gpt_neox", "llama", "qwen2", "qwen3"), "causal"),
}


class Collated(NamedTuple):
    """A batch's tensors. A value that is withheld from a row is 0 here."""

    ids: Tensor  # [rows, length]; padded on the right
    is_token: Tensor  # [rows, length]; false at padding
    labels: Tensor  # [rows]
    positions: Tensor  # [targets]; where each target's state is, among the flattened states
    targets: Tensor  # [targets]
    tasks: Tensor  # [targets]


def to_device(values: Sequence[int], device: torch.device) -> Tensor:
    on_host = torch.tensor(values, dtype=torch.long)
    if device.type == "cuda":
        return on_host.pin_memory().to(device, non_blocking=True)
    return on_host.to(device)


@lru_cache(4)  # a step asks for a batch more than once: for its states, and then for its scores
def collated(rows: tuple[Row, ...], pad: int, length: int, device: torch.device) -> Collated:
    columns = (
        [token for row in rows for token in row.ids + (pad,) * (length - len(row.ids))],
        [len(row.ids) for row in rows],
        [row.label or 0 for row in rows],
        [i * length + row.start + j for i, row in enumerate(rows) for j in range(len(row.targets))],
        [target or 0 for row in rows for target in row.targets],
        [row.task or 0 for row in rows for _ in row.targets],
    )
    with torch.inference_mode(False):  # a training step may be the next to ask for this batch
        together = to_device([value for column in columns for value in column], device)
        ids, lengths, labels, positions, targets, tasks = together.split(list(map(len, columns)))
        is_token = torch.arange(length, device=device) < lengths[:, None]
        ids = ids.view(len(rows), length)
    return Collated(ids, is_token, labels, positions, targets, with_task_set(tasks, columns[-1]))


def with_task_set(tasks: Tensor, values: Sequence[int]) -> Tensor:
    """Attach the set of task ids to the tensor, so that `task_set` needs no GPU sync."""
    vars(tasks)["task_set"] = set(values)
    return tasks


def task_set(tasks: Tensor) -> set[int]:
    return vars(tasks).get("task_set") or set(tasks.tolist())


def takes_whole_mask(config: Any) -> bool:
    return config.model_type in TAKE_WHOLE_MASKS and not getattr(config, "sliding_window", None)


def whole_mask(config: Any, is_token: Tensor) -> Tensor:
    rows, length = is_token.shape
    attends = is_token[:, None, None, :].expand(rows, 1, length, length)
    if TAKE_WHOLE_MASKS[config.model_type] == "causal":
        attends = attends.tril()
    return additive_mask(attends)


def decoder_inputs(config: Any, ids: Tensor) -> dict[str, Tensor]:
    """BART's decoder reads the same text as its encoder, one place later, and gives the states."""
    if not getattr(config, "is_encoder_decoder", False):
        return {}
    start = getattr(config, "decoder_start_token_id", None) or config.pad_token_id or 0
    return {"decoder_input_ids": torch.nn.functional.pad(ids[:, :-1], (1, 0), value=start)}


def segment_ids(ids: Tensor, separator: int) -> Tensor:
    """BERT's token types for a pair of texts: 0 up to the first separator, and 1 after it."""
    is_separator = (ids == separator).long()
    return (is_separator.cumsum(dim=1) - is_separator).clamp(max=1)
