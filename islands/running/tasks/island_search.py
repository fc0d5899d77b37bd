"""The search task. In each step every island runs one epoch and exchanges graphs with others."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph, arc_list, unscored
from bncore.scores.evaluation import local_scores
from bncore.scores.interface import TOLERANCE
from bncore.variation.blocks import merge_graphs
from islands.common.state import State
from islands.common.units import counted, format_duration
from islands.data.knowledge.knowledge import Knowledge
from islands.learning.pairs.progress import ScanProgress
from islands.learning.pairs.scan import PairScan
from islands.learning.pairs.variables import screened_states
from islands.learning.search.archipelago import Archipelago
from islands.learning.search.memetic import MemeticIsland
from islands.learning.search.streams import ISLAND, random_stream
from islands.running.runtime.task import Clock, Snapshot, Task
from islands.running.runtime.world import World
from islands.running.tasks.record import IslandStatus, TaskRecord
from islands.running.tasks.stalling import has_stalled, note_score, waits_for_scan


class _IslandReport(NamedTuple):
    """What an island tells the others before each epoch. See `Counts` for the meanings."""

    score: float
    descents: float
    exact_descents: float  # without those of the search for dense linear graphs
    migrants: float
    useful_migrants: float
    migrant_gain: float
    returns: float


class Search(Task):
    """The search for the best graph, with one island on each rank.

    If a run resumes on more ranks, each new island starts from the best graph, with its own random
    stream. If it resumes on fewer, the remaining islands take in the best graphs of the others.
    """

    name = "search"
    inherited_part = "best"

    def __init__(self, world: World, record: TaskRecord) -> None:
        problem = record.problem
        self._world = world
        self._record = record
        self._progress = record.progress
        self._options = problem.options
        self._searching = problem.options.searching
        self._constant = problem.score.constant  # which the islands' scores leave out
        self._table = world.share(lambda: problem.score.prepare(record.data))
        self._scorer = problem.score.scorer(self._table, problem.plan.scorer_bytes)
        self._scan: PairScan | None = None
        knowledge = problem.search_knowledge
        self._found_islands(knowledge, unscored(knowledge.parent_lists(record.scored_arcs)))
        self._improvements: list[tuple[float, int, float, int]] = []  # since the last checkpoint
        self._noted_score = -np.inf  # this island's score at its last recorded improvement
        # For the progress display: the best score of all islands, and when it was reached.
        self._shown_score = -np.inf
        self._improved_at = 0.0
        if history := record.history:
            self._improved_at, _, self._shown_score = history[-1]

    def _found_islands(self, knowledge: Knowledge, start: Graph) -> None:
        """Give each rank a new island, which searches from `start` under some constraints."""
        world = self._world
        problem = self._record.problem
        self._island = problem.plan.island_with(
            self._scorer,
            knowledge.constraints,
            start,
            self._searching.algorithm(world.rank),
            random_stream(self._searching.seed, ISLAND, world.rank, self._progress.epoch),
        )
        self._archipelago = Archipelago(self._island, world, self._searching.migrants)
        self._scan = self._new_scan(knowledge) if problem.has_pair_scan else None
        self._reports: list[_IslandReport] = []

    def _new_scan(self, knowledge: Knowledge) -> PairScan:
        """Return this rank's part in the pair scan, which goes on from where it stands."""
        record = self._record
        problem = record.problem
        n_states = None if self._world.rank else screened_states(problem.dataset.data)
        return PairScan(
            self._world,
            problem.score.categorical_scorer(self._table),
            knowledge.constraints,
            np.asarray(self._world.broadcast(n_states)),
            lambda: record.data,
            # The record's copy moves on only in `gather`, together with what the scan has found.
            self._scan.progress if self._scan else replace(record.pair_scan or ScanProgress()),
        )

    @property
    def announcement(self) -> str:
        algorithms = dict.fromkeys(self._searching.algorithms[: self._world.size])
        return f"Searching on {counted(self._world.size, 'island')} ({', '.join(algorithms)})."

    @property
    def _score(self) -> float:
        return self._island.score + self._constant

    def _observed_arcs(self, graph: Graph) -> Ints:
        return self._record.problem.factors.removed_from(arc_list(graph.parents))

    def report(self) -> _IslandReport:
        counts = self._island.counts
        return _IslandReport(
            score=self._score,
            descents=counts.all_descents,
            exact_descents=counts.descents,
            migrants=counts.migrants,
            useful_migrants=counts.useful_migrants,
            migrant_gain=counts.migrant_gain,
            returns=counts.returns,
        )

    def step(self, clock: Clock) -> None:
        self._progress.epoch += 1
        island = self._island
        share = self._scan.progress.share_of_epoch if self._scan else 0.0
        if isinstance(island, MemeticIsland):
            island.leave_share(share)
        self._archipelago.run_epoch(self._progress.epoch, lambda: self._note_improvement(clock()))
        if share:
            assert self._scan and isinstance(island, MemeticIsland)
            found = self._scan.advance(share * island.whole_epoch_work, island.best.parents)
            if len(found.children):
                island.adopt(found)
                self._note_improvement(clock())

    def _note_improvement(self, seconds: float) -> None:
        score = self._score
        if score > self._noted_score:
            self._noted_score = score
            self._improvements.append((seconds, self._progress.epoch, score, self._world.rank))

    def review(self, reports: Floats) -> None:
        self._reports = [_IslandReport(*report) for report in reports.tolist()]
        maxima = _IslandReport(*reports.max(axis=0).tolist())
        note_score(self._progress, maxima.score, maxima.descents)
        if self._scan:
            self._scan.plan_epoch(maxima.score, self._has_opened, self._has_stalled())

    @property
    def _has_opened(self) -> bool:
        return bool(self._reports) and all(report.descents for report in self._reports)

    @property
    def _has_budget(self) -> bool:
        return bool(self._options.epoch_budget or self._options.budget.time_limit)

    def _has_stalled(self) -> bool:
        descents = max((report.descents for report in self._reports), default=0)
        returns = np.mean([report.returns for report in self._reports] or [0])
        return has_stalled(self._progress, descents, float(returns))

    def is_done(self) -> str:
        epochs = self._options.epoch_budget
        if epochs and self._progress.epoch >= epochs:
            return "the epoch budget is spent"
        if self._has_budget:
            return ""
        if self._has_stalled() and not (self._scan and waits_for_scan(self._scan)):
            return "the score has stopped improving"
        return ""

    def _statuses(self, reports: Iterable[_IslandReport]) -> list[IslandStatus]:
        return [
            IslandStatus(
                self._searching.algorithm(rank),
                report.score if report.score > -np.inf else None,
                int(report.migrants),
                int(report.useful_migrants),
                report.migrant_gain,
            )
            for rank, report in enumerate(reports)
        ]

    def snapshot(self) -> Snapshot:
        progress = self._progress
        reports = [self.report(), *self._reports[1:]]  # the other ranks' are one epoch old
        score = max(report.score for report in reports)
        if score > self._shown_score + TOLERANCE:
            self._shown_score = score
            self._improved_at = progress.seconds
        budgets = (
            (progress.epoch, self._options.epoch_budget),
            (progress.total_seconds, self._options.budget.time_limit),
        )
        return Snapshot(
            f"{format_duration(progress.seconds)}, epoch {progress.epoch:,}, score {score:.2f}",
            max((spent / budget for spent, budget in budgets if budget), default=None),
            {
                "score": score,
                "epochs": progress.epoch,
                "improved_at": self._improved_at,
                "islands": list(map(vars, self._statuses(reports))),
                "pair_scan": self._scan.progress.facts() if self._scan else None,
            },
        )

    def best_known(self) -> tuple[Ints, float] | None:
        score = self._score
        return (self._observed_arcs(self._island.best), score) if score > -np.inf else None

    def gather(self) -> None:
        """Merge the best graphs of all islands into the record.

        The islands are not told the result, so that a checkpoint does not change the search.
        """
        record = self._record
        merged = self._island.exact_best()
        own = (self.report(), merged, self._improvements)
        self._improvements = []
        reports = []
        rows = []
        rng = np.random.default_rng(0)
        for report, graph, improvements in self._world.collect(own):
            if report.score > -np.inf:
                merged = merge_graphs(merged, graph, rng)[0] if merged.score > -np.inf else graph
            reports.append(report)
            rows += improvements
        if not (reports and merged.score > -np.inf):  # only rank 0 receives the reports
            return
        score = merged.score + self._constant
        leader = int(np.argmax([report.score for report in reports]))
        if score > reports[leader].score + TOLERANCE:
            rows.append((self._progress.seconds, self._progress.epoch, score, leader))
        # An earlier merge, or a job that lost a rank, can leave a better graph in the record. It is
        # kept, except at the end of an epoch budget: there the result must depend only on the
        # seed, and not on when checkpoints happened to be taken.
        is_last = self._progress.epoch == self._options.epoch_budget
        if is_last or record.score is None or score >= record.score:
            record.arcs = self._observed_arcs(merged)
            record.score = score
        record.islands = self._statuses(reports)
        record.pair_scan = replace(self._scan.progress) if self._scan else None
        record.improvements = np.concatenate((record.improvements, np.reshape(rows, (-1, 4))))

    def state(self) -> State:
        return self._archipelago.state()

    def restore(self, state: State, inherited: list[State]) -> None:
        self._archipelago.restore(state)
        self._noted_score = self._score
        self._island.receive([self._scored(Graph(**best)) for best in inherited])
        self._note_improvement(self._progress.seconds)

    def _scored(self, graph: Graph) -> Graph:
        """Return the graph with its local scores, computing them if the checkpoint had none."""
        if not np.isnan(graph.score):
            return graph
        problem = self._record.problem
        scorer = problem.score.scorer(self._table, problem.plan.scorer_bytes)
        return Graph(graph.parents, local_scores(scorer, graph.parents))
