"""What started this process, as far as its environment tells. Nothing here is slow to import."""

import os
from typing import TYPE_CHECKING

from islands.errors import InputError

if TYPE_CHECKING:
    from islands.runtime.world import World

# Not SLURM_NTASKS, which a plain `python` in a batch script has too.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")
_RANKS = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PMI_ID", "PALS_RANKID", "ALPS_APP_PE")


def _first_number(names: tuple[str, ...]) -> int | None:
    return next((int(os.environ[n]) for n in names if os.environ.get(n, "").isdigit()), None)


def is_launched() -> bool:
    return _first_number(_SIZES + _RANKS) is not None


def launched_rank() -> int:
    return _first_number((*_RANKS, "SLURM_PROCID")) or 0


def connect() -> "World":
    """The job's ranks. A process that runs alone needs no MPI library."""
    from islands.runtime.world import World

    size = _first_number(_SIZES)
    if size == 1 or not is_launched():
        return World()
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(
            "no MPI library could be loaded. Load your cluster's MPI module, or point "
            "MPI4PY_LIBMPI at its libmpi.so, or run `pip install mpich` and use that mpirun"
        ) from error
    if size and MPI.COMM_WORLD.size == 1:
        library = " ".join(MPI.Get_library_version().split()[:3]).rstrip(",")
        raise InputError(
            f"the launcher started {size} processes, but each is rank 0 of 1: it does not match "
            f"the MPI library ({library}). Use that library's mpirun, or `srun --mpi=pmi2` (MPICH) "
            "or `--mpi=pmix` (Open MPI), or point MPI4PY_LIBMPI at the launcher's libmpi.so"
        )
    from islands.runtime.mpi_world import MpiWorld

    return MpiWorld(MPI.COMM_WORLD)
