"""Predict one variable in every row, given the row's other values."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bncore.arrays import Bools, Floats
from islands.models.inference.evidence import Evidence
from islands.models.inference.methods import answer
from islands.models.inference.particles import Particles
from islands.models.inference.query import queries
from islands.models.model import Model
from islands.schema.new_rows import NewRows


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


def predict(model: Model, rows: NewRows, target: int) -> Floats:
    """Return each row's probabilities of the states, or its mean and standard deviation."""
    n_states = len(model.states[target])
    answers = np.empty((rows.n_rows, n_states or 2))
    is_impossible = np.zeros(rows.n_rows, bool)
    # A derived value can be impossible whatever its missing sources are. Such rows are tried a
    # second time, with their derived values treated as missing.
    for _ in range(2):
        for found in posteriors(model, rows, target, is_impossible):
            answers[found.rows] = found.probabilities(n_states) if n_states else found.moments()
            is_impossible[found.rows] = np.isneginf(found.log_evidence())
        if not (model.identities and is_impossible.any()):
            break
    return answers
