"""Compare the log-likelihood of new rows under a network, and under one without arcs."""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats
from islands.data.rows import SET, Rows
from islands.inference.posterior import posterior
from islands.model.network import Network


class LogLikelihoods(NamedTuple):
    """Each cell's part, of shape (columns, rows). It is 0 if missing or set by intervention."""

    with_arcs: Floats
    no_arcs: Floats


def _log_cauchy(values: Floats, no_arcs: Network, node: int) -> Floats:
    """Return a Cauchy log density about a column's median, which is as wide as the column."""
    low, median, high = no_arcs.continuous[node].quantile(np.array([-1.0, 0.0, 1.0]), {})
    width = (high - low) / 2 or 1.0
    return math.log(width / math.pi) - 2 * np.log(np.hypot(width, values - median))


def log_likelihoods(
    network: Network, no_arcs: Network, rows: Rows, n_fitted: int
) -> LogLikelihoods:
    """Return each cell's part under a network, and under one with no arcs.

    An unseen state, or a value that the network cannot have, gets the probability 1 / (`n_fitted` +
    1), where `n_fitted` is the number of rows that both were fitted to. For a value, that is spread
    over a Cauchy density. Either is treated as missing by the rest of its row.

    A derived cell that the rest of its row determines counts under neither network, so that the two
    are compared on the same cells.
    """
    with_arcs, is_redundant = posterior(network, rows).likelihoods()
    # Without arcs the factors act on nothing, so any values will do for them.
    padded = rows.padded(no_arcs.layout.width, SET)
    alone = posterior(no_arcs, padded).likelihoods().by_cell[: len(with_arcs)]
    both = LogLikelihoods(with_arcs, alone)
    for node in np.flatnonzero(rows.is_unseen.any(axis=1)).tolist():
        is_unseen = rows.is_unseen[node]
        for parts in both:
            parts[node, is_unseen] = -math.log(n_fitted + 1)
            if node in no_arcs.continuous:
                parts[node, is_unseen] += _log_cauchy(rows.columns[node][is_unseen], no_arcs, node)
    for node, own in is_redundant.items():
        for parts in both:
            parts[node, own] = 0.0
    return both
