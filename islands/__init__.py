"""Bayesian network structure learning on MPI islands. Begin with `learn`.

Every command is also a function here. The examples in their docstrings continue this one:

>>> import islands
>>> garden = islands.sample("garden", rows=2000)
>>> result = islands.learn(garden, epochs=2)
"""

import importlib
from typing import TYPE_CHECKING, Any

from islands.common.errors import InputError, InputWarning
from islands.common.systems import refuse_windows
from islands.version import __version__ as __version__

if TYPE_CHECKING:
    from islands.api.applying import (
        evaluate,
        factor_values,
        forecast,
        impute,
        predict,
        query,
        sample,
    )
    from islands.api.causes import effect, pag
    from islands.api.checking import check
    from islands.api.estimator import BayesianNetwork
    from islands.api.fitted_network import FittedNetwork as Network
    from islands.api.graphs import compare, fit, score
    from islands.api.learning import bootstrap, learn
    from islands.api.loading import export, load
    from islands.api.reports import report, status
    from islands.api.result import Result
    from islands.api.supervised import BayesianNetworkClassifier, BayesianNetworkRegressor

__all__ = [
    "BayesianNetwork", "BayesianNetworkClassifier", "BayesianNetworkRegressor",
    "InputError", "InputWarning", "Network", "Result",
    "bootstrap", "check", "compare", "effect", "evaluate", "export", "factor_values", "fit",
    "forecast", "impute", "learn", "load", "pag", "predict", "query", "report", "sample",
    "score", "status",
]  # fmt: skip

# The public names in each module of `islands.api`.
_MODULES = {
    "causes": ("effect", "pag"),
    "checking": ("check",),
    "estimator": ("BayesianNetwork",),
    "supervised": ("BayesianNetworkClassifier", "BayesianNetworkRegressor"),
    "learning": ("bootstrap", "learn"),
    "graphs": ("compare", "fit", "score"),
    "applying": ("evaluate", "factor_values", "forecast", "impute", "predict", "query", "sample"),
    "fitted_network": ("Network",),
    "loading": ("export", "load"),
    "reports": ("report", "status"),
    "result": ("Result",),
}


def __getattr__(name: str) -> Any:
    # Imported on demand, so that a job's signal handlers are in place before numba loads.
    for module, names in _MODULES.items():
        if name in names:
            refuse_windows()
            own_name = "FittedNetwork" if name == "Network" else name
            return getattr(importlib.import_module(f"islands.api.{module}"), own_name)
    raise AttributeError(f"module 'islands' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
