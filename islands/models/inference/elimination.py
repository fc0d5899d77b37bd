"""Variable elimination (Zhang and Poole 1994), for queries whose unknowns are categorical."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Unsigned
from islands.models.inference.particles import Particles
from islands.models.inference.query import Query

_MAX_ENTRIES = 1 << 20  # the size of the largest factor allowed, for one row


class _Factor(NamedTuple):
    """The logarithm of a function of some unknowns, tabulated for each row of a query."""

    nodes: list[int]  # ascending
    logs: Floats  # an axis for the rows, and one for each of the nodes


def _plan(query: Query, arity: dict[int, int]) -> tuple[list[int], int]:
    """Return an elimination order, and the size of the largest factor that it makes.

    Each step greedily eliminates the unknown that makes the smallest factor. The order is left
    incomplete once a factor is too large.
    """
    neighbourhood = {node: {node} for node in query.unknown}
    for family in query.families:
        scope = neighbourhood.keys() & query.members(family)
        for node in scope:
            neighbourhood[node] |= scope
    sizes = {node: math.prod(arity[n] for n in neighbourhood[node]) for node in neighbourhood}
    order = []
    largest = 1
    if query.target is not None:
        largest = arity[query.target]
        del sizes[query.target]
    while sizes and largest <= _MAX_ENTRIES:
        node = min(sizes, key=sizes.__getitem__)
        order.append(node)
        largest = max(largest, sizes.pop(node))
        for other in neighbourhood[node] & sizes.keys():
            neighbourhood[other] = (neighbourhood[other] | neighbourhood[node]) - {node}
            sizes[other] = math.prod(arity[n] for n in neighbourhood[other])
    return order, largest


@lru_cache(maxsize=256)
def _combinations(shape: tuple[int, ...]) -> Unsigned:
    return np.indices(shape, np.uint16).reshape(len(shape), -1)


def _factor(query: Query, family: int, arity: dict[int, int]) -> _Factor:
    """Tabulate one family's log density over the states of its unknown members."""
    members = query.members(family)
    nodes = sorted(arity.keys() & members)
    shape = tuple(arity[node] for node in nodes)
    states = _combinations(shape)
    columns = {
        node: query.columns[node][query.rows].repeat(states.shape[1])
        for node in members
        if node not in arity
    }
    if len(query.rows) > 1:
        states = np.tile(states, len(query.rows))
    columns.update(zip(nodes, states, strict=True))
    logs = query.model.families[family].log_density(columns[family], columns)
    return _Factor(nodes, logs.reshape(-1, *shape))


def _product(factors: list[_Factor], arity: dict[int, int]) -> _Factor:
    nodes = sorted({node for factor in factors for node in factor.nodes})
    logs = np.zeros(())
    for factor in factors:
        logs = logs + factor.logs.reshape(
            -1, *(arity[n] if n in factor.nodes else 1 for n in nodes)
        )
    return _Factor(nodes, logs)


def _solve(query: Query, order: list[int], arity: dict[int, int]) -> Particles:
    factors = [_factor(query, family, arity) for family in query.families]
    for node in order:
        nodes, logs = _product([factor for factor in factors if node in factor.nodes], arity)
        factors = [factor for factor in factors if node not in factor.nodes]
        summed = np.logaddexp.reduce(logs, axis=1 + nodes.index(node))
        factors.append(_Factor([other for other in nodes if other != node], summed))
    logs = _product(factors, arity).logs.reshape(len(query.rows), -1)
    owners, states = np.indices(logs.shape).reshape(2, -1)
    return Particles(query.rows, owners, states, logs.ravel())


def eliminate(query: Query) -> Iterator[Particles] | None:
    """Answer a query, or return None if an unknown is continuous or a factor is too large."""
    arity = query.arity
    if len(arity) < len(query.unknown):
        return None
    order, largest = _plan(query, arity)
    if largest > _MAX_ENTRIES:
        return None
    return (_solve(part, order, arity) for part in query.parts(largest))
