"""The stage that searches on growing samples of a tall table, before the search on all its rows."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from bncore.arrays import Ints
from bncore.graphs.dag import Graph, arc_list, unscored
from islands.common.state import State, part
from islands.common.team import Team
from islands.learning.compiling.compiler import Compiler
from islands.learning.optimisers.settings import Evolution
from islands.learning.problem import Problem
from islands.learning.sampling.levelling import LevellingSearch
from islands.learning.sampling.rows import sampled_rows
from islands.learning.sampling.settling import (
    Settled,
    changed_nodes,
    is_among,
    narrowed,
    settled_arcs,
    untouched,
)
from islands.learning.search.plan import MemeticPlan
from islands.learning.search.shared_scoring import scored_together
from islands.learning.search.streams import SAMPLING
from islands.learning.stages.stage import SearchingStage, Streams

_GROUP = "sampling"
_EPOCH_WORK = 1e7  # short, so that a round can end soon after its graph has stopped changing
_GROWTH = 2
_MAX_GROWTH = 4
_LARGEST_SHARE = 0.4  # of the rows; a larger sample would save too little


class _Round(NamedTuple):
    number: int
    size: int  # of its sample, or 0 if no further sample is needed
    settled: Settled  # by the rounds before it

    def arrays(self) -> State:
        numbers = {"number": self.number, "size": self.size} | self.settled._asdict()
        return {name: np.atleast_1d(value) for name, value in numbers.items()}

    @classmethod
    def kept_in(cls, problem: Problem) -> Self | None:
        if not (kept := part(_GROUP, problem.kept)):
            return None
        settled = Settled(kept["arcs"], kept["gain_per_row"].item(), kept["doubt"].item())
        return cls(kept["number"].item(), kept["size"].item(), settled)


class SamplingStage(SearchingStage):
    """Each round searches a new sample from the last round's graph, and keeps its settled arcs.

    A sample is twice as large as the last, over the share of the nodes at which that one changed
    the graph. So the rounds end when one changes next to nothing.
    """

    name = "sampling"
    groups = (_GROUP,)
    announcement = "Searching on samples of the rows."
    share_of_time = 0.85
    only_guides_search = True

    def __init__(self, problem: Problem, arcs: Ints, team: Team, streams: Streams) -> None:
        super().__init__(problem, arcs, team, streams)
        self._data = problem.data
        first = _Round(0, int(problem.score.first_sample_size), Settled())
        number, size, settled = _Round.kept_in(problem) or first
        # A run that was reopened goes on from a later graph, which may lack some of these arcs.
        settled = settled._replace(arcs=settled.arcs[is_among(settled.arcs, arcs)])
        self._go_on(_Round(number, size, settled))

    @classmethod
    def is_needed(cls, problem: Problem) -> bool:
        score = problem.score
        is_tall = _GROWTH * score.first_sample_size <= _LARGEST_SHARE * score.n_rows
        return is_tall and not problem.options.evolution.plain

    @classmethod
    def begin(cls, problem: Problem, arcs: Ints, team: Team, streams: Streams) -> Self:
        return cls(problem, arcs, team, streams)

    @classmethod
    def for_given_graph(cls, problem: Problem, arcs: Ints, compiler: Compiler) -> Problem:
        return problem

    @classmethod
    def applied(cls, problem: Problem) -> Problem:
        kept = _Round.kept_in(problem)
        return problem.extended(settled=kept.settled) if kept else problem

    @classmethod
    def reopened(cls, problem: Problem) -> Problem | None:
        kept = _Round.kept_in(problem)
        return problem if kept and kept.size else None

    @property
    def is_done(self) -> bool:
        return self._is_done

    def _go_on(self, coming: _Round) -> None:
        """Keep where the stage stands, and begin the coming round if it has a sample."""
        self._round = coming
        self._is_done = not coming.size
        self.problem = problem = self.problem.keeping(_GROUP, coming.arrays())
        if self._is_done:
            return
        team = self._team
        rows = sampled_rows(self._data, coming.size, self._streams(SAMPLING, coming.number))
        score = replace(problem.score, n_rows=len(rows))
        plan = MemeticPlan(score, problem.options.searching, Evolution(), epoch_work=_EPOCH_WORK)
        table = team.share(lambda: score.prepare(self._data.take_rows(rows)))
        self._scorer = score.scorer(table, plan.scorer_bytes)
        required = problem.search_knowledge.constraints.required
        self._without_arcs = scored_together(self._scorer, required, team).score
        knowledge = narrowed(problem.search_knowledge, coming.settled.arcs)
        self._start = knowledge.parent_lists(problem.factors.added_to_arcs(self.arcs))
        start = unscored(self._start)
        if coming.number:
            start = scored_together(self._scorer, self._start, team)
        rng = self._streams(SAMPLING, coming.number, team.rank)
        island = plan.island_with(self._scorer, knowledge.constraints, start, "wca", rng)
        self._search = LevellingSearch(island, team, self._without_arcs, coming.settled.doubt)

    def _keep_graph(self, parents: Ints) -> None:
        self.arcs = self.problem.factors.removed_from(arc_list(parents))

    def _end_round(self, found: Graph) -> None:
        number, size, settled = self._round
        knowledge = self.problem.search_knowledge
        doubt = len(changed_nodes(self._start, found.parents)) / knowledge.n_nodes
        has_more = _GROWTH * size <= doubt * _LARGEST_SHARE * self._data.n_rows
        arcs = arc_list(found.parents)
        kept = untouched(settled.arcs, self._start, found.parents)
        # Another sample can afford to question all that two searches have not agreed on.
        candidates = untouched(arcs, self._start, found.parents) if has_more else arcs
        settled = Settled(
            settled_arcs(arcs, kept, candidates, knowledge, self._scorer, self._team),
            (found.score - self._without_arcs) / size,
            doubt,
        )
        self._keep_graph(found.parents)
        next_size = int(size * min(_GROWTH / doubt, _MAX_GROWTH)) if has_more else 0
        self._go_on(_Round(number + 1, next_size, settled))

    def cut_short(self) -> str:
        self._keep_graph(self._search.best().parents)
        self._is_done = True
        return (
            f"the time limit ended the search at a sample of {self._round.size:,} rows; run the "
            "same command with a longer --time-limit to go on"
        )

    def progress(self) -> tuple[str, None]:
        size = self._round.size or self._data.n_rows
        return f"searching {size:,} rows, with {len(self._round.settled.arcs):,} arcs settled", None
