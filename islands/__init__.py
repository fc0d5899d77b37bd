"""Bayesian network structure learning on MPI islands. See `learn` and `load`."""

import importlib
from typing import TYPE_CHECKING, Any

from islands.errors import InputError
from islands.systems import refuse_windows
from islands.version import __version__ as __version__

if TYPE_CHECKING:
    from islands.api.learning import learn
    from islands.api.result import Result, load

__all__ = ["InputError", "Result", "learn", "load"]

_HOMES = {"learn": "learning", "load": "result", "Result": "result"}


def __getattr__(name: str) -> Any:
    # Imported on demand, so that a job's signal handlers are in place before numba loads.
    if name not in _HOMES:
        raise AttributeError(f"module 'islands' has no attribute {name!r}")
    refuse_windows()
    return getattr(importlib.import_module(f"islands.api.{_HOMES[name]}"), name)
