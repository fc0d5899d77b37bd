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
from bncore.bit_simd import BITS
from bncore.jit import implements, inlined, routine, wide
from bncore.scores.interface import FAMILIES, WORK, candidate_at, score_extensions, score_family
from bncore.scores.partition import Partition, count_configurations, new_partition, split
from bncore.scores.penalties import (
    InterventionRows,
    Penalties,
    parameter_penalty,
    regret,
    rows_left_out,
)
from bncore.scores.selection import Selection, count_selected, new_selection, select
from bncore.scores.table import Bands, Table
from bncore.scores.tally import tally
from bncore.scores.terms import TermTables, add_terms, lookup_term, new_term_tables, term

_MOST_SELECTED_CELLS = 100  # past this, it is cheaper to count against all variables


class Formula(NamedTuple):
    cell_prior: float
    sample_size: float
    is_qnml: bool
    penalties: Penalties


class Columns(NamedTuple):
    """Scratch space with one entry for each column of the table."""

    in_cell: Unsigned
    in_configuration: Unsigned
    counted: Unsigned
    fits: Floats  # but this has one for each variable
    padded_rows: Unsigned
    penalties: Floats  # of an extension, by the new parent's number of states


class DiscreteScorer(NamedTuple):
    table: Table
    intervention_rows: InterventionRows
    formula: Formula
    partition: Partition
    terms: TermTables
    columns: Columns
    selection: Selection
    meter: Floats


def new_discrete_scorer(
    table: Table, intervention_rows: InterventionRows, formula: Formula, term_bytes: int
) -> DiscreteScorer:
    n_rows, n_columns = table.codes.shape[1], len(table.column_totals)
    counts, fits = np.zeros((3, n_columns), np.uint32), np.zeros(len(table.arity))
    padded_rows, penalties = np.zeros(256, np.uint32), np.zeros(table.arity.max() + 1)
    columns = Columns(counts[0], counts[1], counts[2], fits, padded_rows, penalties)
    terms = new_term_tables(n_rows, term_bytes)
    return DiscreteScorer(
        table,
        intervention_rows,
        formula,
        new_partition(n_rows),
        terms,
        columns,
        new_selection(table),
        np.zeros(2),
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
    return parameter_penalty(formula.penalties, n_rows) * (n_configurations * (n_states - 1))


@routine
def _fit_family(scorer: DiscreteScorer, child: int, parents: Ints) -> tuple[float, float, int]:
    """Partition the rows; return the fit, its penalty, and the configurations seen."""
    table, partition = scorer.table, scorer.partition
    left_out = rows_left_out(scorer.intervention_rows, child)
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
    return fit, penalty + scorer.formula.penalties.per_arc * len(parents), n_seen


@implements(score_family)
def _score_family(scorer: DiscreteScorer, child: int, parents: Ints) -> float:
    table, formula = scorer.table, scorer.formula
    if len(parents) == 0 and len(scorer.intervention_rows.rows) == 0:  # the counts are at hand
        n_states, n_rows = table.arity[child], table.codes.shape[1]
        prior = _cell_prior(formula, n_states * 1.0)
        fit, rest = -term(prior * n_states, n_rows), n_rows
        for count in table.column_totals[table.first_column[child] :][: n_states - 1]:
            fit, rest = fit + term(prior, wide(count)), rest - wide(count)
        fit += term(prior, rest)
        return fit - _penalty(formula, n_rows, n_states, 1.0)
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


@routine
def _tally_rows(
    table: Table,
    selection: Selection,
    is_selected: bool,
    rows: Unsigned,
    padded: Unsigned,
    counts: Unsigned,
) -> float:
    """Returns the work done."""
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
    """Add some rows' terms to the fits, under `scale` times the prior of the extended family."""
    places, columns = bands
    for band in range(len(places) - 1):
        if places[band] < places[band + 1]:
            arity = scorer.table.band_arity[band]
            prior = scale * _cell_prior(scorer.formula, n_cells * arity)
            fits = scorer.columns.fits[places[band] : places[band + 1]]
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
    """Sum the terms of the partition's cells and configurations, split by each variable in turn.

    Returns the number of settled configurations, which are left out.
    """
    table, columns, selection = scorer.table, scorer.columns, scorer.selection
    rows, starts, padded = scorer.partition.rows, scorer.partition.cell_start, columns.padded_rows
    width = bands.first_column[-1] if is_selected else -(-bands.first_column[-1] // BITS) * BITS
    totals = selection.totals if is_selected else table.column_totals
    in_cell, counted = columns.in_cell[:width], columns.counted[:width]
    in_configuration = columns.in_configuration[:width]
    counted[:] = 0
    columns.fits[: bands.first_place[-1]] = 0.0
    last_configuration, derived = _cell_to_derive(scorer, n_seen)
    n_settled, work = 0, 0.0
    if derived >= 0 and len(left_out):
        work += _tally_rows(table, selection, is_selected, left_out, padded, counted)
    # Both loops are rotated so that the derived cell comes last.
    for turn in range(n_seen):
        configuration = (last_configuration + 1 + turn) % n_seen
        first = scorer.partition.configuration_start[configuration]
        end = scorer.partition.configuration_start[configuration + 1]
        if _is_settled(scorer, configuration):
            n_settled += 1
            if derived >= 0:
                own = rows[starts[first] : starts[end]]
                work += _tally_rows(table, selection, is_selected, own, padded, counted)
            continue
        in_configuration[:] = 0
        for step in range(end - first):
            cell = first + (derived + 1 - first + step) % (end - first)
            own = rows[starts[cell] : starts[cell + 1]]
            if cell == derived:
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
    return n_settled


@implements(score_extensions)
def _score_extensions(
    scorer: DiscreteScorer, child: int, parents: Ints, candidates: Ints, scores: Floats
) -> float:
    """An extension whose penalty outweighs even a perfect fit is not counted at all."""
    table, columns = scorer.table, scorer.columns
    fit, penalty, n_seen = _fit_family(scorer, child, parents)
    n_states, n_configurations = table.arity[child], count_configurations(table.arity, parents)
    left_out = rows_left_out(scorer.intervention_rows, child)
    n_rows, n_bands = table.codes.shape[1] - len(left_out), 0
    for arity in table.band_arity:
        larger = _penalty(scorer.formula, n_rows, n_states, n_configurations * arity)
        columns.penalties[arity] = larger + scorer.formula.penalties.per_arc * (len(parents) + 1)
        if columns.penalties[arity] - penalty > -fit:
            break
        n_bands += 1
    is_few = scorer.partition.configuration_start[n_seen] <= _MOST_SELECTED_CELLS
    is_selected = len(candidates) > 0 and len(table.by_column) > 0 and is_few
    if is_selected:
        select(table, candidates, scorer.selection)
    places, firsts = (
        scorer.selection.bands if is_selected else Bands(table.band_places, table.band_columns)
    )
    bands = Bands(places[: n_bands + 1], firsts[: n_bands + 1])
    n_settled = _sum_column_terms(
        scorer, left_out, is_selected, n_seen, bands, n_states, n_states * n_configurations
    )
    # Under a Dirichlet prior, a configuration with one row adds ln(1 / r).
    settled_fit = 0.0 if _is_likelihood(scorer.formula) else -n_settled * math.log(n_states)
    n_scored, n_candidates = 0, len(candidates) or len(scores)
    for turn in range(n_candidates):
        node = candidate_at(candidates, turn)
        place, scores[node] = turn if is_selected else table.place[node], -np.inf
        if place < places[n_bands]:
            n_scored += 1
            scores[node] = settled_fit + columns.fits[place] - columns.penalties[table.arity[node]]
    scorer.meter[WORK] += 3 * n_candidates
    scorer.meter[FAMILIES] += n_scored
    return fit - penalty
