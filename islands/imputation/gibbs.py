"""Redraw a table's missing cells from a graph's families, as fitted to the table as it stands."""

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import NONE
from bncore.imputation import redraw_cells
from islands.imputation.blanket import Blanket
from islands.models.fitting import MOST_PROBABILITIES, Fitter, table_size
from islands.schema.dataset import DataMatrix
from islands.scores.score import Score

_SWEEPS_PER_FIT = 5


def _trimmed(score: Score, node: int, row: Ints) -> list[int]:
    parents = row[row != NONE].tolist()
    while table_size(score, node, parents) > MOST_PROBABILITIES:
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
    """Changes `filled`. Counts can be kept up to date cell by cell, which other fits cannot."""
    if not (score.transforms or len(filled.targets)):
        places = np.ascontiguousarray(np.argwhere(is_missing.T), np.int32)
        redraw_cells(filled.codes, filled.arity, parents, places, n_sweeps, rng)
        return
    fitter = Fitter(score, filled)
    columns, intervention_rows = fitter.columns, fitter.intervention_rows
    holes = {
        node: np.flatnonzero(is_missing[node])
        for node in np.flatnonzero(is_missing.any(axis=1)).tolist()
    }
    touched = {node: [node, *np.nonzero(parents == node)[0].tolist()] for node in holes}
    for sweep in range(n_sweeps):
        if sweep % _SWEEPS_PER_FIT == 0:
            families = {
                node: fitter.family(node, _trimmed(score, node, parents[node]))
                for node in set().union(*touched.values())
            }
        for node, rows in holes.items():
            blanket = Blanket(node, int(score.arity[node]), {n: families[n] for n in touched[node]})
            is_set = {
                n: np.isin(rows, intervention_rows[n])
                for n in touched[node][1:]
                if len(intervention_rows[n])
            }
            columns[node][rows] = blanket.redraw(blanket.columns_of(columns, rows), is_set, rng)
    for node, values in zip(filled.continuous.tolist(), filled.values, strict=True):
        values[is_missing[node]] = columns[node][is_missing[node]]
