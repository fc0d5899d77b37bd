"""Variable elimination, for queries whose unknowns are all categorical.

Each family's log density is tabulated over its unknown members, and `bncore` sums them out.
"""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.elimination import (
    MAX_SCOPE,
    MAX_UNKNOWNS,
    eliminate_in_rows,
    new_potentials,
    schedule_for,
)
from islands.inference.methods.particles import JointDraws, Particles, chosen
from islands.inference.methods.query import Query

_MAX_PRODUCT = 1 << 20  # entries, for one row


@lru_cache(maxsize=256)
def _combinations(shape: tuple[int, ...]) -> Unsigned:
    return np.indices(shape, np.uint16).reshape(len(shape), -1)


def _tabulated(query: Query, family: int, scope: dict[int, int]) -> Floats:
    """Return a family's log density in each row, for each combination of its unknowns' states."""
    states = _combinations(tuple(scope.values()))
    columns = {
        node: query.columns[node][query.rows].repeat(states.shape[1])
        for node in query.members(family)
        if node not in scope
    }
    columns.update(zip(scope, np.tile(states, len(query.rows)), strict=True))
    logs = query.network.families[family].log_density(columns[family], columns)
    return logs.reshape(len(query.rows), -1)


class _Elimination:
    """The plan for a query, which serves all of its rows. Any target is summed out last."""

    def __init__(self, query: Query) -> None:
        arity = query.arity
        self._unknown = sorted(arity, key=lambda node: node != query.target)
        self._scopes = [
            {node: arity[node] for node in query.members(family) if node in arity}
            for family in query.families
        ]
        sizes = [math.prod(scope.values()) for scope in self._scopes]
        self.largest_product = max(sizes)
        self.is_feasible = self.largest_product <= _MAX_PRODUCT and len(arity) <= MAX_UNKNOWNS
        self.is_feasible &= max(map(len, self._scopes)) <= MAX_SCOPE
        self._n_entries = sum(sizes)
        # A single unknown leaves nothing to sum out, and so needs no compiled code to be loaded.
        if self.is_feasible and len(arity) > 1:
            self._plan(arity, sizes)

    def _plan(self, arity: dict[int, int], sizes: list[int]) -> None:
        number_of = {node: number for number, node in enumerate(self._unknown)}
        self._potentials = potentials = new_potentials(len(sizes), len(arity))
        potentials.starts[1 : len(sizes)] = np.cumsum(sizes[:-1])
        for potential, (scope, stride) in enumerate(zip(self._scopes, sizes, strict=True)):
            potentials.sizes[potential] = len(scope)
            for place, (node, n_states) in enumerate(scope.items()):
                stride //= n_states
                potentials.scopes[potential, place] = number_of[node]
                potentials.strides[potential, place] = stride
        self._schedule = schedule_for(potentials, np.array([arity[n] for n in self._unknown]))
        self.largest_product = self._schedule.largest_product
        self.is_feasible = self._schedule.n_made >= 0 and self.largest_product <= _MAX_PRODUCT

    def parts(self, query: Query, n_draws: int = 0) -> Iterator[Query]:
        """Split the query so that each of its families is tabulated within the cache."""
        return query.parts(self._n_entries // len(self._scopes) + n_draws)

    def _run(self, query: Query, levels: Floats) -> tuple[Floats, Ints]:
        """Return the log weights of the first unknown's states, and a draw for each of `levels`."""
        families = zip(query.families, self._scopes, strict=True)
        logs = (_tabulated(query, *family) for family in families)
        if len(self._unknown) == 1:
            weights = sum(logs, np.zeros(()))
            draws = chosen(weights, levels[..., 0]) if levels.size else np.zeros((0, 0), np.intp)
            return weights, draws[..., np.newaxis]
        draws = np.zeros(levels.shape, np.intp)
        entries = np.ascontiguousarray(np.hstack(list(logs)))
        return eliminate_in_rows(entries, self._potentials, self._schedule, levels, draws), draws

    def solve(self, query: Query) -> Particles:
        logs, _ = self._run(query, np.zeros((len(query.rows), 0, len(self._unknown))))
        owners, states = np.indices(logs.shape).reshape(2, -1)
        return Particles(query.rows, owners, states, logs.ravel())

    def draw(self, query: Query, n_draws: int, rng: np.random.Generator) -> JointDraws:
        logs, draws = self._run(query, rng.random((len(query.rows), n_draws, len(self._unknown))))
        columns = dict(zip(self._unknown, np.moveaxis(draws, -1, 0), strict=True))
        return JointDraws(query.rows, columns, np.isfinite(logs.max(axis=1)))


def _planned(query: Query) -> _Elimination | None:
    """Return a query's plan, or None if an unknown is continuous or a product is too large."""
    if len(query.arity) < len(query.unknown):
        return None
    plan = _Elimination(query)
    return plan if plan.is_feasible else None


def largest_product(query: Query) -> int:
    """Return the size, for one row, of the largest product or of one that is too large."""
    return _Elimination(query).largest_product


def eliminate(query: Query) -> Iterator[Particles] | None:
    """Answer a query, or return None if elimination cannot."""
    plan = _planned(query)
    return map(plan.solve, plan.parts(query)) if plan else None


def draw_by_elimination(
    query: Query, n_draws: int, rng: np.random.Generator
) -> Iterator[JointDraws] | None:
    """Draw the unknowns of a query without a target, or return None if elimination cannot."""
    plan = _planned(query)
    return (plan.draw(part, n_draws, rng) for part in plan.parts(query, n_draws)) if plan else None
