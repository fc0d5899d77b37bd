"""End a job whose ranks cannot leave together. Nothing here is slow to import."""

import math
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NoReturn

from islands.console import complain, say
from islands.errors import EXIT_BAD_INPUT, EXIT_UNFINISHED, InputError, StoppedEarly
from islands.runtime.job_file import tell_status
from islands.runtime.launcher import launched_rank
from islands.runtime.memory import describe_shortage, is_shortage
from islands.runtime.stopping import Stopper
from islands.runtime.watchdog import Silence

if TYPE_CHECKING:
    from islands.runtime.world import World

_GOES_ON = "the same command goes on from the last checkpoint"
_SECONDS_FOR_AN_ATTEMPT = 3.0

_ending = threading.Lock()  # never released, so that only one thread speaks


def tell_stop(stop: StoppedEarly) -> None:
    say(f"Stopped, unfinished, before the search began: {stop}.", sys.stderr)


def _tell_breakdown(cause: str, stopper: Stopper) -> int:
    try:
        if stopper.retry_limit:
            stopper.retry_limit.note_broken(cause)
    except InputError as error:
        complain(str(error))
        return EXIT_BAD_INPUT
    complain(f"{cause}; {_GOES_ON}")
    return EXIT_UNFINISHED


def _tell(fault: BaseException, rank: int, world: "World | None", stopper: Stopper) -> int:
    """Returns the exit status."""
    if isinstance(fault, StoppedEarly):
        tell_stop(fault)
        return EXIT_UNFINISHED
    if isinstance(fault, Silence):
        return _tell_breakdown(str(fault), stopper)
    if is_shortage(fault):
        complain(describe_shortage(fault, rank if world and world.size > 1 else None))
        return EXIT_BAD_INPUT
    if world and world.is_transport_error(fault):
        text = " ".join(str(fault).split())
        return _tell_breakdown(f"MPI reported an error on rank {rank} ({text})", stopper)
    traceback.print_exception(fault)
    complain(f"rank {rank} failed; {_GOES_ON}")
    return 1


def _attempt(action: Callable[[], None]) -> None:
    """Behind a dead link, MPI and the file system can both block for ever."""
    thread = threading.Thread(target=action, daemon=True)
    try:
        thread.start()
    except RuntimeError:  # there is no memory for its stack
        action()
    else:
        thread.join(_SECONDS_FOR_AN_ATTEMPT)


def abandon(world: "World | None", stopper: Stopper, fault: BaseException) -> NoReturn:
    """Say why, and end every rank. Any thread may call it; `world` is None until MPI is up."""
    _ending.acquire()
    rank = world.rank if world else launched_rank()
    status = EXIT_UNFINISHED if isinstance(fault, Silence) else 1

    def tell() -> None:
        nonlocal status
        status = _tell(fault, rank, world, stopper)
        tell_status(status)

    try:
        # A fault that strikes all ranks is told by the first, whose abort silences the rest.
        time.sleep(math.log2(1 + rank) / 2)
        _attempt(tell)
        if world and world.size > 1:
            time.sleep(0.1)  # a launcher drops the output that it has not yet passed on
            _attempt(partial(world.abort, status))
    finally:
        os._exit(status)
