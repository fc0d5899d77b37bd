"""Check that islands supports this operating system."""

import sys

from islands.common.errors import InputError


def refuse_windows() -> None:
    """Raise an InputError on Windows. Call this before importing modules that need POSIX."""
    if sys.platform == "win32":
        raise InputError("islands does not run on Windows itself; install it under WSL")
