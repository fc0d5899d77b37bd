"""Pose one question about a network of probability tables, and answer it by variable elimination.

A single question has little arithmetic, so that numpy's cost for each call would be nearly all of
its time. This kernel prunes the network and slices its tables in the same call that eliminates.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.elimination import (
    MAX_UNKNOWNS,
    Potentials,
    eliminate,
    extend_scope,
    new_potentials,
    new_scratch,
    schedule_for,
)
from bncore.jit import kernel, routine

NO_TABLE = -1
_UNKNOWN = -1


class ProbabilityTables(NamedTuple):
    """A network's probability tables, laid end to end."""

    arity: Ints
    first_member: Ints  # (variables + 1,): where each family begins in `members`
    members: Ints  # for each family in turn, its parents and then its own variable
    first_entry: Ints  # where each table begins in `entries`, or NO_TABLE for another family
    entries: Floats  # within a table, the last member varies fastest; a 1 follows them all


@routine
def _mark_ancestors(
    tables: ProbabilityTables, is_set: Bools, is_needed: Bools, stack: Ints
) -> bool:
    """Add to `is_needed` its ancestors, and return whether all of their families are tables.

    The family of any other variable sums to one. A variable that is set has lost its parents.
    """
    height = 0
    for node in range(len(is_needed)):
        if is_needed[node]:
            stack[height] = node
            height += 1
    while height:
        height -= 1
        node = stack[height]
        if is_set[node]:
            continue
        if tables.first_entry[node] == NO_TABLE:
            return False
        for place in range(tables.first_member[node], tables.first_member[node + 1]):
            member = tables.members[place]
            if not is_needed[member]:
                is_needed[member] = True
                stack[height] = member
                height += 1
    return True


@routine
def _slice_table(
    tables: ProbabilityTables,
    node: int,
    states: Ints,
    numbers: Ints,
    potentials: Potentials,
    potential: int,
) -> bool:
    """Describe a table at the known `states` as a potential, and return whether it is usable.

    A table with no unknown member is a constant. It is replaced by the 1 that ends the entries, so
    that many of them cannot underflow, but it is not usable if it is 0.
    """
    start = tables.first_entry[node]
    stride = 1
    for place in range(tables.first_member[node + 1] - 1, tables.first_member[node] - 1, -1):
        member = tables.members[place]
        if states[member] != _UNKNOWN:
            start += stride * states[member]
        elif not extend_scope(potentials, potential, numbers[member], stride):
            return False
        stride *= tables.arity[member]
    is_constant = potentials.sizes[potential] == 0
    potentials.starts[potential] = len(tables.entries) - 1 if is_constant else start
    return not is_constant or tables.entries[start] > 0


@kernel
def weigh_states(tables: ProbabilityTables, target: int, facts: Ints, weights: Floats) -> bool:
    """Write `weights` in proportion to a target's probabilities, and return whether that succeeded.

    `facts` has a row (variable, state, 1 if it is set) for each state that a variable may have.
    It fails if the target is known, a family that matters is no table, a potential is too large, or
    the facts are impossible or nearly so.
    """
    n_nodes = len(tables.arity)
    states = np.zeros(n_nodes, np.int64)
    is_set = np.zeros(n_nodes, np.bool_)
    is_needed = np.zeros(n_nodes, np.bool_)
    for node in range(n_nodes):
        states[node] = _UNKNOWN
    for fact in range(len(facts)):
        node = facts[fact, 0]
        states[node] = _UNKNOWN if is_needed[node] else facts[fact, 1]
        is_set[node] = facts[fact, 2] == 1
        is_needed[node] = True
    is_stated = is_needed.copy()
    is_needed[target] = True
    numbers = np.zeros(n_nodes, np.int64)  # of the unknowns, of which the target is the first
    if states[target] != _UNKNOWN or not _mark_ancestors(tables, is_set, is_needed, numbers):
        return False

    arity = np.zeros(n_nodes, np.int64)
    n_unknowns = 1
    n_tables = 0
    most_states = 1
    for node in range(n_nodes):
        n_tables += is_needed[node] and not is_set[node]
        if is_needed[node] and states[node] == _UNKNOWN:
            numbers[node] = 0 if node == target else n_unknowns
            n_unknowns += node != target
            arity[numbers[node]] = tables.arity[node]
            most_states = max(most_states, tables.arity[node])
    if n_unknowns > MAX_UNKNOWNS:
        return False

    is_allowed = np.zeros((n_unknowns, most_states), np.float64)
    for fact in range(len(facts)):
        if states[facts[fact, 0]] == _UNKNOWN:
            is_allowed[numbers[facts[fact, 0]], facts[fact, 1]] = 1.0
    potentials = new_potentials(n_tables, n_unknowns)
    potential = 0
    for node in range(n_nodes):
        if is_needed[node] and not is_set[node]:
            if not _slice_table(tables, node, states, numbers, potentials, potential):
                return False
            potential += 1
            if not is_stated[node]:
                for state in range(tables.arity[node]):
                    is_allowed[numbers[node], state] = 1.0

    schedule = schedule_for(potentials, arity[:n_unknowns])
    if schedule.n_made < 0:
        return False
    space = new_scratch(schedule)
    if not eliminate(tables.entries, potentials, schedule, is_allowed, False, space):
        return False
    for state in range(len(weights)):
        weights[state] = space.product[state]
    return True
