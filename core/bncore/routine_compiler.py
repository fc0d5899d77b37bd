"""Compile a routine only as far as a kernel needs it.

Numba optimises and assembles every function together with all that it calls, although only the
outermost one's machine code ever runs. That was half of the time to compile.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _UnassembledLibrary(JITCodeLibrary):  # type: ignore[misc]
    """It stays LLVM code, which a kernel links in and optimises with its own."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class RoutineCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.flags.no_compile = True
        state.library = _UnassembledLibrary(state.targetctx.codegen(), function.__name__)
        compiled = super().compile_extra(function)
        # Numba files a function under its entry point, which must be some built-in of its own.
        key: Any = [].clear
        state.targetctx.insert_user_function(key, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=key)
