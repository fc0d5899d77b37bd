"""Local scores of a categorical child with categorical parents, computed from counts.

Let the child have r states and its parents q configurations. A *cell* of the contingency table is a
configuration j with a state k. It has N_jk of the N rows, and the configuration has N_j. With the
function `term` of `terms.py`, every score here is

    sum over cells of term(a, N_jk) - sum over configurations of term(r a, N_j) - w q (r - 1)

The two sums are the *fit*: a maximised or marginal log-likelihood. The rest is the penalty. BIC has
a = 0 and w = ln(N) / 2. AIC has a = 0 and w = 1. K2 has a = 1 and w = 0, and BDeu has a = ess / (q
r) and w = 0. qNML (Silander and others 2018), which users know as `mdl`, has a = 0 and the penalty
regret(N, q r) - regret(N, q). Any of them may also have a penalty for each arc.

`table.py` defines the *columns* and *bands* that are used to score many extensions at once.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.bit_simd import BITS
from bncore.jit import implements, inlined, routine, wide
from bncore.references import by_reference
from bncore.scores.interface import FAMILIES, WORK, candidate_at, score_extensions, score_family
from bncore.scores.partition import Partition, count_configurations, new_partition, split
from bncore.scores.penalties import (
    InterventionRows,
    Penalties,
    parameter_penalty,
    regret,
    rows_left_out,
)
from bncore.scores.prior import ArcPrior, arc_penalties, bonus_in, spread_bonuses
from bncore.scores.selection import Selection, count_selected, new_selection, select
from bncore.scores.table import Bands, BitTable
from bncore.scores.tally import tally
from bncore.scores.terms import TermTables, add_terms, lookup_term, new_term_tables, term

# With more cells than this, counting against all variables is cheaper than against a selection.
_MAX_SELECTED_CELLS = 100


class Formula(NamedTuple):
    """The constants that select one of the scores in the module's formula."""

    cell_prior: float  # the pseudo-count of each cell: 1 for K2, and otherwise 0
    sample_size: float  # the equivalent sample size for BDeu, and otherwise 0
    is_qnml: bool
    penalties: Penalties


@by_reference
class ExtensionScratch(NamedTuple):
    """Scratch space for scoring all the extensions of one family."""

    in_cell: Unsigned  # (columns,) counts in the current cell
    in_configuration: Unsigned  # (columns,) counts in the current configuration
    counted: Unsigned  # (columns,) counts in all rows handled so far
    fits: Floats  # (variables,) the fit with each as a further parent, in band order
    padded_rows: Unsigned  # for `tally`
    penalties: Floats  # the penalty of an extension, indexed by the new parent's number of states


@by_reference
class DiscreteScorer(NamedTuple):
    """The data, formula and scratch space with which one rank scores categorical families."""

    table: BitTable
    intervention_rows: InterventionRows
    formula: Formula
    prior: ArcPrior
    partition: Partition
    terms: TermTables
    scratch: ExtensionScratch
    selection: Selection
    meter: Floats


def new_discrete_scorer(
    table: BitTable,
    intervention_rows: InterventionRows,
    formula: Formula,
    prior: ArcPrior,
    term_bytes: int,
) -> DiscreteScorer:
    """Create a scorer whose lookup tables of terms take about `term_bytes`."""
    n_rows = table.codes.shape[1]
    n_columns = len(table.column_totals)
    counts = np.zeros((3, n_columns), np.uint32)
    fits = np.zeros(len(table.arity))
    padded_rows = np.zeros(256, np.uint32)
    penalties = np.zeros(table.arity.max() + 1)
    scratch = ExtensionScratch(counts[0], counts[1], counts[2], fits, padded_rows, penalties)
    terms = new_term_tables(n_rows, term_bytes)
    return DiscreteScorer(
        table,
        intervention_rows,
        formula,
        prior,
        new_partition(n_rows),
        terms,
        scratch,
        new_selection(table),
        np.zeros(2),
    )


@inlined
def _cell_prior(formula: Formula, n_cells: float) -> float:
    """Return the pseudo-count a of each cell in a contingency table of `n_cells`."""
    return formula.cell_prior + formula.sample_size / n_cells


@inlined
def _is_likelihood(formula: Formula) -> bool:
    """Tell whether the fit is a maximised log-likelihood, as it is without a Dirichlet prior."""
    return formula.cell_prior + formula.sample_size == 0


@routine
def _penalty(formula: Formula, n_rows: int, n_states: int, n_configurations: float) -> float:
    """Return a family's penalty, apart from the penalty for its arcs."""
    if formula.is_qnml:
        excess = regret(n_rows, n_configurations * n_states) - regret(n_rows, n_configurations)
        return formula.penalties.factor * excess
    return parameter_penalty(formula.penalties, n_rows) * (n_configurations * (n_states - 1))


@routine
def _fit_family(scorer: DiscreteScorer, child: int, parents: Ints) -> tuple[float, float, int]:
    """Return a family's fit, its penalty and the number of parent configurations that occur.

    The rows are left sorted into the family's cells in `scorer.partition`.
    """
    table = scorer.table
    partition = scorer.partition
    left_out = rows_left_out(scorer.intervention_rows, child)
    n_seen, work = split(table.codes, table.arity, child, parents, left_out, partition)
    n_states = table.arity[child]
    starts = partition.cell_start
    n_configurations = count_configurations(table.arity, parents)
    prior = _cell_prior(scorer.formula, n_states * n_configurations)
    fit = 0.0
    for seen in range(n_seen):
        first = partition.configuration_start[seen]
        end = partition.configuration_start[seen + 1]
        for cell in range(first, end):
            fit += lookup_term(scorer.terms, prior, starts[cell + 1] - starts[cell])
        fit -= lookup_term(scorer.terms, prior * n_states, starts[end] - starts[first])
    scorer.meter[WORK] += work + 20 * n_seen
    scorer.meter[FAMILIES] += 1
    penalty = _penalty(
        scorer.formula, table.codes.shape[1] - len(left_out), n_states, n_configurations
    )
    arcs = arc_penalties(scorer.prior, scorer.formula.penalties.per_arc, child, parents)
    return fit, penalty + arcs, n_seen


@implements(score_family)
def _score_family(scorer: DiscreteScorer, child: int, parents: Ints) -> float:
    table = scorer.table
    formula = scorer.formula
    if len(parents) == 0 and len(scorer.intervention_rows.rows) == 0:
        # The marginal counts are in the table already, so the rows need not be sorted.
        n_states = table.arity[child]
        n_rows = table.codes.shape[1]
        prior = _cell_prior(formula, n_states * 1.0)
        fit = -term(prior * n_states, n_rows)
        rest = n_rows
        for count in table.column_totals[table.first_column[child] :][: n_states - 1]:
            fit = fit + term(prior, wide(count))
            rest = rest - wide(count)
        fit += term(prior, rest)
        return fit - _penalty(formula, n_rows, n_states, 1.0)
    fit, penalty, _ = _fit_family(scorer, child, parents)
    return fit - penalty


@inlined
def _is_invariant(scorer: DiscreteScorer, configuration: int) -> bool:
    """Tell whether no further parent can change what a configuration adds to the fit.

    Under maximum likelihood, that is so if the child is constant in it. Under a Dirichlet prior, it
    is so if the configuration has a single row.
    """
    first = scorer.partition.configuration_start[configuration]
    end = scorer.partition.configuration_start[configuration + 1]
    if _is_likelihood(scorer.formula):
        return bool(end - first == 1)
    return bool(scorer.partition.cell_start[end] - scorer.partition.cell_start[first] == 1)


@inlined
def _cell_to_subtract(scorer: DiscreteScorer, n_seen: int) -> tuple[int, int]:
    """Choose the cell whose counts are obtained by subtraction from the column totals.

    Returns (configuration, cell), where the cell is -1 if subtraction does not pay. It saves
    counting the largest cell, but the invariant configurations must then be counted after all.
    """
    starts = scorer.partition.cell_start
    first_cell = scorer.partition.configuration_start
    largest = 0
    invariant_rows = 0
    found = (0, -1)
    for configuration in range(n_seen):
        for cell in range(first_cell[configuration], first_cell[configuration + 1]):
            size = starts[cell + 1] - starts[cell]
            if _is_invariant(scorer, configuration):
                invariant_rows += size
            elif size > largest:
                largest = size
                found = (configuration, cell)
    return found if largest > invariant_rows else (0, -1)


@routine
def _tally_rows(
    table: BitTable,
    selection: Selection,
    is_selected: bool,
    rows: Unsigned,
    padded: Unsigned,
    counts: Unsigned,
) -> float:
    """Add to `counts` the number of `rows` in each column, and return the work done."""
    if is_selected:
        count_selected(table.by_column, selection, rows, counts)
        return 1.5 * len(rows) + len(counts) * (2 + len(selection.mask) / 16)
    tally(table.bitsets, rows, padded, counts)
    return (0.7 * len(rows) + 30) * (len(counts) // BITS)


@inlined
def _add_band_terms(
    scorer: DiscreteScorer,
    bands: Bands,
    n_cells: float,
    scale: int,
    sign: float,
    n_rows: int,
    counts: Unsigned,
) -> None:
    """Add `sign` times the terms of one cell or configuration to the fit of every extension.

    `counts` gives how many of its `n_rows` are in each column. The prior is `scale` times that of a
    cell of the extended family, and `n_cells` is the size of the family before extension.
    """
    places, columns = bands
    for band in range(len(places) - 1):
        if places[band] < places[band + 1]:
            arity = scorer.table.band_arity[band]
            prior = scale * _cell_prior(scorer.formula, n_cells * arity)
            fits = scorer.scratch.fits[places[band] : places[band + 1]]
            add_terms(scorer.terms, prior, n_rows, arity - 1, sign, counts[columns[band] :], fits)
    scorer.meter[WORK] += 0.4 * (columns[-1] + places[-1]) + 10 * (len(places) - 1)


@routine
def _sum_column_terms(
    scorer: DiscreteScorer,
    left_out: Unsigned,
    is_selected: bool,
    n_seen: int,
    bands: Bands,
    n_states: int,
    n_cells: float,
) -> int:
    """Compute in `scorer.scratch.fits` the fit of the partitioned family with each further parent.

    Invariant configurations are left out of these sums, and their number is returned.
    """
    table = scorer.table
    scratch = scorer.scratch
    selection = scorer.selection
    rows = scorer.partition.rows
    starts = scorer.partition.cell_start
    padded = scratch.padded_rows
    width = bands.first_column[-1] if is_selected else -(-bands.first_column[-1] // BITS) * BITS
    totals = selection.totals if is_selected else table.column_totals
    in_cell = scratch.in_cell[:width]
    counted = scratch.counted[:width]
    in_configuration = scratch.in_configuration[:width]
    counted[:] = 0
    scratch.fits[: bands.first_place[-1]] = 0.0
    last_configuration, subtracted = _cell_to_subtract(scorer, n_seen)
    n_invariant = 0
    work = 0.0
    if subtracted >= 0 and len(left_out):
        work += _tally_rows(table, selection, is_selected, left_out, padded, counted)
    # Both loops are rotated so that the subtracted cell comes last.
    for turn in range(n_seen):
        configuration = (last_configuration + 1 + turn) % n_seen
        first = scorer.partition.configuration_start[configuration]
        end = scorer.partition.configuration_start[configuration + 1]
        if _is_invariant(scorer, configuration):
            n_invariant += 1
            if subtracted >= 0:
                own = rows[starts[first] : starts[end]]
                work += _tally_rows(table, selection, is_selected, own, padded, counted)
            continue
        in_configuration[:] = 0
        for step in range(end - first):
            cell = first + (subtracted + 1 - first + step) % (end - first)
            own = rows[starts[cell] : starts[cell + 1]]
            if cell == subtracted:
                for column in range(width):
                    in_cell[column] = totals[column] - counted[column]
            else:
                in_cell[:] = 0
                work += _tally_rows(table, selection, is_selected, own, padded, in_cell)
            for column in range(width):
                in_configuration[column] += in_cell[column]
                counted[column] += in_cell[column]
            _add_band_terms(scorer, bands, n_cells, 1, 1.0, len(own), in_cell)
        size = wide(starts[end] - starts[first])
        _add_band_terms(scorer, bands, n_cells, n_states, -1.0, size, in_configuration)
    scorer.meter[WORK] += work
    return n_invariant


@implements(score_extensions)
def _score_extensions(
    scorer: DiscreteScorer, child: int, parents: Ints, candidates: Ints, scores: Floats
) -> float:
    """Score a family with each further parent, as `interface.score_extensions` describes.

    An extension is not counted at all if its extra penalty would outweigh even a perfect fit.
    Penalties grow with the number of states, so this drops every band from some point on.
    """
    table = scorer.table
    scratch = scorer.scratch
    spread_bonuses(scorer.prior, child)
    fit, penalty, n_seen = _fit_family(scorer, child, parents)
    n_states = table.arity[child]
    n_configurations = count_configurations(table.arity, parents)
    left_out = rows_left_out(scorer.intervention_rows, child)
    n_rows = table.codes.shape[1] - len(left_out)
    per_arc = scorer.formula.penalties.per_arc
    arcs = arc_penalties(scorer.prior, per_arc, child, parents) + per_arc
    n_bands = 0
    for arity in table.band_arity:
        larger = _penalty(scorer.formula, n_rows, n_states, n_configurations * arity)
        scratch.penalties[arity] = larger + arcs
        if scratch.penalties[arity] - penalty > scorer.prior.bonuses.largest - fit:
            break
        n_bands += 1
    has_few_cells = scorer.partition.configuration_start[n_seen] <= _MAX_SELECTED_CELLS
    is_selected = len(candidates) > 0 and len(table.by_column) > 0 and has_few_cells
    if is_selected:
        select(table, candidates, scorer.selection)
    places, first_columns = (
        scorer.selection.bands if is_selected else Bands(table.band_places, table.band_columns)
    )
    bands = Bands(places[: n_bands + 1], first_columns[: n_bands + 1])
    n_invariant = _sum_column_terms(
        scorer, left_out, is_selected, n_seen, bands, n_states, n_states * n_configurations
    )
    # Under a Dirichlet prior, a configuration with one row adds ln(1 / r).
    invariant_fit = 0.0 if _is_likelihood(scorer.formula) else -n_invariant * math.log(n_states)
    n_scored = 0
    n_candidates = len(candidates) or len(scores)
    for turn in range(n_candidates):
        node = candidate_at(candidates, turn)
        place = turn if is_selected else table.place[node]
        scores[node] = -np.inf
        if place < places[n_bands]:
            n_scored += 1
            extended = invariant_fit + scratch.fits[place] - scratch.penalties[table.arity[node]]
            scores[node] = extended + bonus_in(scorer.prior.row, node)
    scorer.meter[WORK] += 3 * n_candidates
    scorer.meter[FAMILIES] += n_scored
    return fit - penalty
