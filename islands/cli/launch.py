"""Start a job on every rank, and end it on every rank, whatever happens.

Signal handlers go in first, so nothing that is slow to import is imported at the top.
"""

import math
import os
import sys
import time
import traceback
from typing import TYPE_CHECKING

from islands.console import complain, say
from islands.errors import EXIT_BAD_INPUT, EXIT_UNFINISHED, InputError, StoppedEarly
from islands.runtime.launcher import connect, launched_rank
from islands.runtime.stopping import STOP_SIGNALS, Stopper

if TYPE_CHECKING:
    from islands.runtime.world import World

_SECONDS_FOR_RANK_0_TO_SPEAK = 2.0


def launch(command: str, arguments: list[str]) -> int:
    stopper = Stopper(started=time.monotonic() - time.process_time())
    stopper.listen(*STOP_SIGNALS)
    for library in ("OPENBLAS", "OMP", "MKL"):  # each rank has one core
        os.environ.setdefault(f"{library}_NUM_THREADS", "1")
    try:
        world = connect()
    except InputError as error:
        if launched_rank():  # the launcher ends the job when the first process leaves
            time.sleep(_SECONDS_FOR_RANK_0_TO_SPEAK)
        else:
            complain(str(error))
        return EXIT_BAD_INPUT
    try:
        status = _run(command, arguments, world, stopper)
        world.close()
    except BaseException as fault:
        # A fault that strikes all ranks is told by the first, whose abort silences the rest.
        time.sleep(math.log2(1 + world.rank) / 2)
        what = "lost contact with another rank"
        if not world.is_lost_contact(fault):
            what = "failed"
            traceback.print_exc()
        complain(f"rank {world.rank} {what}; the same command goes on from the last checkpoint")
        world.abort()
        return 1
    return status


def _run(command: str, arguments: list[str], world: "World", stopper: Stopper) -> int:
    from islands.cli.learning import carry_out

    try:
        return carry_out(command, arguments, world, stopper)
    except InputError as error:
        if world.rank == 0:
            complain(str(error))
        return EXIT_BAD_INPUT
    except StoppedEarly as stop:
        if world.rank == 0:
            say(f"Stopped, unfinished, before the search began: {stop}.", sys.stderr)
        return EXIT_UNFINISHED
