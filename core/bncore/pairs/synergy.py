"""Screen triples of categorical variables for a dependence that none of their pairs shows.

The *synergy* of a triple, or its interaction information (McGill 1954), is N times

    I(c; a, b) - I(c; a) - I(c; b)

It is what two parents together add to a child's log-likelihood, beyond what they add one at a time.
It is the same whichever of the three is the child, so one contingency table serves three families.

Triples are counted in *tiles*. A tile has one variable, the *pivot*, and two groups of `planes.py`,
and so 256 triples. The three groups of a tile are in ascending order.
"""

import math
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints, Singles
from bncore.float_simd import (
    accumulate,
    aligned_zeros,
    filled,
    largest,
    load,
    log,
    maximum,
    store,
)
from bncore.jit import frugal_kernel, inlined, routine
from bncore.pairs.planes import LANES, Planes, count_common_rows
from bncore.scores.penalties import regret

SQUARE = LANES * LANES

# Sets the synergy that independent variables exceed in a few triples of a million.
_SURPRISE = 8.0


class TilePosition(NamedTuple):
    """The name of a tile. Tiles are taken in the order in which these tuples sort."""

    first: int  # the pivot's group
    second: int
    tile: int  # 16 times the third group, plus the pivot's lane


class PairTable(NamedTuple):
    """The contingency tables of each variable of one group with each variable of another."""

    counts: Singles  # (states of the first * states of the second, lanes, lanes)
    information: Singles  # (lanes, lanes): N times the mutual information


class Screen(NamedTuple):
    """The thresholds, the scratch space and the results of the screen."""

    n_rows: int
    thresholds: Floats  # the synergy that makes a triple a hit, by its three numbers of states
    entropies: Singles  # (groups, lanes): N times the entropy of each variable
    first_second: PairTable
    first_third: PairTable
    second_third: PairTable
    counts: Singles  # as in a `PairTable`, but within one state of the pivot
    remaining: Singles  # the same, within the pivot's states that have not been counted yet
    synergy: Singles  # (lanes, lanes)
    hits: Ints  # (capacity, 3): the places, 16 * group + lane, of the best triples so far
    excess: Floats  # (capacity,): by how much each passed its threshold; 0 if there is no hit


class Margin(NamedTuple):
    """Where the counts of a group's variables are: state s starts at `start + s * stride`."""

    counts: Singles
    start: int
    stride: int


@frugal_kernel
def _fill_thresholds(n_rows: int, thresholds: Floats) -> None:
    """Set each threshold to the synergy that chance seldom gives and that could pay a penalty.

    The first is the bound of Laurent and Massart (2000) on the tail of a chi-squared variable. The
    second is what the qNML penalty of two parents exceeds the penalties of each alone by.
    """
    for a in range(2, len(thresholds)):
        for b in range(2, len(thresholds)):
            for c in range(2, len(thresholds)):
                freedom = (a - 1) * (b - 1) * (c - 1)
                by_chance = freedom / 2 + math.sqrt(freedom * _SURPRISE) + _SURPRISE
                penalty = regret(n_rows, 1.0 * a * b * c)
                for n_states in (a, b, c):
                    penalty += regret(n_rows, 1.0 * n_states) - regret(n_rows, a * b * c / n_states)
                thresholds[a, b, c] = max(by_chance, penalty)


def new_screen(planes: Planes, n_rows: int, max_hits: int) -> Screen:
    """Return a screen that keeps the `max_hits` triples that pass their thresholds furthest."""
    n_states = planes.totals.shape[1]
    thresholds = np.full((n_states + 1,) * 3, np.inf)
    _fill_thresholds(n_rows, thresholds)
    entropies = -(planes.totals * np.log(planes.totals.clip(1) / n_rows)).sum(axis=1)
    shape = (n_states * n_states, LANES, LANES)
    pairs = [PairTable(aligned_zeros(*shape), aligned_zeros(LANES, LANES)) for _ in range(3)]
    return Screen(
        n_rows,
        thresholds,
        entropies,
        first_second=pairs[0],
        first_third=pairs[1],
        second_third=pairs[2],
        counts=aligned_zeros(*shape),
        remaining=aligned_zeros(*shape),
        synergy=aligned_zeros(LANES, LANES),
        hits=np.zeros((max_hits, 3), np.int32),
        excess=np.zeros(max_hits),
    )


@inlined
def _count_states(planes: Planes, group: int) -> int:
    """Return the largest number of states in a group."""
    following = group + 1
    is_last = following == len(planes.first_plane)
    end = len(planes.bits) - 1 if is_last else planes.first_plane[following]
    return int(end - planes.first_plane[group] + 1)


@inlined
def _add_terms(counts: Singles, n_cells: int, per_row: float, sums: Singles) -> None:
    """Add n ln(n / N) for each cell of 256 contingency tables to that table's sum.

    The division by N keeps single precision accurate enough.
    """
    for cell in range(n_cells):
        for offset in range(0, SQUARE, LANES):
            count = load(counts, cell * SQUARE + offset)
            accumulate(sums, offset, count * log(maximum(count, 1.0) * per_row))


@inlined
def _subtract_cell(counts: Singles, source: int, target: int) -> None:
    """Subtract the 256 counts that begin at `source` from those that begin at `target`."""
    for offset in range(0, SQUARE, LANES):
        store(
            counts, target + offset, load(counts, target + offset) - load(counts, source + offset)
        )


@inlined
def _cross_tabulate(
    planes: Planes,
    mask: tuple[int, int],
    groups: tuple[int, int],
    down: Margin,
    across: Margin,
    counts: Singles,
) -> None:
    """Fill `counts` as in a `PairTable`, from the rows in `mask`, which is a plane and a lane.

    `down` and `across` are the two groups' own counts in those rows. They give the cells of each
    group's last state by subtraction.
    """
    height = _count_states(planes, groups[0])
    width = _count_states(planes, groups[1])
    last_row = (height - 1) * width * SQUARE
    for j in range(width):
        totals = load(across.counts, across.start + j * across.stride)
        for lane in range(LANES):
            store(counts, last_row + j * SQUARE + lane * LANES, totals)
    for i in range(height - 1):
        row = i * width * SQUARE
        last_cell = row + (width - 1) * SQUARE
        for lane in range(LANES):
            total = down.counts.flat[down.start + i * down.stride + lane]
            store(counts, last_cell + lane * LANES, filled(total))
        for j in range(width):
            cell = row + j * SQUARE
            if cell != last_cell:
                first = planes.first_plane[groups[0]] + i
                second = planes.first_plane[groups[1]] + j
                count_common_rows(planes.bits, mask[0], mask[1], first, second, counts, cell)
                _subtract_cell(counts, cell, last_cell)
            _subtract_cell(counts, cell, last_row + j * SQUARE)


@routine
def _tabulate_pairs(
    planes: Planes, screen: Screen, first: int, second: int, table: PairTable
) -> None:
    """Fill `table` for two groups."""
    totals = planes.totals
    group_size = totals.shape[1] * LANES
    down = Margin(totals, first * group_size, LANES)
    across = Margin(totals, second * group_size, LANES)
    all_rows = (len(planes.bits) - 1, 0)
    _cross_tabulate(planes, all_rows, (first, second), down, across, table.counts)
    n_cells = _count_states(planes, first) * _count_states(planes, second)
    for lane in range(LANES):
        entropies = load(screen.entropies, second * LANES) + screen.entropies[first, lane]
        store(table.information, lane * LANES, entropies)
    _add_terms(table.counts, n_cells, 1 / screen.n_rows, table.information)


@inlined
def _measure_tile(
    planes: Planes, screen: Screen, first: int, pivot: int, second: int, third: int
) -> float:
    """Fill `screen.synergy` for one tile, whose pair tables are ready, and return its maximum."""
    height = _count_states(planes, second)
    width = _count_states(planes, third)
    per_row = 1 / screen.n_rows
    # The total correlation of the triple, less that of its three pairs, is the synergy.
    shared = load(screen.entropies, third * LANES) + screen.entropies[first, pivot]
    shared -= load(screen.first_third.information, pivot * LANES)
    for lane in range(LANES):
        own = screen.entropies[second, lane] - screen.first_second.information[pivot, lane]
        paired = load(screen.second_third.information, lane * LANES)
        store(screen.synergy, lane * LANES, shared + own - paired)
    remaining = screen.second_third.counts
    for state in range(planes.arity[first, pivot] - 1):
        mask = (planes.first_plane[first] + state, pivot)
        down = Margin(screen.first_second.counts, state * height * SQUARE + pivot * LANES, SQUARE)
        across = Margin(screen.first_third.counts, state * width * SQUARE + pivot * LANES, SQUARE)
        _cross_tabulate(planes, mask, (second, third), down, across, screen.counts)
        for offset in range(0, height * width * SQUARE, LANES):
            store(screen.remaining, offset, load(remaining, offset) - load(screen.counts, offset))
        remaining = screen.remaining
        _add_terms(screen.counts, height * width, per_row, screen.synergy)
    _add_terms(remaining, height * width, per_row, screen.synergy)
    highest = filled(0.0)
    for offset in range(0, SQUARE, LANES):
        highest = maximum(highest, load(screen.synergy, offset))
    return float(largest(highest))


@routine
def _keep_hits(
    planes: Planes, screen: Screen, first: int, pivot: int, second: int, third: int
) -> None:
    """Let each triple of the measured tile replace the weakest hit, if it is stronger.

    A triple is no hit if two of its pairs are more informative than its synergy. Adding one parent
    at a time finds such a family.
    """
    for i in range(LANES):
        thresholds = screen.thresholds[planes.arity[first, pivot], planes.arity[second, i]]
        for j in range(LANES):
            synergy = screen.synergy[i, j]
            threshold = thresholds[planes.arity[third, j]]
            if synergy <= threshold:
                continue
            places = (first * LANES + pivot, second * LANES + i, third * LANES + j)
            ab = screen.first_second.information[pivot, i]
            ac = screen.first_third.information[pivot, j]
            bc = screen.second_third.information[i, j]
            median = max(min(ab, ac), min(max(ab, ac), bc))
            excess = synergy - max(threshold, median)
            if excess <= 0 or not places[0] < places[1] < places[2]:
                continue
            weakest = _weakest(screen.excess)
            if excess > screen.excess[weakest]:
                screen.excess[weakest] = excess
                for member in range(3):
                    screen.hits[weakest, member] = places[member]


@inlined
def _weakest(excess: Floats) -> int:
    """Return the index of the first empty entry, or else of the weakest hit."""
    weakest = 0
    for index in range(len(excess)):
        if excess[index] == 0:
            return index
        if excess[index] < excess[weakest]:
            weakest = index
    return weakest


@inlined
def _lowest_threshold(planes: Planes, screen: Screen, first: int, second: int, third: int) -> float:
    """Return a lower bound on the thresholds of all triples of three groups."""
    a = b = c = len(screen.thresholds) - 1
    for lane in range(LANES):
        a = min(a, max(planes.arity[first, lane], 2))
        b = min(b, max(planes.arity[second, lane], 2))
        c = min(c, max(planes.arity[third, lane], 2))
    return float(screen.thresholds[a, b, c])


@frugal_kernel
def screen_tiles(planes: Planes, screen: Screen, start: TilePosition, end: TilePosition) -> None:
    """Screen the tiles from `start` up to but excluding `end`, and update the screen's hits."""
    n_groups = len(planes.arity)
    for first in range(start.first, min(end.first + 1, n_groups)):
        for second in range(start.second if first == start.first else first, n_groups):
            is_first_row = first == start.first and second == start.second
            is_last_row = first == end.first and second == end.second
            first_tile = start.tile if is_first_row else second * LANES
            _tabulate_pairs(planes, screen, first, second, screen.first_second)
            lowest = 0.0
            for tile in range(first_tile, end.tile if is_last_row else n_groups * LANES):
                third, pivot = divmod(tile, LANES)
                if tile == first_tile or pivot == 0:
                    _tabulate_pairs(planes, screen, first, third, screen.first_third)
                    _tabulate_pairs(planes, screen, second, third, screen.second_third)
                    lowest = _lowest_threshold(planes, screen, first, second, third)
                if _measure_tile(planes, screen, first, pivot, second, third) > lowest:
                    _keep_hits(planes, screen, first, pivot, second, third)
            if is_last_row:
                return
