"""A quick test of whether a table may have hidden factors, which spares most tables a fit.

A few columns are each regressed on all others by forward selection. In a network without factors
a column's Markov blanket explains all that can be explained, and the principal components of the
other columns only add penalties. With factors, they replace many columns that each help a little.
"""

from typing import NamedTuple

import numpy as np

from bncore.arrays import Floats, Ints
from bncore.scores.penalties import Penalties
from islands.data.time.screening import spread_over
from islands.learning.factors.analysis import parameter_penalty
from islands.learning.factors.columns import FactorDesign, principal_components, standardised
from islands.learning.scores.features import normalise

_RESPONSES = 12
_MAX_SELECTED = 40
_MIN_UNEXPLAINED = 1e-4  # a share of the variance; single precision resolves little less
_MAX_ROWS = 5000
_SAMPLED_CHILDREN = 24
_MAX_BATCHES = 3
_NUMBERS = (0, 1, 2, 4, 8, 16)  # of components that are tried
# These two are gains for each response, in units of an arc's penalty.
_MIN_GAIN = 0.15
_NEARLY_AS_GOOD = 0.3


class Suspicion(NamedTuple):
    """What the test says of a table that may have factors."""

    number: int  # of factors to begin with. It errs on the high side, since too many is curable.
    blanket_size: float  # the mean number of columns that a response needs beside them


def _select(
    features: np.ndarray, responses: Ints, given: Floats, n_rows: int, penalty: float
) -> tuple[Floats, Floats]:
    """Return each response's log-likelihood after forward selection, and its number of columns.

    `features` have length 1. `given` has shape (responses, any, features): the products of the
    features with orthonormal regressors that each regression has from the start.
    """
    places = np.arange(len(responses))
    n_given = given.shape[1]
    whitened = np.zeros((len(responses), n_given + _MAX_SELECTED, len(features)), np.float32)
    whitened[:, :n_given] = given
    covariances = features[responses] @ features.T
    covariances -= np.einsum("rg,rgf->rf", given[places, :, responses], given)
    variances = 1 - np.einsum("rgf,rgf->rf", given, given)
    sizes = np.zeros(len(responses))
    for size in range(n_given, n_given + min(_MAX_SELECTED, n_rows // 4)):
        explained = covariances[places] ** 2 / variances[places].clip(_MIN_UNEXPLAINED)
        explained[np.arange(len(places)), responses[places]] = 0
        best = explained.argmax(axis=1)
        left = variances[places, responses[places]]
        shares = explained.max(axis=1) / left.clip(_MIN_UNEXPLAINED)
        pays = (shares > -np.expm1(-2 * penalty / n_rows)) & (left > _MIN_UNEXPLAINED)
        places = places[pays]
        best = best[pays]
        if not len(places):
            break
        added = features[best] @ features.T
        for row, place, feature in zip(added, places, best, strict=True):
            row -= whitened[place, :size, feature] @ whitened[place, :size]
        added /= np.sqrt(variances[places, best].clip(_MIN_UNEXPLAINED))[:, np.newaxis]
        whitened[places, size] = added
        covariances[places] -= added[np.arange(len(places)), responses[places], np.newaxis] * added
        variances[places] -= added**2
        sizes[places] += 1
    left = variances[np.arange(len(responses)), responses]
    return -n_rows / 2 * np.log(left.clip(_MIN_UNEXPLAINED)), sizes


def _affordable(variances: Floats, n_children: int, n_rows: int, per_parameter: float) -> int:
    """Return how many leading components would pay for their loadings in a graph with no arcs."""
    taken = np.arange(1, len(variances) + 1)
    rest = ((n_children - variances.cumsum()) / (n_children - taken)).clip(_MIN_UNEXPLAINED)
    deviances = np.log(variances.clip(_MIN_UNEXPLAINED)).cumsum()
    deviances += (n_children - taken) * np.log(rest)
    return int(np.argmax([0, *(-n_rows / 2 * deviances - taken * n_children * per_parameter)]))


def known_batches(columns: FactorDesign, categorical: Ints, penalties: Penalties) -> Ints:
    """Return the few categorical nodes, if any, that would pay for arcs into most children."""
    if not len(categorical):
        return categorical
    children = columns.of_columns(spread_over(columns.children, _SAMPLED_CHILDREN))
    # A variable's contrasts are orthogonal, so their likelihoods add, to first order.
    gains = np.square(columns.features @ children.T) / (2 * columns.n_rows)
    gains -= parameter_penalty(penalties, columns.n_rows)
    gains = np.add.reduceat(gains, columns.first_feature[:-1])[categorical] - penalties.per_arc
    best = np.argsort(-gains.mean(axis=1))[:_MAX_BATCHES]
    return categorical[best[np.median(gains[best], axis=1) > 0]]


def _components_of_others(residuals: Floats, weights: Floats, places: Ints) -> Floats:
    """Return orthonormal components without each response: (responses, components, rows)."""
    own_parts = weights.T[places, :, np.newaxis] * residuals[places, np.newaxis]
    return np.linalg.qr((weights @ residuals - own_parts).mT)[0].mT


def suspect_factors(
    columns: FactorDesign, residuals: Floats, penalties: Penalties, max_factors: int
) -> Suspicion | None:
    """Test a table. `residuals` are the children's, given the parents that they surely have."""
    rows = slice(None, None, -(-columns.n_rows // _MAX_ROWS))
    residuals = standardised(residuals[:, rows].astype(np.float32))
    n_rows = residuals.shape[1]
    per_parameter = parameter_penalty(penalties, n_rows)
    variances, weights = principal_components(residuals, max_factors)
    if not (most := _affordable(variances, len(residuals), n_rows, per_parameter)):
        return None
    # The responses are the children with the largest weights, from each component in turn.
    by_weight = np.argsort(-np.abs(weights[:most]), axis=1)[:, :_RESPONSES].T.ravel()
    places = np.array([*dict.fromkeys(by_weight.tolist())][:_RESPONSES])
    responses = columns.first_feature[columns.children[places]]
    features = columns.features[:, rows].astype(np.float32)
    normalise(features)
    components = _components_of_others(residuals, weights[:most], places)
    given = (components.reshape(-1, n_rows) @ features.T).reshape(len(places), most, -1)
    numbers = np.unique(np.minimum(_NUMBERS, most))
    penalty = per_parameter + penalties.per_arc
    found = [_select(features, responses, given[:, :k], n_rows, penalty) for k in numbers]
    likelihoods, sizes = np.swapaxes(found, 0, 1)
    scores = (likelihoods - per_parameter * numbers[:, np.newaxis]) / penalty - sizes
    gains = scores[1:] - scores[0]
    # A hub gains from the components of its many children, so the median decides.
    if np.median(gains, axis=1).max() < _MIN_GAIN:
        return None
    means = gains.mean(axis=1)
    best = 1 + np.flatnonzero(means > means.max() - _NEARLY_AS_GOOD)[-1]
    return Suspicion(int(numbers[best]), float(sizes[best].mean()))
