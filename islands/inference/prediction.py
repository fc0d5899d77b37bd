"""Predict one variable in every row, given the row's other values."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bncore.arrays import Bools, Floats
from islands.data.schema.new_rows import NewRows
from islands.inference.evidence import Evidence
from islands.inference.methods.choice import answer
from islands.inference.methods.particles import Particles
from islands.inference.methods.query import queries
from islands.model.network import Model


def posteriors(
    model: Model, rows: NewRows, target: int, is_impossible: Bools | None = None
) -> Iterator[Particles]:
    """Yield the target's posterior for some rows at a time, ignoring its own observed values.

    `is_impossible` is as for `Evidence.of`.
    """
    is_other = (np.arange(len(model.names)) != target)[:, np.newaxis]
    rows = replace(rows, is_known=rows.is_known & is_other, is_natural=rows.is_natural & is_other)
    evidence = Evidence.of(model, rows, is_impossible)
    solved = np.flatnonzero(evidence.is_known[target])
    if len(solved):
        values = evidence.columns[target][solved]
        yield Particles(solved, np.arange(len(solved)), values, np.zeros(len(solved)))
    for query in queries(model, evidence, target):
        yield from answer(query)


def summaries(found: Particles, model: Model, target: int, levels: Sequence[float]) -> Floats:
    """Return each row's probabilities, or else its mean, standard deviation and quantiles."""
    if model.states[target]:
        return found.probabilities(len(model.states[target]))
    if not levels:
        return found.moments()
    quantiles = found.quantiles(np.array([0.5, *levels]))
    recorded = model.continuous[target].recorded(quantiles[:, 1:], quantiles[:, :1])
    return np.hstack((found.moments(), recorded))


def predict(model: Model, rows: NewRows, target: int, levels: Sequence[float] = ()) -> Floats:
    """Return each row's probabilities of the states, or else a summary of its distribution.

    The summary is the mean, the standard deviation, and the quantile at each of the `levels`. The
    quantiles are values that the target's column could hold.
    """
    n_states = len(model.states[target])
    answers = np.empty((rows.n_rows, n_states or 2 + len(levels)))
    is_impossible = np.zeros(rows.n_rows, bool)
    # A derived value can be impossible whatever its missing sources are. Such rows are tried a
    # second time, with their derived values treated as missing.
    for _ in range(2):
        for found in posteriors(model, rows, target, is_impossible):
            answers[found.rows] = summaries(found, model, target, levels)
            is_impossible[found.rows] = np.isneginf(found.log_evidence())
        if not (model.identities and is_impossible.any()):
            break
    return answers
