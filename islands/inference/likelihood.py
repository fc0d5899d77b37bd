"""The marginal log-likelihood of the observed values in some rows.

The chain rule splits it into a part for each cell, with parents before their children. A cell's
part is its log density given all of the row's earlier observed cells, with the missing ones
integrated out. If its parents are observed, that is just its family's log density.
"""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.rows import Rows
from islands.inference.derived_cells import DerivedCells
from islands.inference.methods.batches import answer_all
from islands.inference.methods.grouping import alike_rows
from islands.inference.methods.query import Query
from islands.model.network import Network

# Families that are tied together by missing values: those of the missing variables, and those of
# their children that are present.
_Component = frozenset[int]
_NO_CELL = -1


def _growing_components(
    parents: list[list[int]], children: list[int], is_known: list[bool]
) -> Iterator[tuple[int, _Component, set[_Component]]]:
    """Yield each child, the component that it completes, and the earlier ones that this joins."""
    component_of: dict[int, _Component] = {}
    for child in children:
        families = {child}
        joined = set()
        pending = [child]
        while pending:
            for parent in parents[pending.pop()]:
                if parent in component_of:
                    joined.add(component_of[parent])
                elif not is_known[parent] and parent not in families:
                    families.add(parent)
                    pending.append(parent)
        component = frozenset(families.union(*joined))
        component_of.update((node, component) for node in component if not is_known[node])
        yield child, component, joined


def _add_marginal_parts(network: Network, evidence: Rows, is_open: Bools, parts: Floats) -> None:
    """Fill in the `parts` of the cells that have a missing parent, which `is_open` marks.

    Such a cell's part is the log-likelihood of its component, less those of the components that it
    joins. Each distinct component is integrated once, for all the rows that have it.
    """
    parents = network.parents
    order = np.array(network.order)
    rank = np.argsort(order).tolist()
    rows = np.flatnonzero(is_open.any(axis=0))
    # For each component and its unknowns: some rows, the cell that completes it in those, and the
    # cell that next joins it, if one does.
    uses: dict[tuple[_Component, _Component], list[tuple[Ints, list[int]]]] = defaultdict(list)
    for places, marks in alike_rows(np.vstack((evidence.is_known[:, rows], is_open[:, rows]))):
        is_known = marks[: len(order)].tolist()
        children = order[marks[len(order) :][order]].tolist()
        cells: dict[_Component, list[int]] = {}
        for child, component, joined in _growing_components(parents, children, is_known):
            cells[component] = [child, _NO_CELL]
            for earlier in joined:
                cells[earlier][1] = child
        for component, own_cells in cells.items():
            unknown = frozenset(node for node in component if not is_known[node])
            uses[component, unknown].append((rows[places], own_cells))
    queries = []
    for (component, unknown), own_uses in uses.items():
        families = sorted(component, key=rank.__getitem__)
        own_rows = np.concatenate([alike for alike, _ in own_uses])
        own_unknown = [node for node in families if node in unknown]
        queries.append(Query(network, None, own_unknown, families, own_rows, evidence.columns))
    if not queries:
        return
    case_rows = np.concatenate([query.rows for query in queries])
    logs = np.empty(len(case_rows))
    for places, found in answer_all(queries, evidence):
        logs[places] = found.log_evidence()
    every_use = [use for own_uses in uses.values() for use in own_uses]
    completing, joining = np.repeat(
        [own for _, own in every_use], [len(alike) for alike, _ in every_use], axis=0
    ).T
    parts[completing, case_rows] += logs
    is_joined = joining != _NO_CELL
    np.subtract.at(parts, (joining[is_joined], case_rows[is_joined]), logs[is_joined])


def cell_parts(network: Network, derivation: DerivedCells) -> Floats:
    """Return each cell's part of the log-likelihood, with shape (variables, rows)."""
    evidence = derivation.rows
    parts = np.zeros(evidence.is_known.shape)
    is_open = np.zeros_like(evidence.is_known)
    for node, family in enumerate(network.families):
        has_parents = evidence.is_known[family.parents].all(axis=0)
        is_open[node] = evidence.is_observed[node] & ~has_parents
        if not family.identity:
            rows = np.flatnonzero(evidence.is_observed[node] & has_parents)
            columns = {member: evidence.columns[member][rows] for member in (*family.parents, node)}
            parts[node, rows] = family.log_density(columns[node], columns)
    _add_marginal_parts(network, evidence, is_open, parts)
    # A source that was worked out from a derived cell stands for that cell, by a change of
    # variables.
    for source, derived, rows, log_jacobian in reversed(derivation.solved):
        parts[derived, rows] += parts[source, rows] + log_jacobian
        parts[source, rows] = 0.0
    return parts
