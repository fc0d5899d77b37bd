"""Progress: a bar on a terminal, and plain lines in a log."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from islands.console import say
from islands.runtime.launcher import is_launched

_FIRST_GAP_SECONDS, _LONGEST_GAP_SECONDS = 2.0, 60.0


def _terminal_width() -> int | None:
    """The width of the terminal on which output ends up, if it is one.

    A launcher puts a pipe or a terminal of its own in between, so there the output that counts is
    that of the launcher: the last of this process's ancestors to have a launcher's name.
    """
    output, process = Path(os.devnull), os.getppid()
    with suppress(OSError, ValueError):
        if not is_launched():
            return os.get_terminal_size(sys.stdout.fileno()).columns or None
        while process > 1:
            name, _, fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")
            if any(word in name for word in ("mpirun", "mpiexec", "prterun", "srun")):
                output = Path(f"/proc/{process}/fd/1")
            process = int(fields.split()[1])
        if output.is_char_device():
            descriptor = os.open(output, os.O_WRONLY | os.O_NOCTTY)
            with os.fdopen(descriptor, "wb") as terminal:
                return os.get_terminal_size(terminal.fileno()).columns or None
    return None


class Display:
    def __init__(self, quiet: bool) -> None:
        self._quiet, self._width = quiet, _terminal_width()
        self._bar: Any = None
        self._started = time.monotonic()
        self._next_line = self._started + _FIRST_GAP_SECONDS

    def say(self, text: str) -> None:
        self.close()
        if not self._quiet:
            say(text)

    def update(self, text: str, share_done: float | None) -> None:
        now = time.monotonic()
        if self._quiet:
            return
        if self._width:
            self._draw(text, share_done, self._width)
        elif now >= self._next_line:
            say(text if share_done is None else f"{min(share_done, 1):4.0%}  {text}")
            gap = min(max((now - self._started) / 10, _FIRST_GAP_SECONDS), _LONGEST_GAP_SECONDS)
            self._next_line = now + gap

    def _draw(self, text: str, share_done: float | None, width: int) -> None:
        if self._bar is None:
            from tqdm import tqdm

            tqdm.set_lock(
                threading.RLock()
            )  # its default lock is a semaphore that a kill would leak
            form = "{desc}" if share_done is None else "{percentage:3.0f}% |{bar}| {desc}"
            self._bar = tqdm(
                total=1,
                desc=text,
                bar_format=form,
                ncols=width - 1,
                file=sys.stdout,
                leave=False,
                miniters=0,
            )
        self._bar.n = min(share_done or 0, 1)
        self._bar.set_description_str(text, refresh=False)
        self._bar.update(0)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
