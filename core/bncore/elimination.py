"""Variable elimination for one question about a network of probability tables.

A single question has little arithmetic, so that numpy's cost for each call would be nearly all of
its time. This kernel prunes the network, chooses an order and sums out the unknowns in one call.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.jit import kernel, routine

NO_TABLE = -1
_UNKNOWN = -1
_MAX_UNKNOWNS = 4096
_MAX_SCOPE = 25  # variables in one factor
_MAX_ENTRIES = 1 << 25  # in all the factors that elimination makes
_MIN_SCALE = 1e-200  # the entries of a smaller product may have been lost to underflow


class Tables(NamedTuple):
    """A network's probability tables, laid end to end."""

    arity: Ints
    first_member: Ints  # (variables + 1,): where each family begins in `members`
    members: Ints  # for each family in turn, its parents and then its own variable
    first_entry: Ints  # where each table begins in `entries`, or NO_TABLE for another family
    entries: Floats  # within a table, the last member varies fastest


class _Factors(NamedTuple):
    """Functions of the unknowns, which are numbered from 0. Each array has a row for a factor."""

    sizes: Ints  # the number of unknowns in its scope
    scopes: Ints
    strides: Ints  # for each unknown of the scope
    starts: Ints  # the place of its first entry


@routine
def _mark_ancestors(tables: Tables, is_set: Bools, is_needed: Bools, stack: Ints) -> bool:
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
    tables: Tables, node: int, states: Ints, numbers: Ints, factors: _Factors, factor: int
) -> bool:
    """Describe a table at the known `states` as a factor, and return whether its scope fits."""
    factors.starts[factor] = tables.first_entry[node]
    stride = 1
    for place in range(tables.first_member[node + 1] - 1, tables.first_member[node] - 1, -1):
        member = tables.members[place]
        size = factors.sizes[factor]
        if states[member] != _UNKNOWN:
            factors.starts[factor] += stride * states[member]
        elif size == _MAX_SCOPE:
            return False
        else:
            factors.scopes[factor, size] = numbers[member]
            factors.strides[factor, size] = stride
            factors.sizes[factor] += 1
        stride *= tables.arity[member]
    return True


@routine
def _join(scope: Ints, size: int, weights: Floats, are_joined: Bools, costs: Floats) -> None:
    """Make the unknowns of a scope neighbours, and add to each one's cost its new neighbours."""
    for first in range(size):
        for second in range(size):
            if not are_joined[scope[first], scope[second]]:
                are_joined[scope[first], scope[second]] = True
                costs[scope[first]] += weights[scope[second]]


@routine
def _plan(
    factors: _Factors,
    n_tables: int,
    arity: Ints,
    weights: Floats,
    are_joined: Bools,
    costs: Floats,
    order: Ints,
) -> int:
    """Fill in the `order`, and the factor that each step makes. Return their entries, or -1.

    Each step takes the unknown that makes the smallest factor, and unknown 0 comes last. An
    unknown's cost is the logarithm of the number of combinations of itself and its neighbours.
    """
    for factor in range(n_tables):
        _join(factors.scopes[factor], factors.sizes[factor], weights, are_joined, costs)
    n_entries = 0
    for step in range(len(order) - 1):
        best = 1
        for unknown in range(2, len(order)):
            if costs[unknown] < costs[best]:
                best = unknown
        order[step] = best
        costs[best] = math.inf
        made = n_tables + step
        stride = 1
        for other in range(len(order)):
            if are_joined[best, other] and costs[other] < math.inf:
                size = factors.sizes[made]
                if size == _MAX_SCOPE or stride > _MAX_ENTRIES:
                    return -1
                factors.scopes[made, size] = other
                factors.strides[made, size] = stride
                factors.sizes[made] += 1
                stride *= arity[other]
                costs[other] -= weights[best]
        _join(factors.scopes[made], factors.sizes[made], weights, are_joined, costs)
        factors.starts[made] = n_entries
        n_entries += stride
    factors.starts[-1] = n_entries
    return n_entries if n_entries <= _MAX_ENTRIES else -1


@routine
def _multiply(
    product: Floats, arity: Ints, strides: Ints, entries: Floats, start: int, counters: Ints
) -> None:
    """Multiply `product`, whose first axis varies fastest, by a factor with these strides."""
    for axis in range(len(arity)):
        counters[axis] = 0
    for first in range(0, len(product), arity[0]):
        for state in range(arity[0]):
            product[first + state] *= entries[start + state * strides[0]]
        for axis in range(1, len(arity)):
            counters[axis] += 1
            start += strides[axis]
            if counters[axis] < arity[axis]:
                break
            counters[axis] = 0
            start -= strides[axis] * arity[axis]


@routine
def _sum_out(product: Floats, n_states: int, made: Floats, start: int) -> bool:
    """Sum over the first axis into `made`, scaled to a total of 1. Return False if it is 0."""
    total = 0.0
    for place in range(len(product) // n_states):
        part = 0.0
        for state in range(n_states):
            part += product[place * n_states + state]
        made[start + place] = part
        total += part
    for place in range(len(product) // n_states):
        made[start + place] /= total
    return total > _MIN_SCALE


@routine
def _align(factors: _Factors, factor: int, unknown: int, made: int, strides: Ints) -> bool:
    """Find a factor's `strides` along an unknown and the scope of `made`, if it has the unknown."""
    strides[0] = 0
    for place in range(factors.sizes[factor]):
        if factors.scopes[factor, place] == unknown:
            strides[0] = factors.strides[factor, place]
    if not strides[0]:
        return False
    for axis in range(factors.sizes[made]):
        strides[1 + axis] = 0
        for place in range(factors.sizes[factor]):
            if factors.scopes[factor, place] == factors.scopes[made, axis]:
                strides[1 + axis] = factors.strides[factor, place]
    return True


@kernel
def _eliminate(
    entries: Floats, factors: _Factors, arity: Ints, is_allowed: Bools, probabilities: Floats
) -> bool:
    """Sum out all unknowns but the first, and write its `probabilities`. Return False on failure.

    `factors` has the tables, and then room for the one that each unknown's step makes.
    """
    n_unknowns = len(arity)
    n_tables = len(factors.sizes) - n_unknowns
    weights = np.zeros(n_unknowns, np.float64)
    for unknown in range(n_unknowns):
        weights[unknown] = math.log(arity[unknown])
    are_joined = np.zeros((n_unknowns, n_unknowns), np.bool_)
    costs = np.zeros(n_unknowns, np.float64)
    order = np.zeros(n_unknowns, np.int64)
    n_entries = _plan(factors, n_tables, arity, weights, are_joined, costs, order)
    if n_entries < 0:
        return False
    made_entries = np.zeros(n_entries + 1, np.float64)
    shape = np.zeros(1 + _MAX_SCOPE, np.int64)
    strides = np.zeros(1 + _MAX_SCOPE, np.int64)
    counters = np.zeros(1 + _MAX_SCOPE, np.int64)
    for step in range(n_unknowns):
        unknown = order[step]
        made = n_tables + step
        shape[0] = size = arity[unknown]
        for axis in range(factors.sizes[made]):
            shape[1 + axis] = arity[factors.scopes[made, axis]]
            size *= shape[1 + axis]
        product = np.zeros(size, np.float64) if unknown else probabilities
        for first in range(0, size, shape[0]):
            for state in range(shape[0]):
                product[first + state] = is_allowed[unknown, state]
        for factor in range(made):
            if factors.sizes[factor] and _align(factors, factor, unknown, made, strides):
                own = entries if factor < n_tables else made_entries
                axes = shape[: 1 + factors.sizes[made]]
                _multiply(product, axes, strides, own, factors.starts[factor], counters)
                factors.sizes[factor] = 0  # it is used up
        if not _sum_out(product, shape[0], made_entries, factors.starts[made]):
            return False
    return True


@kernel
def weigh_states(tables: Tables, target: int, facts: Ints, weights: Floats) -> bool:
    """Write `weights` in proportion to a target's probabilities, and return whether that succeeded.

    `facts` has a row (variable, state, 1 if it is set) for each state that a variable may have.
    It fails if the target is known, a family that matters is no table, a factor is too large, or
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
    if n_unknowns > _MAX_UNKNOWNS:
        return False
    is_allowed = np.zeros((n_unknowns, most_states), np.bool_)
    for fact in range(len(facts)):
        if states[facts[fact, 0]] == _UNKNOWN:
            is_allowed[numbers[facts[fact, 0]], facts[fact, 1]] = True
    n_factors = n_tables + n_unknowns
    factors = _Factors(
        np.zeros(n_factors, np.int64),
        np.zeros((n_factors, _MAX_SCOPE), np.int64),
        np.zeros((n_factors, _MAX_SCOPE), np.int64),
        np.zeros(n_factors, np.int64),
    )
    factor = 0
    for node in range(n_nodes):
        if is_needed[node] and not is_set[node]:
            if not _slice_table(tables, node, states, numbers, factors, factor):
                return False
            if not (factors.sizes[factor] or tables.entries[factors.starts[factor]]):
                return False
            factor += 1
            if not is_stated[node]:
                for state in range(tables.arity[node]):
                    is_allowed[numbers[node], state] = True
    return _eliminate(tables.entries, factors, arity[:n_unknowns], is_allowed, weights)
