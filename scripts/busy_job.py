"""`islands run`, with a clock that counts a rank's processor time and leaves out its waiting.

With more ranks than cores, that is what a rank's wall clock would read if it had a core to itself.
"""

import sys
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from islands import run
from islands.runtime import mpi_world
from islands.runtime.driver import Driver


class BusyClock:
    def __init__(self) -> None:
        self._idle: float | None = None

    def read(self) -> float:
        self._idle = time.thread_time() if self._idle is None else self._idle
        return time.thread_time() - self._idle

    def excluding(self, wait: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **keywords: Any) -> Any:
            started, result = time.thread_time(), wait(*arguments, **keywords)
            if self._idle is not None:
                self._idle += time.thread_time() - started
            return result

        return timed


if __name__ == "__main__":
    clock = BusyClock()
    with (
        patch.object(Driver, "_clock", staticmethod(clock.read)),
        patch.object(mpi_world, "_wait_until", clock.excluding(mpi_world._wait_until)),
    ):
        sys.exit(run.main())
