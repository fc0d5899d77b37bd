"""The complexity penalty of a family, and the rows that interventions exclude from its fit."""

import math
from typing import NamedTuple

from bncore.arrays import Ints, Unsigned
from bncore.jit import inlined, routine, spliced


class Penalties(NamedTuple):
    """The coefficients of a score's penalty, in nats.

    With N rows, each parameter costs `per_parameter + per_log_rows * ln(N)`, and each arc costs
    `per_arc`, less any bonus (see `prior.py`). BIC has `per_log_rows` = 1/2, and AIC has
    `per_parameter` = 1.

    If `factor` dependent rows are worth one independent row, all penalties are multiplied by it.
    The three coefficients include it already. It remains to be applied to the penalties that have
    no coefficient: qNML's regret, and those of splines and random effects.
    """

    per_parameter: float
    per_log_rows: float
    per_arc: float
    factor: float = 1.0


@inlined
def parameter_penalty(penalties: Penalties, n_rows: int) -> float:
    """Return the penalty for one free parameter of a family that is fitted to `n_rows`."""
    return penalties.per_parameter + penalties.per_log_rows * math.log(max(n_rows, 1))


@routine
def regret(n_rows: int, n_cells: float) -> float:
    """Return the regret of a multinomial: the log normaliser of its normalised maximum likelihood.

    This is the approximation of Szpankowski and Weinberger (2012), for `n_rows` observations of
    `n_cells` categories.
    """
    if n_cells == 1 or n_rows == 0:
        return 0.0
    ratio = n_cells / n_rows
    # This is C - 1 in the paper, in a form that does not lose precision when the ratio is large.
    excess = 2 / ratio / (1 + math.sqrt(1 + 4 / ratio))
    leading = math.log(ratio) + (ratio + 2) * math.log1p(excess) - 1 / (1 + excess)
    return n_rows * leading - math.log(1 + excess + 2 / ratio) / 2


class InterventionRows(NamedTuple):
    """The rows in which each variable was set by an intervention.

    They say nothing about how that variable depends on its parents, so its family leaves them out.
    """

    start: Ints  # (nodes + 1,) index into `rows`
    rows: Unsigned  # ascending for each variable


@spliced
def rows_left_out(intervention_rows: InterventionRows, child: int) -> Unsigned:
    """Return the rows in which `child` was set by an intervention, in ascending order."""
    return intervention_rows.rows[
        intervention_rows.start[child] : intervention_rows.start[child + 1]
    ]
