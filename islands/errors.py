"""The ways in which a command ends early without being at fault."""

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
    """Something that the user can put right. The message names the cause."""


class AlreadyTold(InputError):
    """A refusal that another process of the same launch puts into words."""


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
    """A Python warning that points at the line which called this package."""
    package = str(Path(__file__).parent) + os.sep
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(inspect.currentframe()))
    depth = len(list(takewhile(lambda file: file.startswith(package), files)))
    warnings.warn(text, InputWarning, stacklevel=depth + 1)


def suggestion(name: str, known: Iterable[str]) -> str:
    """The tail of a message about an unknown name: its nearest match, if any is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.4)
    return f"; did you mean {by_folded[nearest[0]]!r}?" if nearest else ""


def import_extra(module: str, extra: str, package: str = "") -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(
            f"this needs {module}; install it with `pip install {package or module}`, "
            f"or with `pip install '.[{extra}]'` in the folder of the islands source"
        ) from error
