"""A quick test of whether a table may have hidden factors, which spares most tables a fit.

A few columns are each regressed on all others by forward selection. In a network without factors
a column's Markov blanket explains all that can be explained, and the principal components of the
other columns only add penalties. With factors, they replace many columns that each help a little.
"""

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.scores.penalties import Penalties
from islands.data.time.screening import ForwardSelection, spread_over
from islands.learning.factors.columns import (
    FactorDesign,
    parameter_penalty,
    principal_components,
    standardised,
)

_RESPONSES = 12
_MAX_ROWS = 5000
_MIN_UNEXPLAINED = 1e-4  # a share of the variance; single precision resolves little less


def _sample(values: Floats) -> Floats:
    """Return some evenly spaced rows of the table, standardised and in single precision."""
    sample = spread_over(values.T, _MAX_ROWS).T.astype(np.float32)
    return standardised(sample - sample.mean(axis=1, keepdims=True))


def known_batches(columns: FactorDesign, candidates: Ints, penalties: Penalties, most: int) -> Ints:
    """Return up to `most` candidates that would pay for arcs into most children, beside factors.

    A cause or an outcome of the factors goes with most children too, but only along the factors'
    loadings. So the directions of the `most` leading components are left out of its effects.
    """
    children = columns.of_columns(columns.children) if len(candidates) else np.zeros(0)
    sample = spread_over(children, 2 * _RESPONSES)
    per_parameter = parameter_penalty(penalties, columns.n_rows)

    def gain(effects: Floats) -> float:
        # A variable's contrasts are orthogonal, so their likelihoods add, to first order.
        likelihood = np.median(np.square(effects).sum(axis=0)) / (2 * columns.n_rows)
        return float(likelihood - len(effects) * per_parameter - penalties.per_arc)

    def pays_beside_factors(node: int) -> bool:
        features = columns.of_columns(np.array([node]))
        effects = features @ children.T
        weights = principal_components(children - effects.T @ features / columns.n_rows, most)[1]
        return gain(effects - effects @ weights.T @ weights) > 0

    gains = np.array([gain(columns.of_columns(own) @ sample.T) for own in candidates[:, None]])
    best = np.argsort(-gains)[:most]
    return np.array([*filter(pays_beside_factors, candidates[best[gains[best] > 0]])], np.int64)


def _affordable(variances: Floats, n_children: int, n_rows: int, per_parameter: float) -> int:
    """Return how many leading components would pay for their loadings in a graph with no arcs."""
    taken = np.arange(1, len(variances) + 1)
    rest = ((n_children - variances.cumsum()) / (n_children - taken)).clip(_MIN_UNEXPLAINED)
    deviances = np.log(variances.clip(_MIN_UNEXPLAINED)).cumsum()
    deviances += (n_children - taken) * np.log(rest)
    return int(np.argmax([0, *(-n_rows / 2 * deviances - taken * n_children * per_parameter)]))


def suspected_number(
    columns: FactorDesign, residuals: Floats, penalties: Penalties, most: int
) -> int:
    """Return a number of factors that errs on the high side, or 0 if there is no sign of any.

    `residuals` are the children's, given the parents that they surely have.
    """
    residuals = _sample(residuals)
    n_rows = residuals.shape[1]
    per_parameter = parameter_penalty(penalties, n_rows)
    per_column = per_parameter + penalties.per_arc
    variances, weights = principal_components(residuals, most)
    if not (number := _affordable(variances, len(residuals), n_rows, per_parameter)):
        return 0
    weights = weights[:number]
    # The responses are the children with the largest weights, from each component in turn.
    by_weight = np.argsort(-np.abs(weights), axis=1)[:, :_RESPONSES].T.ravel()
    places = np.array([*dict.fromkeys(by_weight.tolist())][:_RESPONSES])
    responses = columns.first_feature[columns.children[places]]
    # Each response has components of its own, from which it is left out.
    own_parts = weights.T[places, :, np.newaxis] * residuals[places, np.newaxis]
    components = standardised((weights @ residuals - own_parts).reshape(-1, n_rows))
    candidates = np.vstack((_sample(columns.features), components))
    n_features = len(columns.features)
    is_column = np.arange(len(candidates)) < n_features
    is_other = is_column & (np.arange(len(candidates)) != responses[:, np.newaxis])
    owners, ranks = np.divmod(np.arange(len(candidates)) - n_features, number)
    is_own = owners == np.arange(len(places))[:, np.newaxis]

    def scores(n_components: int) -> Floats:
        selection = ForwardSelection(candidates[responses], candidates)
        selection.select(is_own & (ranks < n_components), 0.0)
        n_given = selection.sizes
        selection.select(is_other, per_column)
        left = selection.residuals.var(axis=1).clip(_MIN_UNEXPLAINED)
        penalty = per_parameter * n_given + per_column * (selection.sizes - n_given)
        return -n_rows / 2 * np.log(left) - penalty

    without = scores(0)
    doubling = np.minimum(2 ** np.arange((number - 1).bit_length() + 1), number)
    # A hub gains from the components of its many children, so the median decides.
    return number * any(np.median(scores(tried) - without) > 0 for tried in doubling)
