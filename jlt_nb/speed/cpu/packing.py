"""A decoder's batch as one prefix tree: no padding, and what rows share is computed once.

A token attends to its ancestors only, and sits at its depth. So each row gets the states that it
would have had alone.
"""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from jlt_nb.speed.cpu.prefixes import cache_name, recording, reusing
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
        known, cache = self._known(set(read))
        new = np.setdiff1d(np.arange(len(self.ids)), known)
        related = np.eye(len(self.ids), dtype=bool)
        for node, parent in enumerate(self.parents):  # a parent is always an earlier node
            if parent >= 0:
                related[node] |= related[parent]
        if known:
            related = related[new][:, [*known, *new]]
        mask = torch.where(torch.from_numpy(related), 0.0, torch.finfo(torch.bfloat16).min)
        ids, wanted = torch.tensor(self.ids)[new], torch.from_numpy(new.searchsorted(read))
        prefixes = recording.get()
        with pruning(backbone, torch.ones_like(ids, dtype=torch.bool), wanted, ids):
            output = backbone(
                input_ids=ids[None],
                position_ids=torch.tensor(self.depths)[new][None],
                attention_mask=mask[None, None],
                use_cache=bool(known or prefixes),
                **{cache_name(backbone): cache} if known else {},
            )
        if prefixes:
            prefixes.keep(prefixes.numbers(self.ids, self.parents), output[cache_name(backbone)])
        return output.last_hidden_state[0].index_select(0, wanted)

    def _known(self, read: set[int]) -> tuple[list[int], Any]:
        """The nodes that need not be computed again, and a cache of their keys and values."""
        if (prefixes := reusing.get()) is None:
            return [], None
        numbers = prefixes.numbers(self.ids, self.parents)
        known = [node for node, own in enumerate(numbers) if own in prefixes and node not in read]
        return known, prefixes.cache_of([numbers[node] for node in known]) if known else None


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
