"""Print messages, warnings and errors to the terminal or a batch log."""

import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from islands.common.units import format_duration

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_FIRST_NOTICE_SECONDS = 2.0
_NOTICE_INTERVAL_SECONDS = 5.0


def say(text: str, stream: TextIO | None = None) -> None:
    """Print a line, to standard output by default.

    Control characters are escaped, so that a column's name cannot send commands to the terminal. If
    the reader has gone, as after `| head` or a killed launcher, output is discarded and the run
    continues.
    """
    stream = stream or sys.stdout
    text = _CONTROL_CHARACTERS.sub(lambda found: repr(found[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError:
        with suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(text: str) -> None:
    """Print a warning to standard error."""
    say(f"islands: warning: {text}", sys.stderr)


def complain(text: str) -> None:
    """Print an error message to standard error."""
    say(f"islands: error: {text}", sys.stderr)


@contextmanager
def handling_interrupts(handler: Any, instead_of: Any) -> Iterator[None]:
    """Use `handler` for Ctrl-C within the block, provided the current handler is `instead_of`.

    A handler that the calling program installed is thus left alone.
    """
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) != instead_of:
        yield
        return
    signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, instead_of)


@contextmanager
def activity_notices(activity: str, quiet: bool) -> Iterator[None]:
    """Print a notice every few seconds while the block runs, such as "still reading (2.0 s)"."""
    started = time.monotonic()
    done = threading.Event()

    def print_notices() -> None:
        pause = _FIRST_NOTICE_SECONDS
        while not quiet and not done.wait(pause):
            pause = _NOTICE_INTERVAL_SECONDS
            say(f"  still {activity} ({format_duration(time.monotonic() - started)})")

    threading.Thread(target=print_notices, daemon=True).start()
    try:
        yield
    finally:
        done.set()
