"""A stage: a resumable step from a problem to a problem, such as imputing its missing values."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar, Self

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import Graph
from islands.common.state import State
from islands.common.team import Team
from islands.learning.compiling.compiler import Compiler
from islands.learning.problem import Problem
from islands.learning.search.plan import MemeticPlan
from islands.learning.search.quick_search import QuickSearch

# Returns the random generator for some whole numbers, such as a purpose, a round and a rank.
Streams = Callable[..., np.random.Generator]


class Stage(ABC):
    """What is done to a problem before its search. `pipeline.py` lists the stages.

    All that a stage finds goes into `problem.kept`, so it can begin again from its problem alone.
    Every rank of the team must make the same calls, and all end with the same problem.
    """

    name: ClassVar[str]  # in checkpoints
    groups: ClassVar[tuple[str, ...]]  # those of `problem.kept` that are its own
    announcement: ClassVar[str]  # printed when it starts
    share_of_time: ClassVar[float]  # of a time limit, by which it must end; below 1
    only_guides_search: ClassVar[bool] = False  # whether it leaves the table as it was

    def __init__(self, problem: Problem, arcs: Ints, team: Team, streams: Streams) -> None:
        self.problem = problem
        self.arcs = arcs  # the latest graph among the stated columns, from which a search can start
        self._team = team
        self._streams = streams

    @classmethod
    @abstractmethod
    def is_needed(cls, problem: Problem) -> bool:
        """Return whether the stage may have anything to do, by a test that takes no time."""

    @classmethod  # noqa: B027
    def compile(cls, compiler: Compiler, problem: Problem, is_shared: bool) -> None:
        """Have the kernels ready that it uses. The problem may lack its table."""

    @classmethod
    @abstractmethod
    def begin(cls, problem: Problem, arcs: Ints, team: Team, streams: Streams) -> Self | None:
        """Go on from whatever the problem has kept, or return None if there is nothing to do."""

    @classmethod
    @abstractmethod
    def for_given_graph(cls, problem: Problem, arcs: Ints, compiler: Compiler) -> Problem:
        """Return the problem with all that the stage finds, if the graph is fixed."""

    @classmethod
    def applied(cls, problem: Problem) -> Problem:
        """Return the problem with what the stage has found, such as further columns."""
        return problem

    @classmethod
    @abstractmethod
    def reopened(cls, problem: Problem) -> Problem | None:
        """Return the problem from which it would go on, if a time limit cut it short."""

    @property
    @abstractmethod
    def is_done(self) -> bool:
        """Whether `problem` and `arcs` are final."""

    @abstractmethod
    def cut_short(self) -> str:
        """End with the best that has been found so far, and return a warning that says so."""

    @abstractmethod
    def progress(self) -> tuple[str, float | None]:
        """Return a few words on how far it is, and the share that is done if that is known."""

    @abstractmethod
    def step(self) -> None:
        """Do a short piece of work."""

    def state(self) -> State:
        """Return what is needed, beside the problem, to continue exactly."""
        return {}

    def restore(self, state: Mapping[str, np.ndarray]) -> None:  # noqa: B027
        """Continue from what `state` returned, unless that was empty."""


class SearchingStage(Stage):
    """A stage that works in rounds, each of which is a short search. Its state is the round's."""

    _search: QuickSearch  # of the round in progress

    @classmethod
    def compile(cls, compiler: Compiler, problem: Problem, is_shared: bool) -> None:
        options = problem.options
        plan = MemeticPlan(problem.score, options.searching, options.evolution)
        compiler.searching(plan, "wca", is_shared)

    @abstractmethod
    def _end_round(self, found: Graph) -> None:
        """Keep what follows from the graph that a round found, and begin any further round."""

    def step(self) -> None:
        """Run one epoch of the round's search."""
        self._search.step()
        if self._search.is_done:
            self._end_round(self._search.best())

    def state(self) -> State:
        """Return the state of the round in progress."""
        return {} if self.is_done else self._search.state()

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue the round in progress from a saved state."""
        self._search.restore(state)
