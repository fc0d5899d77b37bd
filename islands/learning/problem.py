"""The problem that a run solves: a table, a score and constraints."""

from copy import copy
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from islands.data.knowledge.derived_constraints import search_knowledge
from islands.data.knowledge.identities import Identities
from islands.data.knowledge.knowledge import Knowledge
from islands.data.schema.dataset import Dataset
from islands.learning.factors.choice import Wanted, wanted_factors
from islands.learning.factors.extension import Factors, FactorValues, with_variables
from islands.learning.options import Options
from islands.learning.pairs.scan import can_scan
from islands.learning.scores.score import Score
from islands.learning.search.plan import Plan


@dataclass
class Problem:
    """A table with its score and its constraints.

    The fields from `identities` on are computed from the others. They are stored so that the ranks
    which lack the table have them too.
    """

    options: Options
    dataset: Dataset  # empty on ranks other than 0
    score: Score
    knowledge: Knowledge  # the user's constraints, the only ones that can fix an arc's direction
    analysis_seconds: float = 0.0  # the time that this job spent analysing the columns
    identities: Identities = field(init=False)
    search_knowledge: Knowledge = field(init=False)  # adds the constraints of derived columns
    wanted_factors: Wanted = field(init=False)
    factors: Factors = field(init=False)  # there are none until `with_factors` adds them
    drawn: FactorValues | None = field(init=False, default=None)  # their values, on rank 0
    _observed: Self | None = field(init=False, default=None)  # the problem without them

    def __post_init__(self) -> None:
        self.score = self.score.with_prior(self.knowledge.prior)
        self.identities = Identities.of(self.dataset)
        max_parents = self.options.knowledge.max_parents
        self.search_knowledge = search_knowledge(self.dataset, self.knowledge, max_parents)
        scoring = self.options.scoring
        is_chosen = scoring.is_flexible and not self.options.evolution.plain
        number = scoring.factors if is_chosen else scoring.factors or 0
        self.wanted_factors = wanted_factors(self.dataset, self.search_knowledge.start, number)
        self.factors = Factors(0, self.wanted_factors.children, len(self.score.arity))

    def with_factors(self, drawn: FactorValues) -> Self:
        """Return the problem whose dataset, score and search have factors of these values."""
        problem = copy(self)
        problem.factors = factors = self.factors._replace(number=len(drawn.values))
        problem.dataset = with_variables(self.dataset, drawn.values)
        problem.score = factors.added_to_score(self.score, drawn.divergence)
        problem.search_knowledge = factors.added_to_knowledge(self.search_knowledge)
        problem.drawn = drawn
        problem._observed = self
        return problem

    def without_factors(self) -> Self:
        """Return the problem as it was stated."""
        return self._observed or self

    def with_options(self, options: Options) -> Self:
        """Return the same problem with other settings, such as a new budget."""
        problem = replace(self.without_factors(), options=options)
        return problem.with_factors(self.drawn) if self.drawn else problem

    def without_table(self) -> Self:
        """Return a copy whose dataset is empty."""
        problem = copy(self)
        problem.dataset = Dataset("", [], np.zeros((0, 0), np.uint16), np.zeros((0, 0)))
        problem.drawn = None
        problem._observed = self._observed and self._observed.without_table()
        return problem

    @property
    def has_pair_scan(self) -> bool:
        """Whether a search of this problem scans for pairs of parents."""
        max_parents = self.search_knowledge.max_parents
        return self.plan.scans_pairs and can_scan(self.score.arity, max_parents)

    @property
    def plan(self) -> Plan:
        """The plan by which this problem's islands are made."""
        return plan_of(self.options, self.score)


def plan_of(options: Options, score: Score) -> Plan:
    """Return the plan of the search that the options ask for."""
    has_start = options.knowledge.start is not None
    return options.plan_type(score, options.searching, options.evolution, has_start)
