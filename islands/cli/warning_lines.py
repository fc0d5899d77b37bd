"""Show Python's warnings as the command line's own."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from islands.common.console import warn
from islands.common.errors import InputWarning


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    """Print each warning as one line, without a file name or a line number."""
    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = lambda message, *_, **__: warn(str(message))
        yield
