"""All that a notebook imports to report on stored scores. Nothing here imports torch.

The names load on first use, so that a command which only needs a label starts quickly.
"""

import sys
from importlib import import_module
from typing import Any

from jlt_nb.report import released

_NAMES = {
    "choices": "start",
    "results": "read_results",
    "selections": "UNCHANGING",
    "notes": "absent_levels",
    "printed": "paper_table beside",
    "arms": "over_seeds with_arms on_shared_cells paired ordered by_number settings_text in_words"
    " departures PAIRING PROTOCOL SHARED_PROTOCOL",
    "metrics": "matrix accuracy_curves MEASURE",
    "statistics": "correlation correlation_gap per_tenfold interval Check judge overall"
    " coupling_test MIN_POINTS MIN_UNITS UNITS",
    "labels": "number listed method_title algorithm_title measure_title level_titles saw is_fair"
    " is_clustering is_own_function wrapped size LEVELS SCORING",
    "style": "styled picture colours markers one_legend canvas box arrow COLOURS MARKERS WIDTH",
    "matrices": "draw_matrix",
    "exhibit": "Exhibit",
    "panels": "Panel measure_panel changes best",
    "widgets": "Explorer TextBox",
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names.split()}
__all__ = list(_HOMES)

sys.modules.update({f"{__name__}.{module}": released for module in released.MODULES.split()})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
