"""How surprising each cell of some rows is, given its parents.

A cell's surprise is minus the logarithm of its p-value: the probability of a value as far out on
either side or, for a categorical variable, of a state that is no more probable. Unlike a density
it has no units, so the cells of a row can be compared. A missing parent is integrated out, given
the row's cells that come earlier in the node ordering. Hidden factors count at their means.
"""

import math
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Floats
from islands.data.rows import MISSING, OBSERVED, SET, Rows
from islands.inference.derived_cells import derive
from islands.inference.methods.closed_form import solve_in_closed_form
from islands.inference.methods.particles import NormalMixture
from islands.inference.methods.query import queries
from islands.inference.posterior import factor_means, posterior
from islands.model.families.family import Continuous, Transient
from islands.model.families.terms import Columns
from islands.model.network import Network
from islands.model.normal import log_normal_between

_TIE = 1e-9  # scores or log probabilities that differ by less are equal


def _log_sides(low: Floats, high: Floats) -> Floats:
    """Return the log probabilities below, between and above two normal scores, on a first axis."""
    ends = np.array([np.full_like(low, -np.inf), low, high, np.full_like(low, np.inf)])
    with np.errstate(invalid="ignore"):
        has_width = ends[1:] - ends[:-1] > _TIE  # the rest would be rounding error
        return np.where(has_width, log_normal_between(ends[:-1], ends[1:]), -np.inf)


@dataclass
class _Side(Transient):
    """Whether a new draw of a variable is below its cell, is recorded as the same, or is above."""

    node: int
    family: Continuous

    def log_probabilities(self, columns: Columns) -> Floats:
        """Return the log probability of the three, with shape (3, rows)."""
        values = columns[self.node]
        half = self.family.resolution / 2
        low = self.family.score_below(values - half, columns)
        high = self.family.score_below(np.nextafter(values + half, np.inf), columns)
        return _log_sides(low, high)

    def log_density(self, own: np.ndarray, columns: Columns) -> Floats:
        return self.log_probabilities(columns)[own, np.arange(len(own))]

    def sample(self, columns: Columns, n_rows: int, rng: np.random.Generator) -> np.ndarray:
        raise NotImplementedError


def _given_parents(network: Network, node: int, side: _Side | None, columns: Columns) -> Floats:
    """Return the log probability of each side, or of each state, in rows that have the parents."""
    if side:
        return side.log_probabilities(columns)
    family = network.families[node]
    states = (np.full_like(columns[node], state) for state in range(len(network.states[node])))
    return np.array([family.log_density(state, columns) for state in states])


def _in_closed_form(network: Network, side: _Side, rows: Rows) -> Floats:
    """Return the sides' log probabilities where the variable is a mixture of normals, else NaN."""
    logs = np.full((3, rows.n_rows), np.nan)
    for query in queries(network, derive(network, rows).rows, side.node):
        for found in solve_in_closed_form(query) or ():
            assert isinstance(found, NormalMixture)
            half = side.family.resolution / 2
            ends = rows.columns[side.node][found.rows][found.owners] + np.array([[-half], [half]])
            low, high = (found.transform.standardise(ends) - found.values) / found.deviation
            parts = _log_sides(low, high) + found.log_weights - found.log_evidence()[found.owners]
            logs[:, found.rows] = np.logaddexp.reduce(parts.reshape(3, len(found.rows), -1), axis=2)
    return logs


def _by_prediction(network: Network, node: int, rows: Rows) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(posterior(network, rows, [node]).summaries()[0]).T


def _given_earlier(network: Network, node: int, side: _Side | None, rows: Rows) -> Floats:
    """Return the same as `_given_parents`, in rows where some parent is missing."""
    later = network.order[network.order.index(node) + 1 :]
    without_own = rows.marked([node, *later], MISSING)
    if not side:
        return _by_prediction(network, node, without_own)
    logs = _in_closed_form(network, side, without_own)
    if len(rest := np.flatnonzero(np.isnan(logs[0]))):
        # The side becomes one more variable, and is predicted.
        rows = rows.take(rest).marked(later, MISSING).marked(node, SET)
        network = Network(
            [*network.names, ""], [*network.states, ["<", "=", ">"]], [*network.families, side]
        )
        rows = rows.with_columns([np.zeros(rows.n_rows, np.uint16)], MISSING)
        logs[:, rest] = _by_prediction(network, len(rows.columns) - 1, rows)
    return logs


def _log_p_values(logs: Floats, cells: np.ndarray, is_continuous: bool) -> Floats:
    if is_continuous:
        below, same, above = logs
        return math.log(2) + np.logaddexp(same, np.minimum(below, above))
    own = logs[cells, np.arange(len(cells))]
    return np.logaddexp.reduce(np.where(logs <= own + _TIE, logs, -np.inf))


def surprises(network: Network, rows: Rows, n_fitted: int) -> Floats:
    """Return each cell's surprise in nats, with shape (variables, rows).

    It is NaN for a cell that is missing, was set or is derived. An unseen state is as surprising as
    one row in `n_fitted` + 1, and a value that the network cannot have is infinitely so.
    """
    rows = rows.with_columns(factor_means(network, rows), OBSERVED)
    found = np.full((network.n_nodes, rows.n_rows), np.nan)
    for node, own in enumerate(found):
        family = network.families[node]
        continuous = family.continuous
        own[rows.is_unseen[node]] = math.inf if continuous else math.log(n_fitted + 1)
        if family.identity:
            continue
        members = [*family.parents, node]
        side = _Side(members, node, continuous) if continuous else None
        has_parents = rows.is_known[family.parents].all(axis=0)
        for is_closed in (True, False):
            places = np.flatnonzero(rows.is_observed[node] & (has_parents == is_closed))
            if not len(places):
                continue
            if is_closed:
                columns = {member: rows.columns[member][places] for member in members}
                logs = _given_parents(network, node, side, columns)
            else:
                logs = _given_earlier(network, node, side, rows.take(places))
            cells = rows.columns[node][places]
            own[places] = np.maximum(-_log_p_values(logs, cells, bool(side)), 0.0)
    return found
