"""Backward and forward transfer in pretrained language models, and Just LM-Head Tuning.

`Run`, `Method`, `JLTHead` and `Predictor` load on first use, so that reading results never imports
torch. So does `load_metrics`, which brings in the plotting libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jlt_nb.config.declarations import Traits
from jlt_nb.data import load_stream
from jlt_nb.errors import UserError
from jlt_nb.results.reading import load_layers, load_predictions, load_results
from jlt_nb.results.study import load_study
from jlt_nb.transfer import average_accuracy, average_incremental_accuracy, bwt, fwt, gem_fwt

if TYPE_CHECKING:
    from jlt_nb.measures.jlt.users import JLTHead
    from jlt_nb.methods.base import Method
    from jlt_nb.predictor import Predictor
    from jlt_nb.report.tidy import load_metrics
    from jlt_nb.run.run import Run

__all__ = [
    "JLTHead",
    "Method",
    "Predictor",
    "Run",
    "Traits",
    "UserError",
    "average_accuracy",
    "average_incremental_accuracy",
    "bwt",
    "fwt",
    "gem_fwt",
    "load_layers",
    "load_metrics",
    "load_predictions",
    "load_results",
    "load_stream",
    "load_study",
]

_LOADED_ON_USE = {
    "JLTHead": "measures.jlt.users",
    "Method": "methods.base",
    "Predictor": "predictor",
    "Run": "run.run",
    "load_metrics": "report.tidy",
}


def __getattr__(name: str) -> Any:
    if name not in _LOADED_ON_USE:
        raise AttributeError(f"module 'jlt_nb' has no attribute {name!r}")
    return getattr(import_module(f"jlt_nb.{_LOADED_ON_USE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
