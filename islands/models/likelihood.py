"""The log-likelihood of new rows, a variable at a time.

Each term is a true conditional distribution of one cell given cells that come before it, so their
sum is one of all the row's cells that are not blank, and graphs are compared on the same cells.
"""

import math

import numpy as np

from bncore.arrays import Floats
from islands.data.new_rows import NewRows
from islands.data.transform import Transform
from islands.models.fitting import Fitter
from islands.models.grouping import alike_rows


def _log_cauchy(values: Floats, transform: Transform) -> Floats:
    """About the column's middle, and as wide as the column is there."""
    middle, log_width = transform.invert(np.zeros(1)), -transform.log_slope(np.zeros(1))
    distances = np.hypot(np.exp(log_width), values - middle)
    return log_width - math.log(math.pi) - 2 * np.log(distances)


def log_likelihoods(fitter: Fitter, rows: NewRows, node: int, parents: list[int]) -> Floats:
    """Of each row's cell, in the column's own units; 0 for one that is blank or was set.

    Where parents are not known, the family is one that is fitted without them. A cell unlike any
    that was learned from counts as one row in one more than were, whatever its parents.
    """
    transform, logs = fitter.score.transforms.get(node), np.zeros(rows.n_rows)
    known = np.flatnonzero(rows.is_natural[node])
    for places, has_parent in alike_rows(rows.is_known[parents][:, known]):
        given, alike = np.compress(has_parent, parents).tolist(), known[places]
        columns = {member: rows.columns[member][alike] for member in (*given, node)}
        logs[alike] = fitter.family(node, given).log_density(columns[node], columns)
        if transform:
            logs[alike] += transform.log_slope(columns[node])
    unseen, values = rows.unseen[node]
    logs[unseen] = -math.log(fitter.score.n_rows + 1)
    if transform:
        logs[unseen] += _log_cauchy(values, transform)
    return logs
