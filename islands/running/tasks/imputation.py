"""The imputation task, which fills in the missing values before a run's main task."""

from collections.abc import Sequence
from functools import partial

from bncore.arrays import Floats
from bncore.graphs.dag import arc_list
from islands.common.console import warn
from islands.common.state import State
from islands.common.units import counted
from islands.data.schema.dataset import DataMatrix
from islands.learning.imputation.completion import Imputation
from islands.learning.imputation.imputer import Imputer
from islands.learning.search.streams import IMPUTATION, random_stream
from islands.running.runtime.task import Clock, Snapshot, Task
from islands.running.runtime.world import World
from islands.running.tasks.record import Record


class Imputing(Task):
    """Stochastic structural EM on all ranks. It may use up to half of the time limit."""

    name = "imputation"
    share_of_time = 0.5
    announcement = "Imputing the missing cells."

    def __init__(self, world: World, record: Record) -> None:
        problem = record.problem
        knowledge = problem.search_knowledge
        self._world = world
        self._record = record
        self._start = knowledge.parent_lists(knowledge.start)
        streams = partial(random_stream, problem.options.searching.seed, IMPUTATION)
        data = DataMatrix(*world.share(lambda: problem.dataset.data))
        first = world.on_root(
            lambda: record.imputation or Imputation.first(data, self._start, streams())
        )
        self._imputer = Imputer(problem.plan, data, knowledge.constraints, first, streams, world)

    def report(self) -> Sequence[float]:
        return []

    def step(self, clock: Clock) -> None:
        self._imputer.step()

    def review(self, reports: Floats) -> None:
        """Do nothing, since the ranks already agree at the end of each step."""

    def is_done(self) -> str:
        return "all rounds are done" if self._imputer.is_done else ""

    @property
    def _rounds_text(self) -> str:
        return f"{self._imputer.imputation.rounds} of {counted(self._imputer.n_rounds, 'round')}"

    def cut_short(self) -> None:
        if self._world.rank == 0:
            warn(
                f"the time limit left room for {self._rounds_text} of imputation; run the same "
                "command with a longer --time-limit to complete them"
            )

    def snapshot(self) -> Snapshot:
        share = self._imputer.imputation.rounds / self._imputer.n_rounds
        return Snapshot(f"imputing, {self._rounds_text}", share, {})

    def gather(self) -> None:
        imputation = self._imputer.imputation
        self._record.imputation = imputation
        self._record.arcs = arc_list(imputation.start_or(self._start))

    def state(self) -> State:
        return self._imputer.state()

    def restore(self, state: State, inherited: list[State]) -> None:
        """Continue the round in progress if every rank has its state, or else begin it again."""
        has_same_ranks = self._record.progress.ranks == self._world.size
        if has_same_ranks and all(self._world.gather_all(bool(state))):
            self._imputer.restore(state)
