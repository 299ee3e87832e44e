"""A decoder's batch as one prefix tree: no padding, and what rows share is computed once.

A token attends to its ancestors only, and sits at its depth. So each row gets the states that it
would have had alone.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from jlt_nb.speed.cpu.prefixes import additive, recording
from jlt_nb.speed.cpu.pruning import pruning

if TYPE_CHECKING:
    from jlt_nb.models.forms import Row

# Architectures that are tested to take their positions and their mask from the caller alone.
PACKABLE = ("gpt_neox", "llama", "qwen2", "qwen3")
TOKENS_PER_TREE = 512  # at inference; attention grows with its square


class Tree(NamedTuple):
    ids: list[int]
    depths: list[int]
    parents: list[int]
    paths: list[list[int]]  # for each row, the node of each of its tokens

    def states(self, backbone: Any, rows: Sequence["Row"]) -> Tensor:
        """The last-layer states at the rows' target positions."""
        spans = zip(rows, self.paths, strict=True)
        read = [n for row, path in spans for n in path[row.start :][: len(row.targets)]]
        related = np.eye(len(self.ids), dtype=bool)
        for node, parent in enumerate(self.parents):  # a parent is always an earlier node
            if parent >= 0:
                related[node] |= related[parent]
        ids, wanted, prefixes = torch.tensor(self.ids), torch.tensor(read), recording.get()
        cache = {"use_cache": False} if prefixes is None else prefixes.keeping(rows, self.paths)
        with pruning(backbone, torch.ones_like(ids, dtype=torch.bool), wanted, ids):
            output = backbone(
                input_ids=ids[None],
                position_ids=torch.tensor(self.depths)[None],
                attention_mask=additive(torch.from_numpy(related))[None, None],
                **cache,
            )
        return output.last_hidden_state[0].index_select(0, wanted)


def can_pack(config: Any, device: torch.device) -> bool:
    """Only on a CPU, where time follows the token count. Shared tokens would share dropout."""
    special = ("attention_dropout", "hidden_dropout", "sliding_window")
    plain = not any(getattr(config, name, None) for name in special)
    return device.type == "cpu" and config.model_type in PACKABLE and plain


def tree_of(rows: Sequence["Row"], width: int) -> Tree | None:
    """The rows' tree, or None if attention over it would cost more than their padding."""
    tree = Tree([], [], [], [])
    nodes: dict[tuple[int, int], int] = {}
    for row in rows:
        path = [-1]
        for depth, token in enumerate(row.ids):
            path.append(nodes.setdefault((path[-1], token), len(nodes)))
            if path[-1] == len(tree.ids):
                tree.ids.append(token)
                tree.depths.append(depth)
                tree.parents.append(path[-2])
        tree.paths.append(path[1:])
    # A layer costs about 4 d (6 d + n) operations a token, among n tokens of width d.
    longest, size = max(tree.depths) + 1, len(tree.ids)
    return tree if size * (6 * width + size) < len(rows) * longest * (6 * width + longest) else None


def by_prefix(rows: Sequence["Row"]) -> Iterator[list[int]]:
    """Batches of indices, in which rows that begin alike are together."""
    batch: list[int] = []
    tokens = 0
    for index in sorted(range(len(rows)), key=lambda i: rows[i].ids):
        if batch and tokens + len(rows[index].ids) > TOKENS_PER_TREE:
            yield batch
            batch, tokens = [], 0
        batch.append(index)
        tokens += len(rows[index].ids)
    yield batch
