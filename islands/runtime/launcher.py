"""What started this process, as far as its environment tells. Nothing here is slow to import."""

import os
from contextlib import suppress

# Not SLURM_NTASKS, which a plain `python` in a batch script has too.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE")
_SET_BY_MPIRUN = ("OMPI_COMM_WORLD_SIZE", "MPI_LOCALNRANKS")


def _first_number(names: tuple[str, ...]) -> int | None:
    return next((int(os.environ[n]) for n in names if os.environ.get(n, "").isdigit()), None)


def is_task_of_srun() -> bool:
    """With no mpirun in between."""
    in_step = {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"} <= os.environ.keys()
    return in_step and _first_number(_SET_BY_MPIRUN) is None


def _is_typed_in_srun_shell() -> bool:
    """What is started from `srun --pty bash` inherits the shell's variables, but has no siblings.

    The tasks of a further `srun` inherit them too, and have no terminal.
    """
    if is_task_of_srun() and "SLURM_PTY_PORT" in os.environ and os.getsid(0) != os.getpid():
        with suppress(OSError):
            os.close(os.open("/dev/tty", os.O_RDONLY))
            return True
    return False


def is_launched() -> bool:
    return _first_number(_SIZES + _RANKS) is not None and not _is_typed_in_srun_shell()


def launched_size() -> int | None:
    """None if the launcher does not tell."""
    return _first_number(_SIZES) if is_launched() else 1


def launched_rank() -> int:
    return _first_number((*_RANKS, "SLURM_PROCID")) or 0
