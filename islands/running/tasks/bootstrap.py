"""The bootstrap task. Each rank learns a network from one resample of the rows after another.

A replicate depends only on the seed and its own number, so neither the number of ranks nor an
interruption can change the result.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, ClassVar

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import NONE
from islands.common.console import warn
from islands.common.errors import InputError
from islands.common.state import State
from islands.common.units import counted, format_duration
from islands.data.schema.arcs import Arc
from islands.learning.compiling.compiler import Compiler
from islands.learning.options import Options
from islands.learning.ranking.ranks import arc_merits, in_rank_order
from islands.learning.ranking.weighted_arcs import WeightedArcs
from islands.learning.replicate import Replicate
from islands.learning.stages.stage import Stage
from islands.model.graphs.consensus import FIRM, add_votes, consensus, strengths, votes_of
from islands.model.graphs.structure import Structure
from islands.running.runtime.progress import FINISHED, OUT_OF_TIME
from islands.running.runtime.task import Clock, Snapshot, Task
from islands.running.runtime.world import World
from islands.running.tasks.record import CsvContent, TaskRecord

STRENGTH_COLUMNS = ("strength", "direction", "rank")  # of strength.csv, after those of the arc
_MIN_ADVISED_REPLICATES = 50


@dataclass
class BootstrapRecord(TaskRecord):
    """The record of a bootstrap, whose arcs are the consensus of the replicates."""

    kind = "bootstrap"
    work_unit = "replicate"
    result_file = "strength.csv"
    score_prefix = "The consensus has "
    fixed_options = ("epochs", "generations")  # every replicate must get the same effort
    shares_stages = False
    arc_columns: ClassVar[Mapping[str, Any]] = {"strength": 0.0, "direction": None}

    wanted: int = 100  # the number of replicates
    threshold: float = 0.5  # the strength that a pair needs to be in the consensus
    # Why the bootstrap had finished, in a job that only changes the threshold. It is not saved.
    earlier_reason: str = ""
    done: Ints = field(default_factory=lambda: np.zeros(0, np.int64))  # the replicates' numbers
    # Rows of (parent, child, votes). A replicate gives two votes to a directed arc of its CPDAG,
    # and one to each direction of an undirected edge.
    votes: Ints = field(default_factory=lambda: np.zeros((0, 3), np.int64))
    # Rows of (replicate, parent, child) for each replicate's DAG, after a (replicate, -1, -1).
    graphs: Ints = field(default_factory=lambda: np.zeros((0, 3), np.int32))

    def needs(self, stage: type[Stage]) -> bool:
        return super().needs(stage) and not stage.only_guides_search  # each replicate has its own

    def compile(self, compiler: Compiler, ranks: range, n_ranks: int) -> None:
        compiler.scoring()
        compiler.ranking()
        for algorithm in self.problem.options.searching.algorithms:
            compiler.searching(self.problem.plan, algorithm)

    def task(self, world: World) -> Task:
        return Bootstrap(world, self)

    def apply_request(self, options: Options, **task_options: Any) -> bool:
        """Adopt `replicates` and `threshold`, and return whether the result will change."""
        # Votes cannot be withdrawn, so the number cannot fall below a replicate that is done.
        min_wanted = int(self.done.max(initial=0)) + 1
        self.wanted = max(task_options.get("replicates") or self.wanted, min_wanted)
        old_threshold = self.threshold
        self.threshold = task_options.get("threshold", old_threshold)
        time_limit = options.budget.time_limit
        has_time = self.progress.total_seconds < (time_limit or np.inf)
        # A job stops slightly before its limit, and the same limit must not start another.
        was_stopped_by_this_limit = (
            self.progress.reason == OUT_OF_TIME
            and time_limit == self.problem.options.budget.time_limit
        )
        has_more = self.wanted > len(self.done) and has_time and not was_stopped_by_this_limit
        if self.progress.status == FINISHED and not has_more:
            self.earlier_reason = self.progress.reason
        return has_more or self.threshold != old_threshold

    def structure(self) -> Structure:
        """Return the consensus, with an arc directed only if the replicates agree on it."""
        graph = super().structure()
        agreed = {arc for arc, row in self.arc_statistics().items() if row["direction"] >= FIRM}
        return replace(graph, undirected=set(graph.arcs) - agreed)

    @property
    def work_done(self) -> int:
        return len(self.done)

    def arc_statistics(self) -> dict[Arc, dict[str, Any]]:
        """Return the strength and direction of both arcs of each pair that a replicate joins."""
        names = self.problem.dataset.names
        return {
            (names[parent], names[child]): {"strength": strength, "direction": direction}
            for parent, child, strength, direction in strengths(self.votes, len(self.done))
            if child < self.problem.score.n_nodes  # no arc points into the past
        }

    def replicate_arcs(self) -> list[Ints]:
        """Return the arcs of each replicate's DAG, or raise InputError if none was kept."""
        if not len(self.graphs):
            raise InputError(
                "the bootstrap holds no replicate's graph, as it is unfinished or from an older "
                "release. Continue it with more --replicates, or make a new one"
            )
        starts = np.flatnonzero(self.graphs[:, 1] == NONE)
        return [rows[1:, 1:] for rows in np.split(self.graphs, starts[1:])]

    def result_content(self) -> CsvContent:
        return CsvContent((*self.arc_header, *STRENGTH_COLUMNS), self._ranked_rows())

    def _ranked_rows(self) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of `strength.csv`, beginning with the likeliest arc."""
        problem = self.problem
        names = problem.dataset.names
        joined = strengths(self.votes, len(self.done))
        merits = WeightedArcs(self.votes[:, :2], self.votes[:, 2] / max(2 * len(self.done), 1))
        # The weak arcs take a pass over the table, and a job that is told to stop cannot wait.
        if self.progress.status == FINISHED:
            Compiler(problem.score, None).ranking()
            # This is not `arcs`, so that the threshold changes no rank.
            majority = consensus(joined, problem.stated.search_knowledge)
            graph = problem.factors.added_to_arcs(majority)
            rng = np.random.default_rng(problem.options.searching.seed)
            merits = arc_merits(
                problem.score, self.data, problem.search_knowledge, graph, merits, rng
            )
        rows = (
            row
            for row in in_rank_order(joined, merits)
            if row.child < problem.score.n_nodes and row.parent < problem.factors.first_column
        )
        for rank, (parent, child, *statistics) in enumerate(rows, 1):
            yield *self.arc_cells((names[parent], names[child])), *statistics, rank


class Bootstrap(Task):
    """The task that learns the replicates. They are dealt out to the ranks in turn."""

    name = "bootstrap"

    def __init__(self, world: World, record: BootstrapRecord) -> None:
        self._world = world
        self._record = record
        self._problem = record.problem.for_resampling().shared(world)
        self._replicate: Replicate | None = None  # the one that this rank is working on
        # The votes and the arcs of each replicate that this rank has finished since the last
        # checkpoint.
        self._new_votes: dict[int, list[tuple[int, int, int]]] = {}
        self._new_graphs: list[Ints] = []
        self._n_done_before = len(record.done)  # by earlier jobs
        self._n_done_here = 0  # by this rank, in this job
        self._n_done = self._n_done_before
        self._deal_replicates(in_progress=[])
        self._warn_if_few(record.wanted)

    def _warn_if_few(self, n_replicates: int) -> None:
        if self._world.rank == 0 and n_replicates < _MIN_ADVISED_REPLICATES:
            # This is twice the largest standard error of a proportion.
            error = min(n_replicates**-0.5, 1)
            warn(
                f"with only {counted(n_replicates, 'replicate')}, a strength may be off by "
                f"{error:.2f}; use at least {_MIN_ADVISED_REPLICATES} (--replicates)"
            )

    def _deal_replicates(self, in_progress: list[int]) -> None:
        """Queue this rank's share of the replicates that are neither done nor in progress."""
        pending = np.setdiff1d(np.arange(self._record.wanted), [*self._record.done, *in_progress])
        own = pending[self._world.rank :: self._world.size]
        self._queue = own[::-1].tolist()  # the next one is last

    @property
    def announcement(self) -> str:
        return f"Resampling on {counted(self._world.size, 'rank')}."

    def report(self) -> Sequence[float]:
        return [self._n_done_here]

    def step(self, clock: Clock) -> None:
        if not self._replicate and self._queue:
            self._replicate = Replicate(self._queue.pop(), self._problem)
        if self._replicate and (arcs := self._replicate.step()) is not None:
            is_fixed = self._problem.knowledge.fixer()
            votes = votes_of(arcs, is_fixed, self._problem.identities.pairs)
            self._new_votes[self._replicate.number] = votes
            rows = np.insert(np.vstack(([NONE, NONE], arcs)), 0, self._replicate.number, axis=1)
            self._new_graphs.append(rows.astype(np.int32))
            self._replicate = None
            self._n_done_here += 1

    def review(self, reports: Floats) -> None:
        self._n_done = self._n_done_before + int(reports.sum())

    def is_done(self) -> str:
        if self._n_done >= self._record.wanted:
            return "all replicates are done"
        return self._record.earlier_reason

    def cut_short(self) -> None:
        n_done = self._n_done_before + sum(self._world.collect(self._n_done_here))
        if self._world.rank == 0 and not n_done:
            raise InputError("--time-limit is too short for one replicate")
        if self._record.wanted >= _MIN_ADVISED_REPLICATES:  # otherwise it has warned already
            self._warn_if_few(n_done)

    def snapshot(self) -> Snapshot:
        elapsed = format_duration(self._record.progress.seconds)
        wanted = self._record.wanted
        text = f"{elapsed}, {self._n_done:,} of {counted(wanted, 'replicate')}"
        return Snapshot(text, self._n_done / wanted, {"replicates": self._n_done})

    def gather(self) -> None:
        record = self._record
        for votes in self._world.collect(self._new_votes):
            record.votes = add_votes(record.votes.tolist(), *votes.values())
            record.done = np.union1d(record.done, np.array(list(votes), np.int64))
        graphs = np.vstack([record.graphs, *chain(*self._world.collect(self._new_graphs))])
        record.graphs = graphs[np.argsort(graphs[:, 0], kind="stable")]
        self._new_votes = {}
        self._new_graphs = []
        if self._world.rank == 0:
            rows = strengths(record.votes, len(record.done))
            record.arcs = consensus(rows, self._problem.search_knowledge, record.threshold)
            record.score = record.problem.score.of_graph(record.data, record.scored_arcs)

    def state(self) -> State:
        return self._replicate.state() if self._replicate else {}

    def restore(self, state: State, inherited: list[State]) -> None:
        own = []
        if state and (number := state["replicate"].item()) < self._record.wanted:
            self._replicate = Replicate(number, self._problem)
            self._replicate.restore(state)
            own.append(number)
        in_progress = [number for numbers in self._world.collect(own) for number in numbers]
        self._deal_replicates(self._world.broadcast(in_progress))
