"""Run a search for the studies of ranks: `python -m scripts.busy_job GOAL ARGUMENTS...`.

It is `islands run`, but ends once an island reaches the score GOAL. With more ranks than cores, its
clock counts a rank's processor time and leaves out its waiting. That estimates what a wall clock
would show if each rank had a core to itself. `--processor-time`, before GOAL, always chooses it.
"""

import sys
import time
from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from mpi4py import MPI

from islands import run
from islands.running.runtime import mpi_world
from islands.running.runtime.driver import Driver
from islands.running.tasks.island_search import Search
from scripts.measuring import has_a_core_each


class BusyClock:
    """A clock of this thread's processor time, less the time spent waiting for other ranks."""

    def __init__(self) -> None:
        self._idle: float | None = None

    def read(self) -> float:
        """Return the busy seconds since the first call."""
        self._idle = time.thread_time() if self._idle is None else self._idle
        return time.thread_time() - self._idle

    def excluding(self, wait: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap a function so that the time spent in it is not counted."""

        def timed(*arguments: Any, **keywords: Any) -> Any:
            started = time.thread_time()
            result = wait(*arguments, **keywords)
            if self._idle is not None:
                self._idle += time.thread_time() - started
            return result

        return timed


def _ending_at(goal: float) -> Callable[[Search], str]:
    is_done = Search.is_done

    def is_done_or_there(search: Search) -> str:
        is_there = any(report.score >= goal for report in search._reports)
        return "the goal is reached" if is_there else is_done(search)

    return is_done_or_there


if __name__ == "__main__":
    clock = BusyClock()
    wants_processor_time = sys.argv[1] == "--processor-time"
    if wants_processor_time:
        del sys.argv[1]
    patch.object(Search, "is_done", _ending_at(float(sys.argv.pop(1)))).start()
    if wants_processor_time or not has_a_core_each(MPI.COMM_WORLD.size):
        patch.object(Driver, "_clock", staticmethod(clock.read)).start()
        patch.object(mpi_world, "_wait_until", clock.excluding(mpi_world._wait_until)).start()
    sys.exit(run.main())
