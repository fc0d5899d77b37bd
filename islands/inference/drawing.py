"""Draw the unknown cells of some rows together, given their known cells.

The unknowns that have a known descendant are drawn from their posterior. The barren ones then
follow from their own families, parents first.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools
from islands.data.rows import Rows
from islands.inference.methods.choice import draw
from islands.inference.methods.query import components, with_unknown_ancestors
from islands.model.network import Network

_MIN_DRAWS = 9  # for a median, which tells whether the evidence leads beyond a column's range


class Completions(NamedTuple):
    """Several completions of each row."""

    columns: list[np.ndarray]  # for each variable that was asked for, of shape (rows, draws)
    is_possible: Bools  # for each row; where its evidence is not, the draws are arbitrary
    is_exact: bool


def restore_identities(
    network: Network, columns: list[np.ndarray], is_filled: Bools, is_observed: Bools
) -> None:
    """Change cells that were filled in, which `is_filled` marks, so that every formula holds.

    A filled derived cell is computed again. An observed one gives the last of its filled sources.
    """
    for node, identity in network.identities.items():
        is_open = is_observed[node].copy()
        free = set(identity.parents) - network.identities.keys()
        for source in sorted(free, key=network.order.index, reverse=True):
            rows = np.flatnonzero(is_open & is_filled[source])
            is_open[rows] = False
            sources = {parent: columns[parent][rows] for parent in identity.parents}
            solved = identity.solve(source, columns[node][rows], sources)
            # A value that is right but for floating-point error stays, since it may be whole.
            is_better = np.isfinite(solved) & ~np.isclose(solved, sources[source], 1e-9, 0)
            columns[source][rows] = np.where(is_better, solved, sources[source])
        rows = np.flatnonzero(is_filled[node])
        values = identity.response({parent: columns[parent][rows] for parent in identity.parents})
        columns[node][rows] = np.where(np.isfinite(values), values, columns[node][rows])


def _draw_barren(
    network: Network, columns: list[np.ndarray], is_barren: Bools, rng: np.random.Generator
) -> None:
    n_draws = columns[0].shape[1]
    for node in network.order:
        if len(rows := np.flatnonzero(is_barren[node])):
            family = network.families[node]
            parents = {parent: columns[parent][rows].ravel() for parent in family.parents}
            columns[node][rows] = family.sample_cases(parents, (len(rows), n_draws), rng)


def complete(
    network: Network, rows: Rows, nodes: Sequence[int], n_draws: int, rng: np.random.Generator
) -> Completions:
    """Return `n_draws` completions of some variables in each row."""
    n_made = max(n_draws, _MIN_DRAWS)
    columns = [
        column.astype(np.uint16 if states else float)[:, np.newaxis].repeat(n_made, axis=1)
        for column, states in zip(rows.columns, network.states, strict=True)
    ]
    is_wanted = np.zeros_like(rows.is_known)
    is_wanted[list(nodes)] = ~rows.is_known[list(nodes)]
    is_wanted = with_unknown_ancestors(network, rows, is_wanted)
    is_drawn = np.zeros_like(is_wanted)
    is_possible = np.ones(rows.n_rows, bool)
    is_exact = True
    for query in components(network, rows, is_wanted):
        is_drawn[np.ix_(np.array(query.unknown), query.rows)] = True
        for found in draw(query, n_made, rng):
            is_possible[found.rows] &= found.is_possible
            is_exact &= found.is_exact
            for node, draws in found.columns.items():
                family = network.continuous.get(node)
                columns[node][found.rows] = family.recorded_cases(draws) if family else draws
    restore_identities(network, columns, is_drawn, rows.is_observed)
    _draw_barren(network, columns, is_wanted & ~is_drawn, rng)
    return Completions([columns[node][:, :n_draws] for node in nodes], is_possible, is_exact)
