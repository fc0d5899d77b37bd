"""Variable elimination (Zhang and Poole 1994) over categorical unknowns, numbered from 0.

A *potential* is a function of some unknowns, which are its *scope*. Each unknown in turn is summed
out of the product of its *bucket*, the potentials that have it, which makes one more potential.
Unknown 0 comes last, so that its bucket gives its marginal. The potentials hold probabilities,
which is quicker, or their logarithms, which cannot underflow.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from bncore.jit import kernel, routine

MAX_SCOPE = 25
MAX_UNKNOWNS = 4096  # planning takes memory in proportion to their square
_MAX_ENTRIES = 1 << 25  # in all the potentials that elimination makes
_MIN_SCALE = 1e-200  # the entries of a smaller product may have been lost to underflow
_NO_POTENTIAL = -1


class Potentials(NamedTuple):
    """Strided views of arrays of entries. The given ones are followed by one for each unknown."""

    sizes: Ints  # (potentials,) the number of unknowns in the scope
    scopes: Ints  # (potentials, MAX_SCOPE)
    strides: Ints  # likewise
    starts: Ints  # (potentials,) the place of the first entry


class Schedule(NamedTuple):
    """The order in which the unknowns are summed out, and the bucket of each turn."""

    arity: Ints  # (unknowns,)
    order: Ints  # (turns,)
    first_in_bucket: Ints  # (turns,)
    next_in_bucket: Ints  # (potentials,)
    n_made: int  # the entries of the potentials that are made, or -1 if those are too many
    largest_product: int


@kernel
def new_potentials(n_given: int, n_unknowns: int) -> Potentials:
    """Return room for some potentials, and for those that eliminating the unknowns makes."""
    n_all = n_given + n_unknowns
    return Potentials(
        np.zeros(n_all, np.int64),
        np.zeros((n_all, MAX_SCOPE), np.int64),
        np.zeros((n_all, MAX_SCOPE), np.int64),
        np.zeros(n_all, np.int64),
    )


@routine
def extend_scope(potentials: Potentials, potential: int, unknown: int, stride: int) -> bool:
    """Add an unknown to a potential's scope, and return whether there was room."""
    size = potentials.sizes[potential]
    if size == MAX_SCOPE:
        return False
    potentials.scopes[potential, size] = unknown
    potentials.strides[potential, size] = stride
    potentials.sizes[potential] += 1
    return True


@routine
def _join(scope: Ints, size: int, log_arity: Floats, are_joined: Bools, costs: Floats) -> None:
    """Make the unknowns of a scope neighbours, and add to each one's cost its new neighbours."""
    for first in range(size):
        for second in range(size):
            if not are_joined[scope[first], scope[second]]:
                are_joined[scope[first], scope[second]] = True
                costs[scope[first]] += log_arity[scope[second]]


@routine
def _choose_order(
    potentials: Potentials,
    arity: Ints,
    log_arity: Floats,
    are_joined: Bools,
    costs: Floats,
    order: Ints,
) -> tuple[int, int]:
    """Fill in the `order` and the potentials that it makes. Return a schedule's two sizes.

    Each turn takes the unknown that makes the smallest product. Its cost is the logarithm of the
    number of combinations of itself and its neighbours.
    """
    n_given = len(potentials.sizes) - len(order)
    for given in range(n_given):
        _join(potentials.scopes[given], potentials.sizes[given], log_arity, are_joined, costs)
    n_made = 0
    largest = arity[0]
    for turn in range(len(order) - 1):
        best = 1
        for unknown in range(2, len(order)):
            if costs[unknown] < costs[best]:
                best = unknown
        order[turn] = best
        costs[best] = math.inf
        made = n_given + turn
        stride = 1
        for other in range(len(order)):
            if are_joined[best, other] and costs[other] < math.inf:
                if stride > _MAX_ENTRIES or not extend_scope(potentials, made, other, stride):
                    return -1, largest
                stride *= arity[other]
                costs[other] -= log_arity[best]
        _join(potentials.scopes[made], potentials.sizes[made], log_arity, are_joined, costs)
        potentials.starts[made] = n_made
        n_made += stride
        largest = max(largest, stride * arity[best])
    potentials.starts[-1] = n_made
    return (n_made + 1 if n_made <= _MAX_ENTRIES else -1), largest


@kernel
def schedule_for(potentials: Potentials, arity: Ints) -> Schedule:
    """Plan the elimination, and describe in `potentials` those that it will make."""
    n_unknowns = len(arity)
    log_arity = np.zeros(n_unknowns, np.float64)
    for unknown in range(n_unknowns):
        log_arity[unknown] = math.log(arity[unknown])
    are_joined = np.zeros((n_unknowns, n_unknowns), np.bool_)
    costs = np.zeros(n_unknowns, np.float64)
    order = np.zeros(n_unknowns, np.int64)
    n_made, largest = _choose_order(potentials, arity, log_arity, are_joined, costs, order)

    turn_of = np.zeros(n_unknowns, np.int64)
    first_in_bucket = np.zeros(n_unknowns, np.int64)
    next_in_bucket = np.zeros(len(potentials.sizes), np.int64)
    for turn in range(n_unknowns):
        turn_of[order[turn]] = turn
        first_in_bucket[turn] = _NO_POTENTIAL
    for potential in range(len(potentials.sizes) - 1):  # the last one is just the total
        turn = n_unknowns - 1
        for place in range(potentials.sizes[potential]):
            turn = min(turn, turn_of[potentials.scopes[potential, place]])
        next_in_bucket[potential] = first_in_bucket[turn]
        first_in_bucket[turn] = potential
    return Schedule(arity, order, first_in_bucket, next_in_bucket, n_made, largest)


class Scratch(NamedTuple):
    """The arrays that one elimination writes."""

    made: Floats  # the entries of the potentials that it makes
    product: Floats  # a bucket's, whose first axis is the unknown and varies fastest
    axes: Ints  # (3, 1 + MAX_SCOPE): the product's shape, a potential's strides, and counters


@kernel
def new_scratch(schedule: Schedule) -> Scratch:
    return Scratch(
        np.zeros(schedule.n_made, np.float64),
        np.zeros(schedule.largest_product, np.float64),
        np.zeros((3, 1 + MAX_SCOPE), np.int64),
    )


@routine
def _stride_along(potentials: Potentials, potential: int, unknown: int) -> int:
    for place in range(potentials.sizes[potential]):
        if potentials.scopes[potential, place] == unknown:
            return potentials.strides[potential, place]
    return 0


@routine
def _multiply(
    product: Floats, axes: Ints, n_axes: int, entries: Floats, start: int, are_logs: bool
) -> None:
    """Multiply `product` by the potential that has the strides in `axes`."""
    shape = axes[0]
    strides = axes[1]
    counters = axes[2]
    for axis in range(n_axes):
        counters[axis] = 0
    for first in range(0, len(product), shape[0]):
        for state in range(shape[0]):
            if are_logs:
                product[first + state] += entries[start + state * strides[0]]
            else:
                product[first + state] *= entries[start + state * strides[0]]
        for axis in range(1, n_axes):
            counters[axis] += 1
            start += strides[axis]
            if counters[axis] < shape[axis]:
                break
            counters[axis] = 0
            start -= strides[axis] * shape[axis]


@routine
def _log_sum(logs: Floats) -> float:
    largest = -math.inf
    for value in logs:
        largest = max(largest, value)
    if largest == -math.inf:
        return largest
    total = 0.0
    for value in logs:
        total += math.exp(value - largest)
    return largest + math.log(total)


@routine
def _sum_out(product: Floats, n_states: int, made: Floats, are_logs: bool) -> bool:
    """Sum over the first axis into `made`. Return False if probabilities may have underflowed.

    Probabilities are scaled to a total of 1, and logarithms are not.
    """
    n_sums = len(product) // n_states
    if are_logs:
        for place in range(n_sums):
            made[place] = _log_sum(product[place * n_states : (place + 1) * n_states])
        return True
    total = 0.0
    for place in range(n_sums):
        part = 0.0
        for state in range(n_states):
            part += product[place * n_states + state]
        made[place] = part
        total += part
    for place in range(n_sums):
        made[place] /= total
    return total > _MIN_SCALE


@routine
def eliminate(
    entries: Floats,
    potentials: Potentials,
    schedule: Schedule,
    state_weights: Floats,
    are_logs: bool,
    space: Scratch,
) -> bool:
    """Leave the weights of unknown 0's states at the start of `space.product`.

    `state_weights`, of shape (unknowns, states), is one more potential for each unknown. Return
    False if probabilities are all zero, or too small to be trusted.
    """
    n_given = len(potentials.sizes) - len(schedule.order)
    shape = space.axes[0]
    strides = space.axes[1]
    for turn, unknown in enumerate(schedule.order):
        made = n_given + turn
        n_axes = 1 + potentials.sizes[made]
        shape[0] = size = schedule.arity[unknown]
        for axis in range(1, n_axes):
            shape[axis] = schedule.arity[potentials.scopes[made, axis - 1]]
            size *= shape[axis]
        product = space.product[:size]
        for first in range(0, size, shape[0]):
            for state in range(shape[0]):
                product[first + state] = state_weights[unknown, state]

        potential = schedule.first_in_bucket[turn]
        while potential != _NO_POTENTIAL:
            strides[0] = _stride_along(potentials, potential, unknown)
            for axis in range(1, n_axes):
                other = potentials.scopes[made, axis - 1]
                strides[axis] = _stride_along(potentials, potential, other)
            own = entries if potential < n_given else space.made
            _multiply(product, space.axes, n_axes, own, potentials.starts[potential], are_logs)
            potential = schedule.next_in_bucket[potential]
        if not _sum_out(product, shape[0], space.made[potentials.starts[made] :], are_logs):
            return False
    return True


@routine
def _draw_backwards(
    logs: Floats,
    potentials: Potentials,
    schedule: Schedule,
    space: Scratch,
    levels: Floats,
    states: Ints,
) -> None:
    """Draw `states` after an elimination, each from its bucket given those of the later turns."""
    n_given = len(potentials.sizes) - len(schedule.order)
    for turn in range(len(schedule.order) - 1, -1, -1):
        unknown = schedule.order[turn]
        weights = space.product[: schedule.arity[unknown]]
        for state in range(len(weights)):
            weights[state] = 0.0
        states[unknown] = 0
        potential = schedule.first_in_bucket[turn]
        while potential != _NO_POTENTIAL:
            start = potentials.starts[potential]
            for place in range(potentials.sizes[potential]):
                member = potentials.scopes[potential, place]
                start += states[member] * potentials.strides[potential, place]
            stride = _stride_along(potentials, potential, unknown)
            own = logs if potential < n_given else space.made
            for state in range(len(weights)):
                weights[state] += own[start + state * stride]
            potential = schedule.next_in_bucket[potential]

        log_total = _log_sum(weights)
        below = 0.0
        for state in range(len(weights)):
            if weights[state] > -math.inf and below <= levels[unknown]:
                states[unknown] = state
                below += math.exp(weights[state] - log_total)


@kernel
def eliminate_in_rows(
    logs: Floats, potentials: Potentials, schedule: Schedule, levels: Floats, draws: Ints
) -> Floats:
    """Return the log weights of unknown 0's states, for each row of the potentials' `logs`.

    `draws`, of shape (rows, draws, unknowns), is filled with draws of all the unknowns together.
    `levels` has a uniform random number for each.
    """
    space = new_scratch(schedule)
    most_states = 1
    for n_states in schedule.arity:
        most_states = max(most_states, n_states)
    no_weights = np.zeros((len(schedule.arity), most_states), np.float64)
    found = np.zeros((len(logs), schedule.arity[0]), np.float64)
    for row in range(len(logs)):
        eliminate(logs[row], potentials, schedule, no_weights, True, space)
        for state in range(schedule.arity[0]):
            found[row, state] = space.product[state]
        for draw in range(draws.shape[1]):
            states = draws[row, draw]
            _draw_backwards(logs[row], potentials, schedule, space, levels[row, draw], states)
    return found
