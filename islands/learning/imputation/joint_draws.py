"""Draw the missing cells of a row together, where their families are additive with normal noise.

One such draw does the work of any number of Gibbs sweeps, and serves all the variables at once.
"""

from collections.abc import Mapping

import numpy as np

from bncore.arrays import Bools, Ints
from islands.data.rows import Rows
from islands.inference.methods.additive import AdditiveSystem
from islands.inference.methods.linearisation import Cases, solve
from islands.model.families.family import Family


def _tied_cells(families: Mapping[int, Family], rows: Rows, is_missing: Bools) -> Cases:
    """Return a case for each group of missing cells in a row that the families tie together."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # A graph joins each family in each row to its missing members. Cells are numbered by column.
    missing_rows = list(map(np.flatnonzero, is_missing))
    links: list[tuple[Ints, Ints]] = []
    for node, family in families.items():
        counts = rows.is_observed[node] | is_missing[node]
        for member in (node, *family.parents):
            own = missing_rows[member][counts[missing_rows[member]]]
            links.append((member * rows.n_rows + own, node * rows.n_rows + own))
    (unknown, ends), (holders, other_ends) = (
        np.unique(cells, return_inverse=True) for cells in np.hstack(links)
    )
    size = len(unknown) + len(holders)
    graph = coo_array((np.ones(len(ends)), (ends, len(unknown) + other_ends)), (size, size))
    of_unknown, of_holder = np.split(connected_components(graph, directed=False)[1], [len(unknown)])
    n_unknown = np.bincount(of_unknown)
    nodes, own_rows = np.divmod(unknown[np.argsort(of_unknown, kind="stable")], rows.n_rows)
    holders = holders[np.argsort(of_holder, kind="stable")] // rows.n_rows
    return Cases(
        own_rows[n_unknown.cumsum() - 1], nodes, n_unknown, holders, np.bincount(of_holder)
    )


def draw_jointly(
    families: Mapping[int, Family], rows: Rows, is_missing: Bools, rng: np.random.Generator
) -> Bools:
    """Redraw in place what it can of the cells that `is_missing` marks, and return the others.

    `families` has all those that hold such a cell. All of a row's missing cells are marked or none.
    """
    is_left = is_missing.copy()
    if not is_missing.any():
        return is_left
    cases = _tied_cells(families, rows, is_missing)
    system = AdditiveSystem(families, rows.columns, rows.is_known, np.unique(cases.rows))
    standardised = np.zeros(is_missing.shape)
    for solved in solve(system, cases):
        cells = solved.unknown, cases.rows[solved.cases, np.newaxis]
        standardised[cells] = solved.draw(rng)
        is_left[cells] = False
    for node, transform in system.transforms.items():
        drawn = np.flatnonzero(is_missing[node] & ~is_left[node])
        rows.columns[node][drawn] = transform.invert(standardised[node, drawn])
    return is_left
