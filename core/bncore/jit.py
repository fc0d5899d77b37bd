"""The three ways in which a function is compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

from bncore import compile_cache

Function = TypeVar("Function", bound=Callable[..., Any])

# Widens an array element, so that a routine is not compiled again for each size of integer.
wide = cast(Callable[[Any], int], np.int64)


def kernel(function: Function) -> Function:
    """An entry point from Python. It may allocate, and its machine code is cached on disk."""
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(compile_cache.folder())
    try:
        compiled = numba.njit(cache=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=True)
        return cast(Function, compiled(function))
    finally:
        numba.config.CACHE_DIR = users_folder


def routine(function: Function) -> Function:
    """Called by kernels. It cannot allocate, which spares it all reference counting."""
    compiled = register_jitable(error_model="numpy", no_cfunc_wrapper=True, _nrt=False)
    return cast(Function, compiled(function))


def inlined(function: Function) -> Function:
    """A routine so small or so hot that passing its arrays would cost more than its work."""
    compiled = register_jitable(
        error_model="numpy", no_cfunc_wrapper=True, _nrt=False, forceinline=True
    )
    return cast(Function, compiled(function))
