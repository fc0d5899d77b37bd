"""Redraw a table's missing values by Gibbs sampling, from families fitted to the filled table."""

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import NONE
from bncore.imputation import redraw_cells
from islands.data.schema.dataset import DataMatrix
from islands.learning.fitting import MAX_PROBABILITIES, Fitter, table_size
from islands.learning.imputation.variable_sampler import VariableSampler
from islands.learning.scores.score import Score

_SWEEPS_PER_FIT = 5


def _fittable_parents(score: Score, node: int, row: Ints) -> list[int]:
    """Return the parents in `row`, without those that would make the node's table too large."""
    parents = row[row != NONE].tolist()
    while table_size(score, node, parents) > MAX_PROBABILITIES:
        parents.pop()
    return parents


def redraw(
    score: Score,
    filled: DataMatrix,
    is_missing: Bools,
    parents: Ints,
    n_sweeps: int,
    rng: np.random.Generator,
) -> None:
    """Redraw the cells of `filled` where `is_missing`, in place, `n_sweeps` times.

    A categorical table without interventions or lags uses the collapsed sampler, which updates its
    counts after every cell. Other families cannot be updated so cheaply, and are refitted every
    few sweeps.
    """
    if not (score.transforms or len(filled.targets) or len(filled.steps)):
        places = np.ascontiguousarray(np.argwhere(is_missing.T), np.int32)
        redraw_cells(filled.codes, filled.arity, parents, places, n_sweeps, rng)
        return
    fitter = Fitter(score, filled)
    missing_rows = {
        node: np.flatnonzero(is_missing[node])
        for node in np.flatnonzero(is_missing[: score.n_nodes].any(axis=1)).tolist()
    }
    # A variable appears in its own family and in those of its children, at any lag.
    variable_of = np.array([*map(score.layout.variable, range(len(score.arity))), NONE])
    variables = variable_of[parents]  # NONE is -1, and so finds itself
    sampler = VariableSampler(fitter, filled.steps)
    blanket_nodes = {
        node: [node, *np.nonzero(variables == node)[0].tolist()] for node in missing_rows
    }
    nodes = sorted(set().union(*blanket_nodes.values()))
    fittable = [_fittable_parents(score, node, parents[node]) for node in nodes]

    for n_done in range(0, n_sweeps, _SWEEPS_PER_FIT):
        families = dict(zip(nodes, fitter.families(nodes, fittable), strict=True))
        for _ in range(min(_SWEEPS_PER_FIT, n_sweeps - n_done)):
            for node, rows in missing_rows.items():
                own = {member: families[member] for member in blanket_nodes[node]}
                sampler.redraw(own, node, rows, rng)
        # The next fit must find the column rounded as its observed values are.
        for node, rows in missing_rows.items():
            if family := families[node].continuous:
                fitter.columns[node][rows] = family.recorded(fitter.columns[node][rows])
            sampler.update_copies(node, rows)
