"""The models of a stack, each fitted to one fold's training rows.

Where there is a cause among the predictors, it is the first of them.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from bncore.arrays import Floats
from islands.causal.regression.boosting import Cases, Trees
from islands.causal.regression.design import Basis, Part, Predictors, Term, straight_terms
from islands.causal.regression.penalised import Additive, least_squares, logistic

Predict = Callable[[Predictors], Floats]

_N_STRONGEST = 12  # the variables that get curves and products
_N_FOR_TREES = 16
_MAX_COLUMNS = 500  # of a design matrix
_N_INDEX_STEPS = 2
_INDEX_STEP = 0.2  # over which a link's slope is taken, in standard deviations of the target
_CAUSE = Part(0)


def _within_budget(basis: Basis, terms: list[Term], n_rows: int) -> list[Term]:
    """Return the first term, and in turn each other for whose columns there is still room."""
    room = min(_MAX_COLUMNS, n_rows)
    kept: list[Term] = []
    for term, width in zip(terms, basis.widths(terms).tolist(), strict=True):
        if not kept or 0 < width <= room:
            kept.append(term)
            room -= width
    return kept


def _plain_terms(rows: Predictors, has_cause: bool) -> list[Term]:
    """Return a line for each variable, its product with the cause, its square and its states."""
    terms = straight_terms(rows)
    terms += [(_CAUSE, *term) for term in terms[1:] if has_cause]
    ordered = np.flatnonzero(rows.is_ordered).tolist()
    terms += [(Part(own, "square"),) for own in ordered if not rows.arity[own]]
    return terms + [(Part(own),) for own in ordered if rows.arity[own]]


def _strongest(fit: Additive, n_variables: int, has_cause: bool) -> list[int]:
    """Return the variables other than the cause, in descending order of their part in a fit."""
    sizes = np.zeros(n_variables)
    for term, size in zip(fit.terms, fit.sizes(), strict=True):
        sizes[[part.variable for part in term]] += size
    return [own for own in np.argsort(-sizes, kind="stable").tolist() if own >= has_cause]


def _curves_and_pairs(fit: Additive, rows: Predictors, has_cause: bool) -> list[Term]:
    """Propose curves and products of a plain fit's strongest variables."""
    strongest = _strongest(fit, len(rows.arity), has_cause)[:_N_STRONGEST]
    continuous = [own for own in strongest if rows.is_ordered[own]]
    curves: list[Term] = [(Part(own, "curve"),) for own in continuous]
    squares: list[Term] = [(Part(own, "square"),) for own in continuous]
    pairs: list[Term] = list(combinations((Part(own, "bounded") for own in strongest), 2))
    if not has_cause:
        return [*curves, *pairs]
    doses: list[Term] = [] if rows.arity[0] else [(Part(0, "curve"),)]
    modified = [[(_CAUSE, *term) for term in own] for own in (squares + curves, pairs)]
    return [*doses, *curves, *modified[0], *pairs, *modified[1]]


def _deeper_products(fit: Additive, rows: Predictors, has_cause: bool) -> list[Term]:
    """Propose products of a fit's terms with one more variable, as MARS does (Friedman 1991)."""
    strongest = _strongest(fit, len(rows.arity), has_cause)[: _N_STRONGEST // 2]
    factors = [Part(own, "bounded") for own in strongest]
    by_size = [fit.terms[place] for place in np.argsort(-fit.sizes(), kind="stable")]
    widths = fit.basis.widths(by_size)
    products = [t for t, width in zip(by_size, widths, strict=True) if len(t) > 1 and width == 1]
    curves = [(Part(own, "curve"),) for own in strongest if rows.is_ordered[own]]
    return [
        *((_CAUSE, *term) for term in by_size if has_cause and all(p.variable for p in term)),
        *((*term, factor) for term in products for factor in factors),
        *((*t, factor) for t in curves for factor in factors if factor.variable != t[0].variable),
    ]


def _single_index(basis: Basis, training: Cases, has_cause: bool) -> Predict:
    """Fit a smooth function of the cause and of one linear index of the other variables.

    This is a single-index model (Ichimura 1993), fitted by Gauss-Newton steps. It has few
    parameters, and yet follows an outcome that is multiplicative or bounded, and an effect that
    varies with the outcome's expected level.
    """
    rows, target, weights, _ = training
    n_causes = int(has_cause)
    terms = _within_budget(basis, straight_terms(rows), rows.n_rows)
    index = least_squares(basis, terms, rows, target, weights, has_cause)
    if has_cause:
        index.coefficients[1 : 1 + basis.widths(terms[:1])[0]] = 0
    shapes: list[Term] = [(Part(n_causes, shape),) for shape in ("line", "square", "curve")]
    if has_cause:
        doses: list[Term] = [] if rows.arity[0] else [(Part(0, "square"),), (Part(0, "curve"),)]
        shapes = [(_CAUSE,), *shapes, *doses, *((_CAUSE, *term) for term in shapes)]

    def inputs(given: Predictors, values: Floats) -> Predictors:
        return given.take_variables(range(n_causes)).joined(Predictors.continuous(values))

    for remaining in reversed(range(_N_INDEX_STEPS + 1)):
        values = index.predict(rows)
        own = inputs(rows, values)
        link_basis = Basis(own)
        link_terms = _within_budget(link_basis, shapes, rows.n_rows)
        link = least_squares(link_basis, link_terms, own, target, weights, has_cause)
        below, at, above = (
            link.predict(inputs(rows, values + step)) for step in (-_INDEX_STEP, 0, _INDEX_STEP)
        )
        slopes = (above - below) / (2 * _INDEX_STEP)
        if not (remaining and slopes.any()):
            break
        steps = np.divide(target - at, slopes, np.zeros(len(at)), where=slopes != 0)
        index = least_squares(
            basis, terms[n_causes:], rows, values + steps, weights * slopes**2, False
        )
    return lambda given: link.predict(inputs(given, index.predict(given)))


def _sparse_additive(basis: Basis, training: Cases, has_cause: bool) -> Additive:
    """Fit a sum of lines, and twice add to it whichever curves and products the rows support."""
    rows, target, weights, _ = training
    terms = _within_budget(basis, _plain_terms(rows, has_cause), rows.n_rows)
    fit = least_squares(basis, terms, rows, target, weights, has_cause)
    for propose in (_curves_and_pairs, _deeper_products):
        proposed = (tuple(sorted(term)) for term in (*fit.terms, *propose(fit, rows, has_cause)))
        terms = _within_budget(basis, list(dict.fromkeys(proposed)), rows.n_rows)
        fit = least_squares(basis, terms, rows, target, weights, has_cause, is_sparse=True)
    return fit


def _boosted(start: Predict, variables: list[int], training: Cases, held_out: Cases) -> Predict:
    """Fit trees on some variables, and on another model's prediction, to what that model leaves."""

    def inputs(given: Predictors) -> Predictors:
        return given.take_variables(variables).joined(Predictors.continuous(start(given)))

    def started(cases: Cases) -> Cases:
        own = inputs(cases.predictors)
        return cases._replace(predictors=own, start=own.values[-1])

    def predict(given: Predictors) -> Floats:
        own = inputs(given)
        return own.values[-1] + trees.predict(own)

    trees = Trees(started(training), started(held_out), is_binary=False)
    return predict


def mean_models(training: Cases, held_out: Cases, has_cause: bool) -> list[Predict]:
    """Fit a single-index model, and a sparse additive model with trees on its residuals."""
    rows, target, weights, _ = training
    if not len(rows.arity):
        mean = np.average(target, weights=weights)
        return [lambda given: np.full(given.n_rows, mean)]
    basis = Basis(rows)
    additive = _sparse_additive(basis, training, has_cause)
    variables = [0] * has_cause + _strongest(additive, len(rows.arity), has_cause)[:_N_FOR_TREES]
    return [
        _single_index(basis, training, has_cause),
        _boosted(additive.predict, variables, training, held_out),
    ]


def probability_models(training: Cases, held_out: Cases) -> list[Predict]:
    """Fit a logistic regression to a binary target, and trees that add to its log odds."""
    from scipy.special import expit

    rows, target, weights, _ = training
    basis = Basis(rows)
    terms = _within_budget(basis, _plain_terms(rows, False), rows.n_rows)
    odds = logistic(basis, terms, rows, target, weights).predict
    if not terms:
        return [lambda given: expit(odds(given))]
    both = (cases._replace(start=odds(cases.predictors)) for cases in (training, held_out))
    trees = Trees(*both, is_binary=True)
    return [lambda given: expit(odds(given)), lambda x: expit(odds(x) + trees.predict(x))]
