"""The engine's use of numba's private parts, and what happens when numba cannot be used."""

import os

import numba
import pytest

from bncore.jit import kernel, routine
from bncore.numba_support import UnusableNumbaError
from support import execute, python_command, run

WITHOUT_COMPILER = {"NUMBA_DISABLE_JIT": "1"}


def test_a_routine_is_compiled_once_for_all_constants():
    @routine
    def double(number):
        return 2 * number

    @routine
    def total():
        return double(1) + double(2)

    def entry():
        return total()

    assert numba.njit(entry)() == 6
    assert len(double.signatures) == 1


@pytest.mark.parametrize(
    "name", ["_optimize_final_module", "_finalize_final_module", "_finalize_dynamic_globals"]
)
def test_a_numba_that_lacks_an_overridden_method_is_refused_at_import(name):
    script = f"import numba.core.codegen as c; del c.CPUCodeLibrary.{name}; import bncore.jit"
    done = execute(python_command("-c", script))
    assert f"UnusableNumbaError: islands relies on JITCodeLibrary.{name}" in done.stderr


def test_a_numba_that_keeps_its_cache_files_elsewhere_is_refused(monkeypatch):
    monkeypatch.setattr("numba.core.caching.FunctionCache.__init__", lambda *_: None)
    with pytest.raises(UnusableNumbaError, match="_cache_file"):
        kernel(lambda: 0)


def test_a_numba_that_types_calls_otherwise_is_refused(monkeypatch):
    monkeypatch.delattr("numba.core.dispatcher._DispatcherBase.get_call_template")
    with pytest.raises(UnusableNumbaError, match="get_call_template"):
        routine(lambda: 0)


def test_without_the_compiler_the_package_imports():
    script = "import islands, islands.learning.compiling.compiler; print(islands.learn.__name__)"
    done = execute(python_command("-c", script), env=os.environ | WITHOUT_COMPILER)
    assert done.stdout == "learn\n", done.stderr


def test_without_the_compiler_a_search_is_refused_with_the_reason(table):
    done = run(table, "--out", "run", status=2, env=os.environ | WITHOUT_COMPILER)
    assert "Unset NUMBA_DISABLE_JIT" in done.stderr
