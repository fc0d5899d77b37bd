"""The scores of states given states, from counts.

For a child with r states and q configurations of its parents, every score here is

    sum over cells of term(a, N_jk) - sum over configurations of term(r a, N_j) - w q (r - 1)

BIC has a = 0 and w = ln(N) / 2; AIC a = 0 and w = 1; K2 a = 1; BDeu a = ess / (q r).
qNML (Silander and others 2018) has a = 0, and regret(N, q r) - regret(N, q) for its last term.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Unsigned
from bncore.jit import implements, inlined, routine, spliced, wide
from bncore.lanes import BITS
from bncore.scores.interface import FAMILIES, WORK, score_extensions, score_family
from bncore.scores.partition import Partition, count_configurations, new_partition, split
from bncore.scores.penalties import Prices, SetRows, parameter_price, regret, rows_left_out
from bncore.scores.table import Table
from bncore.scores.tally import tally
from bncore.scores.terms import TermTables, add_terms, lookup_term, new_term_tables


class Formula(NamedTuple):
    cell_prior: float
    sample_size: float
    is_qnml: bool
    prices: Prices


class Columns(NamedTuple):
    """Scratch space with one entry for each column of the table."""

    in_cell: Unsigned
    in_configuration: Unsigned
    counted: Unsigned
    cell_terms: Floats
    configuration_terms: Floats
    padded_rows: Unsigned
    penalties: Floats  # of an extension, by the new parent's number of states


class DiscreteScorer(NamedTuple):
    table: Table
    set_rows: SetRows
    formula: Formula
    partition: Partition
    terms: TermTables
    columns: Columns
    meter: Floats


def new_discrete_scorer(
    table: Table, set_rows: SetRows, formula: Formula, term_bytes: int
) -> DiscreteScorer:
    n_rows, n_columns = table.codes.shape[1], len(table.column_totals)
    counts, sums = np.zeros((3, n_columns), np.uint32), np.zeros((2, n_columns))
    padded_rows, penalties = np.zeros(256, np.uint32), np.zeros(table.arity.max() + 1)
    columns = Columns(counts[0], counts[1], counts[2], sums[0], sums[1], padded_rows, penalties)
    terms = new_term_tables(n_rows, term_bytes)
    return DiscreteScorer(
        table, set_rows, formula, new_partition(n_rows), terms, columns, np.zeros(2)
    )


@inlined
def _cell_prior(formula: Formula, n_cells: float) -> float:
    return formula.cell_prior + formula.sample_size / n_cells


@inlined
def _is_likelihood(formula: Formula) -> bool:
    return formula.cell_prior + formula.sample_size == 0


@routine
def _penalty(formula: Formula, n_rows: int, n_states: int, n_configurations: float) -> float:
    if formula.is_qnml:
        return regret(n_rows, n_configurations * n_states) - regret(n_rows, n_configurations)
    return parameter_price(formula.prices, n_rows) * (n_configurations * (n_states - 1))


@routine
def _fit_family(scorer: DiscreteScorer, child: int, parents: Ints) -> tuple[float, float, int]:
    """Partition the rows; return the fit, its penalty, and the configurations seen."""
    table, partition = scorer.table, scorer.partition
    left_out = rows_left_out(scorer.set_rows, child)
    n_seen, work = split(table.codes, table.arity, child, parents, left_out, partition)
    n_states, starts = table.arity[child], partition.cell_start
    n_configurations = count_configurations(table.arity, parents)
    prior = _cell_prior(scorer.formula, n_states * n_configurations)
    fit = 0.0
    for seen in range(n_seen):
        first, end = partition.configuration_start[seen], partition.configuration_start[seen + 1]
        for cell in range(first, end):
            fit += lookup_term(scorer.terms, prior, starts[cell + 1] - starts[cell])
        fit -= lookup_term(scorer.terms, prior * n_states, starts[end] - starts[first])
    scorer.meter[WORK] += work + 20 * n_seen
    scorer.meter[FAMILIES] += 1
    penalty = _penalty(
        scorer.formula, table.codes.shape[1] - len(left_out), n_states, n_configurations
    )
    return fit, penalty + scorer.formula.prices.per_arc * len(parents), n_seen


@implements(score_family)
def _score_family(scorer: DiscreteScorer, child: int, parents: Ints) -> float:
    fit, penalty, _ = _fit_family(scorer, child, parents)
    return fit - penalty


@inlined
def _is_settled(scorer: DiscreteScorer, configuration: int) -> bool:
    """Whether no further parent can change what this configuration adds to the score."""
    first = scorer.partition.configuration_start[configuration]
    end = scorer.partition.configuration_start[configuration + 1]
    if _is_likelihood(scorer.formula):
        return bool(end - first == 1)
    return bool(scorer.partition.cell_start[end] - scorer.partition.cell_start[first] == 1)


@inlined
def _cell_to_derive(scorer: DiscreteScorer, n_seen: int) -> tuple[int, int]:
    """The (configuration, cell) best got by subtraction from the column totals; cell -1 if none.

    Subtraction spares the largest cell, but then the settled rows must be counted after all.
    """
    starts, first_cell = scorer.partition.cell_start, scorer.partition.configuration_start
    largest, settled_rows, found = 0, 0, (0, -1)
    for configuration in range(n_seen):
        for cell in range(first_cell[configuration], first_cell[configuration + 1]):
            size = starts[cell + 1] - starts[cell]
            if _is_settled(scorer, configuration):
                settled_rows += size
            elif size > largest:
                largest, found = size, (configuration, cell)
    return found if largest > settled_rows else (0, -1)


@inlined
def _tally_cell(scorer: DiscreteScorer, cell: int, counts: Unsigned) -> None:
    starts = scorer.partition.cell_start
    rows = scorer.partition.rows[starts[cell] : starts[cell + 1]]
    tally(scorer.table.bitsets, rows, scorer.columns.padded_rows, counts)
    scorer.meter[WORK] += (0.7 * len(rows) + 30) * (len(counts) // BITS)


@inlined
def _add_band_terms(
    scorer: DiscreteScorer,
    n_bands: int,
    n_cells: float,
    scale: int,
    largest: int,
    counts: Unsigned,
    sums: Floats,
) -> None:
    """Add each count's term to `sums`, under `scale` times the prior of the extended family."""
    table = scorer.table
    for band in range(n_bands):
        start, end = table.band_start[band], table.band_start[band + 1]
        prior = scale * _cell_prior(scorer.formula, n_cells * table.band_arity[band])
        add_terms(scorer.terms, prior, largest, counts[start:end], sums[start:end])
    scorer.meter[WORK] += 0.5 * table.band_start[n_bands] + 10 * n_bands


@spliced
def _sum_column_terms(
    scorer: DiscreteScorer,
    left_out: Unsigned,
    n_seen: int,
    n_bands: int,
    n_states: int,
    n_cells: float,
) -> int:
    """Sum the terms of the partition's cells and configurations, split by each column in turn.

    Returns the number of settled configurations, which are left out.
    """
    columns, starts = scorer.columns, scorer.partition.cell_start
    width = -(-scorer.table.band_start[n_bands] // BITS) * BITS
    in_cell, counted = columns.in_cell[:width], columns.counted[:width]
    in_configuration = columns.in_configuration[:width]
    counted[:] = 0
    columns.cell_terms[:width] = 0.0
    columns.configuration_terms[:width] = 0.0
    last_configuration, derived = _cell_to_derive(scorer, n_seen)
    if derived >= 0 and len(left_out):
        tally(scorer.table.bitsets, left_out, columns.padded_rows, counted)
    n_settled = 0
    # Both loops are rotated so that the derived cell comes last.
    for turn in range(n_seen):
        configuration = (last_configuration + 1 + turn) % n_seen
        first = scorer.partition.configuration_start[configuration]
        end = scorer.partition.configuration_start[configuration + 1]
        if _is_settled(scorer, configuration):
            n_settled += 1
            if derived >= 0:
                _tally_cell(scorer, wide(first), counted)
            continue
        in_configuration[:] = 0
        for step in range(end - first):
            cell = first + (derived + 1 - first + step) % (end - first)
            if cell == derived:
                for column in range(width):
                    in_cell[column] = scorer.table.column_totals[column] - counted[column]
            else:
                in_cell[:] = 0
                _tally_cell(scorer, cell, in_cell)
            for column in range(width):
                in_configuration[column] += in_cell[column]
                counted[column] += in_cell[column]
            size = starts[cell + 1] - starts[cell]
            _add_band_terms(scorer, n_bands, n_cells, 1, size, in_cell, columns.cell_terms)
        size = starts[end] - starts[first]
        _add_band_terms(
            scorer, n_bands, n_cells, n_states, size, in_configuration, columns.configuration_terms
        )
    return n_settled


@implements(score_extensions)
def _score_extensions(scorer: DiscreteScorer, child: int, parents: Ints, scores: Floats) -> float:
    """An extension whose penalty outweighs even a perfect fit is not counted at all."""
    table, columns = scorer.table, scorer.columns
    fit, penalty, n_seen = _fit_family(scorer, child, parents)
    n_states, n_configurations = table.arity[child], count_configurations(table.arity, parents)
    left_out = rows_left_out(scorer.set_rows, child)
    n_rows, n_bands = table.codes.shape[1] - len(left_out), 0
    for arity in table.band_arity:
        columns.penalties[arity] = _penalty(
            scorer.formula, n_rows, n_states, n_configurations * arity
        )
        columns.penalties[arity] += scorer.formula.prices.per_arc * (len(parents) + 1)
        if columns.penalties[arity] - penalty > -fit:
            break
        n_bands += 1
    n_cells = n_states * n_configurations
    n_settled = _sum_column_terms(scorer, left_out, n_seen, n_bands, n_states, n_cells)
    # Under a Dirichlet prior, a configuration with one row adds ln(1 / r).
    settled_fit = 0.0 if _is_likelihood(scorer.formula) else -n_settled * math.log(n_states)
    n_scored = 0
    for node in range(len(scores)):
        first, arity = table.first_column[node], table.arity[node]
        score = -np.inf
        if first < table.band_start[n_bands]:
            n_scored += 1
            score = settled_fit - columns.penalties[arity]
            for column in range(np.uint64(first), np.uint64(first + arity)):
                score += columns.cell_terms[column] - columns.configuration_terms[column]
        scores[node] = score
    scorer.meter[WORK] += 4 * len(scores)
    scorer.meter[FAMILIES] += n_scored
    return fit - penalty
