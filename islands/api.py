"""The Python interface."""

import os
import signal
import time
import traceback
from pathlib import Path
from typing import TYPE_CHECKING, Any

from islands.errors import InputError, StoppedEarly
from islands.options import parse_options
from islands.runs.conduct import conduct
from islands.runs.folder import RunFolder
from islands.runs.request import Request
from islands.runs.result import Result
from islands.runtime.stopping import Stopper
from islands.runtime.world import World

if TYPE_CHECKING:
    from mpi4py import MPI

__all__ = ["Result", "learn", "load"]


def _world(comm: "MPI.Intracomm | None") -> World:
    if comm is None:
        return World()
    from islands.runtime.mpi_world import MpiWorld

    return MpiWorld(comm)


def learn(
    table: Any,
    *,
    out: str | os.PathLike[str] | None = None,
    comm: "MPI.Intracomm | None" = None,
    **options: Any,
) -> Result:
    """Learn a network's structure from a pandas data frame or a table's file.

    `options` are those of `islands run`, with underscores for dashes. With `out`, the run is
    checkpointed in that folder, and the same call goes on with it. With `comm`, every rank must
    call; rank 0's arguments count, and all get the result. An interrupt returns the best so far.

    Raises InputError, on every rank, for what the command line refuses.
    """
    stopper, world = Stopper(started=time.monotonic()), _world(comm)
    stopper.listen(signal.SIGINT)
    try:
        given = world.on_root(lambda: parse_options({"quiet": True} | options))
        _, record = conduct(world, stopper, Request(table, Path(out) if out else None, given))
        record = world.broadcast(record)
    except InputError:
        world.close()
        raise
    except StoppedEarly as stop:
        world.close()
        raise KeyboardInterrupt(str(stop)) from None
    except BaseException:
        if world.size > 1:
            traceback.print_exc()
            world.abort()
        raise
    finally:
        stopper.stop_listening()
    world.close()
    assert record
    return Result(record)


def load(folder: str | os.PathLike[str]) -> Result:
    """The run or bootstrap in `folder`, as of its last checkpoint."""
    return Result(RunFolder(Path(folder)).load())
