"""The ways in which a function is compiled."""

from collections.abc import Callable
from functools import singledispatch, wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.extending import lower_builtin, register_jitable, type_callable

from bncore import compile_cache
from bncore.routine_compiler import RoutineCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_ROUTINE = _OPTIONS | {"_nrt": False, "pipeline_class": RoutineCompiler}

# Widens an array element, so that a routine is not compiled again for each size of integer.
wide = cast(Callable[[Any], int], np.int64)


def kernel(function: Function, allocates: bool = True) -> Function:
    """An entry point from Python. It may allocate, and its machine code is cached on disk.

    It lets other threads run, so that a rank gives signs of life however long a call takes.
    """
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(compile_cache.folder())
    try:
        compiled = numba.njit(cache=True, nogil=True, _nrt=allocates, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder
    name = f"{function.__module__}.{function.__name__}"
    compiled._cache._cache_file = compile_cache.KernelFiles(name)
    return cast(Function, compiled)


def frugal_kernel(function: Function) -> Function:
    """An entry point that cannot allocate, as a routine cannot."""
    return kernel(function, allocates=False)


def routine(function: Function) -> Function:
    """Called by kernels. It cannot allocate, which spares it all reference counting."""
    return cast(Function, numba.njit(**_ROUTINE, no_cpython_wrapper=True)(function))


def vectorised(function: Function) -> Function:
    """A routine whose sums may be reordered, so that its loops can use vector instructions."""
    options = {"no_cpython_wrapper": True, "fastmath": {"reassoc", "contract", "nsz"}}
    return cast(Function, numba.njit(**_ROUTINE, **options)(function))


def inlined(function: Function) -> Function:
    """A routine so small or so hot that passing its arrays would cost more than its work."""
    return cast(Function, register_jitable(**_ROUTINE, forceinline=True)(function))


def spliced(function: Function) -> Function:
    """A routine that is pasted into its caller's source, and so may return a view."""
    return cast(Function, numba.njit(**_ROUTINE, inline="always")(function))


def dispatched(default: Function) -> Function:
    """A routine whose body is chosen, while compiling, by the class of its first argument.

    Passing a compiled function instead would defeat the disk cache.
    """
    generic = singledispatch(default)
    generic.register(object, routine(default))

    def body(named_tuple: Any) -> Any:
        return types.Dispatcher(generic.dispatch(named_tuple.instance_class))

    # `overload` would wrap the body in one more function, and compile it for each kind of caller.
    @type_callable(generic)  # type: ignore[untyped-decorator]
    def infer(context: Any) -> Any:
        return wraps(default)(lambda *given: body(given[0]).get_call_type(context, given, {}))

    @lower_builtin(generic, types.VarArg(types.Any))  # type: ignore[untyped-decorator]
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_function(body(signature.args[0]), signature)(builder, arguments)

    return cast(Function, generic)


def implements(generic: Any) -> Callable[[Function], Function]:
    """The body of a dispatched routine, for the class that annotates the first argument."""

    def register(function: Function) -> Function:
        kind = next(iter(function.__annotations__.values()))
        return cast(Function, generic.register(kind, routine(function)))

    return register
