"""The interface through which the rest of the program uses any score."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from inspect import signature
from itertools import islice
from typing import Any, Self, TypeVar

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import parent_lists
from bncore.scores.discrete import DiscreteScorer
from bncore.scores.evaluation import local_scores
from bncore.scores.interface import Scorer
from bncore.scores.penalties import InterventionRows, Penalties
from bncore.scores.prior import NO_BONUSES, ArcPrior, Bonuses, new_arc_prior
from bncore.scores.stepwise import Fits
from bncore.shared_routines import ROUTINES
from islands.data.knowledge.prior import Prior, arc_keys, values_at
from islands.data.layout import Layout
from islands.data.schema.dataset import DataMatrix
from islands.data.schema.transform import Profile, Transform
from islands.learning.scores.settings import Scoring

Prepared = Iterable[np.ndarray]  # a table as flat arrays, which ranks can share
Group = TypeVar("Group")

_MAX_NARROW = 1500  # a table with more variables is wide
_SCRATCH_BYTES = 1 << 22  # outside a search, which has a budget of its own


def take(group: Callable[..., Group], arrays: Iterator[np.ndarray]) -> Group:
    """Make a named tuple of type `group`, taking one array for each of its fields."""
    return group(*islice(arrays, len(signature(group).parameters)))


def intervention_rows_of(data: DataMatrix) -> InterventionRows:
    """Return the rows in which each variable was set, as the kernels take them."""
    rows = data.intervention_rows()
    return InterventionRows(np.cumsum([0, *map(len, rows)]), np.concatenate(rows).astype(np.uint32))


@dataclass
class Score(ABC):
    """A score for tables of one shape. It holds no data, so it can be sent to every rank."""

    scoring: Scoring
    arity: Ints  # each variable's number of states; 0 if it is scored as continuous
    n_rows: int
    transforms: dict[int, Transform] = field(default_factory=dict)  # of the continuous variables
    profiles: dict[int, Profile] = field(default_factory=dict)
    # The number of columns, at the end of the table, that can only be parents.
    n_exogenous: int = field(default=0, kw_only=True)
    n_lags: int = field(default=0, kw_only=True)  # of the lagged copies among them
    # The columns from which each derived one is computed.
    sources: dict[int, list[int]] = field(default_factory=dict, kw_only=True)
    # What a graph scores beside its families. Hidden factors bring such a term.
    constant: float = field(default=0.0, kw_only=True)
    # Whether the families are given, so that no search needs hints on where to look.
    has_given_families: bool = field(default=False, kw_only=True)
    bonuses: Bonuses = field(default=NO_BONUSES, kw_only=True)  # of the arcs that `--prior` lists

    @abstractmethod
    def prepare(self, data: DataMatrix) -> Prepared:
        """Lay a complete table out for the kernels. The ranks of one machine share it read-only."""

    @abstractmethod
    def unlinked_scorer(self, table: Prepared, n_bytes: int) -> Scorer:
        """Return a scorer that kernels can be compiled for, without its shared routines."""

    def shared_routines(self, scorer: Scorer) -> dict[Callable[..., Any], tuple[Any, ...]]:
        """Return the shared routines that a scorer calls, each with its leading arguments."""
        return {}

    def scorer(self, table: Prepared, n_bytes: int) -> Scorer:
        """Return what the kernels take: the table, and about `n_bytes` of space for one rank."""
        scorer = self.unlinked_scorer(table, n_bytes)
        for routine, arguments in self.shared_routines(scorer).items():
            ROUTINES[routine].link(*arguments)
        return scorer

    @abstractmethod
    def example(self) -> tuple["Score", DataMatrix]:
        """Return a tiny score and table that need the same compiled code."""

    @property
    @abstractmethod
    def parent_limit(self) -> int:
        """The default of `--max-parents`."""

    @property
    @abstractmethod
    def table_bytes(self) -> int:
        """The size of the prepared table."""

    @property
    @abstractmethod
    def scratch_bytes(self) -> int:
        """What a scorer needs beyond the space that it is given."""

    @property
    @abstractmethod
    def memory_share(self) -> float:
        """The part of `--memory` that the scorer gets."""

    @property
    @abstractmethod
    def first_sample_size(self) -> float:
        """The rows on which to search a tall table first, or infinity if rows cost nothing."""

    @property
    def n_nodes(self) -> int:
        """The number of columns that have a family."""
        return len(self.arity) - self.n_exogenous

    @property
    def layout(self) -> Layout:
        """Which column is which."""
        n_copies = len(Layout(self.n_nodes, self.n_lags).copies)
        return Layout(self.n_nodes, self.n_lags, self.n_exogenous - n_copies)

    @property
    def is_wide(self) -> bool:
        """Whether extending a parent set by all variables costs far more than by a few dozen."""
        return len(self.arity) > _MAX_NARROW

    @property
    def is_flexible(self) -> bool:
        """Whether some families may have splines, a changing spread or an estimated noise."""
        return self.scoring.is_flexible and not self.arity.all()

    @property
    def penalties(self) -> Penalties:
        """The penalty coefficients for a table of this width."""
        return self.scoring.penalties(len(self.arity))

    @property
    def kernel_name(self) -> str:
        """A name that is the same for all scores that need the same compiled code."""
        return type(self).__name__

    def with_prior(self, prior: Prior) -> Self:
        """Return the score in which each arc that the prior weighs pays minus its log odds."""
        return replace(self, bonuses=prior.bonuses(self.penalties, self.n_nodes))

    def bonus_of(self, arcs: Ints) -> float:
        """Return what the prior adds to the score for these (parent, child) rows."""
        start, parents, nats, _ = self.bonuses
        children = np.repeat(np.arange(len(start) - 1), np.diff(start))
        listed = arc_keys(np.column_stack((parents, children)))
        return float(values_at(listed, nats, arc_keys(arcs), 0.0).sum())

    def new_prior(self) -> ArcPrior:
        """Return the bonuses with the scratch space that one scorer needs for them."""
        return new_arc_prior(self.bonuses, len(self.arity))

    def can_score(self, child: int, parents: Ints) -> bool:
        """Return whether a family is within the kernels' limits."""
        return True

    def linear_fits(self, scorer: Scorer, n_fits: int, max_parents: int) -> Fits | None:
        """Return space for the dense search, if linear regressions are a guide to this score."""
        return None

    def plain_switch(self, scorer: Scorer) -> Bools | None:
        """Return the scorer's flag that limits it to the plain forms, if it has any others.

        Their score is an estimate that takes no pass over the rows, so a search begins with it.
        """
        return None

    def restricted(self, nodes: Ints) -> Self:
        """Return the score with the same penalties on some variables, which may repeat.

        It has no prior weights, so it tells what the data alone say.
        """
        continuous = {new: old for new, old in enumerate(nodes.tolist()) if old in self.transforms}
        return replace(
            self,
            # An arc's default penalty depends on the width of the whole table.
            scoring=replace(self.scoring, arc_price=self.scoring.arc_penalty(len(self.arity))),
            arity=self.arity[nodes],
            n_exogenous=0,
            n_lags=0,
            sources={},
            bonuses=NO_BONUSES,
            transforms={new: self.transforms[old] for new, old in continuous.items()},
            profiles={new: self.profiles[old] for new, old in continuous.items()},
        )

    def categorical_scorer(self, table: Prepared) -> DiscreteScorer:
        """Return a further scorer, for the families in which every variable is categorical."""
        raise NotImplementedError("this score has no categorical variables")

    def small_scorer(self, table: Prepared) -> Scorer:
        """Return a scorer for use outside a search."""
        return self.scorer(table, _SCRATCH_BYTES)

    def plain_scorer(self, table: Prepared) -> Scorer:
        """Return a small scorer that is limited to the plain forms."""
        scorer = self.small_scorer(table)
        if (switch := self.plain_switch(scorer)) is not None:
            switch[0] = True
        return scorer

    def scorer_of(self, data: DataMatrix) -> Scorer:
        """Return a small scorer for a complete table."""
        return self.small_scorer(self.prepare(data))

    def of_graph(self, data: DataMatrix, arcs: Ints) -> float:
        """Return the score of a graph on a complete table."""
        parents = parent_lists(arcs, self.n_nodes)
        return float(local_scores(self.scorer_of(data), parents).sum()) + self.constant
