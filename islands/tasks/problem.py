"""The problem that a run solves: a table, a score and constraints."""

from copy import copy
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from islands.knowledge.derived_constraints import search_knowledge
from islands.knowledge.identities import Identities
from islands.knowledge.knowledge import Knowledge
from islands.pairs.scan import can_scan
from islands.schema.dataset import Dataset
from islands.scores.score import Score
from islands.search.plan import Plan
from islands.tasks.options import Options


@dataclass
class Problem:
    """A table with its score and its constraints.

    `identities` and `search_knowledge` are computed from the other fields. They are stored so that
    the ranks which lack the table have them too.
    """

    options: Options
    dataset: Dataset  # empty on ranks other than 0
    score: Score
    knowledge: Knowledge  # the user's constraints, the only ones that can fix an arc's direction
    analysis_seconds: float = 0.0  # the time that this job spent analysing the columns
    identities: Identities = field(init=False)
    search_knowledge: Knowledge = field(init=False)  # adds the constraints of derived columns

    def __post_init__(self) -> None:
        self.identities = Identities.of(self.dataset)
        max_parents = self.options.knowledge.max_parents
        self.search_knowledge = search_knowledge(self.dataset, self.knowledge, max_parents)

    def without_table(self) -> Self:
        """Return a copy whose dataset is empty."""
        problem = copy(self)
        problem.dataset = Dataset("", [], np.zeros((0, 0), np.uint16), np.zeros((0, 0)))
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
