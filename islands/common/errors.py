"""The expected errors and warnings, their exit statuses, and helpers that word them."""

import difflib
import importlib
import inspect
import os
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from types import ModuleType

EXIT_BAD_INPUT = 2
EXIT_UNFINISHED = 75  # EX_TEMPFAIL: run the same command again


class InputError(ValueError):
    """An error in the data, options or environment that the user can fix.

    The message names the cause. A command prints it without a traceback, and exits with status 2.
    """


class AlreadyTold(InputError):
    """An InputError whose message another process of the same launch prints."""


class InputWarning(UserWarning):
    """The input was read in a way that changes the result, and that the user did not ask for.

    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=islands.InputWarning):
    ...     "id" in islands.learn(garden.reset_index(names="id"), epochs=1).variables
    False
    """


class StoppedEarly(BaseException):
    """The job was told to stop before it had anything new to save."""


@contextmanager
def explained(action: str) -> Iterator[None]:
    """Turn a failure of the file system into an InputError that says what was being done."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot {action}: {error.strerror or error}") from error


def warn_caller(text: str) -> None:
    """Issue an InputWarning that points at the user's line of code, outside this package."""
    package = str(Path(__file__).parents[1]) + os.sep
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe()))
    depth = len(list(takewhile(lambda file: file.startswith(package), files)))
    warnings.warn(text, InputWarning, stacklevel=depth + 1)


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return "; did you mean ...?" with the known name closest to `name`, or "" if none is."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.4)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def import_extra(module: str, extra: str, package: str = "") -> ModuleType:
    """Import an optional dependency, or raise an InputError that says how to install it.

    `extra` is the extra of islands that provides it, and `package` its name for pip, if different.
    """
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs {module}; install it with `pip install {package or module}`, "
            f"or with `pip install '.[{extra}]'` in the folder of the islands source"
        ) from error
