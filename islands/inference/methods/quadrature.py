"""Adaptive quadrature over one normal score, for many cases at once.

An even grid is tried first, since the trapezoid rule converges exponentially on a smooth function
that it resolves. Otherwise the grid is cut into panels of five points, which are halved until
Simpson's rule settles. A peak that falls between two points is invisible in the integrand, but it
bends the integrand's logarithm, so a panel is also halved while its bend could hide any mass.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Bools, Floats, Ints
from islands.inference.methods.integrand import Integrand
from islands.inference.methods.particles import largest_by_owner
from islands.model.normal import LOG_ROOT_TWO_PI

GRID = np.linspace(-8, 8, 49)
_STEP = float(GRID[1] - GRID[0])
_TOLERANCE = 1e-4  # of one panel's error, as a share of its case's integral
_NEGLIGIBLE = 20.0  # nats below the highest point
# The second difference of a normal log density, at steps of one standard deviation.
_RESOLVED_BEND = 1.0
_MAX_ROUNDS = 60
_FURTHEST_SCORE = 1e7
_FLOOR = -1e300  # stands for the logarithm of zero, so that differences are defined
_BOOLE = np.array([7, 32, 12, 32, 7]) * 2 / 45  # the weights of Boole's rule, for a step of 1
# These weights give Simpson's rule on three points of a panel, minus the same rule on all five.
_SIMPSON_ERROR = np.array([1, -4, 6, -4, 1]) / 3


class _Panels(NamedTuple):
    """Intervals of five equally spaced points, each of which belongs to one case."""

    cases: Ints
    scores: Floats  # these three have shape (5, panels)
    logs: Floats
    values: Floats

    @property
    def steps(self) -> Floats:
        return np.abs(self.scores[1] - self.scores[0])

    def take(self, is_kept: Bools) -> "_Panels":
        return _Panels._make(part[..., is_kept] for part in self)


def _joined(parts: list[_Panels]) -> _Panels:
    return _Panels(*(np.concatenate(same, axis=-1) for same in zip(*parts, strict=True)))


def _evaluate(integrand: Integrand, cases: Ints, scores: Floats) -> tuple[Floats, Floats]:
    """Return the log integrand and the target's value at scores of shape (points, cases)."""
    logs, values = integrand(np.tile(cases, len(scores)), scores.reshape(1, -1))
    logs = logs.reshape(scores.shape) - scores**2 / 2 - LOG_ROOT_TWO_PI
    return np.maximum(logs, _FLOOR), values.reshape(scores.shape)


def _bends(logs: Floats) -> Floats:
    """Return the bend at each inner point: minus the second difference, but at least 0."""
    return np.maximum(2 * logs[1:-1] - logs[:-2] - logs[2:], 0.0)


def _may_go_on(outer: Floats, inner: Floats, highest: Floats) -> Bools:
    """Tell whether there may be mass beyond the outermost point."""
    return (outer > _FLOOR) & ((outer > inner) | (outer > highest - _NEGLIGIBLE))


def _is_resolved(logs: Floats, values: Floats) -> Bools:
    """Tell for each case whether the even grid is enough.

    It is if no peak or tail can be hidden, and every second point alone gives the same mass and
    mean.
    """
    highest = logs.max(axis=0)
    bends = _bends(logs)
    may_hide = (bends > _RESOLVED_BEND) & (logs[1:-1] + bends > highest - _NEGLIGIBLE)
    is_resolved = ~may_hide.any(axis=0) & (highest > _FLOOR)
    is_resolved &= ~_may_go_on(logs[0], logs[1], highest) & ~_may_go_on(logs[-1], logs[-2], highest)
    weights = np.exp(logs - highest)
    totals = weights.sum(axis=0)
    moments = weights * (values - (weights * values).sum(axis=0) / totals)
    signs = (-1.0) ** np.arange(len(logs))
    for terms in (weights, moments):
        is_resolved &= np.abs(signs @ terms) <= _TOLERANCE * np.abs(terms).sum(axis=0)
    # Jumps in the target can cancel in those sums by symmetry, but they follow a flat stretch.
    is_level = values[1:] == values[:-1]
    is_stepped = (is_level & (weights[1:] > _TOLERANCE)).any(axis=0) & ~is_level.all(axis=0)
    return is_resolved & ~is_stepped


def _needs_halving(panels: _Panels, highest: Floats) -> Bools:
    """Tell for each panel whether its error is too large, or it could hide a peak."""
    cases = panels.cases
    steps = panels.steps

    def case_total(terms: Floats) -> Floats:
        return np.bincount(cases, steps * (_BOOLE @ terms), len(highest))[cases].astype(float)

    logs = panels.logs - highest[cases]
    weights = np.exp(logs)
    totals = case_total(weights)
    bends = _bends(logs).max(axis=0)
    # Next to a point with no weight there is an edge, which the error estimate sees, and no peak.
    bends[panels.logs.min(axis=0) <= _FLOOR] = 0.0
    # A jump in a density bends every panel around it, however narrow, so the width has to count.
    hidden_mass = steps * np.exp(np.minimum(logs.max(axis=0) + bends, _NEGLIGIBLE))
    is_rough = (bends > _RESOLVED_BEND) & (hidden_mass > _TOLERANCE * totals)
    moments = weights * (panels.values - case_total(weights * panels.values) / totals)
    for terms in (weights, moments):
        is_rough |= steps * np.abs(_SIMPSON_ERROR @ terms) > _TOLERANCE * case_total(np.abs(terms))
    return is_rough & (steps > 1e-12 * np.abs(panels.scores[0])) & (highest[cases] > _FLOOR)


def _halved(integrand: Integrand, panels: _Panels) -> _Panels:
    """Split each panel in two, evaluating only the four new points."""
    middles = (panels.scores[1:] + panels.scores[:-1]) / 2
    halves = []
    news = (middles, *_evaluate(integrand, panels.cases, middles))
    for old, new in zip(panels[1:], news, strict=True):
        points = np.empty((9, len(panels.cases)))
        points[::2] = old
        points[1::2] = new
        halves.append(np.hstack((points[:5], points[4:])))
    return _Panels(np.tile(panels.cases, 2), *halves)


def _extensions(integrand: Integrand, panels: _Panels, highest: Floats) -> list[_Panels]:
    """Return panels that double the range on each side, for as long as there may be mass beyond."""
    added = []
    for outer, inner, edge in ((0, 1, GRID[0]), (4, 3, GRID[-1])):
        last = panels.take(panels.scores[outer] == edge)
        while abs(edge) < _FURTHEST_SCORE:
            cases = last.cases[_may_go_on(last.logs[outer], last.logs[inner], highest[last.cases])]
            if not len(cases):
                break
            scores = np.outer(np.sort(np.linspace(edge, 2 * edge, 5)), np.ones(len(cases)))
            last = _Panels(cases, scores, *_evaluate(integrand, cases, scores))
            added.append(last)
            edge *= 2
    return added


def _refined(integrand: Integrand, panels: _Panels, n_cases: int) -> _Panels:
    """Extend the range where needed, and then halve panels until every case has converged."""

    def highest() -> Floats:
        return largest_by_owner(panels.cases, panels.logs.max(axis=0), n_cases)

    panels = _joined([panels, *_extensions(integrand, panels, highest())])
    finished = []
    for _ in range(_MAX_ROUNDS):
        is_rough = _needs_halving(panels, highest())
        is_busy = np.bincount(panels.cases[is_rough], minlength=n_cases)[panels.cases] > 0
        finished.append(panels.take(~is_busy))
        if not is_rough.any():
            return _joined(finished)
        halves = _halved(integrand, panels.take(is_rough))
        panels = _joined([panels.take(is_busy & ~is_rough), halves])
    return _joined([*finished, panels])


def integrate(integrand: Integrand, n_cases: int) -> tuple[Ints, Floats, Floats]:
    """Return each point's case, its value of the target, and its log weight."""
    cases = np.arange(n_cases)
    scores = np.outer(GRID, np.ones(n_cases))
    logs, values = _evaluate(integrand, cases, scores)
    is_done = _is_resolved(logs, values)
    found = [(cases[is_done], values[:, is_done], logs[:, is_done] + np.log(_STEP))]
    if not is_done.all():
        points = np.add.outer(np.arange(5), np.arange(0, len(GRID) - 1, 4))
        parts = (part[:, ~is_done][points].reshape(5, -1) for part in (scores, logs, values))
        panels = _Panels(np.tile(cases[~is_done], points.shape[1]), *parts)
        panels = _refined(integrand, panels, n_cases)
        log_weights = panels.logs + np.log(np.outer(_BOOLE, panels.steps))
        found.append((panels.cases, panels.values, log_weights))
    log_weights = np.concatenate([own_logs.ravel() for _, _, own_logs in found])
    return (
        np.concatenate([np.tile(own, len(own_logs)) for own, _, own_logs in found]),
        np.concatenate([own_values.ravel() for _, own_values, _ in found]),
        np.where(log_weights > _FLOOR / 2, log_weights, -np.inf),
    )
