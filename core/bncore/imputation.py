"""Fill missing cells by collapsed Gibbs sampling from a network."""

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.graphs.dag import NONE
from bncore.jit import inlined, kernel, wide

_LARGEST_FAMILY_TABLE = 1 << 18
_PRIOR = 1.0  # for each configuration, spread over the child's states


def _trim_families(parents: Ints, arity: Ints) -> Ints:
    """Leave out the parents that would make a table of counts too large to hold."""
    sizes = arity[:, None] * np.cumprod(np.where(parents == NONE, 1.0, arity[parents]), axis=1)
    return np.where(sizes > _LARGEST_FAMILY_TABLE, NONE, parents).astype(np.int32)


def redraw_cells(
    codes: Unsigned,
    arity: Ints,
    parents: Ints,
    cells: Ints,
    n_sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Redraw `codes[node, row]` for each (row, node) in `cells`, given the rest of its row.

    The probabilities are the smoothed frequencies in all the other rows, as they stand.
    """
    parents = _trim_families(parents, arity)
    # Family f's table is laid out by configuration, with each one's total after its states.
    radix = np.column_stack((arity + 1, np.where(parents == NONE, 1, arity[parents])))
    strides = np.cumprod(radix, axis=1)
    offsets = np.concatenate(([0], np.cumsum(strides[:, -1])))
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
    place, stride = 0, arity[child] + 1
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
    """Node v is in the families `roles[first_role[v] : first_role[v + 1]]`: (child, v's stride)."""
    counts = np.zeros(offsets[-1], np.int32)
    for child in range(len(arity)):
        for row in range(codes.shape[1]):
            place = offsets[child] + _configuration(codes, arity, parents, child, row)
            counts[place + codes[child, row]] += 1
            counts[place + arity[child]] += 1
    weights, places = np.empty(arity.max()), np.empty(len(arity), np.int64)
    for turn in range(n_sweeps * len(cells)):
        row, node = cells[turn % len(cells), 0], cells[turn % len(cells), 1]
        families = roles[first_role[node] : first_role[node + 1]]
        old, n_states = wide(codes[node, row]), arity[node]
        weights[:n_states] = 1.0
        for role in range(len(families)):
            child, stride = families[role, 0], families[role, 1]
            place = places[role] = offsets[child] + _configuration(
                codes, arity, parents, child, row
            )
            cell, total = place + codes[child, row], place + arity[child]
            counts[cell] -= 1
            counts[total] -= 1
            largest = 0.0
            for state in range(n_states):
                shift = (state - old) * stride
                seen = counts[total if child == node else total + shift]
                weights[state] *= (counts[cell + shift] + _PRIOR / arity[child]) / (seen + _PRIOR)
                largest = max(largest, weights[state])
            if largest < 1e-200:  # a hub's many children would underflow
                for state in range(n_states):
                    weights[state] *= 1e200
        drawn, mass = old, 0.0
        for state in range(n_states):
            mass += weights[state]
            drawn = state if rng.random() * mass < weights[state] else drawn
        codes[node, row] = drawn
        for role in range(len(families)):
            child, stride = families[role, 0], families[role, 1]
            place = places[role] + (0 if child == node else (drawn - old) * stride)
            counts[place + codes[child, row]] += 1
            counts[place + arity[child]] += 1
