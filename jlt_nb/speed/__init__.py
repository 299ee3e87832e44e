"""The one door to the speed-ups. With `speedups: false` nothing is changed, and torch runs plain.

Only what `speed_up` has prepared skips tokens or embedding rows, and only a model whose `speedups`
is true packs its rows.
"""

from jlt_nb.speed.cpu.linear import skip_unused_rows, speed_up, steady_weights
from jlt_nb.speed.cpu.memory import release_freed_memory
from jlt_nb.speed.cpu.optimizer import AdamW
from jlt_nb.speed.cpu.packing import by_prefix, can_pack, tree_of
from jlt_nb.speed.cpu.prefixes import Prefixes, cache_name
from jlt_nb.speed.cpu.products import FastProducts
from jlt_nb.speed.cpu.pruning import pruning
from jlt_nb.speed.cpu.subnormals import subnormals_flushed

__all__ = [
    "AdamW",
    "FastProducts",
    "Prefixes",
    "by_prefix",
    "cache_name",
    "can_pack",
    "pruning",
    "release_freed_memory",
    "skip_unused_rows",
    "speed_up",
    "steady_weights",
    "subnormals_flushed",
    "tree_of",
]
