"""What Python would show as an InputWarning, as a line on the terminal."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from islands.console import warn
from islands.errors import InputWarning


@contextmanager
def warnings_as_lines() -> Iterator[None]:
    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = lambda message, *_, **__: warn(str(message))
        yield
