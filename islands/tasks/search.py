"""The search: an epoch on every island in each step, while gains pass between them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.graphs.dag import Graph, arc_list
from bncore.scores.interface import TOLERANCE
from bncore.variation.blocks import merge_graphs
from islands.runtime.task import Clock, Snapshot, Task
from islands.runtime.world import World
from islands.search.archipelago import Archipelago
from islands.search.streams import ISLAND, random_stream
from islands.state import State
from islands.tasks.options import Options
from islands.tasks.record import IslandStatus, Record
from islands.tasks.stalling import has_stalled, note_score
from islands.tasks.warm_up import Compiler
from islands.units import counted, format_duration


class SearchRecord(Record):
    kind, table_file = "run", "history.csv"

    def compile(self, compiler: Compiler, ranks: range, n_ranks: int) -> None:
        plan = self.problem.plan
        for algorithm in dict.fromkeys(map(plan.searching.algorithm, ranks)):
            compiler.searching(plan, algorithm, n_ranks > 1)

    def task(self, world: World) -> Task:
        return Search(world, self)

    def extend(self, options: Options, **wishes: Any) -> bool:
        before = self.problem.options
        epochs, seconds = options.epoch_budget, options.budget.time_limit
        return (
            (epochs, seconds) != (before.epoch_budget, before.budget.time_limit)
            and (epochs or np.inf) > self.progress.epoch
            and (seconds or np.inf) > self.progress.seconds
        )

    @property
    def work_done(self) -> tuple[int, str]:
        return self.progress.epoch, "epoch"

    def table(self) -> tuple[Sequence[str], Iterable[Sequence[Any]]]:
        return ("seconds", "epoch", "score"), self.history


class _Report(NamedTuple):
    score: float
    descents: float
    migrants: float
    useful_migrants: float
    migrant_gain: float
    returns: float


class Search(Task):
    """An island that is new to a resumed run starts from the best graph, on a stream of its own."""

    name, inherited_part = "search", "best"

    def __init__(self, world: World, record: Record) -> None:
        problem, progress = record.problem, record.progress
        self._world, self._record, self._progress = world, record, progress
        self._options, self._searching = problem.options, problem.options.searching
        self._island = problem.plan.island(
            world.share(lambda: problem.score.prepare(record.data)),
            problem.search_knowledge.constraints,
            problem.search_knowledge.parent_lists(record.arcs),
            self._searching.algorithm(world.rank),
            random_stream(self._searching.seed, ISLAND, world.rank, progress.epoch),
        )
        self._archipelago = Archipelago(self._island, world, self._searching.migrants)
        self._reports: list[_Report] = []
        self._improvements: list[tuple[float, int, float, int]] = []  # since the last checkpoint
        self._noted_score = -np.inf
        self._improved_at, _, self._shown_score = (record.history or [(0.0, 0, -np.inf)])[-1]

    @property
    def announcement(self) -> str:
        algorithms = dict.fromkeys(self._searching.algorithms[: self._world.size])
        return f"Searching on {counted(self._world.size, 'island')} ({', '.join(algorithms)})."

    def report(self) -> _Report:
        counts = self._island.counts
        migration = counts.migrants, counts.useful_migrants, counts.migrant_gain
        return _Report(self._island.score, counts.all_descents, *migration, counts.returns)

    def step(self, clock: Clock) -> None:
        self._progress.epoch += 1
        self._archipelago.run_epoch(self._progress.epoch, lambda: self._note_improvement(clock()))

    def _note_improvement(self, seconds: float) -> None:
        if (score := self._island.score) > self._noted_score:
            self._noted_score = score
            self._improvements.append((seconds, self._progress.epoch, score, self._world.rank))

    def review(self, reports: Floats) -> None:
        self._reports = [_Report(*report) for report in reports.tolist()]
        best = _Report(*reports.max(axis=0).tolist())
        note_score(self._progress, best.score, best.descents)

    def is_done(self) -> str:
        epochs, seconds = self._options.epoch_budget, self._options.budget.time_limit
        if self._progress.epoch >= (epochs or np.inf):
            return "the epoch budget is spent"
        descents = max((report.descents for report in self._reports), default=0)
        returns = np.mean([report.returns for report in self._reports] or [0])
        if not (epochs or seconds) and has_stalled(self._progress, descents, float(returns)):
            return "the score has stopped improving"
        return ""

    def _statuses(self, reports: Iterable[_Report]) -> list[IslandStatus]:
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
        epoch, seconds, options = self._progress.epoch, self._progress.seconds, self._options
        reports = [self.report(), *self._reports[1:]]
        if (score := max(report.score for report in reports)) > self._shown_score + TOLERANCE:
            self._shown_score, self._improved_at = score, seconds
        budgets = ((epoch, options.epoch_budget), (seconds, options.budget.time_limit))
        islands = list(map(vars, self._statuses(reports)))
        return Snapshot(
            f"{format_duration(seconds)}, epoch {epoch:,}, score {score:.2f}",
            max((spent / budget for spent, budget in budgets if budget), default=None),
            {"score": score, "epochs": epoch, "improved_at": self._improved_at, "islands": islands},
        )

    def best_known(self) -> tuple[Ints, float] | None:
        island = self._island
        return (arc_list(island.best.parents), island.score) if island.score > -np.inf else None

    def gather(self) -> None:
        """The result is the merge of all islands' best graphs. No island learns of it."""
        own = (self.report(), self._island.best, self._improvements)
        self._improvements, record = [], self._record
        merged, reports, rows, rng = self._island.best, [], [], np.random.default_rng(0)
        for report, graph, improvements in self._world.collect(own):
            if report.score > -np.inf:
                merged = merge_graphs(merged, graph, rng)[0] if merged.score > -np.inf else graph
            reports.append(report)
            rows += improvements
        if not (reports and merged.score > -np.inf):
            return
        leader = int(np.argmax([report.score for report in reports]))
        if merged.score > reports[leader].score + TOLERANCE:
            rows.append((self._progress.seconds, self._progress.epoch, merged.score, leader))
        # An earlier merge, or a job that lost a rank, can leave the record ahead. That stands,
        # unless the epochs are to fix the result.
        is_last = self._progress.epoch == self._options.epoch_budget
        if is_last or record.score is None or merged.score >= record.score:
            record.arcs, record.score = arc_list(merged.parents), merged.score
        record.islands = self._statuses(reports)
        record.improvements = np.concatenate((record.improvements, np.reshape(rows, (-1, 4))))

    def state(self) -> State:
        return self._archipelago.state()

    def restore(self, state: State, inherited: list[State]) -> None:
        self._archipelago.restore(state)
        self._noted_score = self._island.score
        self._island.receive([Graph(**best) for best in inherited])
        self._note_improvement(self._progress.seconds)
