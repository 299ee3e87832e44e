"""The speed-ups. Other packages import them from here.

Each gives the results of plain torch, up to rounding. `speedups: false` turns them all off.
"""

from jlt_nb.speed.cpu.linear import cached_weight_casts, skip_unused_embeddings, speed_up
from jlt_nb.speed.cpu.memory import release_freed_memory
from jlt_nb.speed.cpu.optimizer import AdamW
from jlt_nb.speed.cpu.packing import additive_mask, by_prefix, can_pack, tree_of
from jlt_nb.speed.cpu.products import FastMatmul
from jlt_nb.speed.cpu.subnormals import subnormals_flushed
from jlt_nb.speed.cuda.capture import has_graphs
from jlt_nb.speed.cuda.replay import Graphs
from jlt_nb.speed.cuda.whole_steps import steps_from_cuda_graph

__all__ = [
    "AdamW",
    "FastMatmul",
    "Graphs",
    "additive_mask",
    "by_prefix",
    "cached_weight_casts",
    "can_pack",
    "has_graphs",
    "release_freed_memory",
    "skip_unused_embeddings",
    "speed_up",
    "steps_from_cuda_graph",
    "subnormals_flushed",
    "tree_of",
]
