"""Redraw a table's missing values by Gibbs sampling, from families fitted to the filled table."""

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import NONE
from bncore.imputation import redraw_cells
from islands.data.schema.dataset import DataMatrix
from islands.learning.fitting import MAX_PROBABILITIES, Fitter, table_size
from islands.learning.imputation.blanket import Blanket
from islands.learning.imputation.series import SeriesSampler
from islands.learning.scores.score import Score
from islands.model.families.family import Family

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
    columns = fitter.columns
    intervention_rows = fitter.intervention_rows
    missing_rows = {
        node: np.flatnonzero(is_missing[node])
        for node in np.flatnonzero(is_missing[: score.n_nodes].any(axis=1)).tolist()
    }
    # A variable appears in its own family and in those of its children, at any lag.
    # Hidden factors follow the last whole set of lagged copies.
    first_factor = len(score.arity) - len(score.arity) % score.n_nodes
    variables = np.where(
        (parents == NONE) | (parents >= first_factor), NONE, parents % score.n_nodes
    )
    series = SeriesSampler(fitter, filled.steps) if len(filled.steps) else None
    blanket_nodes = {
        node: [node, *np.nonzero(variables == node)[0].tolist()] for node in missing_rows
    }
    nodes = sorted(set().union(*blanket_nodes.values()))
    fittable = [_fittable_parents(score, node, parents[node]) for node in nodes]

    def sweep(families: dict[int, Family]) -> None:
        for node, rows in missing_rows.items():
            own_families = {member: families[member] for member in blanket_nodes[node]}
            if series:
                series.redraw(own_families, node, rows, rng)
                continue
            blanket = Blanket(node, int(score.arity[node]), own_families)
            is_intervened = {
                member: np.isin(rows, intervention_rows[member])
                for member in blanket_nodes[node][1:]
                if len(intervention_rows[member])
            }
            blanket, own_columns = blanket.given(blanket.columns_of(columns, rows))
            columns[node][rows] = blanket.redraw(own_columns, is_intervened, rng)

    for n_done in range(0, n_sweeps, _SWEEPS_PER_FIT):
        families = dict(zip(nodes, fitter.families(nodes, fittable), strict=True))
        for _ in range(min(_SWEEPS_PER_FIT, n_sweeps - n_done)):
            sweep(families)
        # The next fit must find the column rounded as its observed values are.
        for node, rows in missing_rows.items():
            if family := families[node].continuous:
                columns[node][rows] = family.recorded(columns[node][rows])
            if series:
                series.update_copies(node, rows)
