"""Decide which variables the screen of triples covers, with which states, and in which order."""

import numpy as np

from bncore.arrays import Bools, Ints, Unsigned
from islands.data.schema.dataset import DataMatrix

# A triple's cost grows as the cube of the number of states. Beyond this many, the rarest states
# are pooled for the screen. What it finds is then scored with all the states.
MAX_STATES = 16
# An intervention on a child hides its dependence on its parents in those rows. If they are more
# than this share of all rows, the screen gives them states of their own.
_MAX_DILUTION = 0.2


def _rows_kept_apart(data: DataMatrix) -> list[Ints]:
    """Return, for each variable, the rows in which it gets a second set of states."""
    limit = _MAX_DILUTION * data.n_rows
    return [rows if len(rows) > limit else rows[:0] for rows in data.intervention_rows()]


def screened_states(data: DataMatrix) -> Ints:
    """Return each variable's number of states in the screen, or 0 if it is left out."""
    is_doubled = np.array([len(rows) > 0 for rows in _rows_kept_apart(data)])
    n_states = np.minimum(data.arity * np.where(is_doubled, 2, 1), MAX_STATES)
    return np.where(data.arity > 1, n_states, 0)


def planes_bytes(arity: Ints, n_rows: int) -> int:
    """Return the approximate size of the screen's bitsets."""
    return int((arity.clip(1, MAX_STATES) - 1).sum()) * n_rows // 8


def screened_columns(data: DataMatrix, nodes: Ints) -> list[Unsigned]:
    """Return the codes with which `nodes` are screened. The data must have no missing values."""
    kept_apart = _rows_kept_apart(data)
    columns = []
    for node in nodes.tolist():
        codes = data.codes[node]
        if len(kept_apart[node]):
            codes = codes.astype(np.uint32)
            codes[kept_apart[node]] += np.uint32(data.arity[node])
        if codes.max() >= MAX_STATES:
            commonest_first = np.argsort(-np.bincount(codes), kind="stable")
            codes = np.argsort(commonest_first).clip(max=MAX_STATES - 1).astype(np.uint16)[codes]
        columns.append(codes)
    return columns


def screening_order(n_states: Ints, is_isolated: Bools) -> Ints:
    """Return the screened variables, beginning with the likeliest to have two hidden parents.

    Those are the variables that have no arc at all. Among equals, those with fewer states come
    first: two effects cancel more easily in them, and they are quicker to count.
    """
    order = np.lexsort((n_states, ~is_isolated))
    return order[n_states[order] > 0]
