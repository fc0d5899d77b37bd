"""Start MPI, and check that the launched processes form one job with one command."""

import ctypes
import shlex
import sys
from typing import Any

from islands.common.errors import AlreadyTold, InputError
from islands.running.runtime.launcher import is_task_of_srun, launched_rank, launched_size
from islands.running.runtime.lone_task import LoneTask
from islands.running.runtime.watchdog import Watchdog
from islands.running.runtime.world import World
from islands.version import __version__

_NO_LIBRARY = (
    "no MPI library could be loaded. Load your cluster's MPI module, or point MPI4PY_LIBMPI at its "
    "libmpi.so, or run `pip install mpich` and use that mpirun"
)


def _library_of(mpi: Any) -> ctypes.CDLL:
    """Return a ctypes handle through which MPI's C functions can be called.

    mpi4py holds the GIL while it waits for all ranks to start or end MPI, which would block the
    watchdog's thread. ctypes releases it.
    """
    return ctypes.CDLL(mpi.__file__)


def _start_mpi(watchdog: Watchdog) -> Any:
    """Initialise MPI and return mpi4py's `MPI` module, or None if no library can be loaded."""
    import mpi4py

    mpi4py.rc.initialize = False
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError):
        return None
    watchdog.expect_all("MPI was starting")
    if not MPI.Is_initialized():
        provided = ctypes.byref(ctypes.c_int())
        _library_of(MPI).MPI_Init_thread(None, None, MPI.THREAD_MULTIPLE, provided)
        for comm in (MPI.COMM_SELF, MPI.COMM_WORLD):
            comm.Set_errhandler(MPI.ERRORS_RETURN)
    return MPI


def end_mpi(watchdog: Watchdog) -> None:
    """Finalise MPI if it is running, while the watchdog limits the wait for other ranks."""
    if (mpi := sys.modules.get("mpi4py.MPI")) and mpi.Is_initialized() and not mpi.Is_finalized():
        watchdog.expect_all("MPI was ending")
        _library_of(mpi).MPI_Finalize()
    watchdog.expect({})


def _run_alone_or_refuse(refusal: str, watchdog: Watchdog) -> World:
    """Handle processes that cannot form one job, for the reason given in `refusal`.

    The tasks of an `srun` may be independent runs, so they continue. Any others are refused.
    """
    end_mpi(watchdog)
    if is_task_of_srun():
        return LoneTask(refusal)
    raise AlreadyTold if launched_rank() else InputError(refusal)


def _describe_launcher_mismatch(size: int, mpi: Any) -> str:
    library = " ".join(mpi.Get_library_version().split()[:3]).rstrip(",")
    return (
        f"the launcher started {size} processes, but each is rank 0 of 1: it does not match "
        f"the MPI library ({library}). Use that library's mpirun, or `srun --mpi=pmi2` (MPICH) "
        "or `--mpi=pmix` (Open MPI), or point MPI4PY_LIBMPI at the launcher's libmpi.so"
    )


def _compare_commands(commands: list[str]) -> tuple[str, bool]:
    """Return a message if the ranks' commands differ or else "", and whether no two match."""
    for rank, command in enumerate(commands):
        if command != commands[0]:
            message = (
                f"the ranks were started with different arguments: rank 0 with {commands[0]}, and "
                f"rank {rank} with {command}. Give all the same ones; for independent runs, start "
                "each by itself, with its own --out"
            )
            return message, len(set(commands)) == len(commands)
    return "", False


def join(arguments: list[str], watchdog: Watchdog) -> World:
    """Return the world of this job's ranks. A process that runs alone needs no MPI library.

    Raises an InputError if the launcher does not match the MPI library, or if the ranks differ in
    their `arguments` or their version of islands.
    """
    if (size := launched_size()) == 1:
        return World()
    if not (mpi := _start_mpi(watchdog)):
        return _run_alone_or_refuse(_NO_LIBRARY, watchdog)
    if size and mpi.COMM_WORLD.size == 1:
        return _run_alone_or_refuse(_describe_launcher_mismatch(size, mpi), watchdog)
    from islands.running.runtime.mpi_world import MpiWorld

    world = MpiWorld(mpi.COMM_WORLD)
    commands = list(world.collect(f"`{shlex.join(arguments)}` (islands {__version__})"))
    refusal, all_differ = world.broadcast(_compare_commands(commands))
    if not refusal:
        world.keep_watch(watchdog)
        return world
    world.close()
    if all_differ:
        return _run_alone_or_refuse(refusal, watchdog)
    raise AlreadyTold if world.rank else InputError(refusal)
