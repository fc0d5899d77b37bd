"""The decorators that compile the engine's functions with numba.

A *kernel* is called from Python. A *routine* is called only from compiled code.
"""

from collections.abc import Callable
from functools import singledispatch, wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba import types
from numba.extending import lower_builtin, register_jitable, type_callable

from bncore import compile_cache
from bncore.numba_support import require_internals
from bncore.routine_compiler import RoutineCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_ROUTINE = _OPTIONS | {"_nrt": False, "pipeline_class": RoutineCompiler}

# Converts an integer to 64 bits, so that a routine is not compiled again for each size of integer.
wide = cast(Callable[[Any], int], np.int64)


def kernel(function: Function, allocates: bool = True, **options: Any) -> Function:
    """Compile a function that Python calls, and cache its machine code on disk.

    A kernel may allocate arrays. It releases the global interpreter lock, so that a rank's other
    threads can show that it is alive however long a call takes.
    """
    if numba.config.DISABLE_JIT:
        return function
    users_folder = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(compile_cache.folder())
    try:
        compiled = numba.njit(cache=True, nogil=True, _nrt=allocates, **_OPTIONS, **options)(
            function
        )
    finally:
        numba.config.CACHE_DIR = users_folder
    name = f"{function.__module__}.{function.__name__}"
    require_internals(compiled, "_cache")
    require_internals(compiled._cache, "_cache_file")
    compiled._cache._cache_file = compile_cache.KernelFiles(name)
    return cast(Function, compiled)


def frugal_kernel(function: Function) -> Function:
    """Compile a kernel that allocates no arrays, and so needs no reference counting."""
    return kernel(function, allocates=False)


def routine(function: Function, **options: Any) -> Function:
    """Compile a function that only compiled code calls, with any further options for numba.

    A routine cannot allocate arrays, which spares it all reference counting.
    """
    if numba.config.DISABLE_JIT:
        return function
    compiled = numba.njit(**_ROUTINE, no_cpython_wrapper=True, **options)(function)
    require_internals(compiled, "get_call_template")
    template_for = compiled.get_call_template

    def template_without_literals(positional: Any, named: Any) -> Any:
        return template_for(tuple(map(types.unliteral, positional)), named)

    # Numba would otherwise compile the routine again for each constant that a caller passes.
    compiled.get_call_template = template_without_literals
    return cast(Function, compiled)


def separate(function: Function) -> Function:
    """Compile a long routine that is not to be pasted into its callers.

    Numba otherwise treats all that an `inlined` function calls, at any depth, as inlined too. With
    whole regressions pasted into the search, compiling it would take many minutes.
    """
    return routine(function, forceinline=False)


def vectorised(function: Function) -> Function:
    """Compile a routine whose sums may be reordered, so that it can use vector instructions."""
    return routine(function, fastmath={"reassoc", "contract", "nsz"})


def inlined(function: Function) -> Function:
    """Compile a routine into its callers, where passing its arrays would cost more than its work.

    The function can still be called from Python, uncompiled.
    """
    return cast(Function, register_jitable(**_ROUTINE, forceinline=True)(function))


def spliced(function: Function) -> Function:
    """Paste a routine into its callers before types are inferred, so that it may return a view."""
    return cast(Function, numba.njit(**_ROUTINE, inline="always")(function))


def dispatched(default: Function) -> Function:
    """Declare a routine whose body is chosen at compile time by its first argument's class.

    Bodies are registered with `implements`. Passing a compiled function as an argument would do the
    same job, but would defeat the disk cache.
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
    """Register a body of a `dispatched` routine, for the class annotating its first argument."""

    def register(function: Function) -> Function:
        kind = next(iter(function.__annotations__.values()))
        return cast(Function, generic.register(kind, separate(function)))

    return register
