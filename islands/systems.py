"""The operating systems on which islands runs."""

import sys

from islands.errors import InputError


def refuse_windows() -> None:
    """Before anything is imported that needs POSIX's signals, locks or limits."""
    if sys.platform == "win32":
        raise InputError("islands does not run on Windows itself; install it under WSL")
