"""Variable elimination, for queries whose unknowns are all categorical.

Each family's log density is tabulated over its unknown members, and `bncore` sums them out. A small
query is enumerated instead, since loading compiled code would take far longer than answering it.
"""

import math
from collections.abc import Iterable, Iterator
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
_MAX_ENUMERATED = 1 << 15  # combinations of states, in all the rows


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
        place = {node: place for place, node in enumerate(self._unknown)}
        members = (place.keys() & query.members(family) for family in query.families)
        self._scopes = [
            {n: arity[n] for n in sorted(own, key=place.__getitem__)} for own in members
        ]
        sizes = [math.prod(scope.values()) for scope in self._scopes]
        self.largest_product = max(sizes)
        self.is_feasible = self.largest_product <= _MAX_PRODUCT and len(arity) <= MAX_UNKNOWNS
        self.is_feasible &= max(map(len, self._scopes)) <= MAX_SCOPE
        self._n_entries = sum(sizes)
        self._shape = [arity[node] for node in self._unknown]
        n_combinations = math.prod(self._shape) * len(query.rows)
        self._enumerates = len(arity) == 1 or (
            n_combinations <= _MAX_ENUMERATED and len(arity) <= MAX_SCOPE
        )
        if self.is_feasible and not self._enumerates:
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
        self._schedule = schedule_for(potentials, np.array(self._shape))
        self.largest_product = self._schedule.largest_product
        self.is_feasible = self._schedule.n_made >= 0 and self.largest_product <= _MAX_PRODUCT

    def parts(self, query: Query, n_draws: int = 0) -> Iterator[Query]:
        """Split the query so that each of its families is tabulated within the cache."""
        return query.parts(self._n_entries // len(self._scopes) + n_draws)

    def _enumerate(self, logs: Iterable[Floats], levels: Floats) -> tuple[Floats, Ints]:
        """Do as `_run`, from the joint distribution of all the unknowns."""
        joint = np.zeros((len(levels), *self._shape))
        for scope, own in zip(self._scopes, logs, strict=True):
            joint += own.reshape(-1, *(scope.get(node, 1) for node in self._unknown))
        weights = np.logaddexp.reduce(joint.reshape(*joint.shape[:2], -1), axis=2)
        if not levels.size:
            return weights, np.zeros(levels.shape, np.intp)
        combinations = chosen(joint.reshape(len(joint), -1), levels[..., 0])
        return weights, np.stack(np.unravel_index(combinations, self._shape), axis=-1)

    def _run(self, query: Query, levels: Floats) -> tuple[Floats, Ints]:
        """Return the log weights of the first unknown's states, and a draw for each of `levels`."""
        families = zip(query.families, self._scopes, strict=True)
        logs = (_tabulated(query, *family) for family in families)
        if self._enumerates:
            return self._enumerate(logs, levels)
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
