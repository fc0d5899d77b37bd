"""Find out from the environment whether a launcher, such as `mpirun`, started this process.

This module is imported before signal handlers are installed, so it must be quick to import.
"""

import os
from contextlib import suppress

# SLURM_NTASKS is left out, because it is also set for a plain `python` in a batch script.
_SIZE_VARIABLES = (
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
)
_RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "PMIX_RANK",
    "PMI_ID",
    "PALS_RANKID",
    "ALPS_APP_PE",
)
_SET_BY_MPIRUN = ("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS")


def _first_number(names: tuple[str, ...]) -> int | None:
    """Return the value of the first of these environment variables that holds a number."""
    for name in names:
        if os.environ.get(name, "").isdigit():
            return int(os.environ[name])
    return None


def is_task_of_srun() -> bool:
    """Tell whether Slurm's `srun` started this process directly, with no `mpirun` in between."""
    in_step = {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"} <= os.environ.keys()
    return in_step and _first_number(_SET_BY_MPIRUN) is None


def _is_typed_in_srun_shell() -> bool:
    """Tell whether this command was typed in an interactive shell from `srun --pty bash`.

    Such a command inherits the shell's Slurm variables, although it runs alone. The tasks of a
    further `srun` inherit them too, but they have no terminal.
    """
    if is_task_of_srun() and "SLURM_PTY_PORT" in os.environ and os.getsid(0) != os.getpid():
        with suppress(OSError):
            os.close(os.open("/dev/tty", os.O_RDONLY))
            return True
    return False


def is_launched() -> bool:
    """Tell whether a launcher started this process as one of its ranks or tasks."""
    return (
        _first_number(_SIZE_VARIABLES + _RANK_VARIABLES) is not None
        and not _is_typed_in_srun_shell()
    )


def launched_size() -> int | None:
    """Return the number of processes launched, or None if the launcher does not say."""
    return _first_number(_SIZE_VARIABLES) if is_launched() else 1


def launched_rank() -> int:
    """Return this process's rank according to the launcher, or 0 if there is no launcher."""
    return _first_number((*_RANK_VARIABLES, "SLURM_PROCID")) or 0
