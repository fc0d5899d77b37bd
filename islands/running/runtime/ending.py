"""Abort a job after a fault that prevents its ranks from finishing together.

This module is imported before signal handlers are installed, so it must be quick to import.
"""

import math
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from islands.common.console import complain, say
from islands.common.errors import EXIT_BAD_INPUT, EXIT_UNFINISHED, InputError, StoppedEarly
from islands.running.runtime.job_file import tell_status
from islands.running.runtime.launcher import launched_rank
from islands.running.runtime.memory import describe_shortage, is_shortage
from islands.running.runtime.stopping import Stopper
from islands.running.runtime.watchdog import Silence

if TYPE_CHECKING:
    from islands.running.runtime.world import World

_HOW_TO_RESUME = "the same command goes on from the last checkpoint"
_ATTEMPT_TIMEOUT_SECONDS = 3.0

_ending = threading.Lock()  # never released, so that only one thread reports a fault


def tell_stop(stop: StoppedEarly) -> None:
    """Tell the user that the job stopped before its search or after it, with nothing to save."""
    say(f"Stopped, unfinished: {stop}. Run the same command again to go on.", sys.stderr)


def _report_communication_failure(cause: str, stopper: Stopper) -> int:
    """Report a silent rank or a network error, and return the exit status.

    The status asks for another job, unless too many jobs in a row have failed in this way.
    """
    try:
        if stopper.retry_limit:
            stopper.retry_limit.note_broken(cause)
    except InputError as error:
        complain(str(error))
        return EXIT_BAD_INPUT
    complain(f"{cause}; {_HOW_TO_RESUME}")
    return EXIT_UNFINISHED


def _report_fault(fault: BaseException, rank: int, world: "World | None", stopper: Stopper) -> int:
    """Print the message that suits a fault, and return the job's exit status."""
    if isinstance(fault, StoppedEarly):
        tell_stop(fault)
        return EXIT_UNFINISHED
    if isinstance(fault, Silence):
        return _report_communication_failure(str(fault), stopper)
    if is_shortage(fault):
        complain(describe_shortage(fault, rank if world and world.size > 1 else None))
        return EXIT_BAD_INPUT
    if world and world.is_transport_error(fault):
        text = " ".join(str(fault).split())
        return _report_communication_failure(
            f"MPI reported an error on rank {rank} ({text})", stopper
        )
    traceback.print_exception(fault)
    complain(f"rank {rank} failed; {_HOW_TO_RESUME}")
    return 1


def _attempt(action: Callable[[], None]) -> None:
    """Run `action` with a timeout, since a dead link can block MPI and file access for ever."""
    thread = threading.Thread(target=action, daemon=True)
    try:
        thread.start()
    except RuntimeError:  # there is no memory for its stack
        action()
    else:
        thread.join(_ATTEMPT_TIMEOUT_SECONDS)


def abandon(world: "World | None", stopper: Stopper, fault: BaseException) -> NoReturn:
    """Report a fault and end every rank of the job.

    Any thread may call this. `world` is None if MPI has not started yet.
    """
    _ending.acquire()
    rank = world.rank if world else launched_rank()
    status = EXIT_UNFINISHED if isinstance(fault, Silence) else 1

    def report() -> None:
        nonlocal status
        status = _report_fault(fault, rank, world, stopper)
        tell_status(status)

    try:
        # Higher ranks wait longer. A fault on all ranks is then reported once, by the lowest,
        # whose abort ends the others before they print.
        time.sleep(math.log2(1 + rank) / 2)
        _attempt(report)
        if world and world.size > 1:
            time.sleep(0.1)  # An abort discards output that the launcher has not forwarded yet.
            _attempt(partial(world.abort, status))
    finally:
        os._exit(status)
