"""The task that fits a table's hidden factors, after any imputation and before the main task."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bncore.arrays import Floats
from islands.common.console import warn
from islands.common.state import State
from islands.common.units import counted
from islands.data.schema.dataset import DataMatrix
from islands.learning.factors.fitting import FactorFitter, Table, referee_of
from islands.learning.factors.position import Position, Stage
from islands.learning.search.streams import FACTORS, random_stream
from islands.running.runtime.task import Clock, Snapshot, Task
from islands.running.runtime.world import World
from islands.running.tasks.record import Record


def first_position(record: Record) -> Position | None:
    """Return where the fit of a run's factors stands, or None if its table shows no sign of any."""
    problem = record.problem
    if record.factor_fit or not problem.wanted_factors.most:
        return record.factor_fit
    table = Table(problem.dataset.data, problem.search_knowledge, record.imputation)
    return referee_of(problem.plan, table, problem.wanted_factors).first(record.arcs)


class Factoring(Task):
    """Structural EM for hidden factors. It ends by three quarters of the time limit."""

    name = "factors"
    share_of_time = 0.75
    announcement = "Looking for hidden factors."

    def __init__(self, world: World, record: Record, position: Position) -> None:
        problem = record.problem
        self._world = world
        self._record = record
        data = DataMatrix(*world.share(lambda: problem.dataset.data))
        table = Table(data, problem.search_knowledge, world.broadcast(record.imputation))
        streams = partial(random_stream, problem.options.searching.seed, FACTORS)
        wanted = problem.wanted_factors
        self._fitter = FactorFitter(problem.plan, table, wanted, position, streams, world)
        self._unfinished: Position | None = None  # from which a longer time limit would go on

    def report(self) -> Sequence[float]:
        return []

    def step(self, clock: Clock) -> None:
        self._fitter.step()

    def review(self, reports: Floats) -> None:
        """Do nothing, since the ranks already agree at the end of each step."""

    def is_done(self) -> str:
        return "the factors are fitted" if self._fitter.is_done else ""

    def cut_short(self) -> None:
        position = self._fitter.position
        self._fitter.cut_short()
        advice = "start a new run with a longer --time-limit to look for them"
        if position.stage != Stage.DOUBTING:  # that stage is an ordinary search, and not repeated
            self._unfinished = position
            advice = "run the same command with a longer --time-limit to complete it"
        if self._world.rank == 0:
            warn(f"the time limit cut short the search for hidden factors; {advice}")

    def snapshot(self) -> Snapshot:
        position = self._fitter.position
        tried = counted(len(position.searched.means), "hidden factor")
        return Snapshot(f"trying {tried}, round {position.rounds + 1}", None, {})

    def gather(self) -> None:
        record = self._record
        fitter = self._fitter
        record.imputation = fitter.table.imputation
        record.factor_fit = self._unfinished if fitter.is_done else fitter.position
        if not fitter.is_done:
            return
        has_factors = np.size(fitter.drawn.values) > 0
        # The rounds use linear families, so their graph may score less than one that was given.
        if has_factors or not record.problem.plan.has_start:
            record.arcs = fitter.arcs
        if has_factors:
            problem = None if self._world.rank else record.problem.with_factors(fitter.drawn)
            shared = self._world.broadcast(problem and problem.without_table())
            record.problem = problem or shared or record.problem

    def state(self) -> State:
        return self._fitter.state()

    def restore(self, state: State, inherited: list[State]) -> None:
        """Continue the round in progress if every rank has its state, or else begin it again."""
        has_same_ranks = self._record.progress.ranks == self._world.size
        if has_same_ranks and all(self._world.gather_all(bool(state))):
            self._fitter.restore(state)
