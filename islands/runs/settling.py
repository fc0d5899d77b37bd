"""Put an island on each rank: a new one, or one from the checkpoint."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from bncore.arrays import Ints
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import Graph
from bncore.scores.table import Table, build_table
from islands.optimisers.optimiser import State
from islands.options import Options
from islands.runs.job import Job
from islands.search.island import Island
from islands.search.streams import ISLAND, random_stream

if TYPE_CHECKING:
    from islands.runs.steward import Steward


class _Inheritance(NamedTuple):
    state: State | None
    orphans: list[Graph]  # the best graphs of saved islands that now have no rank


def _inheritances(steward: "Steward", n_ranks: int) -> Iterator[_Inheritance]:
    folder, n_saved = steward.folder, len(steward.record.islands)
    for rank in range(n_ranks):
        if folder is None or rank >= n_saved:
            yield _Inheritance(None, [])
        else:
            dropped = range(rank + n_ranks, n_saved, n_ranks)
            orphans = [Graph(**folder.island(number, "best")) for number in dropped]
            yield _Inheritance(folder.island(rank), orphans)


def _rules(steward: "Steward") -> tuple[Constraints, Ints]:
    problem = steward.record.problem
    return problem.knowledge.constraints, problem.knowledge.parent_lists(steward.record.arcs)


def settle_island(job: Job, options: Options, epoch: int) -> tuple[Island, list[Graph]]:
    """This rank's island, and the orphans that it is to take in.

    An island that is new to a resumed run starts from the best graph, on a stream of its own.
    """
    world = job.world
    table = Table(
        *world.share(
            lambda: build_table(job.root.record.codes, job.root.record.problem.dataset.arity)
        )
    )
    constraints, start = job.on_root(_rules)
    algorithm = options.algorithms[world.rank % len(options.algorithms)]
    rng = random_stream(options.seed, ISLAND, world.rank, epoch)
    island = Island(table, constraints, start, options, algorithm, rng)
    state, orphans = world.deal(_inheritances(job.steward, world.size) if job.steward else [])
    if state:
        island.restore(state)
    return island, orphans
