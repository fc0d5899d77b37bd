"""What a family pays for its size, and which rows it is fitted to."""

import math
from typing import NamedTuple

from bncore.arrays import Ints, Unsigned
from bncore.jit import inlined, routine, spliced


class Penalties(NamedTuple):
    """In nats. BIC has only `per_log_rows`, of one half; AIC only `per_parameter`, of one."""

    per_parameter: float
    per_log_rows: float  # for each parameter too
    per_arc: float


@inlined
def parameter_penalty(penalties: Penalties, n_rows: int) -> float:
    return penalties.per_parameter + penalties.per_log_rows * math.log(max(n_rows, 1))


@routine
def regret(n_rows: int, n_cells: float) -> float:
    """The log of a multinomial's NML normaliser (Szpankowski and Weinberger 2012)."""
    if n_cells == 1 or n_rows == 0:
        return 0.0
    ratio = n_cells / n_rows
    excess = 2 / ratio / (1 + math.sqrt(1 + 4 / ratio))  # their C - 1, exact for a large ratio too
    leading = math.log(ratio) + (ratio + 2) * math.log1p(excess) - 1 / (1 + excess)
    return n_rows * leading - math.log(1 + excess + 2 / ratio) / 2


class InterventionRows(NamedTuple):
    """The rows in which an experimenter set each variable. Its own family leaves them out."""

    start: Ints  # (nodes + 1,) index into `rows`
    rows: Unsigned  # ascending for each variable


@spliced
def rows_left_out(intervention_rows: InterventionRows, child: int) -> Unsigned:
    return intervention_rows.rows[
        intervention_rows.start[child] : intervention_rows.start[child + 1]
    ]
