"""Start a job on every rank, and end it on every rank, whatever happens.

The signal handlers must be installed first, so slow imports are put off until they are needed.
"""

import argparse
import gc
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from islands.common.console import complain
from islands.common.errors import (
    EXIT_BAD_INPUT,
    EXIT_UNFINISHED,
    AlreadyTold,
    InputError,
    StoppedEarly,
)
from islands.common.units import parse_duration
from islands.running.runtime.ending import abandon, tell_stop
from islands.running.runtime.job_file import tell_status
from islands.running.runtime.retry_limit import RetryLimit
from islands.running.runtime.stopping import STOP_SIGNALS, Stopper
from islands.running.runtime.watchdog import Watchdog

if TYPE_CHECKING:
    from islands.running.runtime.world import World

_SECONDS_FOR_ANOTHER_RANK_TO_REPORT = 2.0


def launch(command: str, arguments: list[str]) -> int:
    """Run this rank's part of a command that uses all ranks, and return its exit status."""
    stopper = Stopper(started=time.monotonic() - time.process_time())
    stopper.listen(*STOP_SIGNALS)
    _read_stop_options(stopper, arguments)
    for library in ("OPENBLAS", "OMP", "MKL"):  # each rank has one core
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    world: World | None = None
    try:
        stopper.listen_to_job_script()
        stopper.enforce_interrupts(lambda stop: abandon(world, stopper, stop))
        with Watchdog(stopper.is_urgent, lambda fault: abandon(world, stopper, fault)) as watchdog:
            from islands.running.runtime.mpi_startup import end_mpi, join

            try:
                world = join([command, *arguments], watchdog)
            except InputError as error:
                status = _refuse(error)
            else:
                status = _run(command, arguments, world, stopper)
                stopper.is_preparing = False
                if world.rank == 0:
                    tell_status(status)
                world.close()
                world = None  # MPI can no longer be asked to abort
            end_mpi(watchdog)
            gc.freeze()  # collecting numba's objects would delay the exit by up to a second
            return status
    except InputError as error:
        return _refuse(error)
    except BaseException as fault:
        abandon(world, stopper, fault)


def _read_stop_options(stopper: Stopper, arguments: list[str]) -> None:
    """Give the stopper the walltime and the folder, in case this rank never hears from rank 0.

    Errors are ignored here, because rank 0 checks the whole command line later.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--walltime", type=parse_duration)
    parser.add_argument("--out", "--resume", type=Path)
    with suppress(argparse.ArgumentError):
        given, _ = parser.parse_known_args(arguments)
        stopper.walltime = given.walltime
        stopper.retry_limit = RetryLimit(given.out) if given.out else None


def _refuse(error: InputError) -> int:
    if isinstance(error, AlreadyTold):  # a launcher may end the job when the first process leaves
        time.sleep(_SECONDS_FOR_ANOTHER_RANK_TO_REPORT)
    else:
        complain(str(error))
    return EXIT_BAD_INPUT


def _run(command: str, arguments: list[str], world: "World", stopper: Stopper) -> int:
    from islands.cli.learning import carry_out

    try:
        return carry_out(command, arguments, world, stopper)
    except InputError as error:
        return EXIT_BAD_INPUT if world.rank else _refuse(error)
    except StoppedEarly as stop:
        if world.rank == 0:
            tell_stop(stop)
        return EXIT_UNFINISHED
