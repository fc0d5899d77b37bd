"""Answer many queries together.

Missing values that are scattered over a table make a query of nearly every row. One at a time, the
cost of those would be in Python's calls, and not in the arithmetic.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from bncore.arrays import Ints
from islands.data.rows import Rows
from islands.inference.methods.additive import AdditiveSystem
from islands.inference.methods.choice import answer
from islands.inference.methods.closed_form import solve_in_closed_form
from islands.inference.methods.linearisation import Cases, Solved, solve
from islands.inference.methods.particles import NormalMixture, Particles
from islands.inference.methods.query import Query

# Rows times families times unknowns. Beyond it, a factorisation that the rows share is the quicker.
_MAX_BATCHED_ENTRIES = 2000


def _cases(queries: list[Query]) -> Cases:
    """Return a case for each row of each query. Any target is its first unknown."""
    unknown: list[int] = []
    families: list[int] = []
    for query in queries:
        unknown += sorted(query.unknown, key=lambda node: node != query.target) * len(query.rows)
        families += query.families * len(query.rows)
    sizes = np.array([(len(own.rows), len(own.unknown), len(own.families)) for own in queries])
    n_unknown, n_families = sizes[:, 1:].repeat(sizes[:, 0], axis=0).T
    rows = np.concatenate([query.rows for query in queries])
    return Cases(rows, np.array(unknown), n_unknown, np.array(families), n_families)


def _particles(query: Query, system: AdditiveSystem, solved: Solved, rows: Ints) -> Particles:
    """Return the solutions as the answer for a query's target."""
    owners = np.arange(len(rows))
    if query.target is None:
        largest = solved.log_weights.max(axis=1)
        totals = np.exp(solved.log_weights - largest[:, np.newaxis]).sum(axis=1)
        return Particles(rows, owners, np.zeros(len(rows)), largest + np.log(totals))
    transform = system.transforms[query.target]
    means, slopes, logs = solved.means[:, 0], solved.roots[:, 0, 0], solved.log_weights.ravel()
    if solved.scores is None:
        return NormalMixture(rows, owners, means, logs, np.abs(slopes), transform)
    values = transform.invert(means[:, np.newaxis] + np.outer(slopes, solved.scores[0]))
    values = query.network.continuous[query.target].for_moments(values.ravel())
    return Particles(rows, owners.repeat(solved.scores.shape[1]), values, logs)


def _numbered(places: Ints, parts: Iterable[Particles]) -> Iterator[tuple[Ints, Particles]]:
    """Deal the places of a query's rows out to the parts of its answer."""
    for found in parts:
        yield places[: len(found.rows)], found
        places = places[len(found.rows) :]


def answer_all(queries: list[Query], rows: Rows) -> Iterator[tuple[Ints, Particles]]:
    """Yield parts of the answers to queries about these `rows`, which all have the same target.

    With each part come the places of its rows, among those of all the queries end to end.
    """
    if not queries:
        return
    network = queries[0].network
    is_normal = {
        node: (family := network.continuous.get(node)) and family.linear_gaussian(()) is not None
        for node in set().union(*(query.families for query in queries))
    }
    batch: list[Query] = []
    places: list[Ints] = []
    end = 0
    for query in queries:
        own = np.arange(end, end := end + len(query.rows))
        n_entries = len(query.rows) * len(query.families) * len(query.unknown)
        if not all(map(is_normal.get, query.families)):
            yield from _numbered(own, answer(query))
        elif n_entries > _MAX_BATCHED_ENTRIES and (exact := solve_in_closed_form(query)):
            yield from _numbered(own, exact)
        else:
            batch.append(query)
            places.append(own)
    if not batch:
        return

    cases = _cases(batch)
    families = {node: network.families[node] for node in np.unique(cases.families).tolist()}
    system = AdditiveSystem(families, rows.columns, rows.is_known, np.unique(cases.rows))
    place_of_case = np.concatenate(places)
    is_left = np.zeros(end, bool)
    is_left[place_of_case] = True
    for solved in solve(system, cases):
        own = place_of_case[solved.cases]
        is_left[own] = False
        yield own, _particles(batch[0], system, solved, cases.rows[solved.cases])
    for query, own in zip(batch, places, strict=True):
        if (left := is_left[own]).any():
            yield from _numbered(own[left], answer(replace(query, rows=query.rows[left])))
