"""What a question takes as observed or as set, and the network and the row that pose it.

A set of states or a range becomes an extra variable that is observed, so that inference sees only
known and unknown cells (Pearl's virtual evidence).
"""

from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.data.rows import MISSING, OBSERVED, SET, Rows
from islands.inference.derived_cells import derive
from islands.inference.marginals import ImpossibleError, conflict
from islands.inference.truncation import Event, Range, Truncated
from islands.model.families.terms import Columns
from islands.model.network import Network

_FORMULA_TOLERANCE = 0.05  # in standard deviations of a derived column; it allows for rounding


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


class Posed(NamedTuple):
    """A question as a network and one row. The events follow the network's own variables.

    Hidden factors are ordinary unknowns here. The quick way in which `posterior` otherwise takes
    them out needs many known cells in a row, and a question may have none.
    """

    network: Network
    row: Rows
    subjects: dict[int, int]  # the variable that each event is about


def refuse_impossible_families(network: Network, row: Rows) -> None:
    """Raise ImpossibleError if a known cell contradicts its parents, and they are all known."""
    evidence = derive(network, row).rows
    for node in np.flatnonzero(row.is_observed[:, 0] | evidence.is_observed[:, 0]).tolist():
        family = network.families[node]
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
            raise conflict(network, [node])


def pose(network: Network, conditions: Conditions) -> Posed:
    """Return the network and the row that pose a question."""
    families = network.do(conditions.interventions).families
    known = conditions.values | conditions.interventions
    events: dict[int, Event] = {}
    for node, states in conditions.states.items():
        if len(states) == 1:
            known[node] = states[0]
        else:
            events[node] = Event([node], partial(_log_in_states, node, states))
    for node, allowed in conditions.ranges.items():
        if node in network.identities:
            events[node] = Event([node], partial(_log_in_range, node, allowed))
        else:
            families[node] = truncated = Truncated.to(network.continuous[node], allowed)
            events[node] = Event(truncated.parents, truncated.log_mass)
    subjects = dict(enumerate(events, len(families)))
    extended = Network(
        network.names + [network.names[node] for node in events],
        network.states + [["true"]] * len(events),
        [*families, *events.values()],
    )
    columns = [
        np.array([known.get(node, 0)], np.uint16 if states else float)
        for node, states in enumerate(extended.states)
    ]
    status = np.full((len(columns), 1), MISSING)
    status[[*known, *subjects]] = OBSERVED
    status[list(conditions.interventions)] = SET
    return Posed(extended, Rows(columns, status), subjects)
