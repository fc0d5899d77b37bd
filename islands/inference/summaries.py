"""Summarise one variable's distribution in every row, given the row's known cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from bncore.arrays import Bools, Floats
from islands.data.rows import Rows
from islands.inference.methods.batches import answer_all
from islands.inference.methods.particles import Particles
from islands.inference.methods.query import queries
from islands.model.network import Network


def summaries_of(
    found: Particles, network: Network, target: int, levels: Sequence[float]
) -> Floats:
    """Return each row's probabilities, or else its mean, standard deviation and quantiles."""
    if network.states[target]:
        return found.probabilities(len(network.states[target]))
    if not levels:
        return found.moments()
    quantiles = found.quantiles(np.array([0.5, *levels]))
    recorded = network.continuous[target].recorded(quantiles[:, 1:], quantiles[:, :1])
    return np.hstack((found.moments(), recorded))


def summarise(
    network: Network, rows: Rows, target: int, levels: Sequence[float]
) -> tuple[Floats, Bools]:
    """Return `summaries_of` a target in every row, and which rows are impossible."""
    found = np.empty((rows.n_rows, len(network.states[target]) or 2 + len(levels)))
    is_impossible = np.zeros(rows.n_rows, bool)
    for particles in _particles(network, rows, target):
        found[particles.rows] = summaries_of(particles, network, target, levels)
        is_impossible[particles.rows] = np.isneginf(particles.log_evidence())
    return found, is_impossible


def _particles(network: Network, rows: Rows, target: int) -> Iterator[Particles]:
    """Yield a target's posterior for some rows at a time."""
    known = np.flatnonzero(rows.is_known[target])
    if len(known):
        values = rows.columns[target][known]
        yield Particles(known, np.arange(len(known)), values, np.zeros(len(known)))
    if len(known) < rows.n_rows:
        for _, found in answer_all(list(queries(network, rows, target)), rows):
            yield found
