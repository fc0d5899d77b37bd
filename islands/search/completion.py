"""Missing values: stochastic structural EM, as a stage before the long search.

Each round learns a network from the completed table, and redraws the missing cells from it. The
first draw is from each column's own frequencies, so an arc has to earn its place on the cells that
were observed. Cells are drawn, not set to their likeliest value, which would invent dependence.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bncore.arrays import Ints, Unsigned
from bncore.graphs.constraints import Constraints
from bncore.graphs.dag import parent_lists
from bncore.imputation import redraw_cells
from islands.data.dataset import MISSING
from islands.options import Options
from islands.search.quick_search import quick_search
from islands.search.streams import IMPUTATION, random_stream

ROUNDS = 12
_SWEEPS = 5
_EPOCH_WORK = 1e7  # short, since each round goes on from the graph of the last


@dataclass
class Completion:
    """The stage as it stands between two rounds."""

    values: Unsigned  # of the missing cells, in the order of `codes[codes == MISSING]`
    parents: Ints
    rounds: int = 0

    def fill(self, codes: Unsigned) -> Unsigned:
        filled = codes.copy()
        filled[codes == MISSING] = self.values
        return filled


def first_draw(codes: Unsigned, start: Ints, rng: np.random.Generator) -> Completion:
    draws = []
    for column in codes:
        seen = column[column != MISSING]
        pool = seen if len(seen) else np.zeros(1, np.uint16)  # a resample may miss them all
        draws.append(rng.choice(pool, len(column) - len(seen)))
    return Completion(np.concatenate(draws), start)


def _missing_cells(codes: Unsigned) -> Ints:
    return np.ascontiguousarray(np.argwhere(codes.T == MISSING), np.int32)


def complete_from(codes: Unsigned, arity: Ints, arcs: Ints, seed: int) -> Unsigned:
    """Fill the table from a given graph, with no search."""
    parents, rng = parent_lists(arcs, len(arity)), random_stream(seed, IMPUTATION)
    filled = first_draw(codes, parents, rng).fill(codes)
    redraw_cells(filled, arity, parents, _missing_cells(codes), ROUNDS * _SWEEPS, rng)
    return filled


def next_round(
    stage: Completion,
    codes: Unsigned,
    arity: Ints,
    constraints: Constraints,
    options: Options,
    rng: np.random.Generator,
    check: Callable[[], None],
) -> Completion:
    """`check` is called every so often, and may raise to abandon the round."""
    filled, is_missing = stage.fill(codes), codes == MISSING
    searching = Options(score=options.score, ess=options.ess, memory=options.memory)
    parents = quick_search(
        filled, arity, constraints, stage.parents, searching, rng, check, _EPOCH_WORK
    )
    cells = _missing_cells(codes)
    for _ in range(_SWEEPS):
        check()
        redraw_cells(filled, arity, parents, cells, 1, rng)
    return Completion(filled[is_missing], parents, stage.rounds + 1)
