"""A question about a total effect, and a plan for answering it.

Their columns are those of the table's layout, unrolled from the outcome's step back to the cause's.
"""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from bncore.arrays import Floats
from islands.data.layout import Layout
from islands.inference.conditions import Conditions


class Among(StrEnum):
    """The rows over which an effect is averaged."""

    ALL = "all"
    TREATED = "treated"  # those at the level that is compared with the baseline
    UNTREATED = "untreated"  # those at the baseline


@dataclass
class Question:
    """What is the effect of one variable on another, some steps later?"""

    layout: Layout
    cause: int
    outcome: int
    levels: tuple[float, ...]  # the cause's values or states; the first is the baseline
    is_slope: bool  # whether the levels only mark the range over which a slope is wanted
    among: Among = Among.ALL
    given: Conditions = field(default_factory=Conditions)
    weights: Floats | None = None  # of the table's rows
    weights_column: int | None = None  # the variable that holds them, if one does
    adjust: frozenset[int] | None = None  # the user's own set
    seed: int = 0

    @property
    def lag(self) -> int:
        return self.layout.lag(self.cause)

    def ends(self, contrast: int) -> tuple[float, float]:
        """Return the baseline, and the level that a contrast compares with it."""
        return self.levels[0], self.levels[contrast + 1]


class Method(StrEnum):
    """Where an answer comes from."""

    ADJUSTMENT = "adjustment"
    INSTRUMENT = "instrument"
    FRONT_DOOR = "front door"
    NOT_IDENTIFIED = "not identified"
    # These give exactly 0.
    GIVEN_GRAPH = "given graph"
    GIVEN_ORDER = "given order"
    LEARNED_ORDER = "learned order"

    @property
    def is_zero(self) -> bool:
        return self in (Method.GIVEN_GRAPH, Method.GIVEN_ORDER, Method.LEARNED_ORDER)


class Plan(NamedTuple):
    """How one possible answer is found."""

    method: Method
    adjusted: frozenset[int] = frozenset()
    through: frozenset[int] = frozenset()  # the instruments, or the front door's mediators
    # Those of `adjusted` that the graph has as parents of the outcome or of its mediators.
    predictors: frozenset[int] = frozenset()
    parents: frozenset[int] = frozenset()  # those that it has as parents of the cause
    mediators: frozenset[int] = frozenset()  # whatever may lie between the cause and the outcome
    tied: frozenset[int] = frozenset()  # not adjusted for, since they define or repeat the cause
    # Not adjusted for, since they come too late, but only the learned graph says that they do.
    learned_later: frozenset[int] = frozenset()
    known_later: frozenset[int] = frozenset()  # in the user's own set, though they follow the cause

    @property
    def key(self) -> object:
        """What the plans that give one answer have in common."""
        return self.method, self.adjusted, self.through
