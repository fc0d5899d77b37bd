"""The problem that a run solves: a table, a score and constraints."""

from collections.abc import Collection, Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from bncore.arrays import Ints
from islands.common.state import State, part, with_part
from islands.common.team import Team
from islands.data.knowledge.derived_constraints import search_knowledge
from islands.data.knowledge.identities import Identities
from islands.data.knowledge.knowledge import Knowledge
from islands.data.schema.dataset import DataMatrix, Dataset
from islands.learning.factors.choice import Wanted, wanted_factors
from islands.learning.factors.extension import Factors
from islands.learning.imputation.completion import Imputation
from islands.learning.options import Options
from islands.learning.pairs.scan import can_scan
from islands.learning.sampling.settling import Settled
from islands.learning.scores.score import Score
from islands.learning.search.plan import Plan

IMPUTED = "imputation"  # the group of `Problem.kept` that holds the imputed values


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
    # What the stages have found so far, in groups of arrays that a checkpoint stores as they are.
    kept: State = field(default_factory=dict)
    identities: Identities = field(init=False)
    search_knowledge: Knowledge = field(init=False)  # adds the constraints of derived columns
    wanted_factors: Wanted = field(init=False)
    factors: Factors = field(init=False)  # there are none until their stage adds them
    settled: Settled | None = field(init=False, default=None)  # if samples have been searched
    _stated: Self | None = field(init=False, default=None)  # as it was before any `extended`

    def __post_init__(self) -> None:
        self.score = self.score.with_prior(self.knowledge.prior)
        self.identities = Identities.of(self.dataset)
        max_parents = self.options.knowledge.max_parents
        self.search_knowledge = search_knowledge(self.dataset, self.knowledge, max_parents)
        self.place_factors()

    def place_factors(self, earlier: Collection[int] = ()) -> None:
        """Settle which factors the stages may look for. They come after the `earlier` nodes."""
        scoring = self.options.scoring
        is_chosen = scoring.is_flexible and not self.options.evolution.plain
        number = scoring.factors if is_chosen else scoring.factors or 0
        start = self.search_knowledge.start
        wanted = wanted_factors(self.dataset, self.knowledge, start, number, earlier)
        self.wanted_factors = wanted
        self.factors = Factors(0, wanted.children, len(self.score.arity), wanted.upstream)

    def _with(self, **fields: Any) -> Self:
        """Return a copy with some fields changed, and none computed again."""
        problem = copy(self)
        vars(problem).update(fields)
        return problem

    def with_kept(self, kept: State) -> Self:
        """Return the problem with other findings of the stages."""
        return self._with(kept=kept)

    def keeping(self, group: str, arrays: Mapping[str, np.ndarray]) -> Self:
        """Return the problem with one group of `kept` replaced."""
        return self.with_kept(with_part(self.kept, group, arrays))

    def extended(self, **fields: Any) -> Self:
        """Return the problem to which a stage has added something, by changing these fields."""
        return self._with(_stated=self._stated or self, **fields)

    @property
    def stated(self) -> Self:
        """The problem with only the user's columns, but with all that the stages have kept."""
        return self._stated.with_kept(self.kept) if self._stated else self

    @property
    def imputation(self) -> Imputation | None:
        """The values that fill the missing cells, once there are any."""
        arrays = part(IMPUTED, self.kept)
        return Imputation.from_arrays(arrays) if arrays else None

    @property
    def data(self) -> DataMatrix:
        """The table that the score refers to, with its missing values imputed."""
        imputation = self.imputation
        return imputation.fill(self.dataset.data) if imputation else self.dataset.data

    def for_resampling(self) -> Self:
        """Return the stated problem with nothing kept, for as many factors as this one has."""
        number, children, _, upstream, _ = self.factors
        return self.stated._with(
            wanted_factors=Wanted(number, number, children, upstream),
            factors=self.factors._replace(number=0),
            kept={},
        )

    def completed(self) -> Self:
        """Return the problem as if its imputed values had been observed."""
        return self._with(dataset=self.dataset.with_data(self.data), kept={})

    def resampled(self, rows: Ints) -> Self:
        """Return the problem on some of its rows."""
        score = replace(self.score, n_rows=len(rows))
        return self._with(dataset=self.dataset.take_rows(rows), score=score)

    def without_table(self) -> Self:
        """Return a copy that is small enough to send to the other ranks."""
        empty = Dataset("", [], np.zeros((0, 0), np.uint16), np.zeros((0, 0)))
        stated = self._stated and self._stated.without_table()
        return self._with(dataset=empty, kept={}, _stated=stated)

    def shared(self, team: Team) -> Self:
        """Return the problem with rank 0's table on every rank, stored once on each machine."""
        variables, kept = team.broadcast((self.dataset.variables, self.kept))
        data = DataMatrix(*team.share(lambda: self.dataset.data))
        return self._with(
            dataset=replace(self.dataset, variables=variables).with_data(data), kept=kept
        )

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
