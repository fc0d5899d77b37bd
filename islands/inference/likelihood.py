"""The marginal log-likelihood of the observed values in some rows.

The chain rule splits it into a part for each cell, with parents before their children. A cell's
part is its log density given all of the row's earlier observed cells, with the missing ones
integrated out. If its parents are observed, that is just its family's log density.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.data.schema.new_rows import NewRows
from islands.inference.evidence import Evidence
from islands.inference.grouping import alike_rows
from islands.inference.methods.choice import answer
from islands.inference.methods.query import Query
from islands.model.network import Model

# Families that are tied together by missing values: those of the missing variables, and those of
# their children that are present.
_Component = frozenset[int]


class LogLikelihoods(NamedTuple):
    """Each cell's part, of shape (variables, rows). It is 0 if missing or set by intervention."""

    with_arcs: Floats
    no_arcs: Floats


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


def _add_marginal_parts(model: Model, evidence: Evidence, is_open: Bools, parts: Floats) -> None:
    """Fill in the `parts` of the cells that have a missing parent, which `is_open` marks.

    Such a cell's part is the log-likelihood of its component, less those of the components that it
    joins. Each distinct component is integrated once, for all the rows that have it.
    """
    parents = model.parents
    order = np.array(model.order)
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
            cells[component] = [child]
            for earlier in joined:
                cells[earlier].append(child)
        for component, own_cells in cells.items():
            unknown = frozenset(node for node in component if not is_known[node])
            uses[component, unknown].append((rows[places], own_cells))
    logs = np.empty(evidence.n_rows)
    for (component, unknown), own_uses in uses.items():
        families = sorted(component, key=rank.__getitem__)
        own_rows = np.concatenate([alike for alike, _ in own_uses])
        own_unknown = [node for node in families if node in unknown]
        for found in answer(Query(model, None, own_unknown, families, own_rows, evidence.columns)):
            logs[found.rows] = found.log_evidence()
        for alike, own_cells in own_uses:
            for node, sign in zip(own_cells, (1, -1), strict=False):
                parts[node, alike] += sign * logs[alike]


def _parts(model: Model, evidence: Evidence) -> Floats:
    """Return each cell's part of the log-likelihood, with shape (variables, rows)."""
    parts = np.zeros(evidence.is_known.shape)
    is_open = np.zeros_like(evidence.is_known)
    for node, family in enumerate(model.families):
        has_parents = evidence.is_known[family.parents].all(axis=0)
        is_open[node] = evidence.is_natural[node] & ~has_parents
        if not family.identity:
            rows = np.flatnonzero(evidence.is_natural[node] & has_parents)
            columns = {member: evidence.columns[member][rows] for member in (*family.parents, node)}
            parts[node, rows] = family.log_density(columns[node], columns)
    _add_marginal_parts(model, evidence, is_open, parts)
    # A source that was worked out from a derived cell stands for that cell, by a change of
    # variables.
    for source, derived, rows, log_jacobian in reversed(evidence.solved):
        parts[derived, rows] += parts[source, rows] + log_jacobian
        parts[source, rows] = 0.0
    return parts


def _log_cauchy(values: Floats, no_arcs: Model, node: int) -> Floats:
    """Return a Cauchy log density about a column's median, which is as wide as the column."""
    low, median, high = no_arcs.continuous[node].quantile(np.array([-1.0, 0.0, 1.0]), {})
    width = (high - low) / 2 or 1.0
    return math.log(width / math.pi) - 2 * np.log(np.hypot(width, values - median))


def cell_parts(model: Model, rows: NewRows) -> tuple[Floats, Evidence]:
    """Return each known cell's part under a model, and the evidence that was scored."""
    evidence = Evidence.of(model, rows)
    with np.errstate(invalid="ignore"):
        with_arcs = _parts(model, evidence)
    # A derived value can be impossible whatever its missing sources are. Such rows are scored
    # again, with their derived values treated as missing.
    is_impossible = ~np.isfinite(with_arcs.sum(axis=0))
    if model.identities and is_impossible.any():
        evidence = Evidence.of(model, rows, is_impossible)
        with_arcs = _parts(model, evidence)
    # After a cell that has no probability, the chain rule would divide zero by zero.
    with_arcs[np.isnan(with_arcs)] = 0.0
    return with_arcs, evidence


def log_likelihoods(model: Model, no_arcs: Model, rows: NewRows, n_fitted: int) -> LogLikelihoods:
    """Return each cell's part under a model, and under one with no arcs.

    An unseen state, or a value that the model cannot have, gets the probability 1 / (`n_fitted` +
    1), where `n_fitted` is the number of rows that the models were fitted to. For a value, that is
    spread over a Cauchy density. Either is treated as missing by the rest of its row.

    A derived cell that the rest of its row determines counts under neither model, so that the two
    are compared on the same cells.
    """
    with_arcs, evidence = cell_parts(model, rows)
    both = LogLikelihoods(with_arcs, _parts(no_arcs, Evidence.of(no_arcs, rows)))
    for node, (unseen, values) in enumerate(rows.unseen):
        if not len(unseen):
            continue
        for parts in both:
            parts[node, unseen] = -math.log(n_fitted + 1)
            if node in no_arcs.continuous:
                parts[node, unseen] += _log_cauchy(values, no_arcs, node)
    for node, is_redundant in evidence.is_redundant.items():
        for parts in both:
            parts[node, is_redundant] = 0.0
    return both
