"""Draw the unknown cells of some rows together, given their known cells.

The unknowns that have a known descendant are drawn from their posterior. The barren ones then
follow from their own families, parents first.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats
from islands.inference.evidence import Evidence
from islands.inference.methods.choice import draw
from islands.inference.methods.query import components, with_unknown_ancestors
from islands.model.families.family import Continuous
from islands.model.network import Model

_MIN_DRAWS = 9  # for a median, which tells whether the evidence leads beyond a column's range


class Completions(NamedTuple):
    """Several completions of each row."""

    columns: list[np.ndarray]  # for each variable that was asked for, of shape (rows, draws)
    is_possible: Bools  # for each row; where its evidence is not, the draws are arbitrary
    is_exact: bool


def _recorded(family: Continuous, draws: Floats) -> Floats:
    """Return draws of shape (rows, draws) as their column would hold them."""
    return family.recorded(draws, np.median(draws, axis=1, keepdims=True))


def restore_identities(
    model: Model, columns: list[np.ndarray], is_filled: Bools, is_natural: Bools
) -> None:
    """Change cells that were filled in, which `is_filled` marks, so that every formula holds.

    A filled derived cell is computed again. A natural one gives the last of its filled sources.
    """
    for node, identity in model.identities.items():
        is_open = is_natural[node].copy()
        free = set(identity.parents) - model.identities.keys()
        for source in sorted(free, key=model.order.index, reverse=True):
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
    model: Model, columns: list[np.ndarray], is_barren: Bools, rng: np.random.Generator
) -> None:
    for node in model.order:
        if len(rows := np.flatnonzero(is_barren[node])):
            family = model.families[node]
            parents = {parent: columns[parent][rows].ravel() for parent in family.parents}
            n_cells = len(rows) * columns[node].shape[1]
            if continuous := family.continuous:
                values = continuous.quantile(rng.normal(size=n_cells), parents)
                columns[node][rows] = _recorded(continuous, values.reshape(len(rows), -1))
            else:
                columns[node][rows] = family.sample(parents, n_cells, rng).reshape(len(rows), -1)


def complete(
    model: Model, evidence: Evidence, nodes: range, n_draws: int, rng: np.random.Generator
) -> Completions:
    """Return `n_draws` completions of some consecutive variables in each row."""
    n_made = max(n_draws, _MIN_DRAWS)
    columns = [
        column.astype(np.uint16 if states else float)[:, np.newaxis].repeat(n_made, axis=1)
        for column, states in zip(evidence.columns, model.states, strict=True)
    ]
    is_wanted = np.zeros_like(evidence.is_known)
    is_wanted[nodes] = ~evidence.is_known[nodes]
    is_wanted = with_unknown_ancestors(model, evidence, is_wanted)
    is_drawn = np.zeros_like(is_wanted)
    is_possible = np.ones(evidence.n_rows, bool)
    is_exact = True
    for query in components(model, evidence, is_wanted):
        is_drawn[np.ix_(np.array(query.unknown), query.rows)] = True
        for found in draw(query, n_made, rng):
            is_possible[found.rows] &= found.is_possible
            is_exact &= found.is_exact
            for node, draws in found.columns.items():
                family = model.continuous.get(node)
                columns[node][found.rows] = _recorded(family, draws) if family else draws
    restore_identities(model, columns, is_drawn, evidence.is_natural)
    _draw_barren(model, columns, is_wanted & ~is_drawn, rng)
    return Completions([columns[node][:, :n_draws] for node in nodes], is_possible, is_exact)
