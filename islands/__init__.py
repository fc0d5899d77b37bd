"""Bayesian network structure learning on MPI islands. See `learn` and `load`."""

from typing import TYPE_CHECKING, Any

from islands.errors import InputError

if TYPE_CHECKING:
    from islands.api import Result, learn, load

__version__ = "0.1.0"
__all__ = ["InputError", "Result", "learn", "load"]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that a job's signal handlers are in place before numba loads.
    if name not in __all__:
        raise AttributeError(f"module 'islands' has no attribute {name!r}")
    from islands import api

    return getattr(api, name)
