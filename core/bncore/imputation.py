"""Impute missing categorical values by collapsed Gibbs sampling from a network."""

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.graphs.dag import NONE
from bncore.jit import inlined, kernel, wide

_MAX_FAMILY_TABLE = 1 << 18
_PRIOR = 1.0  # the Dirichlet prior's count for a parent configuration, over all states


def _trim_families(parents: Ints, arity: Ints) -> Ints:
    """Return the parent lists without those parents that would make a count table too large."""
    sizes = arity[:, None] * np.cumprod(np.where(parents == NONE, 1.0, arity[parents]), axis=1)
    return np.where(sizes > _MAX_FAMILY_TABLE, NONE, parents).astype(np.int32)


def redraw_cells(
    codes: Unsigned,
    arity: Ints,
    parents: Ints,
    cells: Ints,
    n_sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Redraw `codes[node, row]` for each (row, node) in `cells`, given the rest of its row.

    The probabilities are the smoothed frequencies in all the other rows, with their current imputed
    values. Every cell is redrawn `n_sweeps` times, in place.
    """
    parents = _trim_families(parents, arity)
    # A family's table of counts has, for each parent configuration, the child's states and a total.
    radix = np.column_stack((arity + 1, np.where(parents == NONE, 1, arity[parents])))
    strides = np.cumprod(radix, axis=1)
    offsets = np.concatenate(([0], np.cumsum(strides[:, -1])))
    # A variable has a role in its own family and in those of its children.
    child, place = np.nonzero(parents != NONE)
    nodes = np.arange(len(arity))
    members = np.concatenate((nodes, parents[child, place]))
    roles = np.column_stack(
        (
            np.concatenate((nodes, child)),
            np.concatenate((np.ones_like(nodes), strides[child, place])),
        )
    )
    by_member = np.argsort(members, kind="stable")
    first_role = np.searchsorted(members[by_member], np.arange(len(arity) + 1))
    _sweep(codes, arity, parents, offsets, roles[by_member], first_role, cells, n_sweeps, rng)


@inlined
def _configuration(codes: Unsigned, arity: Ints, parents: Ints, child: int, row: int) -> int:
    """Return where the row's parent configuration starts in the child's table of counts."""
    place = 0
    stride = arity[child] + 1
    for parent in parents[child]:
        if parent == NONE:
            break
        place += stride * codes[parent, row]
        stride *= arity[parent]
    return place


@kernel
def _sweep(
    codes: Unsigned,
    arity: Ints,
    parents: Ints,
    offsets: Ints,
    roles: Ints,
    first_role: Ints,
    cells: Ints,
    n_sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Run the Gibbs sampler. The counts of node v's family start at `offsets[v]`.

    The families that contain v are `roles[first_role[v] : first_role[v + 1]]`. Each is a row of the
    family's child and the stride of v in that family's table.
    """
    counts = np.zeros(offsets[-1], np.int32)
    for child in range(len(arity)):
        for row in range(codes.shape[1]):
            place = offsets[child] + _configuration(codes, arity, parents, child, row)
            counts[place + codes[child, row]] += 1
            counts[place + arity[child]] += 1
    weights = np.empty(arity.max())
    places = np.empty(len(arity), np.int64)
    for turn in range(n_sweeps * len(cells)):
        row = cells[turn % len(cells), 0]
        node = cells[turn % len(cells), 1]
        families = roles[first_role[node] : first_role[node + 1]]
        old = wide(codes[node, row])
        n_states = arity[node]
        weights[:n_states] = 1.0
        for role in range(len(families)):
            child = families[role, 0]
            stride = families[role, 1]
            place = offsets[child] + _configuration(codes, arity, parents, child, row)
            places[role] = place
            cell = place + codes[child, row]
            total = place + arity[child]
            counts[cell] -= 1  # the row must not count as evidence about itself
            counts[total] -= 1
            largest = 0.0
            for state in range(n_states):
                shift = (state - old) * stride
                seen = counts[total if child == node else total + shift]
                weights[state] *= (counts[cell + shift] + _PRIOR / arity[child]) / (seen + _PRIOR)
                largest = max(largest, weights[state])
            if largest < 1e-200:  # the product over many children would underflow
                for state in range(n_states):
                    weights[state] *= 1e200
        drawn = old
        mass = 0.0
        for state in range(n_states):
            mass += weights[state]
            if rng.random() * mass < weights[state]:
                drawn = state
        codes[node, row] = drawn
        for role in range(len(families)):
            child = families[role, 0]
            stride = families[role, 1]
            place = places[role] + (0 if child == node else (drawn - old) * stride)
            counts[place + codes[child, row]] += 1
            counts[place + arity[child]] += 1
