"""One family's rows, copied out of the table and laid out for vector instructions.

The rows are sorted into *cells*, one for each configuration of the categorical parents that
occurs. Each cell is padded to whole vectors, so a categorical effect is one number to a vector,
and no categorical variable ever becomes a set of dummy columns.
"""

from typing import Any, NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Singles, Unsigned
from bncore.float_simd import WIDTH, aligned_zeros, load, maximum, minimum, store
from bncore.graphs.dag import NONE
from bncore.jit import inlined, routine, spliced
from bncore.references import by_reference
from bncore.scores.partition import Partition, new_partition, split
from bncore.scores.regression.splines import warp

# The scales of a continuous variable: after its transform, as it is, and as normal scores. For many
# variables they are one. A parent is never taken as normal scores.
PREFERRED, UNTRANSFORMED, NORMAL_SCORES = range(3)
SPARE_LINES = 32  # columns beyond those of the parents, for a logistic model's further terms
_MIN_CELLS = 10_000  # that there is room for

# `listed` counts the categorical parents, and so does `categorical` until they are joined into one.
_COUNTS = ("rows", "slots", "cells", "continuous", "categorical", "listed")
# If the rows are not sorted, each row of the table is its own slot.
_SIZES = np.dtype([*((name, np.int64) for name in _COUNTS), ("is_sorted", np.bool_)])


@by_reference
class Covariates(NamedTuple):
    """The table, as the regressions read it."""

    codes: Unsigned  # (nodes, rows); a continuous variable has 1 at its point mass, and else 0
    n_codes: Ints  # (nodes,)
    line_of: Ints  # (3, nodes): its row of `lines` on each scale; NONE if it is categorical
    lines: Singles  # standardised values, and then zeros up to the `padded_length`
    fences: Floats  # (lines, 2) beyond which a value is far out; infinite if none is
    spline_range: Floats  # (nodes, 2) the ends of a spline, on the preferred scale


@by_reference
class FamilyRows(NamedTuple):
    """Scratch space. A *slot* is a place in its columns, and holds a row or padding.

    There is room for one continuous parent more than a family may have, to try a candidate in.
    """

    sizes: np.ndarray  # one record of _SIZES
    continuous: Ints  # the parents of each kind
    categorical: Ints
    source: Unsigned  # (slots,) the table's row; for padding, the first row past its end
    cell_start: Ints  # (cells + 1,) in slots
    first_effect: Ints  # (categorical + 1,) where each parent's states begin among all of theirs
    cell_effects: Ints  # (cells, categorical): each parent's state, among all of theirs
    lines: Singles  # (1 + continuous, slots); the first is the constant, which is 0 in padding
    positions: Singles  # (continuous, slots): each parent's position along its spline
    partition: Partition


def padded_length(n_rows: int) -> int:
    """Return the length of a row of `Covariates.lines`."""
    return (n_rows // WIDTH + 1) * WIDTH


def max_cells(n_rows: int) -> int:
    """Return how many cells a family may have. Padding then at most doubles a long table."""
    return min(n_rows, max(_MIN_CELLS, n_rows // WIDTH))


def new_family_rows(table: Covariates, max_parents: int) -> FamilyRows:
    n_rows = table.codes.shape[1]
    has_categories = table.n_codes.max() > 1
    n_cells = max_cells(n_rows) if has_categories else 1
    n_slots = padded_length(n_rows) + WIDTH * n_cells
    n_continuous = 1 + min(max_parents, len(table.lines))
    return FamilyRows(
        sizes=np.zeros(1, _SIZES),
        continuous=np.zeros(max_parents + 1, np.int32),
        categorical=np.zeros(max_parents, np.int32),
        source=np.zeros(n_slots, np.uint32),
        cell_start=np.zeros(n_cells + 1, np.int64),
        first_effect=np.zeros(max_parents + 1, np.int64),
        cell_effects=np.zeros((n_cells, max_parents), np.int32),
        lines=aligned_zeros(1 + n_continuous + SPARE_LINES * has_categories, n_slots),
        positions=aligned_zeros(n_continuous, n_slots),
        partition=new_partition(n_rows),
    )


@inlined
def is_continuous(table: Covariates, node: int) -> bool:
    return bool(table.line_of[PREFERRED, node] != NONE)


@routine
def list_parents(table: Covariates, parents: Ints, rows: FamilyRows) -> None:
    """List the parents by their kind."""
    sizes = rows.sizes[0]
    sizes.continuous = 0
    sizes.categorical = 0
    for parent in parents:
        if is_continuous(table, parent):
            rows.continuous[sizes.continuous] = parent
            sizes.continuous += 1
        else:
            place = sizes.categorical
            rows.categorical[place] = parent
            rows.first_effect[place + 1] = rows.first_effect[place] + table.n_codes[parent]
            sizes.categorical += 1
    sizes.listed = sizes.categorical


@inlined
def _append_cell(table: Covariates, taken: Unsigned, rows: FamilyRows) -> None:
    sizes = rows.sizes[0]
    length = -(-len(taken) // WIDTH) * WIDTH
    source = rows.source[sizes.slots :]
    present = rows.lines[0, sizes.slots :]
    for place in range(length - WIDTH, length):
        source[place] = table.codes.shape[1]
        present[place] = 0.0
    for place in range(len(taken)):
        source[place] = taken[place]
        present[place] = 1.0
    for place in range(sizes.categorical):
        state = table.codes[rows.categorical[place], taken[0]]
        rows.cell_effects[sizes.cells, place] = rows.first_effect[place] + state
    sizes.rows += len(taken)
    sizes.slots += length
    sizes.cells += 1
    rows.cell_start[sizes.cells] = sizes.slots


@routine
def group_rows(
    table: Covariates,
    child: int,
    parents: Ints,
    left_out: Unsigned,
    skips_point_mass: bool,
    rows: FamilyRows,
) -> bool:
    """Sort the rows that are not left out into cells. Return False if those are too many."""
    sizes = rows.sizes[0]
    partition = rows.partition
    n_rows = table.codes.shape[1]
    list_parents(table, parents, rows)
    skips_point_mass &= table.n_codes[child] > 1
    sizes.is_sorted = skips_point_mass or sizes.categorical + len(left_out) > 0
    if not sizes.is_sorted:
        sizes.rows = n_rows
        sizes.slots = rows.cell_start[1] = table.lines.shape[1]
        sizes.cells = 1
        present = rows.lines[0]
        for slot in range(sizes.slots):
            rows.source[slot] = min(slot, n_rows)
            present[slot] = slot < n_rows
        return True
    sizes.rows = sizes.slots = sizes.cells = 0
    categorical = rows.categorical[: sizes.categorical]
    n_seen, _ = split(table.codes, table.n_codes, child, categorical, left_out, partition)
    if n_seen > len(rows.cell_effects):
        return False
    for seen in range(n_seen):
        first = partition.configuration_start[seen]
        end = first + 1 if skips_point_mass else partition.configuration_start[seen + 1]
        taken = partition.rows[partition.cell_start[first] : partition.cell_start[end]]
        if not (skips_point_mass and table.codes[child, taken[0]]):
            _append_cell(table, taken, rows)
    return True


@inlined
def join_effects(rows: FamilyRows) -> None:
    """Treat the categorical parents as one, whose states are the cells."""
    sizes = rows.sizes[0]
    sizes.categorical = 1
    rows.first_effect[1] = sizes.cells
    for cell in range(sizes.cells):
        rows.cell_effects[cell, 0] = cell


@routine
def copy_column(column: Singles, sizes: Any, source: Unsigned, target: Singles) -> None:
    """Put a row of `Covariates.lines` into the slots."""
    if sizes.is_sorted:
        for slot in range(sizes.slots):
            target[slot] = column[source[slot]]
    else:
        for slot in range(0, sizes.slots, WIDTH):
            store(target, slot, load(column, slot))


@inlined
def trial_place(rows: FamilyRows) -> int:
    """Return the place in which a candidate is tried, which no parent has."""
    return len(rows.positions) - 1


@spliced
def line_at(rows: FamilyRows, place: int) -> Singles:
    """Return a continuous parent's line. A candidate's is the last, beyond any spline terms."""
    return rows.lines[len(rows.lines) - 1 if place == trial_place(rows) else 1 + place]


@inlined
def parent_line(table: Covariates, parent: int, scale: int) -> int:
    """Return the row of `lines` that a parent has in a family on some scale."""
    return table.line_of[UNTRANSFORMED if scale == UNTRANSFORMED else PREFERRED, parent]


@inlined
def has_far_values(table: Covariates, node: int) -> bool:
    fences = table.fences[table.line_of[PREFERRED, node]]
    return bool(fences[0] > -np.inf or fences[1] < np.inf)


@routine
def distrust_far_values(values: Singles, fences: Floats, n_slots: int, trust: Singles) -> None:
    """Lower each row's `trust` by the square of its value's distance beyond the fences."""
    for slot in range(0, n_slots, WIDTH):
        value = load(values, slot)
        excess = value - minimum(maximum(value, fences[0]), fences[1])
        store(trust, slot, load(trust, slot) / (1.0 + excess * excess))


@routine
def hold_within(values: Singles, fences: Floats, n_slots: int) -> None:
    for slot in range(0, n_slots, WIDTH):
        store(values, slot, minimum(maximum(load(values, slot), fences[0]), fences[1]))


@routine
def copy_parent(table: Covariates, place: int, scale: int, is_held: bool, rows: FamilyRows) -> None:
    """Fill the line and the positions of the continuous parent that is listed at `place`.

    A line that `is_held` stops at the parent's fences.
    """
    sizes = rows.sizes[0]
    parent = rows.continuous[place]
    line = line_at(rows, place)
    positions = rows.positions[place]
    copy_column(table.lines[table.line_of[PREFERRED, parent]], sizes, rows.source, line)
    low = table.spline_range[parent, 0]
    stretch = 2 / (table.spline_range[parent, 1] - low)
    for slot in range(0, sizes.slots, WIDTH):
        along = (load(line, slot) - low) * stretch - 1.0
        store(positions, slot, warp(minimum(maximum(along, -1.0), 1.0)))
    own = parent_line(table, parent, scale)
    if own != table.line_of[PREFERRED, parent]:
        copy_column(table.lines[own], sizes, rows.source, line)
    if is_held and has_far_values(table, parent):
        hold_within(line, table.fences[own], sizes.slots)
