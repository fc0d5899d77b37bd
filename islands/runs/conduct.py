"""A job from start to end, on every rank."""

from typing import TYPE_CHECKING

from islands.runs.bootstrapping import Bootstrap
from islands.runs.job import Job
from islands.runs.record import RUNNING, Record
from islands.runs.request import Request
from islands.runs.searching import Search
from islands.runtime.stopping import Stopper
from islands.runtime.world import World
from islands.search.warm_up import prepare, search_kernels
from islands.units import counted

if TYPE_CHECKING:
    from islands.runs.steward import Steward


def conduct(world: World, stopper: Stopper, request: Request) -> tuple[str, Record | None]:
    """Carry out rank 0's request. Returns the run's status and, on rank 0, its record."""
    job = Job(world, stopper, None)
    if world.rank == 0:
        from islands.runs.steward import Steward

        job.steward = Steward(request)
    try:
        stopper.walltime = world.broadcast(request.given.get("walltime"))
        job.on_root(lambda steward: _open(steward, stopper))
        if _status(job) == RUNNING:
            _work(job, request.is_bootstrap)
        job.on_root(lambda steward: steward.conclude())
        return _status(job), job.steward.record if job.steward else None
    finally:
        if job.steward:
            job.steward.close()


def _status(job: Job) -> str:
    return job.on_root(lambda steward: steward.record.progress.status)


def _open(steward: "Steward", stopper: Stopper) -> None:
    with stopper.interruptible():
        steward.open()


def _compile(job: Job) -> None:
    with job.stopper.interruptible():
        prepare(search_kernels, quiet=job.steward is None or job.steward.quiet)


def _impute(steward: "Steward", stopper: Stopper) -> None:
    from islands.runs.imputing import impute

    impute(steward, stopper)


def _announce(steward: "Steward", n_ranks: int) -> None:
    if steward.record.replicates:
        steward.display.say(f"Resampling on {counted(n_ranks, 'rank')}.")
    else:
        algorithms = dict.fromkeys(steward.record.problem.options.algorithms[:n_ranks])
        steward.display.say(f"Searching on {counted(n_ranks, 'island')} ({', '.join(algorithms)}).")


def _work(job: Job, is_bootstrap: bool) -> None:
    # Rank 0 goes first, so that the rank that compiles is the one that can say so.
    job.on_root(lambda _: _compile(job))
    job.world.together(lambda: None if job.steward else _compile(job))
    job.on_root(lambda steward: _impute(steward, job.stopper))
    options, progress = job.on_root(lambda s: (s.record.problem.options, s.record.progress))
    if progress.status != RUNNING:
        return
    if job.steward:
        _announce(job.steward, job.world.size)
    if is_bootstrap:
        Bootstrap(job, options, progress.seconds).run()
    else:
        Search(job, options, progress).run()
