"""What the user sees on the terminal or in a batch log."""

import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, TextIO

from islands.units import format_duration

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_HEARTBEAT_SECONDS = 5.0


def say(text: str, stream: TextIO | None = None) -> None:
    """Print a line in which no column's name can steer the terminal.

    A reader that has gone, such as `head` or a killed launcher, must not cost the run.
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
    say(f"islands: warning: {text}", sys.stderr)


def complain(text: str) -> None:
    say(f"islands: error: {text}", sys.stderr)


@contextmanager
def handling_interrupts(handler: Any, instead_of: Any) -> Iterator[None]:
    """Change what Ctrl-C does for a while, unless someone else has taken charge of it."""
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
def heartbeat(activity: str, quiet: bool) -> Iterator[None]:
    """Say every few seconds that a long step is still going on."""
    started, done = time.monotonic(), threading.Event()

    def beat() -> None:
        while not done.wait(_HEARTBEAT_SECONDS) and not quiet:
            say(f"  still {activity} ({format_duration(time.monotonic() - started)})")

    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
