"""What a question takes as observed or as set, and the model and the row that pose it.

A set of states or a range becomes an extra variable that is observed, so that inference sees only
known and unknown cells (Pearl's virtual evidence).
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from bncore.arrays import Floats
from islands.data.schema.new_rows import NO_UNSEEN, NewRows
from islands.inference.evidence import Evidence
from islands.inference.truncation import Event, Range, Truncated
from islands.model.families.terms import Columns
from islands.model.interventions import mutilated
from islands.model.network import Model

_FORMULA_TOLERANCE = 0.05  # in standard deviations of a derived column; it allows for rounding


class ImpossibleError(Exception):
    """The evidence has probability zero or, unless `is_certain`, no draw has met it."""

    def __init__(self, nodes: list[int], is_certain: bool = True) -> None:
        super().__init__(nodes, is_certain)
        self.nodes = nodes  # the variables among which the conflict lies
        self.is_certain = is_certain


@dataclass
class Conditions:
    """The evidence and the interventions of a question, by node. The evidence comes after them."""

    states: dict[int, list[int]] = field(default_factory=dict)  # those that are possible
    ranges: dict[int, Range] = field(default_factory=dict)
    values: dict[int, float] = field(default_factory=dict)  # of continuous variables
    interventions: dict[int, float] = field(default_factory=dict)  # values, or codes of states

    @property
    def observed(self) -> list[int]:
        """The variables about which there is evidence."""
        return [*self.states, *self.ranges, *self.values]


def _log_in_states(node: int, states: list[int], columns: Columns) -> Floats:
    return np.where(np.isin(columns[node], states), 0.0, -np.inf)


def _log_in_range(node: int, allowed: Range, columns: Columns) -> Floats:
    return np.where(allowed.holds(columns[node]), 0.0, -np.inf)


@dataclass
class Posed:
    """A question as a model and one row. The model's events follow its own variables."""

    model: Model
    evidence: Evidence
    subjects: dict[int, int]  # the variable that each event is about

    def conflict(self, nodes: list[int], is_certain: bool = True) -> ImpossibleError:
        """Return the error for impossible evidence within these variables' families."""
        members = {m for node in nodes for m in (node, *self.model.families[node].parents)}
        stated = (member for member in members if self.evidence.is_known[member, 0])
        return ImpossibleError(sorted({self.subjects.get(m, m) for m in stated}), is_certain)


def _refuse_impossible_families(posed: Posed, stated: NewRows) -> None:
    """Raise ImpossibleError if a known cell contradicts its parents, and they are all known."""
    evidence = posed.evidence
    for node in np.flatnonzero(stated.is_natural[:, 0] | evidence.is_natural[:, 0]).tolist():
        family = posed.model.families[node]
        if not evidence.is_known[node, 0]:  # no value of its last source could give it
            raise ImpossibleError([node, *family.parents])
        if not evidence.is_known[family.parents, 0].all():
            continue
        if identity := family.identity:
            low, high = identity.transform.invert(np.array([-0.5, 0.5]))
            error = np.abs(identity.response(evidence.columns) - evidence.columns[node])
            is_possible = error <= _FORMULA_TOLERANCE * (high - low)
        else:
            is_possible = family.log_density(evidence.columns[node], evidence.columns) > -np.inf
        if not is_possible.all():
            raise posed.conflict([node])


def pose(model: Model, conditions: Conditions) -> Posed:
    """Pose a question. Raise ImpossibleError for a conflict that takes no inference to see."""
    families = mutilated(model, conditions.interventions).families
    known = conditions.values | conditions.interventions
    events: dict[int, Event] = {}
    for node, states in conditions.states.items():
        if len(states) == 1:
            known[node] = states[0]
        else:
            events[node] = Event([node], partial(_log_in_states, node, states))
    for node, allowed in conditions.ranges.items():
        if node in model.identities:
            events[node] = Event([node], partial(_log_in_range, node, allowed))
        else:
            families[node] = truncated = Truncated.to(model.continuous[node], allowed)
            events[node] = Event(truncated.parents, truncated.log_mass)
    subjects = dict(enumerate(events, len(families)))
    extended = Model(
        model.names + [model.names[node] for node in events],
        model.states + [["true"]] * len(events),
        [*families, *events.values()],
    )
    columns = [
        np.array([known.get(node, 0)], np.uint16 if states else float)
        for node, states in enumerate(extended.states)
    ]
    is_known = np.zeros((len(columns), 1), bool)
    is_known[[*known, *subjects]] = True
    is_natural = is_known.copy()
    is_natural[list(conditions.interventions)] = False
    stated = NewRows(columns, is_known, is_natural, [NO_UNSEEN] * len(columns))
    posed = Posed(extended, Evidence.of(extended, stated), subjects)
    _refuse_impossible_families(posed, stated)
    return posed
