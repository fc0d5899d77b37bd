"""Show progress, as a bar on a terminal or as occasional lines in a log file."""

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from islands.common.console import say
from islands.running.runtime.launcher import is_launched

# Lines in a log are a tenth of the elapsed time apart, within these bounds.
_MIN_GAP_SECONDS = 2.0
_MAX_GAP_SECONDS = 60.0


def _terminal_width(stream: TextIO) -> int | None:
    """Return the width of the terminal that shows the output, or None if it goes elsewhere.

    A launcher such as `mpirun` connects its ranks to a pipe or pseudo-terminal of its own. Under
    one, this therefore examines the launcher's output. The launcher is the most distant ancestor of
    this process that has a launcher's name.
    """
    output = Path(os.devnull)
    process = os.getppid()
    with suppress(OSError, ValueError):
        if not is_launched():
            return os.get_terminal_size(stream.fileno()).columns or None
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
    """Prints a job's messages and progress, by default to standard output, unless `quiet`."""

    def __init__(self, quiet: bool, stream: TextIO | None = None) -> None:
        self._stream = stream
        self._quiet = quiet
        self._width = _terminal_width(stream or sys.stdout)
        self._bar: Any = None
        self._started = time.monotonic()
        self._next_line = self._started + _MIN_GAP_SECONDS

    def say(self, text: str) -> None:
        """Print a line, after removing the progress bar."""
        self.close()
        if not self._quiet:
            say(text, self._stream)

    def update(self, text: str, share_done: float | None) -> None:
        """Show the current progress. `share_done` is from 0 to 1, or None if unknown."""
        now = time.monotonic()
        if self._quiet:
            return
        if self._width:
            self._draw(text, share_done, self._width)
        elif now >= self._next_line:
            line = text if share_done is None else f"{min(share_done, 1):4.0%}  {text}"
            say(line, self._stream)
            gap = min(max((now - self._started) / 10, _MIN_GAP_SECONDS), _MAX_GAP_SECONDS)
            self._next_line = now + gap

    def _draw(self, text: str, share_done: float | None, width: int) -> None:
        if self._bar is None:
            from tqdm import tqdm

            # The default lock is a semaphore, which would leak if the process were killed.
            tqdm.set_lock(threading.RLock())
            bar_format = "{desc}" if share_done is None else "{percentage:3.0f}% |{bar}| {desc}"
            self._bar = tqdm(
                total=1,
                desc=text,
                bar_format=bar_format,
                ncols=width - 1,
                file=self._stream or sys.stdout,
                leave=False,
                miniters=0,
            )
        self._bar.n = min(share_done or 0, 1)
        self._bar.set_description_str(text, refresh=False)
        self._bar.update(0)

    def close(self) -> None:
        """Remove the progress bar, if one is shown."""
        if self._bar is not None:
            self._bar.close()
            self._bar = None
