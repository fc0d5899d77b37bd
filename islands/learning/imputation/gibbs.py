"""Redraw a table's missing values by Gibbs sampling, from families fitted to the filled table."""

import numpy as np

from bncore.arrays import Bools, Ints
from bncore.graphs.dag import NONE
from bncore.imputation import redraw_cells
from islands.data.rows import MISSING, SET, Rows
from islands.data.schema.dataset import DataMatrix
from islands.inference.posterior import posterior
from islands.learning.fitting import MAX_PROBABILITIES, Fitter, table_size
from islands.learning.imputation.joint_draws import draw_jointly
from islands.learning.imputation.variable_sampler import VariableSampler
from islands.learning.scores.score import Score
from islands.model.families.constant import Constant
from islands.model.families.family import Continuous, Family
from islands.model.network import Network

_SWEEPS_PER_FIT = 5
_MIN_ROWS_PER_MEMBER = 10


def _fittable_parents(score: Score, node: int, row: Ints) -> list[int]:
    """Return the parents in `row`, without those that would make the node's table too large."""
    parents = row[row != NONE].tolist()
    while table_size(score, node, parents) > MAX_PROBABILITIES:
        parents.pop()
    return parents


def _observed_rows(fitter: Fitter, node: int, members: list[int]) -> Bools:
    """Return the rows of a node's family in which some members are observed, or all if too few."""
    own = fitter.own_rows(node)
    observed = own & fitter.rows.is_known[members].all(axis=0)
    return observed if observed.sum() >= _MIN_ROWS_PER_MEMBER * len(members) else own


def _recorded(family: Continuous, draws: list[np.ndarray]) -> np.ndarray:
    """Return the last of some sweeps' draws, rounded and bounded as the observed values are.

    The observed range is no bound where the rest of a row puts its value beyond it. Nor is it for
    normal noise, whose tails would be heaped at the ends and bias the next fit.
    """
    is_normal = family.linear_gaussian(unknown=()) is not None
    return family.recorded(draws[-1], draws[-1] if is_normal else np.median(draws, axis=0))


def _redraw_tied(
    fitter: Fitter, families: dict[int, Family], is_missing: Bools, rng: np.random.Generator
) -> None:
    """Draw together, in each row, the cells that identities tie and that `is_missing` marks.

    One at a time, none of them could move. Every other cell is taken as it stands.
    """
    layout = fitter.score.layout
    rows = np.flatnonzero(is_missing.any(axis=0))
    # Only the families that hold an incomplete variable are fitted, since no other is read.
    network = Network(
        list(map(str, range(layout.width))),
        [list(map(str, range(n_states))) for n_states in fitter.table.arity],
        [families.get(column) or Constant([], 0.0) for column in range(layout.width)],
    )
    status = np.full((layout.width, len(rows)), SET)
    status[list(families)] &= fitter.rows.status[np.ix_(np.array(list(families)), rows)]
    status[is_missing[:, rows]] |= MISSING
    tied = np.flatnonzero(is_missing.any(axis=1)).tolist()
    current = Rows([column[rows] for column in fitter.columns], status)
    found = posterior(network, current, tied).draws(1, rng)
    for node, draws in zip(tied, found.columns, strict=True):
        is_drawn = is_missing[node, rows] & found.is_possible
        fitter.columns[node][rows[is_drawn]] = draws[is_drawn, 0]


def redraw(
    score: Score,
    observed: DataMatrix,
    filled: DataMatrix,
    is_missing: Bools,
    parents: Ints,
    n_sweeps: int,
    rng: np.random.Generator,
    starts_afresh: bool = False,
) -> None:
    """Redraw the cells of `filled` where `is_missing`, in place, `n_sweeps` times.

    A categorical table without interventions or lags uses the collapsed sampler, which updates its
    counts after every cell. Other families cannot be updated so cheaply, and are refitted every
    few sweeps. If it `starts_afresh`, their first fit is to complete rows.
    """
    if not (score.transforms or len(filled.targets) or len(filled.steps)):
        places = np.ascontiguousarray(np.argwhere(is_missing.T), np.int32)
        redraw_cells(filled.codes, filled.arity, parents, places, n_sweeps, rng)
        return
    fitter = Fitter(score, filled, observed)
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
        is_start = starts_afresh and not n_done
        # A variable with no child is imputed from its own family, to which that can add only noise.
        counted = [
            _observed_rows(fitter, node, [node, *own] if is_start else [node])
            if is_start or blanket_nodes.get(node) == [node]
            else fitter.own_rows(node)
            for node, own in zip(nodes, fittable, strict=True)
        ]
        fitted = fitter.families(nodes, fittable, counted)
        families = dict(zip(nodes, fitted, strict=True))
        tied = {m for node, own in families.items() if own.identity for m in (node, *own.parents)}
        free = {node: rows for node, rows in missing_rows.items() if node not in tied}
        is_left = is_missing  # in a time series, a cell is tied to those of other rows
        if not score.layout.n_lags:
            is_left = draw_jointly(families, fitter.rows, is_missing, rng)
        draws: dict[int, list[np.ndarray]] = {node: [] for node in free}
        for _ in range(min(_SWEEPS_PER_FIT, n_sweeps - n_done)):
            for node, rows in free.items():
                own = {member: families[member] for member in blanket_nodes[node]}
                sampler.redraw(own, node, rows[is_left[node, rows]], rng)
                draws[node].append(fitter.columns[node][rows])
        for node, rows in free.items():
            if family := families[node].continuous:
                fitter.columns[node][rows] = _recorded(family, draws[node])
        if tied:
            is_tied = np.isin(np.arange(len(is_missing)), list(tied))[:, np.newaxis]
            _redraw_tied(fitter, families, is_missing & is_tied, rng)
        for node, rows in missing_rows.items():
            sampler.update_copies(node, rows)
