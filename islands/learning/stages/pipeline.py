"""The one list of stages, which `learn`, `bootstrap`, `fit` and `score` all go through."""

from collections.abc import Mapping, Sequence

import numpy as np

from bncore.arrays import Ints
from islands.common.state import State, part, under
from islands.common.team import Team
from islands.learning.compiling.compiler import Compiler
from islands.learning.problem import Problem
from islands.learning.stages.factors import FactorStage
from islands.learning.stages.imputation import ImputationStage
from islands.learning.stages.sampling import SamplingStage
from islands.learning.stages.stage import Stage, Streams

STAGES: list[type[Stage]] = [ImputationStage, FactorStage, SamplingStage]


def applied(problem: Problem, stages: Sequence[type[Stage]] = STAGES) -> Problem:
    """Return a stated problem with the columns that some stages have kept for it."""
    for stage in stages:
        problem = stage.applied(problem)
    return problem


def for_given_graph(problem: Problem, arcs: Ints, compiler: Compiler) -> Problem:
    """Return the problem after all the stages, with its graph held fixed."""
    for stage in STAGES:
        if stage.is_needed(problem):
            problem = stage.applied(stage.for_given_graph(problem, arcs, compiler))
    return problem


class Pipeline:
    """Takes a problem through all the stages in one process, an epoch at a time."""

    def __init__(self, problem: Problem, streams: Streams) -> None:
        self._streams = streams
        self._go_on(problem, problem.search_knowledge.start, 0)

    def _go_on(self, problem: Problem, arcs: Ints, place: int) -> None:
        """Begin the first stage that has work to do, from this place in the list."""
        self.problem = problem
        self.arcs = arcs
        self._place = place
        self._stage = None
        if place == len(STAGES):
            return
        if STAGES[place].is_needed(problem):
            self._stage = STAGES[place].begin(problem, arcs, Team(), self._streams)
        if self._stage:
            self._follow(self._stage)
        else:
            self._go_on(problem, arcs, place + 1)

    def _follow(self, stage: Stage) -> None:
        self.problem = stage.problem
        self.arcs = stage.arcs
        if stage.is_done:
            self._go_on(stage.applied(stage.problem), stage.arcs, self._place + 1)

    @property
    def is_done(self) -> bool:
        """Whether `problem` and `arcs` are ready for a search."""
        return self._stage is None

    def step(self) -> None:
        """Run one epoch of the stage in progress."""
        assert self._stage
        self._stage.step()
        self._follow(self._stage)

    def state(self) -> State:
        """Return all that is needed to continue exactly."""
        own = {"arcs": self.arcs, "place": np.array([self._place])}
        in_round = self._stage.state() if self._stage else {}
        return own | under("kept", self.problem.kept) | under("round", in_round)

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from what `state` returned."""
        place = state["place"].item()
        problem = self.problem.stated.with_kept(part("kept", state))
        self._go_on(applied(problem, STAGES[:place]), state["arcs"], place)
        if self._stage:
            self._stage.restore(part("round", state))
