"""What a run is about."""

from copy import copy
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from islands.knowledge.derived_constraints import search_knowledge
from islands.knowledge.identities import Identities
from islands.knowledge.knowledge import Knowledge
from islands.schema.dataset import Dataset
from islands.scores.score import Score
from islands.search.plan import Plan
from islands.tasks.options import Options


@dataclass
class Problem:
    """A table with its score and its constraints.

    The last two fields follow from the others. They are fields so that the ranks without the table
    have them too.
    """

    options: Options
    dataset: Dataset  # empty on ranks other than 0
    score: Score
    knowledge: Knowledge  # the user's, which alone can give an arc its direction
    analysis_seconds: float = 0.0  # that this job spent on the columns, after reading them
    identities: Identities = field(init=False)
    search_knowledge: Knowledge = field(init=False)  # with the constraints of derived columns

    def __post_init__(self) -> None:
        self.identities = Identities.of(self.dataset)
        max_parents = self.options.knowledge.max_parents
        self.search_knowledge = search_knowledge(self.dataset, self.knowledge, max_parents)

    def without_table(self) -> Self:
        bare = copy(self)
        bare.dataset = Dataset("", [], np.zeros((0, 0), np.uint16), np.zeros((0, 0)))
        return bare

    @property
    def plan(self) -> Plan:
        return plan_of(self.options, self.score)


def plan_of(options: Options, score: Score) -> Plan:
    has_start = options.knowledge.start is not None
    return options.form(score, options.searching, options.evolution, has_start)
