"""Check that the installed numba can compile the kernels.

The engine replaces a few private parts of numba. If a release renamed one, the replacement would
silently have no effect, so each is checked where it is made.
"""

import numba


class UnusableNumbaError(RuntimeError):
    """The kernels cannot be compiled with numba as it is installed or configured."""


def require_internals(owner: object, *names: str) -> None:
    """Raise an error unless `owner`, a class or object of numba's, has all these attributes."""
    for name in names:
        if not hasattr(owner, name):
            kind = owner if isinstance(owner, type) else type(owner)
            raise UnusableNumbaError(
                f"islands relies on {kind.__name__}.{name}, which numba {numba.__version__} does "
                "not have. Install islands again with pip, which selects a supported numba"
            )


def require_compiler() -> None:
    """Raise an error if numba's compiler is switched off."""
    if numba.config.DISABLE_JIT:
        raise UnusableNumbaError(
            "NUMBA_DISABLE_JIT is set, but scoring and searching use processor instructions that "
            "exist only in compiled code. Unset NUMBA_DISABLE_JIT"
        )
