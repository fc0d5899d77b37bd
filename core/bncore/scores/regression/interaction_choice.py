"""Choose a family's interactions, one at a time.

Fitting a term takes hundreds of passes over the rows. So each pair of parents is first *screened*
by a score test of its lowest products, in one pass, and only a promising pair is fitted.
"""

import math

import numpy as np

from bncore.arrays import Singles
from bncore.float_simd import WIDTH, Vector, filled, load, total
from bncore.jit import inlined, routine
from bncore.scores.regression.family_rows import FamilyRows
from bncore.scores.regression.interactions import (
    MAX_GROUPS,
    MAX_INTERACTIONS,
    Interactions,
    block_shape,
    choice_penalty,
    count_groups,
    next_run,
    try_interaction,
)
from bncore.scores.regression.splines import dot


@routine
def measure_centres(found: Interactions, rows: FamilyRows) -> None:
    """Prepare `screen` for the continuous parents as they stand."""
    sizes = rows.sizes[0]
    present = rows.lines[0]
    for place in range(sizes.continuous):
        positions = rows.positions[place]
        found.centres[place, 0] = dot(rows.lines[1 + place], present, present, sizes.slots)
        found.centres[place, 1] = dot(positions, positions, present, sizes.slots)
        found.centres[place, 0] /= sizes.rows
        found.centres[place, 1] /= sizes.rows


@inlined
def _lowest_terms(
    found: Interactions, rows: FamilyRows, place: int, slot: int
) -> tuple[Vector, Vector]:
    """Return a parent's centred line and parabola, or 1 and 0 if it is categorical."""
    if place < 0:
        return filled(1.0), filled(0.0)
    stride = rows.lines.shape[1]
    position = load(rows.positions, place * stride + slot)
    line = load(rows.lines, (1 + place) * stride + slot)
    return line - found.centres[place, 0], position * position - found.centres[place, 1]


@routine
def screen(
    found: Interactions,
    rows: FamilyRows,
    first: int,
    second: int,
    residuals: Singles,
    weights: Singles,
) -> tuple[float, int, float, int]:
    """Test the products of two parents' lines and parabolas against some residuals.

    Returns the χ² statistic of the lines' product with its degrees of freedom, and those of all
    the products. Variances are the products' own, so a changing spread or an outlier passes none.
    """
    n_groups = count_groups(found, rows, first, second)
    sums = found.sums
    sums[:, :n_groups] = 0.0
    cell = 0
    while cell < rows.sizes[0].cells:
        group, end = next_run(found, rows, first, second, cell)
        t0 = t1 = t2 = t3 = s0 = s1 = s2 = s3 = filled(0.0)
        for slot in range(rows.cell_start[cell], rows.cell_start[end], WIDTH):
            residual = load(residuals, slot) * load(weights, slot)
            line, parabola = _lowest_terms(found, rows, first, slot)
            other_line, other_parabola = _lowest_terms(found, rows, second, slot)
            line, parabola = line * residual, parabola * residual
            p0, p1 = line * other_line, line * other_parabola
            p2, p3 = parabola * other_line, parabola * other_parabola
            t0, t1, t2, t3 = t0 + p0, t1 + p1, t2 + p2, t3 + p3
            s0, s1, s2, s3 = s0 + p0 * p0, s1 + p1 * p1, s2 + p2 * p2, s3 + p3 * p3
        for place, vector in enumerate((t0, t1, t2, t3, s0, s1, s2, s3)):
            sums[place, group] += total(vector)
        cell = end
    statistic = of_lines = 0.0
    freedom = freedom_of_lines = 0
    for product in range(4):
        for group in range(n_groups):
            if sums[4 + product, group] > 0:
                statistic += sums[product, group] ** 2 / sums[4 + product, group]
                freedom += 1
        if product == 0:
            of_lines, freedom_of_lines = statistic, freedom
    return of_lines, freedom_of_lines, statistic, freedom


@inlined
def _bayes_factor(statistic: float, freedom: int) -> float:
    """Return the log Bayes factor of a χ² statistic, under the likeliest normal prior."""
    if statistic <= freedom:
        return 0.0
    return (statistic - freedom - freedom * math.log(statistic / freedom)) / 2


@routine
def begin_selection(found: Interactions, rows: FamilyRows) -> None:
    """Open every pair that can have a term. A closed one promises minus infinity."""
    sizes = rows.sizes[0]
    measure_centres(found, rows)
    for first in range(-sizes.listed, sizes.continuous):
        for second in range(first + 1, sizes.continuous):
            # A mean for each cell holds every interaction of two categorical parents.
            is_open = second >= 0 or sizes.categorical > 1
            is_open &= count_groups(found, rows, first, second) <= MAX_GROUPS
            found.promises[first, second] = 0.0 if is_open else -np.inf


@routine
def _screen_open_pairs(
    found: Interactions, rows: FamilyRows, residuals: Singles, weights: Singles, factor: float
) -> None:
    sizes = rows.sizes[0]
    for first in range(-sizes.listed, sizes.continuous):
        for second in range(first + 1, sizes.continuous):
            if found.promises[first, second] > -np.inf:
                of_lines, few, of_all, many = screen(found, rows, first, second, residuals, weights)
                found.promises[first, second] = max(
                    _bayes_factor(of_lines / factor, few), _bayes_factor(of_all / factor, many)
                )


@routine
def _likeliest_pair(found: Interactions, rows: FamilyRows) -> tuple[int, int, float]:
    """Return the open pair that promises most, and what it promises."""
    sizes = rows.sizes[0]
    best = 0, 0, -np.inf
    for first in range(-sizes.listed, sizes.continuous):
        for second in range(first + 1, sizes.continuous):
            if found.promises[first, second] > best[2]:
                best = first, second, found.promises[first, second]
    return best


@routine
def add_interaction(
    found: Interactions,
    rows: FamilyRows,
    weights: Singles,
    variance: float,
    factor: float,
    residuals: Singles,
) -> tuple[bool, float]:
    """Try the promising pairs in turn, until one pays its penalty and becomes a term.

    Returns whether one did, and the work of the trials. `variance` is that of the residuals, times
    the `factor` by which all penalties are multiplied.
    """
    work = 0.0
    _screen_open_pairs(found, rows, residuals, weights, factor)
    while found.n_terms[0] < MAX_INTERACTIONS:
        first, second, promise = _likeliest_pair(found, rows)
        # Screening takes no account of what the additive terms explain, so it understates a gain.
        if promise < choice_penalty(rows) / 2:
            break
        found.promises[first, second] = -np.inf
        size = block_shape(first, second)[0]
        n_groups = count_groups(found, rows, first, second)
        work += size * size * (0.03 * rows.sizes[0].slots + 2 * size * n_groups)
        if try_interaction(found, rows, first, second, weights, variance, residuals):
            return True, work
    return False, work
