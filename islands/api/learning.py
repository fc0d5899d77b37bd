"""The commands that learn a network, and that can run on many ranks."""

import os
import signal
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from islands.api.keywords import LearnKeywords, spelled_out
from islands.common.errors import StoppedEarly, warn_caller
from islands.common.settings import parse_value, real, whole
from islands.learning.options import parse_options
from islands.running.job import run_job
from islands.running.request import Request
from islands.running.runtime.ending import abandon
from islands.running.runtime.stopping import Stopper
from islands.running.runtime.watchdog import Watchdog
from islands.running.runtime.world import Outcome, World
from islands.running.tasks.bootstrap import BootstrapRecord
from islands.running.tasks.search import SearchRecord

if TYPE_CHECKING:
    from mpi4py import MPI

    from islands.api.result import Result

Folder = str | os.PathLike[str] | None


def search_request(table: Any, out: Folder, **options: Any) -> Request:
    """Check the options of a search, and return the request for it."""
    return Request(SearchRecord, table, Path(out) if out else None, parse_options(options))


def bootstrap_request(
    table: Any, out: Folder, replicates: Any = None, threshold: Any = None, **options: Any
) -> Request:
    """Check the options of a bootstrap, and return the request for it."""
    request = replace(search_request(table, out, **options), record_type=BootstrapRecord)
    if replicates is not None:
        request.task_options["replicates"] = parse_value(
            "replicates", replicates, whole(1, 1_000_000)
        )
    if threshold is not None:
        request.task_options["threshold"] = parse_value("threshold", threshold, real(0, 1))
    return request


def _world(comm: "MPI.Intracomm | None") -> World:
    if comm is None:
        return World()
    from islands.running.runtime.mpi_world import MpiWorld

    return MpiWorld(comm)


def _carry_out(comm: "MPI.Intracomm | None", ask: Callable[[], Request]) -> "Result":
    """Run the job that `ask` requests on rank 0, and return its result on every rank."""
    from islands.api.result import Result

    def request() -> Request:
        return replace(ask(), warn=warn_caller)

    stopper = Stopper(started=time.monotonic())
    world = _world(comm)
    with Watchdog(stopper.is_urgent, partial(abandon, world, stopper)) as watchdog:
        stopper.listen(signal.SIGINT)
        try:
            world.keep_watch(watchdog)
            outcome = Outcome.of(lambda: world.broadcast(run_job(world, stopper, request)))
            world.close()
        except BaseException as fault:
            if world.size > 1:
                abandon(world, stopper, fault)
            raise
        finally:
            stopper.stop_listening()
    if isinstance(outcome.error, StoppedEarly):
        raise KeyboardInterrupt(str(outcome.error))
    return Result(outcome.unwrap())


@spelled_out
def learn(
    table: Any,
    *,
    out: Folder = None,
    comm: "MPI.Intracomm | None" = None,
    **options: Unpack[LearnKeywords],
) -> "Result":
    """Learn a network's structure from a table.

    An interrupt (Ctrl-C) ends the search and returns the best graph so far.

    Args:
        table: A pandas or polars frame, a numpy array, a list of lists or a file's name.
        out: A folder for checkpoints and result files. The same call continues the run in it.
        comm: An MPI communicator. All its ranks must call, and all get the result, but only the
            arguments of rank 0 are used.
        **options: The options of `islands run`, with underscores in place of dashes.

    Raises:
        InputError: On every rank, for bad input or options. Input that is read in a way that
            changes the result gives an InputWarning on rank 0.

    >>> known = islands.learn(garden, tiers={"season": 1, "rain": 2, "sprinkler": 2}, epochs=2)
    >>> ("season", "rain") in known.arcs
    True
    """
    return _carry_out(comm, lambda: search_request(table, out, **{"quiet": True, **options}))


@spelled_out
def bootstrap(
    table: Any,
    *,
    replicates: int | None = None,
    threshold: float | None = None,
    out: Folder = None,
    comm: "MPI.Intracomm | None" = None,
    **options: Unpack[LearnKeywords],
) -> "Result":
    """Learn a network from each of many resamples of a table, and return their consensus.

    The result's `strength` gives the share of the networks in which each pair is joined, and a
    `rank` for each arc, which extends to the best of those that no network has.

    Args:
        table: As for `learn`.
        replicates: The number of resamples, by default 100.
        threshold: The strength that a pair must exceed to be in the consensus, by default 0.5.
        out: As for `learn`.
        comm: As for `learn`.
        **options: As for `learn`, except that `epochs` applies to each replicate.

    >>> resampled = islands.bootstrap(garden[["season", "rain"]], replicates=4, epochs=1)
    >>> resampled.strength["strength"].tolist()
    [1.0, 1.0]
    """
    given = {"quiet": True, **options}
    return _carry_out(comm, lambda: bootstrap_request(table, out, replicates, threshold, **given))
