"""Compile a routine only as far as the kernels that call it need.

Numba optimises and assembles every function together with all that it calls, although only the
outermost function's machine code ever runs. Skipping that for routines nearly halves the compile
time.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from bncore.numba_support import require_internals

require_internals(
    JITCodeLibrary,
    "_optimize_final_module",
    "_finalize_final_module",
    "_finalize_dynamic_globals",
    "_finalized",
)
require_internals(Compiler, "compile_extra")


class _UnassembledLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A library that stays LLVM code, which a kernel links in and optimises with its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class RoutineCompiler(Compiler):  # type: ignore[misc]
    """A numba pipeline that stops before it generates machine code."""

    def compile_extra(self, function: Any) -> Any:
        """Compile `function` to LLVM code, and register it so that kernels can call it."""
        state = self.state
        state.flags.no_compile = True
        state.library = _UnassembledLibrary(state.targetctx.codegen(), function.__name__)
        compiled = super().compile_extra(function)
        # Numba registers a function under its entry point. A routine has none, so a new built-in
        # method serves as a unique key.
        key: Any = [].clear
        state.targetctx.insert_user_function(key, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=key)
