"""Variable elimination (Zhang and Poole 1994), for queries whose unknowns are categorical."""

import math
from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from islands.inference.methods.particles import JointDraws, Particles, chosen
from islands.inference.methods.query import Query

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


def _buckets(query: Query, order: list[int], arity: dict[int, int]) -> Iterator[_Factor]:
    """Yield the product from which each unknown in `order` is summed out, and then what is left."""
    factors = [_factor(query, family, arity) for family in query.families]
    for node in order:
        bucket = _product([factor for factor in factors if node in factor.nodes], arity)
        yield bucket
        factors = [factor for factor in factors if node not in factor.nodes]
        summed = np.logaddexp.reduce(bucket.logs, axis=1 + bucket.nodes.index(node))
        factors.append(_Factor([other for other in bucket.nodes if other != node], summed))
    yield _product(factors, arity)


def _solve(query: Query, order: list[int], arity: dict[int, int]) -> Particles:
    left = deque(_buckets(query, order, arity), maxlen=1).pop()
    logs = left.logs.reshape(len(query.rows), -1)
    owners, states = np.indices(logs.shape).reshape(2, -1)
    return Particles(query.rows, owners, states, logs.ravel())


def _draw(
    query: Query, order: list[int], arity: dict[int, int], n_draws: int, rng: np.random.Generator
) -> JointDraws:
    """Draw the unknowns in the reverse of their `order`, each from its bucket."""
    *buckets, left = _buckets(query, order, arity)
    owners = np.arange(len(query.rows)).repeat(n_draws)
    states: dict[int, Ints] = {}
    for node, (nodes, logs) in zip(reversed(order), reversed(buckets), strict=True):
        others = (states[other] for other in nodes if other != node)
        own = np.moveaxis(logs, 1 + nodes.index(node), -1)[(owners, *others)]
        states[node] = chosen(own, rng.random((len(owners), 1)))[:, 0]
    columns = {node: own.reshape(-1, n_draws) for node, own in states.items()}
    return JointDraws(query.rows, columns, np.isfinite(left.logs))


def largest_factor(query: Query) -> int:
    """Return the size, for one row, of the largest factor or of the first that is too large."""
    return _plan(query, query.arity)[1]


def _feasible_plan(query: Query) -> tuple[list[int], int] | None:
    """Return the `_plan`, or None if an unknown is continuous or a factor is too large."""
    arity = query.arity
    if len(arity) < len(query.unknown):
        return None
    order, largest = _plan(query, arity)
    return (order, largest) if largest <= _MAX_ENTRIES else None


def eliminate(query: Query) -> Iterator[Particles] | None:
    """Answer a query, or return None if elimination cannot."""
    if not (plan := _feasible_plan(query)):
        return None
    order, largest = plan
    return (_solve(part, order, query.arity) for part in query.parts(largest))


def draw_by_elimination(
    query: Query, n_draws: int, rng: np.random.Generator
) -> Iterator[JointDraws] | None:
    """Draw the unknowns of a query without a target, or return None if elimination cannot."""
    if not (plan := _feasible_plan(query)):
        return None
    order, largest = plan
    parts = query.parts(largest + n_draws)
    return (_draw(part, order, query.arity, n_draws, rng) for part in parts)
