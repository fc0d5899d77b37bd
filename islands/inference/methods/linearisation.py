"""Solve an additive system for many cases at once, each with unknowns of its own.

If all of a case's terms are lines, its posterior is normal, as in `closed_form.py`. Otherwise each
curve is replaced by its chord across that normal, and the normal is worked out again, a few times
over. Points from the last normal are then weighted by the true curves. A case is left to the
general methods if its curves bend enough to hide another mode, or if its weights are uneven.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from islands.inference.methods.additive import PADDING, AdditiveSystem
from islands.inference.methods.importance import N_DRAWS, even_scores
from islands.inference.methods.particles import chosen, relative_weights
from islands.inference.methods.quadrature import GRID
from islands.model.normal import LOG_ROOT_TWO_PI, log_normal_density

_ROUNDS = 3
# A case's bend is the most by which its residuals can leave the chords, for each standard deviation
# that the unknowns move. Below 1 they cannot turn back, so there is no distant mode.
_MAX_BEND = 0.7
_MAX_PULL = 2.0  # the bend times the residuals, which bounds the shift of the mode in deviations
_MIN_EFFECTIVE_SHARE = 0.8
_NUMBERS_AT_ONCE = 1 << 20


class Cases(NamedTuple):
    """Some problems, each of which is one row with some unknowns and the families that hold them.

    The unknowns of all the cases lie end to end, and so do their families.
    """

    rows: Ints
    unknown: Ints
    n_unknown: Ints  # for each case
    families: Ints
    n_families: Ints


class Solved(NamedTuple):
    """The posteriors of z in some cases: weighted points, at `means + roots @ scores`.

    If there are no `scores`, each posterior is exactly the normal, and has a single weight.
    """

    cases: Ints
    unknown: Ints  # (cases, unknowns)
    means: Floats  # (cases, unknowns)
    roots: Floats  # (cases, unknowns, unknowns): lower triangular roots of the covariances
    log_weights: Floats  # (cases, points); a case's weights sum to its likelihood
    scores: Floats | None = None  # (unknowns, points)

    def draw(self, rng: np.random.Generator) -> Floats:
        """Return one draw of z for each case, with shape (cases, unknowns)."""
        if self.scores is None:
            scores = rng.normal(size=self.means.shape)
        else:
            scores = self.scores.T[chosen(self.log_weights, rng.random((len(self.cases), 1)))[:, 0]]
        return self.means + np.einsum("cuv,cv->cu", self.roots, scores)


class _Normals(NamedTuple):
    means: Floats
    roots: Floats
    residuals: Floats  # (cases, families), at the means
    bases: Floats  # (cases, families, unknowns): the residuals' slopes on the normal scores
    log_integrals: Floats


def _least_squares(at_zero: Floats, slopes: Floats) -> _Normals:
    """Return the normals whose densities are in proportion to exp(-|at_zero + slopes z|² / 2)."""
    # In reverse order, the first unknown depends on one score alone, and so is evenly covered.
    bases, triangles = np.linalg.qr(slopes[..., ::-1])
    bases, roots = bases[..., ::-1], np.linalg.inv(triangles)[:, ::-1, ::-1]
    means = -np.einsum("cuv,cv->cu", roots, np.einsum("cfv,cf->cv", bases, at_zero))
    residuals = at_zero + np.einsum("cfu,cu->cf", slopes, means)
    logs = (np.log(np.abs(roots.diagonal(axis1=1, axis2=2))) + LOG_ROOT_TWO_PI).sum(axis=1)
    return _Normals(means, roots, residuals, bases, logs - (residuals**2).sum(axis=1) / 2)


def _points(n_unknown: int) -> tuple[Floats, Floats]:
    """Return scores that stand for a standard normal, and their log weights."""
    if n_unknown == 1:
        return GRID[np.newaxis], log_normal_density(GRID) + np.log(GRID[1] - GRID[0])
    return even_scores(n_unknown, seed=0), np.full(N_DRAWS, -np.log(N_DRAWS))


def _starts(*keys: Ints) -> Ints:
    """Return where each run of equal keys begins."""
    return np.flatnonzero(np.diff(keys, prepend=-1).any(axis=0))


def _with_curves(
    system: AdditiveSystem, terms: Ints, at_zero: Floats
) -> tuple[_Normals, Floats, Floats, Ints]:
    """Return normals, scores and their log weights, and the cases in which they can be trusted."""
    case, family, unknown = np.nonzero(system.is_curved[terms])
    curves = terms[case, family, unknown]
    slopes = system.lowest_slopes[terms]
    centres, widths = np.zeros(len(case)), np.ones(len(case))
    for _ in range(_ROUNDS):
        below, above = system.curves_at(curves, np.array([centres - widths, centres + widths]).T).T
        slopes[case, family, unknown] = chords = (above - below) / (2 * widths)
        intercepts = (above + below) / 2 - chords * centres
        shifted = at_zero.copy()
        np.add.at(shifted, (case, family), intercepts)
        normals = _least_squares(shifted, slopes)
        centres, roots = normals.means[case, unknown], normals.roots[case, unknown]
        widths = np.linalg.norm(roots, axis=1)

    # Only the families that have a curve differ from the normal's. Each is a run of curves.
    runs = _starts(case, family)
    cells, by_case = (case[runs], family[runs]), _starts(case[runs])
    scores, log_shares = _points(terms.shape[2])
    points = centres[:, np.newaxis] + roots @ scores
    lines = intercepts[:, np.newaxis] + chords[:, np.newaxis] * points
    errors = np.add.reduceat(system.curves_at(curves, points) - lines, runs)
    residuals = normals.residuals[cells][:, np.newaxis] + normals.bases[cells] @ scores
    log_ratios = -np.add.reduceat(errors * (residuals + errors / 2), by_case)

    steepest = np.maximum(
        system.highest_slopes[curves] - chords, chords - system.lowest_slopes[curves]
    )
    by_family = np.add.reduceat(steepest * widths, runs)
    bends = np.sqrt(np.add.reduceat(by_family**2, by_case))
    pulls = np.add.reduceat(by_family * np.abs(normals.residuals[cells]), by_case)
    ratios, shares = relative_weights(log_ratios), np.exp(log_shares)
    is_even = (ratios @ shares) ** 2 >= _MIN_EFFECTIVE_SHARE * (ratios**2 @ shares)
    is_trusted = is_even & (bends <= _MAX_BEND) & (pulls <= _MAX_PULL)
    return normals, scores, log_ratios + log_shares, np.flatnonzero(is_trusted)


def _solve_alike(
    system: AdditiveSystem, cases: Ints, rows: Ints, unknown: Ints, families: Ints
) -> Iterator[Solved]:
    """Solve cases that have the same number of unknowns."""
    terms = system.terms(families, unknown)
    at_zero, log_constants = system.at_zero(families, rows)
    slopes = system.lowest_slopes[terms]
    is_additive = np.isfinite(at_zero.sum(axis=1) + slopes.sum(axis=(1, 2)))
    is_curved = system.is_curved[terms].any(axis=(1, 2))
    if len(own := np.flatnonzero(is_additive & ~is_curved)):
        normals = _least_squares(at_zero[own], slopes[own])
        logs = (log_constants[own] + normals.log_integrals)[:, np.newaxis]
        yield Solved(cases[own], unknown[own], normals.means, normals.roots, logs)
    if len(own := np.flatnonzero(is_additive & is_curved & ~system.is_coarse(families))):
        with np.errstate(all="ignore"):  # a case in which a curve overflows is not trusted
            normals, scores, logs, kept = _with_curves(system, terms[own], at_zero[own])
        logs += (log_constants[own] + normals.log_integrals)[:, np.newaxis]
        if len(kept):
            means, roots = normals.means[kept], normals.roots[kept]
            yield Solved(cases[own[kept]], unknown[own[kept]], means, roots, logs[kept], scores)


def _padded(joined: Ints, starts: Ints, sizes: Ints) -> Ints:
    """Return some lists that lie within `joined`, as the rows of an array."""
    places = np.arange(sizes.max())
    found = joined.take(starts[:, np.newaxis] + places, mode="clip")
    return np.where(places < sizes[:, np.newaxis], found, PADDING)


def solve(system: AdditiveSystem, cases: Cases) -> Iterator[Solved]:
    """Yield the posteriors of those cases that can be solved in this way, some at a time."""
    first_unknown = cases.n_unknown.cumsum() - cases.n_unknown
    first_family = cases.n_families.cumsum() - cases.n_families
    for n_unknown in np.unique(cases.n_unknown).tolist():
        alike = np.flatnonzero(cases.n_unknown == n_unknown)
        n_numbers = n_unknown * (cases.n_families[alike].max() + len(_points(n_unknown)[1]))
        size = max(_NUMBERS_AT_ONCE // n_numbers, 1)
        for own in np.split(alike, range(size, len(alike), size)):
            unknown = _padded(cases.unknown, first_unknown[own], cases.n_unknown[own])
            families = _padded(cases.families, first_family[own], cases.n_families[own])
            yield from _solve_alike(system, own, cases.rows[own], unknown, families)
