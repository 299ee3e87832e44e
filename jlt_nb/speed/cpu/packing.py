"""A decoder's batch as one prefix tree: no padding, and what rows share is computed once.

A token attends to its ancestors only, and its position is its depth. So each row gets the states
that it would have had alone.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

# Architectures that are tested to take their positions and their mask from the caller alone.
PACKABLE = ("gpt_neox", "llama", "qwen2", "qwen3")
TOKENS_PER_TREE = 512  # at inference; the cost of attention grows with the square of this

Tokens = Sequence[int]


class Tree(NamedTuple):
    ids: list[int]  # for each node, as are `depths` and `parents`
    depths: list[int]
    parents: list[int]
    paths: list[list[int]]  # for each row, the node of each of its tokens

    def states(self, backbone: Any) -> Tensor:
        """The last layer's state at each node."""
        attends = np.eye(len(self.ids), dtype=bool)
        for node, parent in enumerate(self.parents):  # a parent is always an earlier node
            if parent >= 0:
                attends[node] |= attends[parent]
        output = backbone(
            input_ids=torch.tensor([self.ids]),
            position_ids=torch.tensor([self.depths]),
            attention_mask=additive_mask(torch.from_numpy(attends))[None, None],
            use_cache=False,
        )
        return output.last_hidden_state[0]


def additive_mask(attends: Tensor) -> Tensor:
    """An attention mask to add to the scores. It is finite in bfloat16 too."""
    return torch.where(attends, 0.0, torch.finfo(torch.bfloat16).min)


def can_pack(config: Any, device: torch.device) -> bool:
    """Packing pays only on a CPU. With dropout, rows that share a token would share its mask."""
    obstacles = ("attention_dropout", "hidden_dropout", "sliding_window")
    if any(getattr(config, name, None) for name in obstacles):
        return False
    return device.type == "cpu" and config.model_type in PACKABLE


def tree_of(rows: Sequence[Tokens], width: int) -> Tree | None:
    """The rows' tree, or None if attention over it would cost more than their padding."""
    tree = Tree([], [], [], [])
    nodes: dict[tuple[int, int], int] = {}  # by parent and token
    for row in rows:
        path = []
        parent = -1
        for depth, token in enumerate(row):
            if (parent, token) not in nodes:
                nodes[parent, token] = len(tree.ids)
                tree.ids.append(token)
                tree.depths.append(depth)
                tree.parents.append(parent)
            parent = nodes[parent, token]
            path.append(parent)
        tree.paths.append(path)
    longest = max(map(len, rows))
    if _cost(len(tree.ids), width) < len(rows) * _cost(longest, width):
        return tree
    return None


def _cost(tokens: int, width: int) -> int:
    """A layer's operations on a sequence, up to a factor."""
    return tokens * (6 * width + tokens)


def by_prefix(rows: Sequence[tuple[int, ...]]) -> Iterator[list[int]]:
    """Batches of indices, in which rows that begin alike are together."""
    batch: list[int] = []
    tokens = 0
    for index in sorted(range(len(rows)), key=rows.__getitem__):
        if batch and tokens + len(rows[index]) > TOKENS_PER_TREE:
            yield batch
            batch = []
            tokens = 0
        batch.append(index)
        tokens += len(rows[index])
    yield batch
