"""The bootstrap: each rank learns from one resample of the rows after another.

A replicate depends on the seed and its own number alone, so neither the ranks nor a break can
change the result.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bncore.arrays import Floats, Ints
from islands.console import warn
from islands.errors import InputError
from islands.graphs.consensus import FIRM, add_votes, consensus, strengths, votes_of
from islands.graphs.structure import Structure
from islands.runtime.progress import FINISHED, OUT_OF_TIME
from islands.runtime.task import Clock, Snapshot, Task
from islands.runtime.world import World
from islands.schema.dataset import DataMatrix
from islands.state import State
from islands.tasks.options import Options
from islands.tasks.record import Record
from islands.tasks.replicate import Replicate
from islands.tasks.warm_up import Compiler
from islands.units import counted, format_duration

_FEW_REPLICATES = 50


@dataclass
class BootstrapRecord(Record):
    """Its arcs are the consensus."""

    kind, subject, table_file = "bootstrap", "The consensus has ", "strength.csv"
    fixed_options = ("epochs", "generations")  # the effort of each replicate

    wanted: int = 100
    threshold: float = 0.5
    ending: str = ""  # why a job that only changes the threshold learns no more; it is not saved
    done: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    # Rows of (parent, child, votes). A replicate has two for a directed arc, or one each way.
    votes: Ints = field(default_factory=lambda: np.zeros((0, 3), np.int64))

    def compile(self, compiler: Compiler, ranks: range, n_ranks: int) -> None:
        compiler.scoring()
        for algorithm in self.problem.options.searching.algorithms:
            compiler.searching(self.problem.plan, algorithm)

    def task(self, world: World) -> Task:
        return Bootstrap(world, self)

    def extend(self, options: Options, **wishes: Any) -> bool:
        begun = int(self.done.max(initial=0)) + 1
        self.wanted = max(wishes.get("replicates") or self.wanted, begun)
        has_time = self.progress.seconds < (options.budget.time_limit or np.inf)
        is_new = options.budget.time_limit != self.problem.options.budget.time_limit
        was_cut = self.progress.reason == OUT_OF_TIME
        before, self.threshold = self.threshold, wishes.get("threshold", self.threshold)
        has_more = self.wanted > len(self.done) and has_time and (is_new or not was_cut)
        if self.progress.status == FINISHED and not has_more:
            self.ending = self.progress.reason
        return has_more or self.threshold != before

    def structure(self) -> Structure:
        """A direction is known where the replicates agree on it, whatever the consensus implies."""
        graph = super().structure()
        firm = {row[:2] for row in self.strength if row[3] >= FIRM}
        return replace(graph, undirected=set(graph.arcs) - firm)

    @property
    def work_done(self) -> tuple[int, str]:
        return len(self.done), "replicate"

    @property
    def strength(self) -> list[tuple[str, str, float, float]]:
        names, rows = self.problem.dataset.names, strengths(self.votes, len(self.done))
        return [(names[row.parent], names[row.child], *row[2:]) for row in rows]

    def table(self) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        return ("from", "to", "strength", "direction"), self.strength


class Bootstrap(Task):
    name = "bootstrap"

    def __init__(self, world: World, record: BootstrapRecord) -> None:
        self._world, self._record, self._problem = world, record, record.problem
        self._data = DataMatrix(*world.share(lambda: record.problem.dataset.data))
        self._replicate: Replicate | None = None
        self._ballots: dict[int, list[tuple[int, int, int]]] = {}  # since the last checkpoint
        self._n_done_before = self._n_done = len(record.done)
        self._n_done_here = 0
        self._share_out(in_hand=[])
        self._warn_if_few(record.wanted)

    def _warn_if_few(self, number: int) -> None:
        if self._world.rank == 0 and number < _FEW_REPLICATES:
            warn(
                f"with only {counted(number, 'replicate')}, a strength may be off by "
                f"{min(number**-0.5, 1):.2f}; use at least {_FEW_REPLICATES}"
            )

    def _share_out(self, in_hand: list[int]) -> None:
        pending = np.setdiff1d(np.arange(self._record.wanted), [*self._record.done, *in_hand])
        self._queue = pending[self._world.rank :: self._world.size][::-1].tolist()

    def _begin(self, number: int) -> Replicate:
        problem = self._problem
        effort = problem.options.budget.epochs or problem.options.budget.generations
        effort = effort or problem.plan.usual_epochs
        return Replicate(number, problem.plan, self._data, problem.search_knowledge, effort)

    @property
    def announcement(self) -> str:
        return f"Resampling on {counted(self._world.size, 'rank')}."

    def report(self) -> Sequence[float]:
        return [self._n_done_here]

    def step(self, clock: Clock) -> None:
        if not self._replicate and self._queue:
            self._replicate = self._begin(self._queue.pop())
        if self._replicate and (arcs := self._replicate.step()) is not None:
            is_fixed = self._problem.knowledge.fixer()
            votes = votes_of(arcs, is_fixed, self._problem.identities.pairs)
            self._ballots[self._replicate.number] = votes
            self._replicate, self._n_done_here = None, self._n_done_here + 1

    def review(self, reports: Floats) -> None:
        self._n_done = self._n_done_before + int(reports.sum())

    def is_done(self) -> str:
        return (
            "all replicates are done"
            if self._n_done >= self._record.wanted
            else self._record.ending
        )

    def cut_short(self) -> None:
        n_done = self._n_done_before + sum(self._world.collect(self._n_done_here))
        if self._world.rank == 0 and not n_done:
            raise InputError("--time-limit is too short for one replicate")
        if self._record.wanted >= _FEW_REPLICATES:
            self._warn_if_few(n_done)

    def snapshot(self) -> Snapshot:
        elapsed, wanted = format_duration(self._record.progress.seconds), self._record.wanted
        text = f"{elapsed}, {self._n_done:,} of {counted(wanted, 'replicate')}"
        return Snapshot(text, self._n_done / wanted, {"replicates": self._n_done})

    def gather(self) -> None:
        record, problem = self._record, self._problem
        for ballots in self._world.collect(self._ballots):
            record.votes = add_votes(record.votes.tolist(), *ballots.values())
            record.done = np.union1d(record.done, np.array(list(ballots), np.int64))
        self._ballots = {}
        if self._world.rank == 0:
            rows = strengths(record.votes, len(record.done))
            record.arcs = consensus(rows, problem.search_knowledge, record.threshold)
            record.score = problem.score.of_graph(record.data, record.arcs)

    def state(self) -> State:
        return self._replicate.state() if self._replicate else {}

    def restore(self, state: State, inherited: list[State]) -> None:
        in_hand = [n for n in state.get("replicate", []) if n < self._record.wanted]
        for number in in_hand:
            self._replicate = self._begin(int(number))
            self._replicate.restore(state)
        self._share_out(
            self._world.broadcast([n for own in self._world.collect(in_hand) for n in own])
        )
