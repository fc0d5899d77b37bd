"""The posterior probabilities of arcs, by Markov chain Monte Carlo over node orderings.

Given an ordering, each node's parent sets are independent of the other nodes', so they can be
summed exactly (Friedman and Koller 2003). Only the sets that are listed count.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.bit_simd import lowest_bit
from bncore.graphs.dag import NONE
from bncore.jit import inlined, kernel, routine, wide

_NEGLIGIBLE = 1e-5  # a set's weight, as a share of the best one's that the ordering allows


class ParentSets(NamedTuple):
    """Each node's parent sets, the best first, as bit masks over its candidate parents."""

    candidates: Ints  # (nodes, at most 63), padded with NONE
    start: Ints  # (nodes + 1,) the index of each node's first set
    masks: Ints
    scores: Floats
    # Each set's weight divided by that of the one before. The weights themselves would underflow.
    ratios: Floats
    # For each node in turn, the node itself and all that have it as a candidate.
    affected: Ints
    first_affected: Ints  # (nodes + 1,)


@inlined
def _later_mask(sets: ParentSets, position: Floats, node: int) -> int:
    """Return the mask of the node's candidates that follow it."""
    later = 0
    for slot in range(sets.candidates.shape[1]):
        candidate = sets.candidates[node, slot]
        later |= wide(candidate != NONE and position[candidate] > position[node]) << slot
    return later


@routine
def _sum_sets(sets: ParentSets, node: int, later: int, shares: Floats) -> float:
    """Return the logarithm of the total weight of the node's sets that avoid the mask `later`.

    Unless `shares` is empty, set it to each candidate's share of that weight.
    """
    first = sets.start[node]
    end = sets.start[node + 1]
    while first < end and sets.masks[first] & later:
        first += 1
    if first == end:
        return -np.inf
    shares[:] = 0.0
    total = 0.0
    weight = 1.0
    for index in range(first, end):
        weight *= sets.ratios[index] if index > first else 1.0
        if weight < _NEGLIGIBLE and not len(shares):
            break
        mask = sets.masks[index]
        total += 0.0 if mask & later else weight
        while len(shares) and mask and not mask & later:
            shares[lowest_bit(mask)] += weight
            mask &= mask - 1
    for slot in range(len(shares)):
        shares[slot] /= total
    return float(sets.scores[first] + math.log(total))


@kernel
def sample_orderings(
    sets: ParentSets, position: Floats, temperatures: Floats, rng: np.random.Generator
) -> Floats:
    """Move each node once at each temperature, and return the probability of each candidate arc.

    That is given the last ordering, which is left in `position`: a number between 0 and 1 for each
    node, and 0 for each exogenous column. The first ordering must allow some set of every node.
    """
    n_nodes = len(sets.candidates)
    shares = np.zeros(sets.candidates.shape)
    no_shares = np.zeros(0)
    # The second row of each holds the values for the proposed ordering.
    later = np.zeros((2, n_nodes), np.int64)
    totals = np.zeros((2, n_nodes))
    for node in range(n_nodes):
        later[0, node] = _later_mask(sets, position, node)
        totals[0, node] = _sum_sets(sets, node, later[0, node], no_shares)
    for turn in range(len(temperatures) * n_nodes):
        node = turn % n_nodes
        affected = sets.affected[sets.first_affected[node] : sets.first_affected[node + 1]]
        before = position[node]
        position[node] = rng.random()
        gain = 0.0
        for child in affected:
            later[1, child] = _later_mask(sets, position, wide(child))
            totals[1, child] = totals[0, child]
            if later[1, child] != later[0, child]:
                totals[1, child] = _sum_sets(sets, wide(child), later[1, child], no_shares)
                gain += totals[1, child] - totals[0, child]
        if gain > temperatures[turn // n_nodes] * math.log(rng.random()):
            for child in affected:
                later[0, child] = later[1, child]
                totals[0, child] = totals[1, child]
        else:
            position[node] = before
    for node in range(n_nodes):
        _sum_sets(sets, node, later[0, node], shares[node])
    return shares
